"""Endpoints across customers: listing them, and importing them in bulk."""

import time
from typing import Annotated, Literal

import msgspec

from hooklane.agents.registrar.commands import Command, Refused, Request
from hooklane.agents.registrar.ledger import Ledger
from hooklane.pipeline.api.access import ADMIN, Call
from hooklane.pipeline.api.endpoint_lines import EndpointLine, commands_of
from hooklane.pipeline.api.endpoints import EndpointView, endpoint_view
from hooklane.schemas.endpoint import ENDPOINTS, endpoint_key
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.problems import Problem, missing
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input, from_json

routes = Routes("Endpoints")


class Import(Input, kw_only=True):
    endpoints: Annotated[
        list[msgspec.Raw],
        msgspec.Meta(
            max_length=1000, description="Up to 1,000, as `endpoints export` writes them."
        ),
    ]
    dry_run: bool = False
    update: Annotated[
        bool, msgspec.Meta(description="Whether one that exists, and differs, is changed.")
    ] = False


class Imported(msgspec.Struct):
    outcome: Literal["created", "updated", "unchanged", "refused"]
    detail: str = ""


class ImportResults(msgspec.Struct):
    results: list[Imported]


@routes.add("GET", "/v1/admin/endpoints", ADMIN)
async def list_all_endpoints(call: Call, query: PageQuery) -> Page[EndpointView]:
    """List every customer's endpoints, a customer at a time."""
    directory = call.service.directory

    def view(_: bytes, row: bytes) -> EndpointView:
        return endpoint_view(directory, ENDPOINTS.decode(row))

    return page_of(directory.rows, endpoint_key("")[:1], query, view, reverse=False)


@routes.add("GET", "/v1/admin/endpoints/{endpoint_id}", ADMIN)
async def get_any_endpoint(call: Call, endpoint_id: str) -> EndpointView:
    """Show an endpoint, whoever's it is."""
    if not (endpoint := call.service.directory.find(endpoint_id)):
        raise missing("id: there is no such endpoint; list the endpoints for their ids")
    return endpoint_view(call.service.directory, endpoint)


@routes.add("POST", "/v1/admin/imports", ADMIN, max_body_bytes=None)
async def import_endpoints(call: Call, body: Import) -> ImportResults:
    """Create endpoints with the ids, secrets and status that they had elsewhere.

    Each has its own result, in order. One that is stored already causes no write.
    """
    service, directory = call.service, call.service.directory
    settings = service.settings
    rehearsal = Ledger(directory.rows, directory.keyring, settings.max_endpoints, time.time())
    results: list[Imported] = []
    asked: list[tuple[int, Command]] = []
    for index, text in enumerate(body.endpoints):
        try:
            line: EndpointLine = from_json(bytes(text), EndpointLine, lenient=True)
            exists = bool(rehearsal.get(endpoint_key(line.customer_id, line.id)))
            commands = commands_of(settings, line, exists, rehearsal.now)
            result = Imported("created")
            if exists:
                result = _compare(rehearsal, commands, body.update)
            elif body.dry_run:
                _rehearse(rehearsal, commands)
        except (Problem, Refused) as refusal:
            result = Imported("refused", str(refusal))
        results.append(result)
        if result.outcome in ("created", "updated") and not body.dry_run:
            asked += [(index, command) for command in commands]
    if asked:
        answers = await service.registrar.ask_many(call.actor, [command for _, command in asked])
        for (index, _), answer in reversed([*zip(asked, answers, strict=True)]):
            if answer.refusal:
                results[index] = Imported("refused", answer.detail)
    return ImportResults(results)


def _rehearse(ledger: Ledger, commands: list[Command]) -> None:
    """By the registrar's own rules, on a ledger that is never committed."""
    for result in ledger.apply("", Request("", commands)):
        if result.refusal:
            raise Refused(result.refusal, result.detail)


def _compare(stored: Ledger, commands: list[Command], update: bool) -> Imported:
    """The audit trail of a rehearsal names all that would change."""
    trial = Ledger(stored, stored.keyring, stored.max_endpoints, stored.now)
    _rehearse(trial, commands)
    fields = []
    for event in trial.events:
        if event.type == "endpoint.updated":
            fields += msgspec.json.decode(event.object)["fields"]
        elif event.type != "endpoint.disabled":
            fields.append("secret" if event.type == "endpoint.secret_rotated" else "paused")
    if not fields:
        return Imported("unchanged")
    if update:
        return Imported("updated", ", ".join(fields))
    return Imported(
        "refused",
        f"id: exists, and differs in {', '.join(fields)}; import with --update to change it",
    )
