"""JSON Lines files, as editors and shells really save them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO
from unicodedata import normalize

import click
import msgspec


def read_lines(file: BinaryIO) -> list[tuple[int, bytes]]:
    """Each line that is not blank, in UTF-8, with its number as an editor shows it.

    A file that is one JSON array gives its items.
    """
    content = file.read()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise click.ClickException(
            f"line {number}: is not {error.encoding.upper()} text. Save the file as UTF-8"
        ) from None
    # Bytes split only at CR and LF. Text would also split at U+2028, which a JSON string may hold.
    # Files that were joined have a byte order mark at the start of each part.
    lines = [line.removeprefix("\ufeff".encode()) for line in text.encode().splitlines()]
    with suppress(msgspec.DecodeError, RecursionError):
        return list(_items(b"\n".join(lines)))
    return [(number, line.strip()) for number, line in enumerate(lines, start=1) if line.strip()]


def _items(array: bytes) -> Iterator[tuple[int, bytes]]:
    number, start, end = 1, 0, array.find(b"[") + 1
    for item in map(bytes, msgspec.json.decode(array, type=list[msgspec.Raw])):
        previous, start = start, array.index(item, end)
        number, end = number + array.count(b"\n", previous, start), start + len(item)
        yield number, item


def warn_of_lookalikes(customer_ids: Iterable[str]) -> None:
    """Ids are compared exactly, so a slip of the hand silently makes another customer."""
    spellings: dict[str, str] = {}
    for name in sorted(set(customer_ids)):
        first = spellings.setdefault(normalize("NFKC", name).casefold().strip(" ."), name)
        if name != name.strip():
            click.echo(
                f"Warning: the spaces around customer {name!a} are part of its id.", err=True
            )
        elif first != name:
            click.echo(f"Warning: {first!a} and {name!a} are different customers.", err=True)


def unique_fields(text: bytes) -> dict[str, Any]:
    """A JSON object. A name given twice raises `ValueError`, where parsers take the last."""
    return dict(_decode_unique(text.decode()))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{name[:64]}: is given twice; give it once")
    return fields


_decode_unique = json.JSONDecoder(object_pairs_hook=_unique).decode
