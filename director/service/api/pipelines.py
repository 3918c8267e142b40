"""Pipelines, their settings, and the ways to trigger them."""

import asyncio
import re
from typing import Annotated, Any, Literal

from aiohttp import web
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

from hooklane.director.definition.loader import load
from hooklane.director.definition.values import VARIABLE
from hooklane.director.engine.ledger import TRIGGERS
from hooklane.director.engine.records import Trigger, TriggerKind
from hooklane.director.engine.step import Start
from hooklane.director.protocol import COMMIT
from hooklane.director.service.api.access import ADMIN, SIGNED, Call, Name, commit, in_time
from hooklane.director.service.forges import forge_address
from hooklane.director.service.hooks import read_hook, verify_hook
from hooklane.director.service.pipelines import SECRET, Pipeline
from hooklane.schemas.event import RESERVED_CUSTOMER
from hooklane.schemas.times import format_time
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.routes import Content, Routes
from hooklane.tables.web.values import Input, Timestamp, json_response

routes = Routes("Pipelines")

PIPELINE = "/v1/pipelines/{name}"


def _text(pattern: str, most: int, about: str) -> Meta:
    return Meta(pattern=f"^(?:{pattern})$(?!\\n)", max_length=most, description=about)


PRINTABLE = r"[^\x00-\x1f\x7f]+"
Repository = Annotated[str, _text(f"(?!-){PRINTABLE}", 2000, "Anything that git can clone.")]
Word = Annotated[str, _text(PRINTABLE, 1000, "Printable text on one line.")]
ApiUrl = Annotated[str, _text(r"https?://[!-~]+", 500, "The root of the forge's API.")]
Customer = Annotated[str, _text("[ -~]+", 128, "The Hooklane customer that gets the events.")]
Secrets = Annotated[
    dict[
        Annotated[str, _text(VARIABLE, 128, "A variable's name.")],
        Annotated[str, _text(r"[^\x00]*", 65_536, "Up to 64 KiB of text.")] | None,
    ],
    Meta(max_length=100, description="Variables' names and values; null removes one."),
]
Ref = Annotated[
    str, _text(r"(?![-+])[^\x00-\x20\x7f:*?\[\\^~]+", 500, "A branch, a tag or a full ref.")
]
Hash = Annotated[str, _text(f"{COMMIT}|{COMMIT.upper()}", 64, "A commit's hash, full or short.")]


class Change(Input):
    """What is left out stays, and null removes."""

    repository: Repository | UnsetType | None = UNSET
    hook_secret: Word | UnsetType | None = UNSET
    secrets: Secrets | UnsetType = UNSET
    customer_id: Customer | UnsetType | None = UNSET
    forge: Literal["github", "gitlab", "gitea"] | UnsetType | None = UNSET
    forge_url: ApiUrl | UnsetType | None = UNSET
    forge_repository: Word | UnsetType | None = UNSET
    forge_token: Word | UnsetType | None = UNSET


class PipelineView(Struct):
    name: str
    version: str
    pool: str
    stages: list[str]
    updated_at: Timestamp
    repository: str | None
    hook_url: str
    has_hook_secret: bool
    secrets: list[str]
    customer_id: str
    forge: str | None
    forge_url: str | None
    forge_repository: str | None


class NewRun(Input):
    ref: Ref | None = None
    commit: Hash | None = None


class Started(Struct):
    id: str | None
    """Null if no run was started."""
    reason: str


class TriggerQuery(PageQuery):
    commit: Hash | None = None


class TriggerView(Struct):
    kind: TriggerKind
    at: Timestamp
    ref: str | None
    commit: str | None
    delivery: str | None
    run: str | None
    reason: str


@routes.add("GET", "/v1/pipelines", ADMIN)
async def list_pipelines(call: Call, query: PageQuery) -> Page[PipelineView]:
    """List the pipelines, by name."""
    pipelines = await call.pipelines()

    def view(key: bytes, _: bytes) -> PipelineView | None:
        return _view(call, found) if (found := pipelines.at(key)) else None

    return page_of(pipelines.table.store(0), pipelines.PREFIX, query, view, reverse=False)


@routes.add("PUT", PIPELINE, ADMIN, 200, 201)
async def put_pipeline(
    call: Call, name: Name, body: Annotated[bytes, Content(str, "application/yaml")]
) -> Annotated[web.Response, Content(PipelineView)]:
    """Create or replace a pipeline's definition. Runs under way keep the one they began with."""
    definition = await asyncio.to_thread(load, body)
    existed = (pipelines := await call.pipelines()).get(name)
    async with in_time():
        await pipelines.save(name, body, definition)
    return json_response(_view(call, await call.pipeline(name)), 200 if existed else 201)


