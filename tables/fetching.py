"""Kafka's fetch on the wire. aiokafka's general codec would cost more than the deliveries do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from struct import Struct
from typing import Any

from aiokafka.consumer.fetcher import READ_COMMITTED
from aiokafka.errors import CorruptRecordException
from aiokafka.protocol.api import Request
from aiokafka.protocol.fetch import FetchRequest_v11
from aiokafka.record import MemoryRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from hooklane.tables.log import Partition, Record

Aborted = list[tuple[int, int]]
"""Transactions, each as its producer and its first offset."""
Part = tuple[str, int, int, int, Aborted, bytes]
"""Of an answer: topic, partition, error code, end of the committed records, aborted, batches."""

_UNKNOWN = -1
_SHORT, _INT = Struct(">h"), Struct(">i")
# Replica, wait, least bytes, most bytes, isolation, session, its epoch, topics.
_REQUEST = Struct(">iiiibiii")
# Partition, leader's epoch, offset, log start, most bytes.
_WANTED = Struct(">iiqqi")
_NO_FORGOTTEN_TOPICS, _NO_RACK = _INT.pack(0), _SHORT.pack(0)
# Past the throttle, the session's error and its id: topics.
_RESPONSE = Struct(">10xi")
# Partition, error, past the high watermark the stable offset, past the log start the aborted.
_FOUND = Struct(">ih8xq8xi")
_ABORTED = Struct(">qq")
# Past the preferred replica: bytes of batches.
_SIZE = Struct(">4xi")


class _Response:
    @staticmethod
    def decode(stream: BytesIO) -> list[Part]:
        read, parts = stream.read, list[Part]()
        for _ in range(*_RESPONSE.unpack(read(_RESPONSE.size))):
            topic = read(*_SHORT.unpack(read(2))).decode()
            for _ in range(*_INT.unpack(read(4))):
                number, code, end, count = _FOUND.unpack(read(_FOUND.size))
                aborted = [*_ABORTED.iter_unpack(read(count * _ABORTED.size))] if count > 0 else []
                [size] = _SIZE.unpack(read(_SIZE.size))
                parts.append((topic, number, code, end, aborted, read(size) if size > 0 else b""))
        return parts


class _Encoded(FetchRequest_v11):
    RESPONSE_TYPE: Any = _Response

    def __init__(self, data: bytes) -> None:
        self._data = data

    def encode(self) -> bytes:
        return self._data

    def __repr__(self) -> str:
        return "Fetch"


class Fetch(Request[_Encoded]):
    """The broker fills its answer, a list of `Part`, in the order of the positions."""

    API_KEY = 1

    def __init__(
        self, positions: Iterable[tuple[Partition, int]], wait_ms: int, max_bytes: int
    ) -> None:
        topics = defaultdict(list)
        for (topic, number), offset in positions:
            topics[topic].append(_WANTED.pack(number, _UNKNOWN, offset, _UNKNOWN, max_bytes))
        limits = wait_ms, 1, 2 * max_bytes, READ_COMMITTED
        pieces = [_REQUEST.pack(_UNKNOWN, *limits, 0, _UNKNOWN, len(topics))]
        for topic, wanted in topics.items():
            pieces += _SHORT.pack(len(topic)), topic.encode(), _INT.pack(len(wanted)), *wanted
        self._data = b"".join((*pieces, _NO_FORGOTTEN_TOPICS, _NO_RACK))

    def build(self, request_struct_class: type[_Encoded]) -> _Encoded:
        return request_struct_class(self._data)


def committed_records(data: bytes, aborted: Aborted, start: int) -> tuple[list[Record], int]:
    """Those from `start` on, and the offset to fetch next. A torn last batch is left for then."""
    records, next_offset, aborting = list[Record](), start, set[int]()
    aborted = sorted(aborted, key=lambda transaction: -transaction[1])
    batch: Any
    for batch in iter(MemoryRecords(data).next_batch, None):
        if not batch.validate_crc():
            raise CorruptRecordException(f"a batch after offset {next_offset} fails its checksum")
        next_offset = batch.next_offset
        while batch.is_transactional and aborted and aborted[-1][1] < next_offset:
            aborting.add(aborted.pop()[0])
        if batch.is_control_batch:
            if ABORT_MARKER in _markers(batch):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            records += batch
    if records and records[0].offset < start:
        records = [record for record in records if record.offset >= start]
    return records, next_offset


def _markers(batch: Iterable[Any]) -> Iterator[ControlRecord]:
    """Compaction can leave a control batch without any."""
    return (ControlRecord.parse(record.key) for record in batch)
