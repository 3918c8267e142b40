"""`hooklane listen`."""

import os
import socket
import time

import click
from aiohttp import web
from rich.console import Console
from rich.text import Text

from hooklane.agents.signing import check_secret, verify
from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.forms import MAX_PORT
from hooklane.pipeline.ports import LOOPBACK

MAX_BODY_BYTES = 2 << 20
"""Above the largest batch."""


@click.command()
@click.option("--port", type=click.IntRange(0, MAX_PORT), default=9000, help="0 picks a free one.")
@click.option(
    "--secret",
    envvar="WEBHOOK_SECRET",
    show_envvar=True,
    required=True,
    help="The endpoint's secret (whsec_...) or public key (whpk_...).",
)
def listen(port: int, secret: str) -> None:
    """Receive webhooks on loopback, verify them and print them.

    A bad signature, or a timestamp over five minutes off, is answered with a 401.
    """
    secret = secret.strip()
    try:
        if not secret.startswith("whpk_"):
            check_secret(secret, "hmac")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--secret") from None
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise click.ClickException(f"cannot listen on port {port}: {cause}") from None
    console = Console(soft_wrap=True)
    console.print(f"Listening on http://{LOOPBACK}:{listener.getsockname()[1]}")
    web.run_app(_receiver(secret, console), sock=listener, print=None, access_log=None)


def _receiver(secret: str, console: Console) -> web.Application:
    def show(verdict: str, style: str, detail: str) -> None:
        clock = time.strftime("%H:%M:%S")
        console.print(Text.assemble((clock, "dim"), " ", (verdict, style), " ", inert(detail)))

    async def receive(request: web.Request) -> web.Response:
        body = await request.read()
        try:
            verify(secret, request.headers, body, time.time())
        except ValueError as error:
            show("refused", "bold red", f"{request.raw_path}: {error}")
            return web.Response(status=401, text=str(error))
        webhook_id = request.headers.get("webhook-id") or request.headers.get("svix-id")
        text = body.decode(errors="backslashreplace")
        show("verified", "bold green", f"{request.raw_path} {webhook_id} {text}")
        return web.Response(status=204)

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.router.add_post("/{path:.*}", receive)
    return app
