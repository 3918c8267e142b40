"""Which of a customer's endpoints want an event."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

from hooklane.schemas.endpoint import Scalar

_MISSING = object()


@lru_cache(1024)
def type_matcher(*patterns: str) -> Callable[[str], bool]:
    """A pattern is an exact name, or a prefix that ends in a star."""
    names = frozenset(patterns)
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    return lambda event_type: event_type in names or event_type.startswith(prefixes)


class Payload:
    """An event's object, parsed for the endpoints that filter on it."""

    def __init__(self, text: bytes) -> None:
        try:
            self._document = json.loads(text, parse_int=Decimal)
        except RecursionError:
            self._document = _MISSING

    def passes(self, conditions: Mapping[str, Sequence[Scalar]]) -> bool:
        """One that is too deep to read passes: better unwanted than lost."""
        return self._document is _MISSING or all(
            _is_among(self._at(pointer), allowed) for pointer, allowed in conditions.items()
        )

    def _at(self, pointer: str) -> object:
        """RFC 6901."""
        value = self._document
        for token in pointer.split("/")[1:]:
            name = token.replace("~1", "/").replace("~0", "~")
            if isinstance(value, dict):
                value = value.get(name, _MISSING)
            elif isinstance(value, list) and name.isdecimal() and len(name) < 9:
                value = value[int(name)] if int(name) < len(value) else _MISSING
            else:
                return _MISSING
        return value


def _is_among(value: object, allowed: Iterable[Scalar]) -> bool:
    """In Python, but not in JSON, true equals 1."""
    return any(value == one and isinstance(value, bool) == isinstance(one, bool) for one in allowed)
