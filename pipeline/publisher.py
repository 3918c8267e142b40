"""Publish events from Python, straight to Kafka."""

# ruff: noqa: A002 (the arguments are named like the event's fields)

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import ProducerClosed

from hooklane.schemas.event import Event, check, encode, kafka_key
from hooklane.schemas.submission import Submission
from hooklane.tables.connection import Connection

CLOSE_SECONDS = 2


class MissingTopic(LookupError):
    """The cluster has no events topic under this prefix."""


def new_event(
    customer_id: str,
    type: str,
    object: Any,
    *,
    id: str | None = None,
    created: datetime | str | float | None = None,
    object_id: str | None = None,
    object_version: int | None = None,
) -> Event:
    """A checked event, or `Unusable`. `object` is a value to write as JSON, or JSON as bytes."""
    text = object if isinstance(object, bytes) else msgspec.json.encode(object)
    moment = created.isoformat() if isinstance(created, datetime) else created
    return Submission(
        customer_id, type, msgspec.Raw(text), id, moment, object_id, object_version
    ).to_event(time.time())


class Publisher:
    """An async context manager. `kafka` is "host:port,..." or, for TLS and SASL, a `Connection`.

    While Kafka is down a call waits. An event whose call failed or was cancelled may have been
    stored all the same: publish it again under the same id, and it is delivered once.
    """

    def __init__(self, kafka: Connection | str, topic_prefix: str = "hooklane") -> None:
        if isinstance(kafka, str):
            kafka = Connection(tuple(broker.strip() for broker in kafka.split(",")))
        self._connection = kafka
        self.topic = f"{topic_prefix}.events"

    async def __aenter__(self) -> Self:
        self._producer = AIOKafkaProducer(
            **self._connection.options(),
            acks="all",
            enable_idempotence=True,
            compression_type="lz4",
            max_batch_size=256 * 1024,
        )
        try:
            await self._producer.start()
            # Asking for the topic by name could have a broker create it with the wrong settings.
            if self.topic not in (await self._producer.client.fetch_all_metadata()).topics():
                raise MissingTopic(
                    f"Kafka has no topic {self.topic}: check the prefix, or start a worker first"
                )
        except BaseException:
            await self._producer.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        # Only events whose callers gave up can be unsent, and Kafka may never return for them.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._producer.flush(), CLOSE_SECONDS)
        await self._producer._sender.close()  # First, for it would retry a batch that has failed.
        self._producer._message_accumulator.fail_all(ProducerClosed())
        await self._producer.stop()

    async def publish(
        self,
        customer_id: str,
        type: str,
        object: Any,
        *,
        id: str | None = None,
        created: datetime | str | float | None = None,
        object_id: str | None = None,
        object_version: int | None = None,
    ) -> str:
        """Publish one event, as `new_event` makes it. Returns its id once Kafka has it."""
        event = new_event(
            customer_id,
            type,
            object,
            id=id,
            created=created,
            object_id=object_id,
            object_version=object_version,
        )
        await self.publish_many([event])
        return event.id

    async def publish_many(self, events: Iterable[Event]) -> list[str]:
        """Check all, send them in order, and return their ids once Kafka has every one."""
        checked = list(events)
        for event in checked:
            check(event)
        acknowledgements = [
            await self._producer.send(self.topic, encode(event), kafka_key(event))
            for event in checked
        ]
        await asyncio.gather(*acknowledgements)
        return [event.id for event in checked]
