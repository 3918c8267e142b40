"""JSON Lines files, as editors and shells really save them."""

import json
from collections import Counter
from typing import Any, BinaryIO

import click


def read_lines(file: BinaryIO) -> list[tuple[int, bytes]]:
    """Each line that is not blank, in UTF-8, with its number as an editor shows it."""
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
    lines = (line.removeprefix("\ufeff".encode()).strip() for line in text.encode().splitlines())
    return [(number, line) for number, line in enumerate(lines, start=1) if line]


def unique_fields(text: bytes) -> dict[str, Any]:
    """A JSON object. A name given twice raises `ValueError`, where parsers take the last."""
    return dict(_decode_unique(text.decode()))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{name[:64]}: is given twice; give it once")
    return fields


_decode_unique = json.JSONDecoder(object_pairs_hook=_unique).decode
