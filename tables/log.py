"""The words for what is written to and read from Kafka."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from aiokafka.structs import TopicPartition

Partition: TypeAlias = TopicPartition
Item = tuple[bytes | None, bytes | None]
"""A record to write: key and value."""
Outputs = Mapping[Partition, Sequence[Item]]
Headers = Sequence[tuple[str, bytes]]


class Record(Protocol):
    offset: int
    timestamp: int
    """The broker's time, in milliseconds."""
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass(slots=True)
class Batch:
    """One fetch of one partition. It covers `start` up to `next`, with or without records."""

    partition: Partition
    records: list[Record]
    start: int
    next: int
    end: int
    """Where the partition's committed records ended when it was fetched."""


class OffsetError(Exception):
    """The place to read from is unknown or gone, and guessing one could lose events."""


class OutOfRange(OffsetError):
    def __init__(self, partition: Partition, offset: int) -> None:
        super().__init__(
            f"offset {offset} of {partition.topic} partition {partition.partition} is out of "
            "range: its records passed retention or the topic was recreated. "
            "Choose where to go on with `hooklane offsets reset`."
        )
        self.partition = partition
