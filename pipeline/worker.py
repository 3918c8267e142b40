"""The worker process: its parts, put together."""

from functools import partial

from prometheus_client import REGISTRY

from hooklane.agents.directory import Directory
from hooklane.agents.egress import Egress
from hooklane.agents.eventlog import EventLog
from hooklane.agents.fanout import FanOut
from hooklane.agents.history.view import History
from hooklane.agents.keyring import Keyring
from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.metrics.meter import Meter
from hooklane.agents.notices.herald import Herald
from hooklane.agents.notices.mailer import Mailer
from hooklane.agents.notices.smtp import Smtp
from hooklane.agents.registrar.agent import Registrar
from hooklane.agents.registrar.client import RegistrarClient
from hooklane.agents.registry import EventReader
from hooklane.agents.replay.jobs import Jobs
from hooklane.agents.replay.runner import Replays
from hooklane.agents.sender.agent import Sender
from hooklane.agents.sender.courier import Courier
from hooklane.agents.sender.pull import Pull
from hooklane.agents.sender.trials import Trials
from hooklane.pipeline.api import serve_api
from hooklane.pipeline.hosting import Worker, host
from hooklane.pipeline.metrics import Metrics
from hooklane.pipeline.service import Service
from hooklane.pipeline.settings import Settings
from hooklane.tables.web.limits import RateLimiter


def assemble(settings: Settings, app: Worker) -> Service:
    """Add the tables, agents and views."""
    topics = settings.topics
    directory = Directory(app, topics.endpoints, Keyring(settings.master_key))
    registrar = RegistrarClient(app, topics.changes, directory)
    app.check = registrar.check_keys
    app.add_processor(Registrar(app, topics, directory, settings.max_endpoints))
    reader = EventReader(settings.schema_registry_url, settings.schema_registry_ca_file)
    events = EventLog(app.cluster, topics.events, reader)
    egress = Egress(settings.egress, app.chores)
    courier = Courier(directory, egress, settings.header_prefixes)
    budgets = Budgets(settings.customer_slots, settings.worker_slots)
    sender = Sender(app, topics, directory, courier, events, settings.policy, budgets)
    app.add_processor(FanOut(app, topics, directory, reader))
    app.add_processor(sender)
    history = History(app, topics.attempts, settings.sample_successes_after)
    replays = Replays(app, Jobs(app, topics.replays), directory, history, sender)
    url = settings.smtp_url
    smtp = Smtp(url, settings.mail_from, settings.smtp_ca_file) if url else None
    app.add_processor(Herald(app, topics, mails=bool(smtp)))
    app.add_processor(Mailer(app, topics.mail, directory, smtp))
    meter = Meter(app, sender)
    REGISTRY.register(Metrics(meter, settings))
    calls = RateLimiter(settings.api_rate_limit)
    service = Service(
        settings,
        app,
        directory,
        registrar,
        calls,
        events,
        sender,
        history,
        replays,
        meter,
        Pull(sender),
        Trials(courier),
    )
    serve_api(service)
    return service


def run_worker(settings: Settings) -> int:
    topics = settings.topics
    return host(settings, topics.group, topics.all(), partial(assemble, settings))
