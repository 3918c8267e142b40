"""A route is declared once, by its handler's signature, which both checks and documents it.

    @routes.add("PATCH", "/v1/things/{thing_id}", ACCESS)
    async def change_thing(call: Call, thing_id: str, query: Options, body: Change) -> Thing:

The first argument is what the access admitted. Those named in the path, `query` and `body` are
optional. A handler that returns None answers without a body. The docstring describes the route.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_type_hints

import msgspec
from aiohttp import web

from hooklane.schemas.topics import MIB
from hooklane.tables.web.values import JSON

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
PATH_PARAMETER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Content:
    """What a body or an answer holds. Needed only where the handler does the work itself, as in
    `body: Annotated[bytes, Content(Event)]` or `-> Annotated[web.Response, Content(str, TEXT)]`."""

    kind: Any
    media_type: str = JSON
    raw: bool = True


@dataclass(frozen=True, eq=False)
class Access:
    """Who may call a route. `admit` raises a `Problem`, or returns the handler's first argument."""

    about: str
    admit: Callable[[web.Request, "Route"], Awaitable[Any]]
    needs_key: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    """The other request headers that it reads, each with its description."""


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    access: Access
    handler: Callable[..., Awaitable[Any]]
    group: str
    statuses: tuple[int, ...]
    """Of success. Any but the first needs a response of the handler's own making."""
    writes: bool
    max_body_bytes: int | None
    parameters: type[msgspec.Struct]
    query: type[msgspec.Struct] | None
    body: Content | None
    answer: Content | None


class Routes:
    """A group of routes. Those of a group without a name stay out of the OpenAPI document."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self._routes: list[Route] = []

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def add(
        self,
        method: str,
        path: str,
        access: Access,
        *statuses: int,
        writes: bool | None = None,
        max_body_bytes: int | None = MIB,
    ) -> Callable[[Handler], Handler]:
        """The status is 200 unless told, or 204 without an answer. Only GET does not write.

        The server's limit on bodies holds too, and alone if `max_body_bytes` is None.
        """

        def declare(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            names = PATH_PARAMETER.findall(path)
            _, *arguments = inspect.signature(handler).parameters
            if set(arguments) - {"query", "body"} != set(names):
                raise TypeError(f"the arguments of {handler.__name__} do not fit {path}")
            answer = _content(hints["return"])
            route = Route(
                method,
                path,
                access,
                handler,
                self.name,
                statuses or (200 if answer else 204,),
                method != "GET" if writes is None else writes,
                max_body_bytes,
                msgspec.defstruct("Path", [(name, hints[name]) for name in names]),
                hints.get("query"),
                _content(hints.get("body")),
                answer,
            )
            self._routes.append(route)
            return handler

        return declare


def _content(hint: Any) -> Content | None:
    if hint in (None, type(None)):
        return None
    notes = getattr(hint, "__metadata__", ())
    return next((note for note in notes if isinstance(note, Content)), Content(hint, raw=False))


async def _admit_anyone(request: web.Request, _: Route) -> web.Request:
    return request


ANYONE = Access("No key.", _admit_anyone, needs_key=False)
"""Its handlers are given the request."""
