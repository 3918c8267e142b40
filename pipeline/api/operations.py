"""What an operator does to deliveries and customers."""

from typing import Annotated

import msgspec

from hooklane.agents.registrar.commands import DeleteCustomer, SetPause
from hooklane.pipeline.api.access import ADMIN, Call, CustomerId, check_customer
from hooklane.schemas.endpoint import TIME, pause_key, split_endpoint_key
from hooklane.schemas.times import format_time
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input, Timestamp

routes = Routes("Operations")


class Scope(Input, kw_only=True):
    """An endpoint, a customer (named here or in `Hooklane-Customer`), or else everyone."""

    customer_id: CustomerId | None = None
    endpoint_id: Annotated[str, msgspec.Meta(min_length=1, max_length=64)] | None = None

    def customer(self, call: Call) -> str | None:
        return check_customer(self.customer_id) if self.customer_id else call.customer_id or None


class PauseState(msgspec.Struct):
    customer_id: str | None
    endpoint_id: str | None
    paused: bool


class PauseView(msgspec.Struct):
    customer_id: str | None
    endpoint_id: str | None
    since: Timestamp


async def _set_pause(call: Call, scope: Scope, *, paused: bool) -> PauseState:
    customer_id = scope.customer(call)
    await call.ask(SetPause(paused, customer_id, scope.endpoint_id))
    return PauseState(customer_id, scope.endpoint_id, paused)


@routes.add("POST", "/v1/admin/pause", ADMIN)
async def pause(call: Call, body: Scope) -> PauseState:
    """Hold deliveries, and stop the retry, notice and disable clocks."""
    return await _set_pause(call, body, paused=True)


@routes.add("POST", "/v1/admin/resume", ADMIN)
async def resume(call: Call, body: Scope) -> PauseState:
    """End the pause of exactly this scope. Wider and narrower ones stay."""
    return await _set_pause(call, body, paused=False)


@routes.add("GET", "/v1/admin/pauses", ADMIN)
async def list_pauses(call: Call, query: PageQuery) -> Page[PauseView]:
    """List the pauses in force."""

    def view(key: bytes, row: bytes) -> PauseView:
        customer_id, endpoint_id = split_endpoint_key(key)
        return PauseView(customer_id or None, endpoint_id or None, format_time(TIME.decode(row)))

    return page_of(call.service.directory.rows, pause_key()[:1], query, view, reverse=False)


@routes.add("DELETE", "/v1/customers/{customer_id}", ADMIN)
async def delete_customer(call: Call, customer_id: CustomerId) -> None:
    """Delete a customer's endpoints and tokens, which ends delivery, viewing and replay at once."""
    await call.ask(DeleteCustomer(check_customer(customer_id)))