@routes.add("GET", PIPELINE, ADMIN)
async def get_pipeline(call: Call, name: Name) -> PipelineView:
    """Show a pipeline, without its secrets."""
    return _view(call, await call.pipeline(name))


@routes.add("GET", f"{PIPELINE}/definition", ADMIN)
async def get_definition(
    call: Call, name: Name
) -> Annotated[web.Response, Content(str, "application/yaml")]:
    """The file as it was put."""
    source = (await call.pipeline(name)).saved.source
    return web.Response(body=source, content_type="application/yaml")


@routes.add("PATCH", PIPELINE, ADMIN)
async def change_pipeline(call: Call, name: Name, body: Change) -> PipelineView:
    """Set what stays outside the file: the repository, secrets and the forge."""
    given: dict[str, Any] = {k: v for k, v in asdict(body).items() if v is not UNSET}
    given |= {SECRET + variable: value for variable, value in given.pop("secrets", {}).items()}
    merged = (await call.pipeline(name)).settings | given
    if merged.get("forge"):
        forge_address({field: value for field, value in merged.items() if value is not None})
    if re.match(r"https?://[^/]*@", given.get("forge_url") or ""):
        raise invalid("forge_url: must hold no login; use forge_token")
    async with in_time():
        await call.director.pipelines.change(name, given)
    return _view(call, await call.pipeline(name))


@routes.add("DELETE", PIPELINE, ADMIN)
async def delete_pipeline(call: Call, name: Name) -> None:
    """Delete a pipeline and its secrets. Its runs and published versions stay."""
    pipeline = await call.pipeline(name)
    async with in_time():
        await call.director.pipelines.delete(pipeline)


@routes.add("POST", f"{PIPELINE}/runs", ADMIN, 202)
async def start_run(call: Call, name: Name, body: NewRun) -> Started:
    """Start a run."""
    pipeline = await call.pipeline(name)
    ref = body.ref or pipeline.saved.definition.on.default_ref
    return await _trigger(call, pipeline, Trigger("manual", name, ref, _lower(body.commit)))


@routes.add("POST", f"{PIPELINE}/hooks", SIGNED, 202)
async def take_hook(
    call: Call, name: Name, body: Annotated[bytes, Content(dict[str, Any])]
) -> Started:
    """Take a webhook from GitHub, GitLab or Gitea."""
    pipeline = await call.pipeline(name)
    verify_hook(pipeline.settings.get("hook_secret"), call.request.headers, body)
    return await _trigger(call, pipeline, read_hook(name, call.request.headers, body))


@routes.add("GET", f"{PIPELINE}/triggers", ADMIN)
async def list_triggers(call: Call, name: Name, query: TriggerQuery) -> Page[TriggerView]:
    """List the triggers, each with why it did or did not start a run."""
    pool = (await call.pipeline(name)).pool
    desk, wanted = call.director.desk(pool), _lower(query.commit) or ""

    def view(_: bytes, row: bytes) -> TriggerView | None:
        t = TRIGGERS.decode(row)
        if t.pipeline != name or not (t.commit or "").startswith(wanted):
            return None
        return TriggerView(t.kind, format_time(t.at), t.ref, t.commit, t.delivery, t.run, t.reason)

    return page_of(desk.store, desk.pool(pool).ledger.triggers.key(), query, view)


async def _trigger(call: Call, pipeline: Pipeline, trigger: Trigger) -> Started:
    await commit(call.director.desk(pipeline.pool), pipeline.pool, Start(trigger, pipeline.graph))
    return Started(trigger.run, trigger.reason)


def _lower(text: str | None) -> str | None:
    return text and text.lower()


def _view(call: Call, pipeline: Pipeline) -> PipelineView:
    definition, settings = pipeline.saved.definition, pipeline.settings
    return PipelineView(
        pipeline.name,
        definition.version,
        definition.pool,
        list(definition.stages),
        format_time(pipeline.saved.at),
        pipeline.repository,
        f"{call.director.config.public_url}/v1/pipelines/{pipeline.name}/hooks",
        "hook_secret" in settings,
        [field.removeprefix(SECRET) for field in settings if field.startswith(SECRET)],
        settings.get("customer_id", RESERVED_CUSTOMER),
        settings.get("forge"),
        settings.get("forge_url"),
        settings.get("forge_repository"),
    )
