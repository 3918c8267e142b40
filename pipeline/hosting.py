"""A serving process's life, from its topics to its hand-over."""

import asyncio
import logging
import resource
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import uvloop

from hooklane.agents.keyring import MissingKey
from hooklane.pipeline.garbage import keep_collecting
from hooklane.pipeline.settings import Settings
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App, AppConfig
from hooklane.tables.cluster import Cluster
from hooklane.tables.log import OffsetError
from hooklane.tables.provision import ensure_topics

log = logging.getLogger(__name__)


class Worker(App):
    check: Callable[[], Awaitable[None]]
    """Must pass before the worker takes any partition."""

    async def prepare(self) -> None:
        await super().prepare()
        await self.check()
        self.tasks.spawn(keep_collecting(self.chores))


def host(
    settings: Settings,
    group: str,
    topics: list[Topic],
    assemble: Callable[[Worker], object],
    borrowed: Sequence[Topic] = (),
) -> int:
    """Work until SIGTERM or SIGINT, and return the exit code.

    `borrowed` topics are another service's: they are created if missing, and else left alone.
    """
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    async def serve() -> None:
        ensured = [*topics, *await _missing(settings, borrowed)]
        topic_ids = await ensure_topics(
            settings.connection, ensured, settings.replication_factor, settings.create_topics
        )
        config = AppConfig(
            settings.connection,
            group,
            [*topics, *borrowed],
            settings.data_dir,
            settings.host,
            settings.port,
            settings.advertised_url,
            settings.standby_replicas,
            settings.session_timeout,
        )
        app = Worker(config, topic_ids)
        assemble(app)
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await app.serve(stop.wait())

    try:
        uvloop.run(serve())
    except (MissingKey, OffsetError, OSError) as error:
        log.error("%s", error, extra={"action": "worker_failed"})
        return 1
    return 0


async def _missing(settings: Settings, topics: Sequence[Topic]) -> list[Topic]:
    if not topics:
        return []
    async with Cluster(settings.connection, []) as cluster:
        present = (await cluster.client.fetch_all_metadata()).topics()
    return [topic for topic in topics if topic.name not in present]
