"""Customers' tokens, and the one-time links that open the portal."""

import time
from secrets import token_hex, token_urlsafe
from typing import Annotated

import msgspec
from aiohttp import web

from hooklane.agents.registrar.commands import IssueToken, RedeemLink, Refused, RevokeToken
from hooklane.agents.registrar.tokens import LINK_IS_GONE
from hooklane.pipeline.api.access import ADMIN, SERVICE, Call, CustomerId, check_customer
from hooklane.schemas.grants import TOKEN_PREFIX, TOKENS, digest_of, link_key, token_key
from hooklane.schemas.times import format_time
from hooklane.schemas.topics import DAY_SECONDS
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.routes import ANYONE, Routes
from hooklane.tables.web.values import Input, Timestamp

CUSTOMER_TOKENS = "/v1/customers/{customer_id}/tokens"

routes = Routes("Tokens")

Lifetime = Annotated[
    float,
    msgspec.Meta(gt=0, le=3650 * DAY_SECONDS, description="Seconds, above 0 and up to ten years."),
]


class NewToken(Input):
    expires_in: Lifetime | None = None
    read_only: bool = False


class IssuedToken(msgspec.Struct):
    id: str
    token: str
    portal_url: str
    read_only: bool
    expires_at: Timestamp


class TokenView(msgspec.Struct):
    id: str
    customer_id: str
    read_only: bool
    link_used: bool
    created_at: Timestamp
    expires_at: Timestamp


class Link(Input):
    link: Annotated[str, msgspec.Meta(description="What follows #link= in a portal_url.")]


class Session(msgspec.Struct):
    token: str
    customer_id: str
    read_only: bool
    expires_at: Timestamp


def _new_secret() -> str:
    return TOKEN_PREFIX + token_urlsafe(32)


@routes.add("POST", CUSTOMER_TOKENS, ADMIN, 201)
async def create_token(call: Call, customer_id: CustomerId, body: NewToken) -> IssuedToken:
    """Make a token, which lasts a day unless told, and a portal link that works once."""
    now, secret, link = time.time(), _new_secret(), token_urlsafe(32)
    command = IssueToken(
        check_customer(customer_id),
        f"tok_{int(now * 1e6):014x}{token_hex(5)}",
        digest_of(secret),
        digest_of(link),
        now + (body.expires_in or DAY_SECONDS),
        body.read_only,
    )
    await call.ask(command)
    url = f"{call.service.settings.public_url.rstrip('/')}/portal#link={link}"
    expires_at = format_time(command.expires_at)
    return IssuedToken(command.token_id, secret, url, body.read_only, expires_at)


@routes.add("GET", CUSTOMER_TOKENS, ADMIN)
async def list_tokens(call: Call, customer_id: CustomerId, query: PageQuery) -> Page[TokenView]:
    """List a customer's unexpired tokens, newest first."""
    now = time.time()

    def view(_: bytes, row: bytes) -> TokenView | None:
        token = TOKENS.decode(row)
        if token.expires_at <= now:
            return None
        times = format_time(token.created_at), format_time(token.expires_at)
        return TokenView(token.id, customer_id, token.read_only, not token.link_digest, *times)

    return page_of(call.service.directory.rows, token_key(customer_id), query, view)


@routes.add("DELETE", CUSTOMER_TOKENS + "/{token_id}", ADMIN)
async def revoke_token(call: Call, customer_id: CustomerId, token_id: str) -> None:
    """Revoke a token, with its link and the session that the link opened."""
    await call.ask(RevokeToken(customer_id, token_id))


@routes.add("POST", "/v1/portal/sessions", ANYONE, 201, max_body_bytes=65_536)
async def redeem_link(request: web.Request, body: Link) -> Session:
    """Exchange a portal link, once, for a token with the rights and expiry of the link's own."""
    service, digest, secret = request.app[SERVICE], digest_of(body.link), _new_secret()
    await service.registrar.catch_up()
    if not (token := service.directory.token(link_key(digest), time.time())):
        raise Refused("gone", LINK_IS_GONE)
    await service.registrar.ask(token.id, RedeemLink(digest, digest_of(secret)))
    return Session(secret, token.customer_id, token.read_only, format_time(token.expires_at))
