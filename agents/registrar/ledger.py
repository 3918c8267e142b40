"""The table as the rules see it: stored rows, the changes made on top, and their audit trail."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Protocol

import msgspec

from hooklane.agents.keyring import Keyring, key_id_of
from hooklane.agents.registrar.commands import Refused, Request, Result
from hooklane.schemas.codec import Codec
from hooklane.schemas.event import RESERVED_CUSTOMER, Event
from hooklane.schemas.times import to_milliseconds
from hooklane.tables.disk import after

TOTALS_KEY = b"s"


class Totals(msgspec.Struct, array_like=True):
    epoch: int = 0
    """The last one given to any endpoint."""
    key_uses: dict[bytes, int] = {}
    """How many endpoints each master key has sealed, by its id."""


_totals = Codec(Totals)


class Rows(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]: ...


def read_totals(rows: Rows) -> Totals:
    row = rows.get(TOTALS_KEY)
    return _totals.decode(row) if row else Totals()


@singledispatch
def rule(command: object, ledger: "Ledger") -> float | None:
    """Apply a command. A rule that raises `Refused` does so before it writes anything."""
    raise NotImplementedError(type(command))


class Ledger:
    """It changes nothing outside itself: `changes` and `events` are for the caller to write."""

    def __init__(
        self, rows: Rows, keyring: Keyring, max_endpoints: int, now: float, table_offset: int = 0
    ) -> None:
        self.keyring = keyring
        self.max_endpoints = max_endpoints
        self.now = now
        self.table_offset = table_offset
        """How far the table had been read for `rows`."""
        self.changes: dict[bytes, bytes | None] = {}
        self.events: list[Event] = []
        self._rows = rows
        self._totals = read_totals(rows)
        self._request_id = self._actor = ""
        self._first_event = 0

    def apply(self, request_id: str, request: Request) -> list[Result]:
        self._request_id, self._actor = request_id, request.actor
        self._first_event = len(self.events)
        results = []
        for command in request.commands:
            try:
                results.append(Result(rule(command, self)))
            except Refused as refused:
                results.append(Result(None, refused.refusal, str(refused)))
        return results

    def get(self, key: bytes) -> bytes | None:
        return self.changes[key] if key in self.changes else self._rows.get(key)

    def put(self, key: bytes, value: bytes | None) -> None:
        self.changes[key] = value

    def scan(self, start: bytes, stop: bytes) -> Iterator[tuple[bytes, bytes]]:
        """In no order. Rows that are written meanwhile are not seen."""
        newer = {key: value for key, value in self.changes.items() if start <= key < stop}
        yield from ((key, value) for key, value in newer.items() if value is not None)
        yield from (row for row in self._rows.scan(start, stop) if row[0] not in newer)

    def scan_prefix(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return self.scan(prefix, after(prefix))

    def next_epoch(self) -> int:
        self._totals.epoch += 1
        self.put(TOTALS_KEY, _totals.encode(self._totals))
        return self._totals.epoch

    def count_key_use(self, sealed: bytes, step: int) -> None:
        uses, key_id = self._totals.key_uses, key_id_of(sealed)
        if count := uses.pop(key_id, 0) + step:
            uses[key_id] = count
        self.put(TOTALS_KEY, _totals.encode(self._totals))

    def audit(self, kind: str, subject: str | None, **facts: object) -> None:
        """Note a change as an event, whose id is the same whenever the request is applied."""
        self.events.append(
            Event(
                f"aud_{self._request_id}_{len(self.events) - self._first_event}",
                RESERVED_CUSTOMER,
                kind,
                to_milliseconds(self.now),
                msgspec.json.encode(facts | {"actor": self._actor}),
                subject,
            )
        )
