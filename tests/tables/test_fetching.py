"""The fetch's fixed layout, against aiokafka's general codec."""

import sys
from io import BytesIO

import pytest
from aiokafka.errors import CorruptRecordException
from aiokafka.protocol.fetch import FetchRequest, FetchResponse_v11
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from hooklane.tables.fetching import Fetch, committed_records
from hooklane.tables.log import Partition

VERSIONS = {1: (4, 17)}


def batch(offset, *keys):
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, 0, 1 << 20)
    for number, key in enumerate(keys):
        builder.append(number, 0, key, b"v", [])
    return offset.to_bytes(8) + bytes(builder.build()[8:])


def test_a_request_is_what_aiokafka_would_send():
    positions = [(Partition("a", 3), 2**40), (Partition("b.c", 0), 0), (Partition("a", 1), 7)]
    topics = [("a", [(3, 2**40, 100), (1, 7, 100)]), ("b.c", [(0, 0, 100)])]
    general = FetchRequest(50, 1, 200, 1, topics).prepare(VERSIONS)
    assert Fetch(positions, 50, 100).prepare(VERSIONS).encode() == general.encode()


def test_a_response_is_read_whole():
    found = [
        (3, 0, 99, 90, 5, [(11, 70), (12, 80)], -1, b"data"),
        (1, 6, -1, -1, -1, None, -1, None),
    ]
    data = FetchResponse_v11(
        0, 0, 0, [("a", found), ("b", [(0, 0, 4, 4, 0, [], -1, b"")])]
    ).encode()
    assert Fetch([], 0, 1).prepare(VERSIONS).RESPONSE_TYPE.decode(BytesIO(data)) == [
        ("a", 3, 0, 90, [(11, 70), (12, 80)], b"data"),
        ("a", 1, 6, -1, [], b""),
        ("b", 0, 0, 4, [], b""),
    ]


def test_records_begin_at_the_position_and_end_before_a_torn_batch():
    data = batch(4, b"a", b"b") + batch(9, b"c") + batch(10, b"torn")[:-3]
    records, following = committed_records(data, [], 5)
    assert ([(r.offset, r.key) for r in records], following) == ([(5, b"b"), (9, b"c")], 10)
    assert committed_records(data[:20], [], 5) == ([], 5)


def test_a_damaged_batch_is_an_error():
    with pytest.raises(CorruptRecordException):
        committed_records(batch(0, b"key").replace(b"key", b"kez"), [], 0)


def test_a_fetch_is_freed_without_the_collector():
    data = batch(0, b"a")
    holders = sys.getrefcount(data)
    committed_records(data, [], 0)
    assert sys.getrefcount(data) == holders
