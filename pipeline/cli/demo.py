"""`hooklane demo`."""

import asyncio
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
from rich.console import Console

from hooklane.pipeline.cli.serve import until_stopped
from hooklane.pipeline.demo.tour import Tour
from hooklane.pipeline.dev import Dev

SETTINGS = {
    "HOOKLANE_PARTITIONS": "1",
    "HOOKLANE_RETRY_SCHEDULE": "2s,10s,1m",
    "HOOKLANE_REQUEST_TIMEOUT": "3s",
    "HOOKLANE_LOG_LEVEL": "ERROR",
}
"""All three endpoints share a partition, and a retry comes soon enough to watch."""


@click.command()
@click.option("--stay", is_flag=True, help="Keep it running, to look at the portal.")
def demo(stay: bool) -> None:
    """Show deliveries, retries and isolation. It starts all it needs, and leaves nothing behind."""
    console = Console(highlight=False, soft_wrap=True)
    with until_stopped(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hooklane-demo-")))
        console.print("Starting Apache Kafka and a worker on loopback")
        running = stack.enter_context(Dev(folder, environment=SETTINGS))
        stack.callback(running.broker.kill)
        stack.callback(running.worker.kill)
        if not asyncio.run(Tour(running.settings, console).run(stay)):
            raise click.ClickException("some deliveries did not arrive")
