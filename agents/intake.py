"""How a worker puts events on the `events` topic."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aiokafka.partitioner import murmur2

from hooklane.schemas.event import Event, encode, kafka_key
from hooklane.tables.log import Item, Outputs, Partition


def event_outputs(events: Iterable[Event], partitions: Sequence[Partition]) -> Outputs:
    """Checked events, each on the partition where Kafka's Java client would put its key."""
    outputs: defaultdict[Partition, list[Item]] = defaultdict(list)
    for event in events:
        key = kafka_key(event)
        partition = partitions[(murmur2(key) & 0x7FFFFFFF) % len(partitions)]
        outputs[partition].append((key, encode(event)))
    return outputs
