"""Who is calling, for which customer, and whether they may."""

import time
from dataclasses import dataclass
from typing import Annotated

import msgspec
from aiohttp import web

from hooklane.agents.registrar.commands import Command, Refused
from hooklane.agents.registrar.endpoints import NO_SUCH_ENDPOINT
from hooklane.pipeline.service import Service
from hooklane.schemas.endpoint import Endpoint, lane_number
from hooklane.schemas.grants import TOKEN_PREFIX, Token, bearer_key, digest_of
from hooklane.tables.log import Partition
from hooklane.tables.web.forwarding import ANSWER_SECONDS, require_owner
from hooklane.tables.web.keys import bearer, forbidden, is_among, unauthorized
from hooklane.tables.web.problems import invalid, too_many
from hooklane.tables.web.routes import Access, Route

SERVICE = web.AppKey("service", Service)
CUSTOMER_HEADER = "Hooklane-Customer"
ADMIN_ACTOR = "admin"

CustomerId = Annotated[
    str, msgspec.Meta(min_length=1, max_length=128, description="1 to 128 printable characters.")
]


@dataclass(frozen=True, slots=True)
class Call:
    """An admitted request. Except under `PUBLISHER`, the directory has caught up for it."""

    service: Service
    request: web.Request
    actor: str
    """For the audit trail: "admin", or the token's id."""
    customer_id: str
    """Never empty under `CUSTOMER`. Elsewhere, empty unless a token or the header names one."""
    read_only: bool = False

    @property
    def is_admin(self) -> bool:
        return self.actor == ADMIN_ACTOR

    async def ask(self, command: Command) -> float | None:
        return await self.service.registrar.ask(self.actor, command)

    def endpoint(self, endpoint_id: str) -> Endpoint:
        """The customer's own, or else a 404."""
        if endpoint := self.service.directory.endpoint(self.customer_id, endpoint_id):
            return endpoint
        raise Refused("missing", NO_SUCH_ENDPOINT)

    def require_lane(self, endpoint_id: str, patience_seconds: float = ANSWER_SECONDS) -> int:
        """The number of the endpoint's lane partition, on its owner alone: see `require_owner`."""
        lanes = self.service.settings.topics.lanes
        number = lane_number(endpoint_id, lanes.partitions)
        require_owner(self.service.app, Partition(lanes.name, number), patience_seconds)
        return number


def check_customer(customer_id: str, field: str = "customer_id") -> str:
    if not (0 < len(customer_id) <= 128 and customer_id.isprintable()):
        raise invalid(f"{field}: must be 1 to 128 printable characters, in UTF-8")
    return customer_id


async def _token(service: Service, key: str) -> Token | None:
    """None for the publish key. Any other key that is no token is refused."""
    if is_among(key, service.settings.publish_key):
        return None
    if key.startswith(TOKEN_PREFIX):
        await service.registrar.catch_up()
        if token := service.directory.token(bearer_key(digest_of(key)), time.time()):
            return token
    raise unauthorized("the key is unknown, expired or revoked; get a new one")


async def _as_admin(service: Service, request: web.Request) -> Call:
    named = request.headers.getall(CUSTOMER_HEADER, [])
    if len(named) > 1:
        raise invalid(f"{CUSTOMER_HEADER}: is given twice; give it once")
    customer_id = check_customer(named[0].strip(" \t"), CUSTOMER_HEADER) if named else ""
    await service.registrar.catch_up()
    return Call(service, request, ADMIN_ACTOR, customer_id)


async def _admit_admin(request: web.Request, _: Route) -> Call:
    service, key = request.app[SERVICE], bearer(request)
    if is_among(key, service.settings.admin_key):
        return await _as_admin(service, request)
    await _token(service, key)
    raise forbidden("only the admin key may do this")


async def _admit_publisher(request: web.Request, _: Route) -> Call:
    service, key = request.app[SERVICE], bearer(request)
    if not is_among(key, service.settings.admin_key) and await _token(service, key):
        raise forbidden("a customer's token cannot publish; use the publish key")
    return Call(service, request, "publisher", "")


async def _admit_member(request: web.Request, route: Route) -> Call:
    service, key = request.app[SERVICE], bearer(request)
    if is_among(key, service.settings.admin_key):
        return await _as_admin(service, request)
    if not (token := await _token(service, key)):
        raise forbidden("the publish key can only publish; use a token or the admin key")
    if wait := service.calls.wait_seconds(token.customer_id, time.monotonic()):
        rate = service.settings.api_rate_limit
        raise too_many(f"rate: a customer may make {rate:g} calls a second; slow down", wait)
    if route.writes and token.read_only:
        raise forbidden("this token is read-only; use one that may write")
    return Call(service, request, token.id, token.customer_id, token.read_only)


async def _admit_customer(request: web.Request, route: Route) -> Call:
    call = await _admit_member(request, route)
    if not call.customer_id:
        raise invalid(f"{CUSTOMER_HEADER}: is required with the admin key; name the customer in it")
    return call


_NAMES_CUSTOMER = {CUSTOMER_HEADER: "The customer that the admin key acts for."}

ADMIN = Access("Needs the admin key.", _admit_admin)
PUBLISHER = Access("Needs the publish key or the admin key.", _admit_publisher)
MEMBER = Access("Needs any customer's token, or the admin key.", _admit_member)
CUSTOMER = Access(
    f"Needs the customer's token, or the admin key with `{CUSTOMER_HEADER}`.",
    _admit_customer,
    headers=_NAMES_CUSTOMER,
)
