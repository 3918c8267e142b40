"""`make bench`: every workload and peer in one run, or those that are named."""

import json
import os
import platform
import ssl
from collections import defaultdict
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path

import click
import uvloop

from benchmarks.peers import PEERS, Unavailable
from benchmarks.rig import middle, rig
from benchmarks.workloads import WORKLOADS

ROWS = PEERS | WORKLOADS
HEADINGS = "each CPU-s", "CPU µs", "of bare", "of http", "a second", "broker µs", "p50 ms", "p99 ms"


def show(name, *cells):
    print(f"{name:18}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def show_figure(name, figures):
    figure = figures[name]

    def ratio(other):
        known = figures.get(other)
        return f"{figure.per_cpu_second / known.per_cpu_second:.2f}" if known else ""

    paced = name == "2000-a-second"
    show(
        name,
        f"{figure.per_cpu_second:,.0f}",
        f"{figure.cpu_us:,.0f}",
        ratio("bare-https" if "https" in name else "bare"),
        ratio("http"),
        f"{figure.count / figure.seconds:,.0f}",
        f"{1e6 * figure.broker_cpu_seconds / figure.count:,.0f}",
        *([f"{figure.p50_ms:.0f}", f"{figure.p99_ms:.0f}"] if paced else []),
        *(["history fell behind"] if figure.history_behind else []),
    )


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seconds", default=10.0, help="The length of each measurement.")
@click.option("--rounds", default=1, help="Go through the rows so often, and keep each median.")
@click.option("--save", type=click.Path(path_type=Path), help="Write the figures here, as JSON.")
def main(names, seconds, rounds, save):
    """Count distinct verified deliveries for each CPU-second of a worker."""
    print(f"Python {platform.python_version()}, {ssl.OPENSSL_VERSION}, {os.cpu_count()} cores")
    runs = defaultdict(list)
    with rig(seconds) as running:
        for number in range(1, rounds + 1):
            show(f"round {number}", *HEADINGS)
            figures = {}
            for name in names or ROWS:
                try:
                    figures[name] = uvloop.run(ROWS[name](running))
                except Unavailable as reason:
                    print(f"{name:18}not run: {reason}")
                else:
                    runs[name].append(figures[name])
                    show_figure(name, figures)
    if rounds > 1:
        show("medians", *HEADINGS)
        figures = {name: middle(some, attrgetter("cpu_us")) for name, some in runs.items()}
        for name in figures:
            show_figure(name, figures)
    if save:
        save.write_text(json.dumps({name: asdict(f) for name, f in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
