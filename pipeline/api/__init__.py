"""The HTTP API. A new group of routes is a module with `routes`, and a line in `GROUPS`."""

from hooklane.agents.keyring import MissingKey
from hooklane.agents.registrar.client import Unavailable
from hooklane.agents.registrar.commands import Refused
from hooklane.pipeline.api import (
    deliveries,
    endpoints,
    event_types,
    events,
    health,
    keys,
    operations,
    overview,
    pull,
    replays,
    tables,
    tokens,
    transfer,
    trials,
)
from hooklane.pipeline.api.access import SERVICE
from hooklane.pipeline.portal import portal_routes
from hooklane.pipeline.service import Service
from hooklane.tables.web.problems import Problem, unavailable
from hooklane.tables.web.server import serve_routes

GROUPS = [
    events.routes,
    endpoints.routes,
    trials.routes,
    pull.routes,
    deliveries.routes,
    health.routes,
    replays.routes,
    event_types.routes,
    tokens.routes,
    operations.routes,
    transfer.routes,
    keys.routes,
    overview.routes,
    tables.routes,
]
ROUTES = [route for group in GROUPS for route in group]

_REFUSAL_STATUS = {"missing": 404, "conflict": 409, "gone": 410, "invalid": 422}


def serve_api(service: Service) -> None:
    routes = [*ROUTES, *portal_routes(service.settings.portal_origins)]
    site = serve_routes(service.app, "Hooklane", routes, service.settings.max_body_bytes, _explain)
    site[SERVICE] = service


def _explain(error: Exception) -> Problem | None:
    if isinstance(error, Refused) and error.refusal in _REFUSAL_STATUS:
        return Problem(_REFUSAL_STATUS[error.refusal], str(error))
    return (
        unavailable(str(error)) if isinstance(error, Refused | Unavailable | MissingKey) else None
    )
