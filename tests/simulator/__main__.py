"""python -m tests.simulator"""

import argparse
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from hooklane.tables.disk import Disk
from tests.simulator.blocked import hold_ups
from tests.simulator.day import live_the_day
from tests.simulator.scenario import command_for, simulate


def run_seeds(seeds):
    counts, failed = Counter(), 0
    for seed in seeds:
        try:
            counts += simulate(seed)
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {error!r:.300}\n  {command_for(seed)}", flush=True)
    print(f"{len(seeds)} seeds, {failed} failed")
    show(dict(sorted(counts.items())))
    return bool(failed)


def show(figures):
    for name, value in figures.items():
        print(f"  {name}: {value}")


def main():
    parser = argparse.ArgumentParser(prog=__doc__)
    parser.add_argument("--seeds", type=int, default=2000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--seed", type=int, help="repeat one seed, with a traceback")
    parser.add_argument("--day", action="store_true", help="a day with an outage, at full size")
    parser.add_argument("--blocked", action="store_true", help="time a blocked object on RocksDB")
    arguments = parser.parse_args()
    if arguments.blocked:
        with TemporaryDirectory() as folder:
            return show(hold_ups(lambda: Disk(Path(mkdtemp(dir=folder)))))
    if arguments.day:
        return show(asdict(live_the_day()))
    if arguments.seed is not None:
        return show(simulate(arguments.seed))
    return run_seeds(range(arguments.first, arguments.first + arguments.seeds))


sys.exit(main())
