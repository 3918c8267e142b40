"""A Faust app that loses no record: its agents, tables, assignor and web server are Faust's,
and the way records come in, go out and are committed is Hooklane's."""

import asyncio
import logging
import re
import socket
import time
from collections import ChainMap
from collections.abc import AsyncIterable, Awaitable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.assignor import PartitionAssignor
from faust.types import AgentT
from faust.web.base import BlueprintManager
from mode import ServiceT

from hooklane.schemas.topics import Topic
from hooklane.tables.chores import Chores
from hooklane.tables.cluster import Cluster
from hooklane.tables.connection import Connection
from hooklane.tables.consumer import Consumer
from hooklane.tables.log import Partition
from hooklane.tables.premises import listening, lock_data_dir
from hooklane.tables.processor import Fetched, Processor
from hooklane.tables.producer import Producer
from hooklane.tables.table import Table
from hooklane.tables.tasks import Tasks
from hooklane.tables.watchdog import STUCK_SECONDS, Watchdog

log = logging.getLogger(__name__)

HAND_OVER_SECONDS = 15
LAST_REQUESTS_SECONDS = 3
TIDY_SECONDS = 3600


@dataclass(frozen=True)
class AppConfig:
    connection: Connection
    group: str
    topics: list[Topic]
    data_dir: Path
    host: str
    port: int
    url: str
    """Where the other workers reach this one."""
    standby_replicas: int = 1
    session_timeout_seconds: float = 8

    @property
    def member(self) -> str:
        """Stable across restarts, and as unique as the URL, which Faust's assignor holds it to."""
        return re.sub(r"[^A-Za-z0-9._-]+", "-", f"{socket.gethostname()[:60]}_{self.url}")[:249]


class _Boot(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [*self.agents(), *self.web_server()]


class _NoConsumer:
    """What Faust's streams ask of a consumer. Whole fetches are never acked one by one."""

    def __init__(self) -> None:
        self.unacked = self._unacked_messages = set[object]()


class App(faust.App):
    """Create it in the running loop, add tables and processors, then `serve`."""

    BootStrategy = _Boot
    mundane_level = "debug"

    def __init__(self, config: AppConfig, topic_ids: Mapping[str, bytes], **web: Any) -> None:
        self._data_lock = lock_data_dir(config.data_dir)
        super().__init__(
            config.group,
            datadir=config.data_dir,
            canonical_url=config.url,
            table_standby_replicas=config.standby_replicas,
            web_bind=config.host,
            web_port=config.port,
            web_in_thread=False,
            web_application_options=web,
            loop=asyncio.get_running_loop(),
        )
        self.finalize()
        self.web.blueprints = BlueprintManager()  # Faust's own views show tables to anyone.
        cast(Any, self.web)._runner._shutdown_timeout = LAST_REQUESTS_SECONDS
        self.consumer = cast(Any, _NoConsumer())
        names = [topic.name for topic in config.topics]
        self.config = config
        self.topic_ids = topic_ids
        self.tasks = Tasks()
        self.chores = Chores()
        self.watchdog = Watchdog()
        self.cluster = Cluster(config.connection, names)
        self.writer = Producer(config.connection, names, self.tasks.fail)
        self.sources = Consumer(self)

    @property
    def all_tables(self) -> list[Table]:
        return cast(list[Table], list(self.tables.values()))

    def add_processor(self, processor: Processor) -> None:
        """Make it the body of an agent on its topic."""
        name = processor.topic.name
        streaming = self.loop.create_future()

        async def agent(stream: AsyncIterable[tuple[Fetched, asyncio.Future[None]]]) -> None:
            streaming.set_result(cast(Any, stream).channel)
            async for fetched, handled in stream:
                try:
                    with self.watchdog.step(name):
                        await processor.process(fetched)
                except Exception as error:  # Faust would restart the agent, after the record.
                    self.tasks.fail(error)
                else:
                    if not handled.done():
                        handled.set_result(None)

        async def feed(fetched: Fetched) -> None:
            handled = self.loop.create_future()
            await (await streaming).put((fetched, handled))
            await handled

        self.agent(self.topic(name), name=name)(cast(Any, agent))
        self.sources.add(processor, feed)

    def owner(self, partition: Partition) -> str | None:
        """The URL of the worker that a partition was last assigned to."""
        return self.owners().get(partition)

    def owners(self) -> Mapping[Partition, str]:
        assignor = cast(PartitionAssignor, self.assignor)
        return ChainMap(assignor._external_tps_url, assignor._tps_url)

    def stuck(self) -> str | None:
        """The step that has hung although nothing outside keeps it waiting, if there is one."""
        step, seconds = self.watchdog.slowest()
        if seconds < STUCK_SECONDS:
            return None
        excused = (
            time.monotonic() - self.cluster.troubled_at < STUCK_SECONDS
            or self.writer.waiting_seconds > 1
            or not self.sources.group.reachable
            or not self.sources.ready
            or any(processor.waiting for processor in self.sources.processors.values())
        )
        return None if excused else step

    async def serve(self, stop: Awaitable[object]) -> None:
        """Work until told to stop, then hand over. Raises the first error, having committed
        nothing since."""
        async with AsyncExitStack() as stack:
            stack.enter_context(self._data_lock)
            stopped = asyncio.ensure_future(stop)
            stack.callback(stopped.cancel)
            for table in self.all_tables:
                stack.callback(table.disk.close)
            await stack.enter_async_context(self.cluster)
            stack.push_async_callback(self.writer.stop)
            await self.writer.start()
            for processor in self.sources.processors.values():
                stack.push_async_callback(processor.stop)
            stack.push_async_callback(self.tasks.cancel)
            stack.push_async_callback(self.stop)
            self.flow_control.resume()
            with listening(self.config.host, self.config.port):
                await self.start()
            await self._until(stopped, self.tasks.spawn(self.prepare()))
            if stopped.done():
                return
            self.sources.start()
            stack.push_async_callback(self.sources.leave)
            self.tasks.spawn(self._keep_tidy())
            await self._until(stopped)
            await self._until(self.tasks.spawn(self.sources.hand_over()), seconds=HAND_OVER_SECONDS)

    async def prepare(self) -> None:
        """Runs with the web server up, before the worker asks for partitions."""
        for table in self.all_tables:
            table.place(set(), set())

    async def _until(self, *events: asyncio.Future[Any], seconds: float | None = None) -> None:
        failure = self.tasks.failure
        await asyncio.wait([*events, failure], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if failure.done():
            raise failure.result()

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            for table in self.all_tables:
                await table.tidy()

    async def _on_agent_error(self, agent: AgentT[Any], exc: BaseException) -> None:
        self.tasks.fail(exc)

    def _create_directories(self) -> None:
        """Tables make their own."""

    async def on_start(self) -> None:
        """Faust's own would start its producer, and wire its consumer."""

    async def on_started(self) -> None:
        """There is no recovery to wait for."""

    async def on_stop(self) -> None:
        """`serve` has handed over by now."""
