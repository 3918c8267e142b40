"""Director's HTTP API."""

from pathlib import Path

from hooklane.agents.keyring import MissingKey
from hooklane.director.definition.document import DefinitionError
from hooklane.director.engine.records import Refused, Unknown
from hooklane.director.service.api import executors, files, pipelines, runs, streams
from hooklane.director.service.api.access import DIRECTOR
from hooklane.director.service.desk import Moved
from hooklane.director.service.director import Director
from hooklane.director.service.forges import ForgeError
from hooklane.tables.web.forwarding import MOVING
from hooklane.tables.web.frontend import frontend
from hooklane.tables.web.problems import Problem, invalid, missing, unavailable
from hooklane.tables.web.server import serve_routes

GROUPS = [pipelines.routes, runs.routes, streams.routes, files.routes, executors.routes]
PAGE = frontend("/director", "Director", Path(__file__).parents[1] / "static")
ROUTES = [route for group in (*GROUPS, PAGE) for route in group]


def serve_api(director: Director) -> None:
    limit = director.config.max_body_bytes
    serve_routes(director.app, "Hooklane Director", ROUTES, limit, _explain)[DIRECTOR] = director


def _explain(error: Exception) -> Problem | None:
    match error:
        case Unknown():
            return missing(f"path: {error}")
        case Refused():
            return Problem(409, f"status: {error}")
        case DefinitionError() | ForgeError():
            return invalid(str(error))
        case Moved():
            return unavailable(MOVING)
        case MissingKey():
            return unavailable(str(error))
    return None
