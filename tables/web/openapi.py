"""The OpenAPI 3.1 document of a set of routes."""

import inspect
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from hooklane.tables.web.problems import MEDIA_TYPE, ProblemDocument
from hooklane.tables.web.routes import Content, Route
from hooklane.tables.web.values import fields_of, time_schema

Json = dict[str, Any]
_PROBLEM = Content(ProblemDocument, MEDIA_TYPE)


def openapi(title: str, routes: Iterable[Route]) -> Json:
    shown = [route for route in routes if route.group]
    contents = [_PROBLEM, *(c for route in shown for c in (route.body, route.answer) if c)]
    schemas, components = msgspec.json.schema_components(
        [content.kind for content in contents],
        schema_hook=time_schema,
        ref_template="#/components/schemas/{name}",
    )
    described = {
        id(content): {content.media_type: {"schema": schema}}
        for content, schema in zip(contents, schemas, strict=True)
    }
    paths: dict[str, Json] = {}
    for route in shown:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, described)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("hooklane")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, described: dict[int, Json]) -> Json:
    summary, _, more = (inspect.getdoc(route.handler) or "").partition("\n\n")
    answer = {"content": described[id(route.answer)]} if route.answer else {}
    problem = {"content": described[id(_PROBLEM)]}
    operation = {
        "operationId": route.handler.__name__,
        "tags": [route.group],
        "summary": summary,
        "description": f"{more}\n\n{route.access.about}".strip(),
        "security": [{"bearer": []}] if route.access.needs_key else [],
        "parameters": list(_parameters(route)),
        "responses": {
            **{str(s): {"description": HTTPStatus(s).phrase, **answer} for s in route.statuses},
            "4XX": {"description": "Refused. `detail` names the field and the fix.", **problem},
            "503": {"description": "Ask again after `Retry-After` seconds.", **problem},
        },
    }
    if body := route.body:
        required = body.raw or bool(fields_of(body.kind).get("required"))
        operation["requestBody"] = {"required": required, "content": described[id(body)]}
    return operation


def _parameters(route: Route) -> Iterator[Json]:
    for place, kind in (("path", route.parameters), ("query", route.query)):
        struct = fields_of(kind) if kind else {}
        for name, schema in struct.get("properties", {}).items():
            required = name in struct["required"]
            accepted = schema if required else _optional(schema)
            yield {"name": name, "in": place, "required": required, "schema": accepted}
    for name, about in route.access.headers.items():
        yield {"name": name, "in": "header", "description": about, "schema": {"type": "string"}}


def _optional(schema: Json) -> Json:
    """A parameter is never null, but may be empty, which counts as left out."""
    choices = [choice for choice in schema.get("anyOf", [schema]) if choice != {"type": "null"}]
    return {"anyOf": [*choices, {"const": ""}]}
