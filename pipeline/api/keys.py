"""The master keys, and moving secrets from one to another."""

import msgspec

from hooklane.agents.keyring import key_id_of
from hooklane.agents.registrar.commands import Rewrap
from hooklane.agents.registrar.ledger import read_totals
from hooklane.pipeline.api.access import ADMIN, Call
from hooklane.schemas.endpoint import ENDPOINTS, endpoint_key
from hooklane.tables.web.pages import Cursor, PageQuery, page_of
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input

REWRAP_ROWS = 1000

routes = Routes("Operations")


class KeyView(msgspec.Struct):
    """`id` is a hash of the key. `endpoints` counts those whose secrets are under it."""

    id: str
    endpoints: int


class Keys(msgspec.Struct):
    data: list[KeyView]


class RewrapStep(Input):
    cursor: Cursor = ""


class Rewrapped(msgspec.Struct):
    rewrapped: int
    next_cursor: str | None


@routes.add("GET", "/v1/admin/keys", ADMIN)
async def list_keys(call: Call) -> Keys:
    """List this worker's master keys in their order, and then any other that is in use."""
    directory = call.service.directory
    uses = dict.fromkeys(directory.keyring.ids, 0) | read_totals(directory.rows).key_uses
    return Keys([KeyView(key_id.hex(), endpoints) for key_id, endpoints in uses.items()])


@routes.add("POST", "/v1/admin/keys/rewrap", ADMIN)
async def rewrap_keys(call: Call, body: RewrapStep) -> Rewrapped:
    """Encrypt the secrets of the next 1,000 endpoints under the first master key."""
    directory = call.service.directory
    first = directory.keyring.ids[0]
    page = page_of(
        directory.rows,
        endpoint_key("")[:1],
        PageQuery(limit=REWRAP_ROWS, cursor=body.cursor),
        lambda _, row: ENDPOINTS.decode(row),
    )
    names = [(e.customer_id, e.id) for e in page.data if key_id_of(e.sealed) != first]
    rewrapped = await call.ask(Rewrap(first, names)) if names else 0
    return Rewrapped(int(rewrapped or 0), page.next_cursor)
