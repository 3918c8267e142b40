"""`make chaos`."""

import shutil
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click
import uvloop

from hooklane.pipeline.kafka import Cluster
from tests.chaos.run import Run

FAILURES = ("lost", "stranded", "out_of_order")


def describe(totals):
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in totals.items())


@click.command()
@click.option("--seed", default=1, help="The first run's.")
@click.option("--runs", default=10)
@click.option("--events", default=100_000, help="The least for each run.")
@click.option("--faults", default=10, help="For each run.")
@click.option("--rate", default=700, help="Events a second.")
def main(seed, runs, events, faults, rate):
    """Break workers and brokers under load, and account for every event."""
    overall, pauses = Counter(), defaultdict(list)
    for number in range(seed, seed + runs):
        folder = Path(tempfile.mkdtemp(prefix="hooklane-chaos-"))
        print(f"seed {number}: logs are in {folder}, and stay there if it fails", flush=True)
        with Cluster(folder) as cluster:
            run = Run(number, cluster, folder)
            totals = uvloop.run(run.play(events, faults, rate))
        totals["faults"] = faults
        print(f"seed {number}: {describe(totals)}", flush=True)
        if any(totals[name] for name in FAILURES):
            sys.exit(1)
        shutil.rmtree(folder)
        overall.update(totals)
        for name in run.spans:
            pauses[name] += run.pauses(name)
    print(f"in all: {describe(overall)}")
    for name, seconds in pauses.items():
        middle, longest = statistics.median(seconds), max(seconds)
        print(
            f"pause after {name} ({len(seconds)}): median {middle:.1f} s, longest {longest:.1f} s"
        )


if __name__ == "__main__":
    main()
