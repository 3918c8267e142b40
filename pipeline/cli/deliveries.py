"""`hooklane deliveries`."""

import json
from collections.abc import Sequence
from typing import Any

import click

from hooklane.pipeline.cli.client import ENDPOINTS, Api, open_api, path_of
from hooklane.pipeline.cli.options import (
    NAME,
    Listing,
    asynchronous,
    customer_option,
    from_option,
    json_option,
    limit_option,
    status_option,
    to_option,
)
from hooklane.pipeline.cli.terminal import (
    progress,
    remark,
    show_items,
    show_json,
    show_json_text,
    show_one,
)
from hooklane.schemas.delivery import split_delivery_id

DELIVERIES = "/v1/deliveries"
MOST_ENDPOINTS = 100
"""Without a customer or an endpoint, each endpoint is asked in turn."""

COLUMNS = {
    "Id": "id",
    "Created": "created_at",
    "Event": "event_id",
    "Type": "event_type",
    "Status": "status",
    "Attempts": "attempt_count",
    "Code": "last_status_code",
    "Error": "last_error",
}


@click.group(cls=Listing)
def deliveries() -> None:
    """List, show and retry deliveries."""


@deliveries.command("list")
@click.option("--endpoint", "--endpoint-id", "endpoint_id", type=NAME, help="Only this endpoint's.")
@customer_option
@status_option
@click.option("--event-type", type=NAME)
@click.option("--event-id", "--event", "event_id", type=NAME)
@click.option("--object-id", type=NAME)
@from_option
@to_option
@limit_option
@json_option
@asynchronous
async def list_deliveries(
    endpoint_id: str | None,
    customer_id: str | None,
    since: float | None,
    until: float | None,
    limit: int,
    as_json: bool,
    **filters: str | None,
) -> None:
    """List deliveries, newest first."""
    query = filters | {"from": since, "to": until}
    listed: list[Any] = []
    async with open_api(customer_id) as api:
        owners = await _owners(api, endpoint_id)
        with progress("Asking for deliveries", len(owners)) as advance:
            for one_id, owner in owners.items():
                listed += await owner.items(
                    path_of(ENDPOINTS, one_id, "deliveries"), limit + 1, **query
                )
                advance(1)
    listed.sort(key=lambda delivery: delivery["id"], reverse=True)
    if as_json:
        show_json(listed[:limit])
    else:
        show_items(listed[:limit], COLUMNS, "No deliveries.")
    if len(listed) > limit:
        remark(f"The newest {limit:,}. --limit shows more.")


@deliveries.command()
@click.argument("delivery_id", type=NAME)
@customer_option
@json_option
@asynchronous
async def get(delivery_id: str, customer_id: str | None, as_json: bool) -> None:
    """Show a delivery with its event and attempts."""
    async with open_api(customer_id) as anyone:
        api = await anyone.owner_of(_endpoint_of(delivery_id))
        text = await api.text("GET", path_of(DELIVERIES, delivery_id))
    if as_json:
        show_json_text(text)  # Parsing it would change the payload's numbers.
    else:
        delivery = json.loads(text)
        del delivery["event"]
        show_one(delivery, as_json=False)


@deliveries.command()
@click.argument("delivery_ids", type=NAME, nargs=-1, required=True)
@customer_option
@json_option
@asynchronous
async def retry(delivery_ids: Sequence[str], customer_id: str | None, as_json: bool) -> None:
    """Make one more attempt at each delivery now, whatever its status."""
    endpoint_ids = {delivery_id: _endpoint_of(delivery_id) for delivery_id in delivery_ids}
    async with open_api(customer_id) as anyone:
        for delivery_id, endpoint_id in endpoint_ids.items():
            api = await anyone.owner_of(endpoint_id)
            await api.call("POST", path_of(DELIVERIES, delivery_id, "retry"))
            remark(f"Retrying {delivery_id}.")
    if as_json:
        show_json({"retried": list(endpoint_ids)})


async def _owners(api: Api, endpoint_id: str | None) -> dict[str, Api]:
    """The endpoints to ask, each with the API acting for its customer."""
    if endpoint_id:
        return {endpoint_id: await api.owner_of(endpoint_id)}
    listed = await api.endpoints(None if api.customer_id else MOST_ENDPOINTS + 1)
    if not api.customer_id and len(listed) > MOST_ENDPOINTS:
        raise click.UsageError(
            f"There are over {MOST_ENDPOINTS} endpoints, so give --customer or --endpoint."
        )
    return {endpoint["id"]: api.acting_for(endpoint["customer_id"]) for endpoint in listed}


def _endpoint_of(delivery_id: str) -> str:
    if not (parts := split_delivery_id(delivery_id)):
        raise click.UsageError(
            f"{delivery_id} is no delivery's id; `hooklane deliveries` has them."
        )
    return parts[1]
