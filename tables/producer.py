"""Writes whole batches to Kafka, in order, once, and for as long as it takes."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.producer.transaction_manager import TransactionManager

from hooklane.schemas.topics import MIB
from hooklane.tables.cluster import REQUEST_TIMEOUT_MS
from hooklane.tables.connection import Connection
from hooklane.tables.log import Headers, Item, Outputs, Partition


class Sequences(TransactionManager):
    """Kafka's sequence numbers wrap to zero; aiokafka's go negative."""

    def increment_sequence_number(self, tp: Partition, increment: int) -> None:
        self._sequence_numbers[tp] = (self._sequence_numbers[tp] + increment) % 2**31


class Producer:
    """An idempotent producer. A write that Kafka refuses for good fails every later one."""

    def __init__(
        self,
        connection: Connection,
        topics: Iterable[str],
        on_failure: Callable[[BaseException], None] = lambda _: None,
        transactional_id: str | None = None,
    ) -> None:
        self.client = AIOKafkaProducer(
            client_id="hooklane",
            enable_idempotence=True,
            transactional_id=transactional_id,
            max_batch_size=MIB,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            retry_backoff_ms=50,
            **connection.options(),
        )
        self.client._txn_manager.__class__ = Sequences
        self._queues = self.client._message_accumulator
        # Dropping a batch whose leader stays away would leave a hole in the sequence.
        self._queues._batch_ttl = math.inf
        self._topics = list(topics)
        self._on_failure = on_failure
        self._failure: BaseException | None = None

    async def start(self) -> None:
        await self.client.start()
        await self.client.client.set_topics(self._topics)

    async def stop(self) -> None:
        """Gives up on what is not acknowledged."""
        self.client._closed = True
        sender = self.client._sender.sender_task
        self._queues._batches.clear()
        while sender and sender.cancel():  # Cancelled once, it would wait for its requests.
            await asyncio.wait([sender], timeout=0.05)
        await self.client.client.close()

    @property
    def waiting_seconds(self) -> float:
        """How long the oldest write has gone unacknowledged."""
        heads = [queue[0] for queue in self._queues._batches.values() if queue]
        now = time.monotonic()
        born: list[float] = [batch._ctime for batch in (*heads, *self._queues._pending_batches)]
        return now - min(born, default=now)

    async def write(self, outputs: Outputs, headers: Headers = ()) -> dict[Partition, int]:
        """Once Kafka has every record, the offset after the last one of each partition."""
        if failure := self._failure or self._queues._exception:
            self._fail(failure)
            raise failure
        acks: list[asyncio.Future[Any]] = []
        lasts = {
            partition: self._enqueue(partition, items, list(headers), acks)
            for partition, items in outputs.items()
            if items
        }
        if not acks:
            return {}
        # Other writes share these futures; unlike gather, wait never cancels them.
        done, _ = await asyncio.wait(acks, return_when=asyncio.FIRST_EXCEPTION)
        if failures := [error for ack in done if (error := ack.exception())]:
            self._fail(failures[0])
            raise failures[0]
        return {partition: ack.result().offset + count for partition, (ack, count) in lasts.items()}

    async def transact(self, outputs: Outputs) -> dict[Partition, int]:
        """Like `write`, but all or nothing. After an error, only a new producer can go on."""
        await self.client.begin_transaction()
        ends = await self.write(outputs)
        await self.client.commit_transaction()
        return ends

    def _enqueue(
        self,
        partition: Partition,
        items: Sequence[Item],
        headers: Headers,
        acks: list[asyncio.Future[Any]],
    ) -> tuple[asyncio.Future[Any], int]:
        """Fills aiokafka's queue of batches without a future for each record."""
        queue = self._queues._batches.get(partition)
        batch = queue[-1] if queue and not queue[-1].retry_count else self._open(partition)
        acks.append(batch.future)
        now_ms = int(time.time() * 1000)
        append = batch._builder.append
        for key, value in items:
            while append(timestamp=now_ms, key=key, value=value, headers=headers) is None:
                batch = self._open(partition)
                acks.append(batch.future)
                append = batch._builder.append
        return batch.future, batch.record_count

    def _open(self, partition: Partition) -> Any:
        return self._queues._append_batch(self._queues.create_builder(), partition)

    def _fail(self, error: BaseException) -> None:
        self._failure = error
        self._on_failure(error)
