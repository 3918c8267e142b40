"""One transaction's worth of requests: the rows to write, and the note of having written them."""

import logging
from collections.abc import Iterable

import msgspec
from cryptography.exceptions import InvalidTag

from hooklane.agents.keyring import MissingKey
from hooklane.agents.registrar import operations  # noqa: F401 (it registers all the rules)
from hooklane.agents.registrar.commands import Result, unseal
from hooklane.agents.registrar.ledger import Ledger, Rows
from hooklane.schemas.codec import Codec, FormatError
from hooklane.schemas.event import Event
from hooklane.tables.log import Record

log = logging.getLogger(__name__)

APPLIED_KEY = b"a"
TRANSACTION_COMMANDS = 1000
EVENTS_A_ROW = 500


class Applied(msgspec.Struct, array_like=True):
    """The last row of every transaction."""

    topic_id: bytes
    offset: int
    """Every record of `changes` before this has been applied."""
    results: dict[str, list[Result]] = {}
    """This transaction's, by request id."""
    audit_rows: int = 0
    """How many rows hold this transaction's audit events. The next one writes over them."""


APPLIED = Codec(Applied)
_events = Codec(list[Event])


def last_applied(rows: Rows, topic_id: bytes) -> Applied:
    row = rows.get(APPLIED_KEY)
    applied = APPLIED.decode(row) if row else Applied(topic_id, 0)
    if applied.topic_id != topic_id:
        return Applied(topic_id, 0, {}, applied.audit_rows)
    return applied


def last_events(rows: Rows, applied: Applied) -> list[Event]:
    stored = (rows.get(_audit_key(index)) for index in range(applied.audit_rows))
    return [event for row in stored if row for event in _events.decode(row)]


def transact(ledger: Ledger, last: Applied, records: Iterable[Record]) -> None:
    """Apply the records that follow `last` to the ledger, as many as one transaction takes."""
    applied, commands = Applied(last.topic_id, last.offset), 0
    for record in records:
        if commands >= TRANSACTION_COMMANDS:
            break
        if record.offset >= last.offset:
            request_id = (record.key or b"")[:32].decode(errors="replace")
            applied.results[request_id] = results = _apply(ledger, request_id, record)
            applied.offset = record.offset + 1
            commands += len(results)
    for start in range(0, len(ledger.events), EVENTS_A_ROW):
        row = _events.encode(ledger.events[start : start + EVENTS_A_ROW])
        ledger.put(_audit_key(applied.audit_rows), row)
        applied.audit_rows += 1
    for index in range(applied.audit_rows, last.audit_rows):
        ledger.put(_audit_key(index), None)
    ledger.put(APPLIED_KEY, APPLIED.encode(applied))


def _apply(ledger: Ledger, request_id: str, record: Record) -> list[Result]:
    try:
        request = unseal(ledger.keyring, request_id, record.value or b"")
    except (MissingKey, InvalidTag, FormatError, ValueError, msgspec.DecodeError) as error:
        log.error(
            "a change cannot be read, and is refused",
            extra={"action": "change_unreadable", "offset": record.offset, "cause": type(error)},
        )
        detail = "the workers differ in their master keys or release; nothing was changed"
        return [Result(None, "unreadable", detail)]
    return ledger.apply(request_id, request)


def _audit_key(index: int) -> bytes:
    return b"o" + index.to_bytes(4)
