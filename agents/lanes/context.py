"""What the lanes of one partition share, and what they ask of the world."""

from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Protocol

import msgspec

from hooklane.agents.lanes.budgets import Budgets
from hooklane.agents.lanes.policy import Policy
from hooklane.schemas.delivery import Delivery, Note, Notice
from hooklane.schemas.endpoint import Endpoint
from hooklane.tables.disk import Disk
from hooklane.tables.store import Store

if TYPE_CHECKING:
    from hooklane.agents.lanes.lane import Lane


class Request(msgspec.Struct, gc=False):
    """One delivery or one batch, from taking a slot to the answer."""

    lane: "Lane"
    endpoint: Endpoint
    deliveries: list[Delivery]
    started_at: float
    probe: bool
    charged: bool
    """Whether it counts against the budgets."""


class Shell(Protocol):
    """No method calls back before it returns."""

    def endpoint(self, endpoint_id: str) -> Endpoint | None: ...

    def is_paused(self, endpoint: Endpoint) -> bool: ...

    def post(self, request: Request) -> None:
        """Send it, and then call the lane's `answered`."""

    def prepare(self, request: Request) -> None:
        """Fill in the missing bodies that `events` still has, and let more pressing work go first.
        Then call the lane's `prepared`."""

    def wake_at(self, partition: int, endpoint_id: str, at: float) -> None:
        """Call the shard's `wake` then, in place of any later call."""


@dataclass
class Outbox:
    """What the next checkpoint sends, before it logs the rows."""

    notes: list[Note] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    disables: list[tuple[Endpoint, str]] = field(default_factory=list)


@dataclass(slots=True)
class Context:
    policy: Policy
    random: Random
    budgets: Budgets
    shell: Shell
    scratch: Disk
    store: Store
    outbox: Outbox = field(default_factory=Outbox)
    changed: dict["Lane", None] = field(default_factory=dict)
    """The lanes that the next checkpoint must look at."""
    sending: bool = False
    owned: bool = True
