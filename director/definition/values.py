"""Readers of single values. Each takes the value and the name of its key."""

import re
import zoneinfo
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import TypeVar

from croniter import croniter

from hooklane.director.definition.document import Value
from hooklane.director.definition.model import Command, Finality

T = TypeVar("T")

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
"""Of a pipeline, pool, stage or executor. It is safe in a path, a URL and an event id's place."""
NAME_RULE = "up to 64 letters, digits, `_`, `.` and `-`, not starting with `.` or `-`"
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,127}"


def matching(pattern: str, rule: str) -> Callable[[Value, str], str]:
    def read(value: Value, key: str) -> str:
        if not re.fullmatch(pattern, text := value.text(key)):
            raise value.refuse(f"{key} must be {rule}, not {text[:80]!r}")
        return text

    return read


def listed(read: Callable[[Value, str], T]) -> Callable[[Value, str], tuple[T, ...]]:
    return lambda value, key: tuple(dict.fromkeys(read(item, key) for item in value.items()))


def whole(low: int, high: int) -> Callable[[Value, str], int]:
    def read(value: Value, key: str) -> int:
        text = value.text(key)
        if not (re.fullmatch("[0-9]{1,9}", text) and low <= int(text) <= high):
            raise value.refuse(f"{key} must be a whole number from {low} to {high}")
        return int(text)

    return read


class Quantity:
    """A number and a unit."""

    def __init__(self, rule: str, units: dict[str, float], low: float, high: float) -> None:
        self._rule, self._units, self._low, self._high = rule, units, low, high

    def parse(self, text: str) -> float:
        match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?|\.[0-9]+) ?([A-Za-z/]*)", text)
        if match and match[2] in self._units:
            amount = float(match[1]) * self._units[match[2]]
            if self._low <= amount <= self._high:
                return amount
        raise ValueError(f"must be {self._rule}")

    def __call__(self, value: Value, key: str) -> float:
        try:
            return self.parse(value.text(key))
        except ValueError as error:
            raise value.refuse(f"{key} {error}") from None


_POWERS = tuple(enumerate("KMGT", 1))

duration = Quantity(
    "seconds, or a duration such as 500ms, 90s, 5m or 2h, above 0 and up to 30d",
    {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400},
    0.001,
    30 * 86_400,
)
cores = Quantity("a number of cores above 0, such as 2, 0.5 or 500m", {"": 1000, "m": 1}, 1, 1e9)
size = Quantity(
    "a size such as 512Mi or 4Gi",
    {"": 1}
    | {f"{letter}{end}": 1000**power for power, letter in _POWERS for end in ("", "B")}
    | {f"{letter}{end}": 1024**power for power, letter in _POWERS for end in ("i", "iB")},
    0,
    2**60,
)
bandwidth = Quantity(
    "megabits a second, or a rate such as 100Mbps or 1Gbps",
    {"": 1e6}
    | {f"{letter}{end}": 1000**power for power, letter in _POWERS for end in ("", "bps", "bit")},
    0,
    2**60,
)
name = matching(NAME, NAME_RULE)
variable = matching(VARIABLE, "a variable's name, such as API_TOKEN")
label = matching(r"[^\x00-\x1f\x7f]{1,200}", "1 to 200 printable characters")
tool = matching(r"\w[\w.+@-]{0,63}", "a program's name, without a folder")
version = matching(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}", "up to 64 of A-Z a-z 0-9 _ . + -")


def command(value: Value, key: str) -> Command:
    if isinstance(value.data, list):
        return tuple(item.text(f"each argument of {key}") for item in value.data)
    return () if value.data is None else value.text(key)


def variables(value: Value, key: str) -> dict[str, str]:
    return {
        variable(Value(item.line, word), f"a key of {key}"): (
            "" if item.data is None else item.text(word)
        )
        for word, item in value.entries(key).items()
    }


def path(value: Value, key: str) -> str:
    """A pattern for files inside the workspace."""
    pattern = PurePosixPath(label(value, key))
    if pattern.is_absolute() or ".." in pattern.parts or str(pattern).startswith("~"):
        raise value.refuse(f"{key} must stay inside the workspace: no leading / or ~, and no ..")
    return str(pattern)


def finality(value: Value, key: str) -> Finality:
    """A bare number is an exit code, and other text a regular expression for a line of output."""
    codes, patterns = [], []
    for item in value.items():
        if (text := item.text(key)).isdigit() and not item.quoted:
            codes.append(whole(1, 255)(item, f"an exit code in {key}"))
            continue
        try:
            patterns.append(re.compile(label(item, key)).pattern)
        except (re.error, OverflowError) as error:
            raise item.refuse(f"{key}: {text!r} is no regular expression: {error}") from None
    return Finality(tuple(codes), tuple(patterns))


def cron(value: Value, key: str) -> str:
    try:
        croniter(text := label(value, key), datetime(2000, 1, 1, tzinfo=UTC)).get_next()
    except (ValueError, KeyError):
        raise value.refuse(f"{key} must be a cron time that occurs, such as '0 3 * * *'") from None
    return text


def timezone(value: Value, key: str) -> str:
    try:
        return zoneinfo.ZoneInfo(label(value, key)).key
    except (ValueError, KeyError, OSError):
        raise value.refuse(f"{key} must be a zone such as UTC or Europe/Berlin") from None
