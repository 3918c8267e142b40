"""`hooklane endpoints export`.

It reads Kafka and decrypts by itself, so that the admin key alone never yields a secret.
"""

import json
import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from hooklane.agents.keyring import Keyring, MissingKey, key_id_of
from hooklane.pipeline.cli.logreader import connect
from hooklane.pipeline.cli.options import asynchronous, customer_option
from hooklane.pipeline.cli.terminal import count, progress, remark
from hooklane.pipeline.settings import Settings, load_settings
from hooklane.schemas.endpoint import CREDENTIALS, ENDPOINTS, Endpoint, endpoint_key, pause_key
from hooklane.schemas.times import format_time
from hooklane.tables.cluster import EARLIEST, LATEST
from hooklane.tables.log import Partition

TARGET = click.Path(dir_okay=False, path_type=Path, readable=False, allow_dash=True)


@click.command()
@click.argument("file", type=TARGET, required=False)
@click.option("--output", "-o", type=TARGET, help="The same as FILE.")
@customer_option
@asynchronous
async def export(file: Path | None, output: Path | None, customer_id: str | None) -> None:
    """Write every endpoint to FILE or standard output, as `import` reads it.

    The secrets are in the clear, so a file gets mode 0600. No worker need run.
    """
    if file and output:
        raise click.UsageError("Give FILE or --output, not both.")
    settings = load_settings("KAFKA_BROKERS", "MASTER_KEY")
    keyring, now = Keyring(settings.master_key), time.time()
    prefix = endpoint_key(customer_id) if customer_id else endpoint_key("")[:1]
    rows = await _snapshot(settings, (prefix, pause_key()[:1]))
    endpoints = [ENDPOINTS.decode(rows[key]) for key in sorted(rows) if key.startswith(prefix)]
    if lacking := {key_id_of(endpoint.sealed) for endpoint in endpoints} - set(keyring.ids):
        raise MissingKey(min(lacking))
    with _private(file or output) as stream:
        for endpoint in endpoints:
            paused = pause_key(endpoint.customer_id, endpoint.id) in rows
            stream.write(json.dumps(_line(endpoint, keyring, paused, now)) + "\n")
    remark(f"Exported {count(len(endpoints), 'endpoint')}.")


async def _snapshot(settings: Settings, prefixes: tuple[bytes, ...]) -> dict[bytes, bytes]:
    """To the end as it is on arrival there: compaction may drop a row for a later version."""
    rows: dict[bytes, bytes | None] = {}
    partition = Partition(settings.topics.endpoints.name, 0)
    async with connect(settings, settings.topics.endpoints) as cluster:
        position = await cluster.offset(partition, EARLIEST)
        end = await cluster.offset(partition, LATEST)
        with progress("Reading endpoints", end - position) as advance:
            while position < end:
                async for batch in cluster.read(partition, position, end):
                    for record in batch.records:
                        if record.key and record.key.startswith(prefixes):
                            rows[record.key] = record.value
                    advance(batch.next - position)
                    position, end = batch.next, batch.end
    return {key: row for key, row in rows.items() if row}


def _line(endpoint: Endpoint, keyring: Keyring, paused: bool, now: float) -> dict[str, Any]:
    credentials = CREDENTIALS.decode(keyring.open(endpoint.sealed, endpoint.id))
    (secret, _), *replaced = credentials.secrets
    line = msgspec.structs.asdict(endpoint)
    del line["sealed"], line["epoch"], line["since_offset"]
    return line | {
        "url": credentials.url,
        "created_at": format_time(endpoint.created_at),
        "status": "disabled" if endpoint.disabled_reason else "active",
        "paused": paused,
        "headers": credentials.headers,
        "secret": secret,
        "old_secrets": [
            {"secret": old, "expires_at": format_time(until)}
            for old, until in replaced
            if until and until > now
        ],
    }


@contextmanager
def _private(path: Path | None) -> Iterator[IO[str]]:
    """A file is replaced in one step, so that a failure leaves the last backup whole."""
    if not path or str(path) == "-":
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
                os.fchmod(sys.stdout.fileno(), 0o600)
        yield sys.stdout
        sys.stdout.flush()
        return
    try:
        if path.exists() and not path.is_file():
            raise click.ClickException(f"{path} is no regular file. Use standard output for it.")
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, "draft")).touch(0o600)
            with draft.open("w", encoding="ascii") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
