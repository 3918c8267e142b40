"""`hooklane keys`."""

from typing import Any

import click

from hooklane.agents.keyring import Keyring
from hooklane.pipeline.cli.client import open_api
from hooklane.pipeline.cli.options import Listing, asynchronous, json_option
from hooklane.pipeline.cli.terminal import count, progress, remark, show_json, show_table
from hooklane.pipeline.settings import load_settings

KEYS = "/v1/admin/keys"


@click.group(cls=Listing)
def keys() -> None:
    """Show the master keys' use, or retire an old one."""


@keys.command("list")
@json_option
@asynchronous
async def list_keys(as_json: bool) -> None:
    """Show how many endpoints each of the workers' master keys encrypts."""
    async with open_api() as api:
        listed = (await api.call("GET", KEYS))["data"]
    if as_json:
        show_json(listed)
    else:
        _show(listed)


@keys.command()
@json_option
@asynchronous
async def rewrap(as_json: bool) -> None:
    """Encrypt every endpoint's secrets under the first master key.

    Restart every worker with the new key first in HOOKLANE_MASTER_KEY, and then run this.
    """
    settings = load_settings("ADMIN_KEY")
    rewrapped, cursor = 0, ""
    async with open_api(settings=settings) as api:
        first, *older = (await api.call("GET", KEYS))["data"]
        if settings.master_key and Keyring(settings.master_key).ids[0].hex() != first["id"]:
            raise click.ClickException(
                "the first key in HOOKLANE_MASTER_KEY is not the worker's first. "
                "Give every worker and this command the same list."
            )
        with progress("Rewrapping", total := _uses(older)) as advance:
            while total and cursor is not None:
                step = await api.call("POST", f"{KEYS}/rewrap", {"cursor": cursor}, repeatable=True)
                rewrapped, cursor = rewrapped + step["rewrapped"], step["next_cursor"]
                advance(step["rewrapped"])
        listed = (await api.call("GET", KEYS))["data"]
    if as_json:
        show_json({"rewrapped": rewrapped, "keys": listed})
    else:
        _show(listed)
    remark(f"Rewrapped {count(rewrapped, 'endpoint')}.")
    if left := _uses(listed[1:]):
        raise click.ClickException(
            f"an older key still encrypts {count(left, 'endpoint')}. "
            "See that every worker has the same first key, and run this again."
        )
    if len(listed) > 1:
        remark("Every older key is unused, and can go. A Director that shares one still needs it.")


def _uses(listed: list[Any]) -> int:
    return sum(key["endpoints"] for key in listed)


def _show(listed: list[Any]) -> None:
    states = ["encrypts", *("in use" if key["endpoints"] else "unused" for key in listed[1:])]
    show_table(
        ("Key", "Id", "Endpoints", "State"),
        [(n + 1, key["id"], key["endpoints"], states[n]) for n, key in enumerate(listed)],
    )
