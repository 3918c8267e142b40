"""Runs: listing, showing and controlling them."""

from hooklane.director.definition.model import DEFAULT_POOL
from hooklane.director.engine.ledger import EVERY, TEXT, Ledger
from hooklane.director.engine.records import RunStatus
from hooklane.director.engine.step import Control
from hooklane.director.service.api.access import ADMIN, Call, Name, commit
from hooklane.director.service.api.pipelines import PIPELINE, Hash
from hooklane.director.service.api.views import RunSummary, RunView, run_view, summary
from hooklane.tables.web.forwarding import catching_up
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.routes import Routes

routes = Routes("Runs")

RUN = "/v1/runs/{run}"
NODE = RUN + "/nodes/{node}"


class RunQuery(PageQuery):
    pool: Name | None = None
    status: RunStatus | None = None
    commit: Hash | None = None


@routes.add("GET", "/v1/runs", ADMIN)
async def list_runs(call: Call, query: RunQuery) -> Page[RunSummary]:
    """List the runs of one pool, `default` unless named."""
    return _page(call, query.pool or DEFAULT_POOL, EVERY, query)


@routes.add("GET", f"{PIPELINE}/runs", ADMIN)
async def list_pipeline_runs(call: Call, name: Name, query: RunQuery) -> Page[RunSummary]:
    """List a pipeline's runs, in its present pool unless another is named."""
    return _page(call, query.pool or (await call.pipeline(name)).pool, name, query)


@routes.add("GET", RUN, ADMIN)
async def get_run(call: Call, run: str) -> RunView:
    """Show a run, its nodes, and for each failure what it affected and depended on."""
    desk, pool = call.home_of(run)
    view = run_view(pool, pool.read(run))
    async with catching_up("this run's partition"):
        await desk.durable()
    return view


def _add_control(path: str, action: str, about: str) -> None:
    async def of_run(call: Call, run: str) -> RunSummary:
        return await of_node(call, run, "")

    async def of_node(call: Call, run: str, node: str) -> RunSummary:
        desk, pool = call.home_of(run)
        await commit(desk, pool.name, Control(action, run, node or None))
        return summary(pool.read(run).row)

    handler = of_run if path == RUN else of_node
    handler.__name__, handler.__doc__ = f"{action}_{'run' if path == RUN else 'node'}", about
    routes.add("POST", f"{path}/{action}", ADMIN, 202)(handler)


_add_control(RUN, "pause", "Start no further node. Those that run go on.")
_add_control(RUN, "resume", "Go on after a pause or a rollback.")
_add_control(RUN, "cancel", "Cancel every node that has not ended.")
_add_control(NODE, "retry", "Run a failed or cancelled node again, and what it cancelled.")
_add_control(NODE, "skip", "Let the node's dependents go on without it.")
_add_control(NODE, "rollback", "Undo the node and its dependents in reverse order, then pause.")


def _page(call: Call, pool: str, pipeline: str, query: RunQuery) -> Page[RunSummary]:
    desk = call.director.desk(pool)
    ledger, wanted = Ledger(desk.store, pool), (query.commit or "").lower()

    def view(_: bytes, run: bytes) -> RunSummary | None:
        row = ledger.runs.get(TEXT.decode(run))
        if row and query.status in (None, row.status) and (row.commit or "").startswith(wanted):
            return summary(row)
        return None

    return page_of(desk.store, ledger.index.key(pipeline), query, view)
