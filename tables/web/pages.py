"""Lists, a page at a time."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Generic, TypeVar

import msgspec

from hooklane.tables.disk import after
from hooklane.tables.store import Store
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.values import Input

T = TypeVar("T")

Limit = Annotated[int, msgspec.Meta(ge=1, le=250, description="Items on a page, 1 to 250.")]
Cursor = Annotated[str, msgspec.Meta(description="The next_cursor of the page before.")]


class PageQuery(Input, kw_only=True):
    limit: Limit = 50
    cursor: Cursor = ""


class Page(msgspec.Struct, Generic[T]):
    data: list[T]
    next_cursor: str | None


def to_cursor(scope: bytes, position: bytes) -> str:
    """`scope` names the list, such as by the prefix of its rows."""
    checked = zlib.crc32(scope + position).to_bytes(4) + position
    return urlsafe_b64encode(checked).rstrip(b"=").decode()


def from_cursor(scope: bytes, cursor: str) -> bytes:
    """The checksum catches mistakes only: a caller can still name any position in the scope."""
    with suppress(ValueError):
        position = urlsafe_b64decode(cursor + "==")[4:]
        if to_cursor(scope, position) == cursor:
            return position
    raise invalid("cursor: is not from this list; pass next_cursor unchanged, or leave it out")


def page_of(
    store: Store,
    prefix: bytes,
    query: PageQuery,
    view: Callable[[bytes, bytes], T | None],
    *,
    reverse: bool = True,
) -> Page[T]:
    """The rows under a prefix, highest key first. `view` takes key and value; None skips a row."""
    start, stop = prefix, after(prefix)
    if query.cursor:
        last = prefix + from_cursor(prefix, query.cursor)
        start, stop = (start, last) if reverse else (last + b"\0", stop)
    data: list[T] = []
    for key, row in store.scan(start, stop, reverse=reverse):
        if (item := view(key, row)) is not None:
            if len(data) == query.limit:
                return Page(data, to_cursor(prefix, last.removeprefix(prefix)))
            data.append(item)
            last = key
    return Page(data, None)
