"""A lane's unfinished deliveries: the young in memory, and the older ones as rows."""

from itertools import islice, takewhile

from msgspec.structs import replace

from hooklane.schemas.delivery import DELIVERIES, NO_SEQ, PAYLOADS, Delivery
from hooklane.schemas.endpoint import key_part
from hooklane.tables.store import Store

ROWS, PAYLOAD_ROWS = b"d", b"p"


def endpoint_of(row_key: bytes) -> str:
    return row_key[3:-8].decode()


class Backlog:
    """Deliveries become rows in the order of `seq`, so every row is older than all the young,
    and a record up to `last_row` that has no row is finished."""

    __slots__ = ("_name", "_store", "head", "last_row", "rows", "stored_bytes", "young")

    def __init__(self, store: Store, endpoint_id: str) -> None:
        self._store = store
        self._name = key_part(endpoint_id)
        self.young: dict[int, Delivery] = {}
        self.rows = 0
        self.stored_bytes = 0
        self.head = 0
        """No row is before this. Scans start here, past the deleted ones."""
        self.last_row = NO_SEQ

    def __len__(self) -> int:
        return self.rows + len(self.young)

    def get(self, seq: int) -> Delivery | None:
        if seq > self.last_row:
            return self.young.get(seq)
        row = self._store.get(self._key(ROWS, seq)) if seq >= self.head else None
        return DELIVERIES.decode(row) if row else None

    def seqs(self, start: int, limit: int) -> list[int]:
        found = [int.from_bytes(key[-8:]) for key, _ in self._scan(start, limit)]
        return found + list(islice((s for s in self.young if s >= start), limit - len(found)))

    def read(self, start: int, limit: int) -> list[Delivery]:
        found = [DELIVERIES.decode(row) for _, row in self._scan(start, limit)]
        young = (delivery for seq, delivery in self.young.items() if seq >= start)
        return found + list(islice(young, limit - len(found)))

    def load_body(self, delivery: Delivery) -> None:
        if delivery.stored_bytes and (
            row := self._store.get(self._key(PAYLOAD_ROWS, delivery.seq))
        ):
            delivery.body = PAYLOADS.decode(row)

    def save(self, delivery: Delivery) -> None:
        if delivery.seq <= self.last_row:
            row = DELIVERIES.encode(replace(delivery, body=None))
            self._store.put(self._key(ROWS, delivery.seq), row)

    def remove(self, delivery: Delivery) -> None:
        if delivery.seq > self.last_row:
            del self.young[delivery.seq]
            return
        # A payload is logged after its row and deleted before it, so a torn checkpoint leaks none.
        # A former owner may have logged one that this row knows nothing of.
        self._store.put(self._key(PAYLOAD_ROWS, delivery.seq), None)
        self._store.put(self._key(ROWS, delivery.seq), None)
        self.rows -= 1
        self.stored_bytes -= delivery.stored_bytes

    def age(self, before: int, most_bytes: int) -> list[Delivery]:
        """Turn the young before this `seq` into rows."""
        aged = [self.young.pop(seq) for seq in list(takewhile(before.__gt__, self.young))]
        for delivery in aged:
            body = delivery.body or b""
            # The copy of an event that is sent again could outlive the event's retention.
            kept = not delivery.cause and self.stored_bytes + len(body) <= most_bytes
            delivery.body_bytes, delivery.stored_bytes = len(body), len(body) if kept else 0
            self.count_row(delivery)
            self.save(delivery)
            if delivery.stored_bytes:
                self._store.put(self._key(PAYLOAD_ROWS, delivery.seq), PAYLOADS.encode(body))
        return aged

    def count_row(self, delivery: Delivery) -> None:
        if not self.rows:
            self.head = delivery.seq
        self.rows += 1
        self.stored_bytes += delivery.stored_bytes
        self.last_row = delivery.seq

    def payload_range(self) -> tuple[bytes, bytes]:
        return self._key(PAYLOAD_ROWS, self.head), self._key(PAYLOAD_ROWS, self.last_row + 1)

    def advance_head(self) -> None:
        for key, _ in self._scan(self.head, 1):
            self.head = int.from_bytes(key[-8:])

    def _scan(self, start: int, limit: int) -> list[tuple[bytes, bytes]]:
        if not self.rows or start > self.last_row:
            return []
        bounds = self._key(ROWS, max(start, self.head)), self._key(ROWS, self.last_row + 1)
        return list(islice(self._store.scan(*bounds), limit))

    def _key(self, kind: bytes, seq: int) -> bytes:
        return kind + self._name + seq.to_bytes(8)
