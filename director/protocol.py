"""What executors and the service say to each other."""

from base64 import b64encode
from hashlib import sha256
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hooklane.director.definition.model import Resources, Stage
from hooklane.director.definition.values import NAME

COMMIT = r"[0-9a-f]{4,64}"
LINE_CHARACTERS = 300
MAX_FAILED_TESTS = 50
LEASE_SHARE = 0.9
"""An executor that is cut off ends its step when this much of the service's patience is spent."""

Name = Annotated[str, Meta(pattern=rf"^{NAME}\Z")]
Token = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Commit = Annotated[str, Meta(pattern=rf"^{COMMIT}\Z")]
Line = Annotated[str, Meta(max_length=LINE_CHARACTERS)]


class Offer(Struct, frozen=True):
    """What a build machine has."""

    name: Name
    capacity: Resources
    tools: dict[str, bool] = {}
    """Whether it has each tool that it was asked about."""
    overload: Line | None = None


class Heartbeat(Struct):
    session: Token
    """New at each start of an executor."""
    request_id: int
    """Counts up within a session."""
    offer: Offer
    tokens: list[Token] = []
    """Of every attempt that it has begun and whose result is not yet acknowledged."""
    ending: list[Token] = []
    """Those among them that need no order to stop."""
    leaving: bool = False


class Archive(Struct, frozen=True):
    """The artifacts of one attempt, as a tar file."""

    node: Name
    attempt: int
    digest: Digest
    size: int

    @property
    def file_name(self) -> str:
        return f"{self.node}.{self.attempt}.{self.digest}.tar"


class Task(Struct):
    token: Token
    run: str
    node: Name
    attempt: int
    stage: Stage
    inputs: list[Archive]
    lease_seconds: float
    """How long it may go on after the sending of the last heartbeat that was answered."""
    env: dict[str, str]
    masks: list[str] = []
    refusal: str | None = None
    """Why it cannot run at all."""


class Orders(Struct):
    """The answer to a heartbeat."""

    start: list[Task] = []
    stop: list[Token] = []
    tools: list[str] = []
    """To be reported on from now on."""
    interval_seconds: float = 5


class Output(Struct):
    """A piece of an attempt's log."""

    token: Token
    offset: Annotated[int, Meta(ge=0, le=2**40)]
    text: Annotated[str, Meta(max_length=100_000)]


class Publication(Struct):
    """Asks that an uploaded archive become the run's published version."""

    token: Token
    archive: Archive


class Result(Struct):
    token: Token
    request_id: Token
    outcome: Literal["succeeded", "failed"]
    summary: Line = ""
    duration_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 0
    final: bool = False
    """A retry would fail the same way."""
    artifacts: Archive | None = None
    published: Line | None = None
    commit: Commit | None = None
    failed_tests: Annotated[list[Line], Meta(max_length=MAX_FAILED_TESTS)] = []
    tail: Output | None = None


def signing_secret(key: str) -> str:
    """The key itself never travels."""
    return "whsec_" + b64encode(sha256(b"hooklane executor " + key.encode()).digest()).decode()


def signed_content(method: str, path: str, body: bytes) -> bytes:
    return f"{method} {path}\n".encode(errors="replace") + body
