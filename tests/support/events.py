"""An events topic on real Kafka, and what it holds."""

from aiokafka import AIOKafkaConsumer, TopicPartition

from hooklane.schemas.topics import Topics
from hooklane.tables.connection import Connection
from hooklane.tables.provision import ensure_topics

PARTITIONS = 3


class EventsTopic:
    def __init__(self, address, prefix):
        self.address, self.prefix = address, prefix
        self._topic = Topics(prefix, PARTITIONS, 3600).events

    async def create(self):
        await ensure_topics(Connection((self.address,)), [self._topic], 1, create=True)
        return self

    async def records(self):
        """All that has been acknowledged so far, each partition in order."""
        partitions = [TopicPartition(self._topic.name, index) for index in range(PARTITIONS)]
        async with AIOKafkaConsumer(
            bootstrap_servers=self.address, auto_offset_reset="earliest", fetch_max_wait_ms=20
        ) as consumer:
            consumer.assign(partitions)
            count = sum((await consumer.end_offsets(partitions)).values())
            return [await consumer.getone() for _ in range(count)]
