"""How a worker puts events on the `events` topic."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aiokafka.partitioner import murmur2

from hooklane.schemas.event import Event, encode, kafka_key
from hooklane.tables.log import Item, Outputs, Partition


def event_outputs(events: Iterable[Event], partitions: Sequence[Partition]) -> Outputs:
    """Checked events. Each with an `object_id` goes where Kafka's Java client would put its key.

    The others have no order to keep, and so follow the first of them: one batch costs far less
    than one for each partition.
    """

    def place(key: bytes) -> Partition:
        return partitions[(murmur2(key) & 0x7FFFFFFF) % len(partitions)]

    outputs: defaultdict[Partition, list[Item]] = defaultdict(list)
    shared = None
    for event in events:
        key = kafka_key(event)
        if event.object_id is None:
            partition = shared = shared or place(key)
        else:
            partition = place(key)
        outputs[partition].append((key, encode(event)))
    return outputs
