"""What the engine stores, and the states that runs and nodes may pass through."""

import re
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from hooklane.director.definition.model import DEFAULT_POOL
from hooklane.director.definition.values import NAME
from hooklane.director.protocol import Archive

NodeStatus = Literal[
    "waiting", "queued", "running", "suspect", "succeeded", "failed", "skipped", "cancelled"
]
RunStatus = Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
TriggerKind = Literal["push", "schedule", "manual"]

_ENDS = {"succeeded", "failed", "skipped", "cancelled"}
NODE_MOVES: dict[NodeStatus, set[str]] = {
    "waiting": {"queued", "skipped", "cancelled"},
    "queued": {"running", "waiting", "skipped", "cancelled"},
    "running": {"suspect", "queued", "waiting", *_ENDS},
    "suspect": {"running", "queued", "waiting", *_ENDS},
    "succeeded": {"queued", "waiting"},
    "failed": {"queued", "waiting", "skipped"},
    "skipped": {"queued", "waiting"},
    "cancelled": {"queued", "waiting", "skipped"},
}
OPEN = {"waiting", "queued", "running", "suspect", "paused"}
"""The states, of a node or a run, that are not an end."""


class Refused(Exception):
    """The request does not suit the present state. Nothing was changed."""


class Unknown(Refused):
    pass


class Trigger(Struct):
    """A push, a due schedule or a manual start, and what became of it."""

    kind: TriggerKind
    pipeline: str
    ref: str | None = None
    commit: str | None = None
    message: str = ""
    delivery: str | None = None
    at: float = 0
    run: str | None = None
    reason: str = ""
    """Why it did or did not start a run. Given beforehand, it starts none."""


class Run(Struct):
    id: str
    number: int
    """Counts the pool's runs, and so orders them."""
    snapshot: bytes
    trigger: Trigger
    commit: str | None
    status: RunStatus = "queued"
    started_at: float | None = None
    finished_at: float | None = None
    transitions: int = 0
    undo: list[str] = []
    """The nodes that a rollback has still to take back, the next one last."""


class Attempt(Struct):
    """It holds its mutexes and resources until its step is known to have ended."""

    token: str
    session: str
    executor: str
    started_at: float
    stopping: str | None = None


class Node(Struct, omit_defaults=True):
    """One that has no row is waiting."""

    status: NodeStatus = "waiting"
    reason: str = ""
    attempts: int = 0
    failures: int = 0
    """Since a person last started it."""
    started_at: float | None = None
    finished_at: float | None = None
    not_before: float = 0
    attempt: Attempt | None = None
    executor: str | None = None
    avoid: str | None = None
    dirty: bool = False
    """It has run since it was last rolled back."""
    artifacts: Archive | None = None
    published: str | None = None
    failed_tests: list[str] = []


class Transition(Struct, array_like=True):
    run: str
    sequence: int
    at: float
    node: str | None
    before: str | None
    after: str
    reason: str
    attempt: int = 0


class Counters(Struct):
    runs: int = 0
    triggers: int = 0
    day: str = ""
    runs_that_day: int = 0


def day_of(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d}"


def run_id(pool: str, day: str, count: int) -> str:
    return f"build-{'' if pool == DEFAULT_POOL else f'{pool}-'}{day}-{count:03}"


def pool_and_day(run: str) -> tuple[str, str]:
    if not (match := re.fullmatch(rf"build-(?:({NAME})-)?([0-9]{{8}})-[0-9]{{3,12}}", run)):
        raise Unknown("there is no such run; an id reads like build-20250613-001")
    return match[1] or DEFAULT_POOL, match[2]
