"""`hooklane endpoints`."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import click

from hooklane.pipeline.cli.client import ENDPOINTS, Api, open_api, path_of
from hooklane.pipeline.cli.exporting import export
from hooklane.pipeline.cli.importing import import_endpoints
from hooklane.pipeline.cli.options import (
    JSON,
    NAME,
    TIME,
    Listing,
    asynchronous,
    customer_option,
    json_option,
    limit_option,
    status_option,
)
from hooklane.pipeline.cli.terminal import progress, remark, show_items, show_json, show_one

COLUMNS = {
    "Id": "id",
    "Customer": "customer_id",
    "Status": "status",
    "Mode": "mode",
    "URL": "url",
    "Event types": "event_types",
    "Description": "description",
}
POLL_SECONDS = 0.5
CLEARABLE = ("description", "headers", "rate_limit", "filter", "notify_email")

Decorated = Callable[..., Any]

event_types_option = click.option(
    "--event-type",
    "--event-types",
    "event_types",
    multiple=True,
    callback=lambda _, __, given: [t.strip() for text in given for t in text.split(",")] or None,
    help="A name, invoice.* or *. Repeat it, or separate with commas.",
)


def _headers(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str] | None:
    headers = {}
    for name, colon, value in (text.partition(":") for text in given):
        if not colon or name in headers:
            raise click.BadParameter("must be `Name: value`, with each name given once")
        headers[name] = value.strip()
    return headers or None


def _together(*decorators: Callable[[Decorated], Decorated]) -> Callable[[Decorated], Decorated]:
    def decorate(command: Decorated) -> Decorated:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


one_endpoint = _together(
    click.argument("endpoint_id", type=NAME), customer_option, json_option, asynchronous
)
settable_fields = _together(
    click.option("--url", help="HTTPS, with a public DNS name."),
    event_types_option,
    click.option("--description"),
    click.option("--secret", help="Your own, in place of a generated one."),
    click.option("--header", "headers", multiple=True, callback=_headers, help="`Name: value`"),
    click.option("--max-concurrency", type=int, help="The most requests in flight."),
    click.option("--rate-limit", type=float, help="Requests a second."),
    click.option("--filter", type=JSON, help='Such as {"/currency": ["eur"]}.'),
    click.option("--notify-email", help="Gets notices."),
    click.option("--signing", type=click.Choice(["hmac", "ed25519"])),
    click.option("--body", type=click.Choice(["envelope", "raw"])),
    click.option("--mode", type=click.Choice(["push", "ordered", "batch", "pull"])),
    click.option("--disable/--enable", "disabled", default=None),
)


@click.group(cls=Listing, commands=[import_endpoints, export])
def endpoints() -> None:
    """List, change, import and export endpoints."""


@endpoints.command("list")
@customer_option
@limit_option
@json_option
@asynchronous
async def list_endpoints(customer_id: str | None, limit: int, as_json: bool) -> None:
    """List a customer's endpoints, or everyone's."""
    async with open_api(customer_id) as api:
        listed = await api.endpoints(limit + 1)
    if as_json:
        show_json(listed[:limit])
    else:
        show_items(listed[:limit], COLUMNS, "No endpoints.")
    if len(listed) > limit:
        remark(f"The first {limit:,}. --limit shows more.")


@endpoints.command()
@click.option("--customer", "--customer-id", "customer_id", type=NAME, required=True)
@click.option("--id", help="Generated unless given.")
@settable_fields
@json_option
@asynchronous
async def create(customer_id: str, as_json: bool, **fields: Any) -> None:
    """Register an endpoint, and show its secret this once."""
    if not fields["event_types"]:
        raise click.UsageError("Give --event-type; '*' stands for all.")
    async with open_api(customer_id) as api:
        show_one(await api.call("POST", ENDPOINTS, _given(fields)), as_json)


@endpoints.command()
@one_endpoint
async def get(endpoint_id: str, customer_id: str | None, as_json: bool) -> None:
    """Show an endpoint."""
    show_one(await _call("GET", customer_id, endpoint_id), as_json)


@endpoints.command()
@settable_fields
@click.option("--clear", type=click.Choice(CLEARABLE), multiple=True, help="Empty this field.")
@one_endpoint
async def update(
    endpoint_id: str, customer_id: str | None, as_json: bool, clear: Sequence[str], **fields: Any
) -> None:
    """Change the fields that are given. A list or a map is replaced whole."""
    if not (body := dict.fromkeys(clear) | _given(fields)):
        raise click.UsageError("Give a field to change.")
    show_one(await _call("PATCH", customer_id, endpoint_id, body=body), as_json)


@endpoints.command()
@one_endpoint
async def delete(endpoint_id: str, customer_id: str | None, as_json: bool) -> None:
    """Delete an endpoint, and drop its backlog."""
    await _call("DELETE", customer_id, endpoint_id)
    show_one({"id": endpoint_id, "deleted": True}, as_json)


@endpoints.command("rotate-secret")
@click.option("--secret", help="Your own, in place of a generated one.")
@click.option(
    "--expires-in", type=float, help="Seconds that the old one signs on; a day if unsaid."
)
@one_endpoint
async def rotate(endpoint_id: str, customer_id: str | None, as_json: bool, **fields: Any) -> None:
    """Replace an endpoint's secret, and show the new one this once."""
    show_one(
        await _call("POST", customer_id, endpoint_id, "rotate_secret", _given(fields)), as_json
    )


