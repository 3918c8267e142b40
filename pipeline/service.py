"""What a worker is made of, as its views see it."""

from dataclasses import dataclass

from hooklane.agents.directory import Directory
from hooklane.agents.eventlog import EventLog
from hooklane.agents.history.view import History
from hooklane.agents.metrics.meter import Meter
from hooklane.agents.registrar.client import RegistrarClient
from hooklane.agents.replay.runner import Replays
from hooklane.agents.sender.agent import Sender
from hooklane.agents.sender.pull import Pull
from hooklane.agents.sender.trials import Trials
from hooklane.pipeline.settings import Settings
from hooklane.tables.app import App
from hooklane.tables.web.limits import RateLimiter


@dataclass(frozen=True)
class Service:
    settings: Settings
    app: App
    directory: Directory
    registrar: RegistrarClient
    calls: RateLimiter
    """Of each customer."""
    events: EventLog
    sender: Sender
    history: History
    replays: Replays
    meter: Meter
    pull: Pull
    trials: Trials
