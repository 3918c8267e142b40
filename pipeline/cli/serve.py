"""The commands that run until they are stopped."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import click

from hooklane.pipeline.dev import Dev
from hooklane.pipeline.director.local import beside_dev
from hooklane.pipeline.forms import MAX_PORT
from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.logs import configure_logging
from hooklane.pipeline.settings import WORKER_NEEDS, Settings, dev_dir, parse_settings

FOLDER = click.Path(file_okay=False, path_type=Path)
PORT = click.IntRange(1, MAX_PORT)
KAFKA_PORT = 9092


@contextmanager
def until_stopped() -> Iterator[None]:
    """Let SIGTERM and Ctrl-C alike unwind the block, and count that as success."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def watch(*checks: Callable[[], None]) -> None:
    while True:
        for check in checks:
            check()
        time.sleep(0.25)


@click.command()
def worker() -> None:
    """Run a worker: the agents and the HTTP API."""
    settings = parse_settings(os.environ, *WORKER_NEEDS)
    configure_logging(settings.log_level)
    from hooklane.pipeline.worker import run_worker  # Faust is slow to import.

    sys.exit(run_worker(settings))


@click.command()
@click.option(
    "--data-dir",
    type=FOLDER,
    default=lambda: dev_dir().with_name("kafka"),
    show_default="hooklane/kafka in the user's data folder",
    help="Kafka's data.",
)
@click.option("--port", type=PORT, default=KAFKA_PORT, help="Kafka's port on loopback.")
def kafka(data_dir: Path, port: int) -> None:
    """Run embedded Kafka alone."""
    with until_stopped(), Broker(data_dir, port, full_jit=True) as broker:
        click.echo(f"Kafka is ready on {broker.address}, and logs to {broker.log_path}")
        watch(broker.check)


@click.command()
@click.option(
    "--data-dir",
    type=FOLDER,
    default=dev_dir,
    show_default="hooklane/dev in the user's data folder",
    help="Keeps data and keys.",
)
@click.option("--port", type=PORT, default=Settings.port, help="The API's port on loopback.")
@click.option("--kafka-port", type=PORT, default=KAFKA_PORT, help="Kafka's port on loopback.")
@click.option("--director", is_flag=True, help="Add Director and one executor.")
def dev(data_dir: Path, port: int, kafka_port: int, director: bool) -> None:
    """Run embedded Kafka and one worker, for development."""
    running = Dev(data_dir, port, kafka_port, full_jit=True)
    extra = beside_dev(running) if director else None
    with until_stopped(), running, extra or nullcontext():
        if extra:
            click.echo(f"Director is ready on {extra.url}, and its page is {extra.url}/director")
        click.echo(
            f"Hooklane is ready on {running.settings.url}, with Kafka on {running.broker.address}."
            "\nTo go on, in another terminal:\n"
            f"\n  set -a; . {shlex.quote(str(running.env_path))}; set +a   # the URL and keys"
            "\n  hooklane listen --help    # receive and verify webhooks"
            "\n  hooklane publish --help   # publish events"
            "\n\nCtrl-C stops it, and the data stays."
        )
        watch(running.check, *([extra.check] if extra else []))
