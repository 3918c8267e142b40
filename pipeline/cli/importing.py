"""`hooklane endpoints import`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple

import click
import msgspec

from hooklane.pipeline.cli.client import open_api
from hooklane.pipeline.cli.jsonlines import read_lines, unique_fields, warn_of_lookalikes
from hooklane.pipeline.cli.options import asynchronous, json_option
from hooklane.pipeline.cli.terminal import count, progress, remark, show_json
from hooklane.schemas.topics import MIB

CHUNK_LINES = 500
CHUNK_BYTES = MIB
OUTCOMES = ("created", "updated", "unchanged", "refused")


class Line(NamedTuple):
    number: int
    text: bytes
    has_secret: bool


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--update", is_flag=True, help="Change endpoints that exist and differ.")
@json_option
@asynchronous
async def import_endpoints(file: BinaryIO, dry_run: bool, update: bool, as_json: bool) -> None:
    """Create endpoints from a JSON Lines FILE (- for standard input), with lines such as:

    \b
    {"id": "ep_1", "customer_id": "acme", "url": "https://example.com/hooks",
     "event_types": ["invoice.*"], "secret": "whsec_..."}

    Each endpoint takes one line. Refused lines are listed and the others are imported, so it is
    safe to mend the file and run this again.
    """
    by_customer, refusals = _read(file)
    outcomes = Counter({"refused": len(refusals)})
    made_secrets = 0
    async with open_api() as api:
        with progress("Importing", sum(map(len, by_customer.values()))) as advance:
            for chunk in _chunks(by_customer):
                texts = [msgspec.Raw(line.text) for line in chunk]
                body = {"endpoints": texts, "dry_run": dry_run, "update": update}
                answer = await api.call("POST", "/v1/admin/imports", body, repeatable=True)
                for line, result in zip(chunk, answer["results"], strict=True):
                    outcomes[result["outcome"]] += 1
                    made_secrets += result["outcome"] == "created" and not line.has_secret
                    if result["outcome"] == "refused":
                        refusals.append((line.number, result["detail"]))
                advance(len(chunk))
    listed = [{"line": number, "detail": detail} for number, detail in sorted(refusals)]
    if as_json:
        show_json({"dry_run": dry_run, **{o: outcomes[o] for o in OUTCOMES}, "refusals": listed})
    else:
        for refusal in listed:
            remark("line {line}: {detail}".format_map(refusal))
        summary = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in OUTCOMES)
        click.echo(f"Dry run: {summary}. Nothing was changed." if dry_run else f"{summary}.")
    if made_secrets:
        remark(
            f"No secret was given for {count(made_secrets, 'new endpoint')}. "
            "Each gets a new one, which `hooklane endpoints export` shows."
        )
    if refusals:
        raise click.exceptions.Exit(1)


def _read(file: BinaryIO) -> tuple[dict[str, list[Line]], list[tuple[int, str]]]:
    """The lines to send, by customer, and why each of the others is refused."""
    by_customer: defaultdict[str, list[Line]] = defaultdict(list)
    refusals: list[tuple[int, str]] = []
    first_lines: dict[str, int] = {}
    unnamed = Counter[str]()
    for number, text in read_lines(file):
        try:
            fields = _fields(text)
        except ValueError as error:
            refusals.append((number, str(error)))
            continue
        if fields.get("id") is None:
            place = json.dumps([fields.get("customer_id"), fields.get("url")])
            unnamed[place] += 1
            fields["id"] = "ep_" + sha256(f"{place}{unnamed[place]}".encode()).hexdigest()[:24]
        if first := first_lines.get(str(fields["id"])):
            refusals.append((number, f"id: is on line {first} too; give each endpoint once"))
        else:
            first_lines[str(fields["id"])] = number
            line = Line(number, json.dumps(fields).encode(), bool(fields.get("secret")))
            by_customer[str(fields.get("customer_id"))].append(line)
    warn_of_lookalikes(by_customer)
    if not (by_customer or refusals):
        remark("Warning: the file holds no endpoints.")
    return by_customer, refusals


def _fields(text: bytes) -> dict[str, Any]:
    if len(text) > CHUNK_BYTES // 4:
        raise ValueError("is over 256 KiB; put each endpoint on a line of its own")
    try:
        if not isinstance(msgspec.json.decode(text), dict):
            raise ValueError("is no JSON object; put each endpoint on a line of its own")
        return unique_fields(text)
    except msgspec.DecodeError as error:
        raise ValueError(f"{error}; put each endpoint on one line, as a JSON object") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def _chunks(by_customer: dict[str, list[Line]]) -> Iterator[list[Line]]:
    """A customer's lines stay together where they fit, so that a dry run can count them."""
    chunk: list[Line] = []
    size = 0
    for lines in by_customer.values():
        for index, line in enumerate(lines):
            coming = [line] if index else lines
            more_bytes = sum(len(one.text) for one in coming)
            if chunk and (
                len(chunk) + len(coming) > CHUNK_LINES or size + more_bytes > CHUNK_BYTES
            ):
                yield chunk
                chunk, size = [], 0
            chunk.append(line)
            size += len(line.text)
    if chunk:
        yield chunk
