"""A customer's endpoints and their secrets."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from hooklane.agents.directory import Directory
from hooklane.agents.registrar.commands import Delete, Rotate
from hooklane.agents.registrar.endpoints import MASK
from hooklane.agents.signing import Kind, new_secret, public_key
from hooklane.pipeline.api.access import CUSTOMER, Call
from hooklane.pipeline.api.endpoint_fields import (
    EndpointChange,
    NewEndpoint,
    Secret,
    create_command,
    patch_command,
)
from hooklane.schemas.endpoint import TEXT, Endpoint, Mode, Scalar, listing_prefix
from hooklane.schemas.times import format_time
from hooklane.schemas.topics import DAY_SECONDS
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input, Timestamp

ENDPOINTS = "/v1/webhook_endpoints"
ENDPOINT = ENDPOINTS + "/{endpoint_id}"

routes = Routes("Endpoints")

Overlap = Annotated[
    float,
    msgspec.Meta(
        ge=0,
        le=30 * DAY_SECONDS,
        description="Seconds that the replaced secret goes on signing, up to 30 days. "
        "0 ends every replaced secret now.",
    ),
]


class EndpointView(msgspec.Struct):
    """Header values and the URL's password show as `***`; sent back like that, they stay.
    `secret` is there only in the answer that made it."""

    id: str
    customer_id: str
    url: str | None
    event_types: list[str]
    description: str
    status: Literal["active", "disabled"]
    disabled_reason: str | None
    paused: bool
    max_concurrency: int
    rate_limit: float | None
    headers: dict[str, str]
    filter: dict[str, list[Scalar]] | None
    notify_email: str | None
    signing: Kind
    public_key: str | None
    body: Literal["envelope", "raw"]
    mode: Mode
    created_at: Timestamp
    secret: str | UnsetType = UNSET


class Rotation(Input):
    secret: Secret | None = None
    expires_in: Overlap | None = None


class Rotated(msgspec.Struct):
    secret: str
    public_key: str | None
    old_secret_expires_at: Timestamp


def endpoint_view(
    directory: Directory, endpoint: Endpoint, made_secret: str | None = None
) -> EndpointView:
    credentials = directory.credentials(endpoint)
    secrets = [secret for secret, _ in credentials.secrets]
    return EndpointView(
        id=endpoint.id,
        customer_id=endpoint.customer_id,
        url=endpoint.url,
        event_types=endpoint.event_types,
        description=endpoint.description,
        status="disabled" if endpoint.disabled_reason else "active",
        disabled_reason=endpoint.disabled_reason,
        paused=directory.is_paused(endpoint),
        max_concurrency=endpoint.max_concurrency,
        rate_limit=endpoint.rate_limit,
        headers=dict.fromkeys(credentials.headers, MASK),
        filter=endpoint.filter,
        notify_email=endpoint.notify_email,
        signing=endpoint.signing,
        public_key=_public_key(secrets[0], endpoint),
        body=endpoint.body,
        mode=endpoint.mode,
        created_at=format_time(endpoint.created_at),
        secret=made_secret if made_secret and made_secret in secrets else UNSET,
    )


def _public_key(secret: str, endpoint: Endpoint) -> str | None:
    return public_key(secret) if endpoint.signing == "ed25519" else None


@routes.add("POST", ENDPOINTS, CUSTOMER, 201)
async def create_endpoint(call: Call, body: NewEndpoint) -> EndpointView:
    """Register an endpoint. The answer shows its secret, this once."""
    if body.id is not UNSET and not call.is_admin:
        raise invalid("id: only the admin key may choose one; leave it out")
    command = create_command(call.service.settings, call.customer_id, body)
    await call.ask(command)
    return endpoint_view(call.service.directory, call.endpoint(command.endpoint_id), command.secret)


@routes.add("GET", ENDPOINTS, CUSTOMER)
async def list_endpoints(call: Call, query: PageQuery) -> Page[EndpointView]:
    """List the customer's endpoints, newest first."""
    directory = call.service.directory

    def view(_: bytes, row: bytes) -> EndpointView | None:
        endpoint = directory.endpoint(call.customer_id, TEXT.decode(row))
        return endpoint_view(directory, endpoint) if endpoint else None

    return page_of(directory.rows, listing_prefix(call.customer_id), query, view)


@routes.add("GET", ENDPOINT, CUSTOMER)
async def get_endpoint(call: Call, endpoint_id: str) -> EndpointView:
    """Show an endpoint."""
    return endpoint_view(call.service.directory, call.endpoint(endpoint_id))


@routes.add("PATCH", ENDPOINT, CUSTOMER)
async def change_endpoint(call: Call, endpoint_id: str, body: EndpointChange) -> EndpointView:
    """Change, disable or enable an endpoint.

    A new `secret` is a rotation. So is a change of `signing`, whose answer shows the new secret.
    """
    call.endpoint(endpoint_id)
    command = patch_command(call.service.settings, call.customer_id, endpoint_id, body)
    await call.ask(command)
    return endpoint_view(call.service.directory, call.endpoint(endpoint_id), command.spare_secret)


@routes.add("DELETE", ENDPOINT, CUSTOMER)
async def delete_endpoint(call: Call, endpoint_id: str) -> None:
    """Delete an endpoint, and drop its backlog."""
    await call.ask(Delete(call.customer_id, call.endpoint(endpoint_id).id))


@routes.add("POST", ENDPOINT + "/rotate_secret", CUSTOMER)
async def rotate_secret(call: Call, endpoint_id: str, body: Rotation) -> Rotated:
    """Replace the secret. The old one signs too, for 24 hours unless told."""
    endpoint = call.endpoint(endpoint_id)
    secret = body.secret or new_secret(endpoint.signing)
    expires_at = await call.ask(Rotate(call.customer_id, endpoint_id, secret, body.expires_in))
    assert expires_at is not None
    return Rotated(secret, _public_key(secret, endpoint), format_time(expires_at))