@endpoints.command()
@one_endpoint
async def health(endpoint_id: str, customer_id: str | None, as_json: bool) -> None:
    """Show an endpoint's breaker, backlog, latency and recent errors."""
    show_one(await _call("GET", customer_id, endpoint_id, "health"), as_json)


@endpoints.command()
@click.option("--event-type", help="The sample event's type.")
@one_endpoint
async def test(endpoint_id: str, customer_id: str | None, as_json: bool, **fields: Any) -> None:
    """Send a sample event, and fail unless the endpoint takes it."""
    attempt = await _call("POST", customer_id, endpoint_id, "test", _given(fields))
    show_one(attempt, as_json)
    if not 200 <= (attempt["status_code"] or 0) < 300:
        raise click.ClickException("the endpoint did not take the event.")


@endpoints.command()
@click.option("--from", type=TIME, required=True, help="RFC 3339 or epoch seconds.")
@click.option("--to", type=TIME, default=time.time, show_default="now")
@event_types_option
@status_option
@click.option("--wait", is_flag=True, help="Wait until all are back in the lane.")
@one_endpoint
async def replay(
    endpoint_id: str, customer_id: str | None, as_json: bool, wait: bool, **fields: Any
) -> None:
    """Send a time range of an endpoint's deliveries again."""
    async with open_api(customer_id) as anyone:
        api = await anyone.owner_of(endpoint_id)
        job = await api.call("POST", path_of(ENDPOINTS, endpoint_id, "replay"), _given(fields))
        show_one(await _follow(api, job["id"]) if wait else job, as_json)


async def _follow(api: Api, replay_id: str) -> Any:
    path, sent = path_of("/v1/replays", replay_id), 0
    with ExitStack() as stack:
        advance = None
        while (job := await api.call("GET", path))["status"] == "running":
            if job["total"] is not None:
                advance = advance or stack.enter_context(progress("Replaying", job["total"]))
                advance(job["sent"] - sent)
                sent = job["sent"]
            await asyncio.sleep(POLL_SECONDS)
    return job


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


async def _call(
    method: str, customer_id: str | None, endpoint_id: str, action: str = "", body: object = None
) -> Any:
    async with open_api(customer_id) as anyone:
        api = await anyone.owner_of(endpoint_id)
        return await api.call(method, path_of(ENDPOINTS, endpoint_id, action), body)
