"""What can be asked of the registrar, and what it answers.

A new command is a struct here, a member of `Command`, and a function under `@rule.register`.
"""

from collections.abc import Sequence
from secrets import token_hex
from typing import Any, Literal

import msgspec

from hooklane.agents.keyring import Keyring
from hooklane.schemas.codec import Codec
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.grants import EventType
from hooklane.tables.log import Item

OVERLAP_SECONDS = 86_400
"""How long a replaced secret goes on signing, unless told."""
SYSTEM = "system"
"""Who asked, when nobody did."""


class _Command(msgspec.Struct, tag=True, array_like=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class Create(_Command):
    customer_id: str
    endpoint_id: str
    fields: dict[str, Any]
    """Checked values of the settable fields, `disabled` among them."""
    secret: str
    created_at: float | None = None
    """This and the fields below are an imported endpoint's past."""
    disabled_reason: str | None = None
    old_secrets: list[tuple[str, float]] = []


class Patch(_Command):
    customer_id: str
    endpoint_id: str
    fields: dict[str, Any]
    """Only those that were given. `secret` rotates."""
    spare_secret: str | None = None
    """Rotated in if `signing` changes and no `secret` is given."""


class Rotate(_Command):
    customer_id: str
    endpoint_id: str
    secret: str
    expires_in: float | None = None


class Delete(_Command):
    customer_id: str
    endpoint_id: str


class AutoDisable(_Command):
    customer_id: str
    endpoint_id: str
    epoch: int
    reason: str


class Rewrap(_Command):
    key_id: bytes
    """Of the master key that the asker has first."""
    endpoints: list[tuple[str, str]]
    """Each as its customer and id."""


class IssueToken(_Command):
    customer_id: str
    token_id: str
    digest: bytes
    link_digest: bytes
    expires_at: float
    read_only: bool


class RedeemLink(_Command):
    link_digest: bytes
    digest: bytes


class RevokeToken(_Command):
    customer_id: str
    token_id: str


class SweepTokens(_Command):
    pass


class DeleteCustomer(_Command):
    customer_id: str


class SetPause(_Command):
    paused: bool
    customer_id: str | None = None
    endpoint_id: str | None = None


class SetEventType(_Command):
    name: str
    entry: EventType | None
    """None removes it."""


Command = (
    Create
    | Patch
    | Rotate
    | Delete
    | AutoDisable
    | Rewrap
    | IssueToken
    | RedeemLink
    | RevokeToken
    | SweepTokens
    | DeleteCustomer
    | SetPause
    | SetEventType
)
Refusal = Literal["missing", "invalid", "conflict", "gone", "unreadable"]


class Result(msgspec.Struct, array_like=True, gc=False):
    """Stored in the clear, so it holds no secret."""

    value: float | None = None
    refusal: Refusal | None = None
    detail: str = ""


class Refused(Exception):
    """A command changed nothing. The text names the field and the fix."""

    def __init__(self, refusal: Refusal, detail: str) -> None:
        super().__init__(detail)
        self.refusal = refusal


class Request(msgspec.Struct, array_like=True):
    """Commands that are applied in order, each taking effect or being refused by itself."""

    actor: str
    commands: list[Command]


_requests = Codec(Request)


def seal(keyring: Keyring, actor: str, commands: Sequence[Command]) -> tuple[bytes, bytes]:
    """A record for `changes`. Its key is the request's id."""
    request_id = token_hex(16)
    request = _requests.encode(Request(actor, list(commands)))
    return request_id.encode(), keyring.seal(request, request_id)


def unseal(keyring: Keyring, request_id: str, sealed: bytes) -> Request:
    return _requests.decode(keyring.open(sealed, request_id))


def auto_disable(keyring: Keyring, endpoint: Endpoint, reason: str) -> Item:
    """A record for `changes` that disables the endpoint, unless its epoch has moved on."""
    command = AutoDisable(endpoint.customer_id, endpoint.id, endpoint.epoch, reason)
    return seal(keyring, SYSTEM, [command])
