"""Kafka, for the commands that read it themselves and so need no worker."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

import click

from hooklane.agents.registry import EventReader
from hooklane.pipeline.settings import Settings
from hooklane.schemas.event import Event, UnknownWriter
from hooklane.schemas.topics import Topic
from hooklane.tables.cluster import LATEST, REQUEST_TIMEOUT_MS, Cluster
from hooklane.tables.log import Partition

PATIENCE_SECONDS = 30
CALM_SECONDS = REQUEST_TIMEOUT_MS / 1000 + 5
"""While Kafka is down, one failure follows another sooner than this."""


@asynccontextmanager
async def connect(settings: Settings, *topics: Topic) -> AsyncIterator[Cluster]:
    """Unlike a worker, a command gives up on a Kafka that stays away."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    async with Cluster(settings.connection, []) as cluster:
        # Asking for a topic by name could have a broker create it with the wrong settings.
        present = (await cluster.client.fetch_all_metadata()).topics()
        if missing := [topic.name for topic in topics if topic.name not in present]:
            raise click.ClickException(
                f"Kafka has no topic {missing[0]}. "
                "Check HOOKLANE_TOPIC_PREFIX, or start a worker first."
            )
        await cluster.client.set_topics([topic.name for topic in topics])
        try:
            async with asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(_expire_in_trouble(cluster, deadline))
                try:
                    yield cluster
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise click.ClickException(
                f"Kafka has been failing for {PATIENCE_SECONDS} s. See that the brokers are up."
            ) from None


async def _expire_in_trouble(cluster: Cluster, deadline: asyncio.Timeout) -> None:
    calm_at = time.monotonic()
    while cluster.troubled_at - calm_at < PATIENCE_SECONDS:
        if time.monotonic() - cluster.troubled_at > CALM_SECONDS:
            calm_at = time.monotonic()
        await asyncio.sleep(1)
    deadline.reschedule(0)


async def offsets_at(
    cluster: Cluster, partitions: list[Partition], seconds: float
) -> dict[Partition, int]:
    """Of the first record that Kafka took at this time or later; the end if there is none."""
    ends = await cluster.offsets(partitions, LATEST)
    found = await cluster.offsets(partitions, round(seconds * 1000))
    return {p: ends[p] if found[p] < 0 else found[p] for p in partitions}


class ImpatientReader(EventReader):
    """Gives up on a schema registry that stays away."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.schema_registry_url, settings.schema_registry_ca_file)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def read(self, value: bytes | None) -> Event:
        try:
            return self.decode(value)
        except UnknownWriter:
            try:
                return await asyncio.wait_for(super().read(value), PATIENCE_SECONDS)
            except TimeoutError:
                raise click.ClickException(
                    "the schema registry does not answer. Check HOOKLANE_SCHEMA_REGISTRY_URL."
                ) from None
