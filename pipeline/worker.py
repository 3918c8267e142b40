"""The worker process: its parts, put together, and its life from start to hand-over."""

import asyncio
import gc
import logging
import resource
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvloop

from hooklane.agents.directory import Directory
from hooklane.agents.egress import Egress
from hooklane.agents.eventlog import EventLog
from hooklane.agents.fanout import FanOut
from hooklane.agents.keyring import Keyring, MissingKey
from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.registrar.agent import Registrar
from hooklane.agents.registrar.client import RegistrarClient
from hooklane.agents.registry import EventReader
from hooklane.agents.sender.agent import Sender
from hooklane.agents.sender.courier import Courier
from hooklane.pipeline.api import serve_api
from hooklane.pipeline.service import Service
from hooklane.pipeline.settings import Settings
from hooklane.tables.app import App, AppConfig
from hooklane.tables.log import OffsetError
from hooklane.tables.provision import ensure_topics
from hooklane.tables.web.limits import RateLimiter

log = logging.getLogger(__name__)


class Worker(App):
    check: Callable[[], Awaitable[None]]
    """Must pass before the worker takes any partition."""

    async def prepare(self) -> None:
        await super().prepare()
        await self.check()
        gc.freeze()


def assemble(settings: Settings, app: Worker) -> Service:
    """Add the tables, agents and views."""
    topics = settings.topics
    directory = Directory(app, topics.endpoints, Keyring(settings.master_key))
    registrar = RegistrarClient(app, topics.changes, directory)
    app.check = registrar.check_keys
    app.add_processor(Registrar(app, topics, directory, settings.max_endpoints))
    reader = EventReader(settings.schema_registry_url, settings.schema_registry_ca_file)
    events = EventLog(app.cluster, topics.events, reader)
    courier = Courier(directory, Egress(settings.egress), settings.header_prefixes)
    budgets = Budgets(settings.customer_slots, settings.worker_slots)
    sender = Sender(app, topics, directory, courier, events, settings.policy, budgets)
    app.add_processor(FanOut(app, topics, directory, reader))
    app.add_processor(sender)
    calls = RateLimiter(settings.api_rate_limit)
    service = Service(settings, app, directory, registrar, calls, events, sender)
    serve_api(service)
    return service


def run_worker(settings: Settings) -> int:
    """Work until SIGTERM or SIGINT, and return the exit code."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        uvloop.run(_serve(settings))
    except (MissingKey, OffsetError, OSError) as error:
        log.error("%s", error, extra={"action": "worker_failed"})
        return 1
    return 0


async def _serve(settings: Settings) -> None:
    topics = settings.topics.all()
    topic_ids = await ensure_topics(
        settings.connection, topics, settings.replication_factor, settings.create_topics
    )
    config = AppConfig(
        settings.connection,
        settings.topics.group,
        topics,
        settings.data_dir,
        settings.host,
        settings.port,
        settings.advertised_url,
        settings.standby_replicas,
        settings.session_timeout,
    )
    app = Worker(config, topic_ids)
    assemble(settings, app)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await app.serve(stop.wait())
