"""The optional catalogue of event types."""

from typing import Annotated

import msgspec

from hooklane.agents.registrar.commands import SetEventType
from hooklane.pipeline.api.access import ADMIN, MEMBER, Call
from hooklane.schemas.event import Event, Unusable, check
from hooklane.schemas.grants import EVENT_TYPES, EventType, event_type_key
from hooklane.tables.web.pages import Page, PageQuery, page_of
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input

routes = Routes("Event types")

_NULL = b"null"
_FIELDS = {"type": "name", "object": "example"}
"""What an event's fields are called here."""


class EventTypeEntry(Input):
    description: Annotated[str, msgspec.Meta(max_length=1024)] = ""
    example: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(_NULL))


class EventTypeView(msgspec.Struct):
    name: str
    description: str
    example: msgspec.Raw


def _view(name: str, entry: EventType) -> EventTypeView:
    return EventTypeView(name, entry.description, msgspec.Raw(entry.example or _NULL))


@routes.add("PUT", "/v1/event_types/{name}", ADMIN)
async def put_event_type(call: Call, name: str, body: EventTypeEntry) -> EventTypeView:
    """Describe an event type. `example` is the `object` of its test events."""
    example = bytes(body.example)
    try:
        check(Event("example", "example", name, 0, example))
    except Unusable as error:
        field, _, cause = str(error).partition(":")
        raise invalid(f"{_FIELDS[field]}:{cause}") from None
    entry = EventType(body.description, None if example == _NULL else example)
    await call.ask(SetEventType(name, entry))
    return _view(name, entry)


@routes.add("DELETE", "/v1/event_types/{name}", ADMIN)
async def delete_event_type(call: Call, name: str) -> None:
    """Take an event type out of the catalogue. Its events are still delivered."""
    await call.ask(SetEventType(name, None))


@routes.add("GET", "/v1/event_types", MEMBER)
async def list_event_types(call: Call, query: PageQuery) -> Page[EventTypeView]:
    """List the catalogue, by name."""
    prefix = event_type_key()

    def view(key: bytes, row: bytes) -> EventTypeView:
        return _view(key.removeprefix(prefix).decode(), EVENT_TYPES.decode(row))

    return page_of(call.service.directory.rows, prefix, query, view, reverse=False)
