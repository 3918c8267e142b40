"""Director's gap between dependent nodes, beside Buildbot's, and how its cost grows.

python3 -m venv /tmp/buildbot && /tmp/buildbot/bin/pip install buildbot buildbot-worker
python -m benchmarks.director --buildbot /tmp/buildbot
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import click

from benchmarks.rig import cpu_seconds, pids_of
from hooklane.pipeline.children import Child
from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.ports import free_port
from tests.director.site import Site
from tests.support.waiting import until

CHAIN = 21
SIZES = (100, 1000)


MASTER = """
from buildbot.plugins import changes, schedulers, steps, util, worker

names = [f"n{{number}}" for number in range({length})]
chain = [schedulers.AnyBranchScheduler(name="n0", builderNames=["n0"])]
builders = []
for name, following in zip(names, [*names[1:], None]):
    own = [steps.ShellCommand(command=["/bin/sh", "-c", {command!r}], logEnviron=False)]
    if following and {triggered}:
        chain.append(schedulers.Triggerable(name=following, builderNames=[following]))
        own.append(steps.Trigger(schedulerNames=[following], waitForFinish=False))
    elif following:
        upstream = chain[-1]
        chain.append(schedulers.Dependent(following, upstream=upstream, builderNames=[following]))
    factory = util.BuildFactory(own)
    builders.append(util.BuilderConfig(name=name, workernames=["w"], factory=factory))

BuildmasterConfig = {{
    "buildbotNetUsageData": None,
    "db": {{"db_url": "sqlite://"}},  # In memory, so that it never waits for the disk.
    "workers": [worker.Worker("w", "password")],
    "protocols": {{"pb": {{"port": "tcp:{port}:interface=127.0.0.1"}}}},
    "change_source": changes.PBChangeSource(user="change", passwd="password"),
    "schedulers": chain,
    "builders": builders,
}}
"""


def stamping(path):
    """Every node of both systems runs this, so a gap holds one shell's end and the next's start."""
    clock = "date +%s.%N" if sys.platform == "linux" else "perl -MTime::HiRes=time -E 'say time'"
    return f"{clock} >> {path}"


def text_of(path):
    return path.read_text() if path.exists() else ""


async def gaps_ms(path):
    await until(lambda: len(text_of(path).split()) == CHAIN, 120)
    return [1000 * (b - a) for a, b in pairwise(map(float, path.read_text().split()))]


def graph(size, needs, command):
    stages = (f"  n{number}: {{type: t, needs: [{needs(number)}]}}" for number in range(size))
    return "\n".join([f"types:\n  t:\n    run: {command}", "stages:", *stages])


def chain(number):
    return f"n{number - 1}" if number else ""


def tree(number):
    return f"n{(number - 1) // 4}" if number else ""


async def director_gaps(site, path):
    await site.begin(graph(CHAIN, chain, stamping(path)))
    return await gaps_ms(path)


async def buildbot_gaps(environment, folder, triggered):
    folder.mkdir()
    port, path, programs = free_port(), folder / "stamps", environment.resolve() / "bin"
    for arguments in (
        [programs / "buildbot", "create-master", "-q", folder / "master"],
        [
            programs / "buildbot-worker",
            "create-worker",
            "-q",
            folder / "worker",
            f"127.0.0.1:{port}",
            "w",
            "password",
        ],
    ):
        subprocess.run(arguments, check=True)
    (folder / "master/master.cfg").write_text(
        MASTER.format(length=CHAIN, command=stamping(path), triggered=triggered, port=port)
    )
    with ExitStack() as running:
        output = running.enter_context((folder / "log").open("wb"))
        for program, part in (("buildbot", "master"), ("buildbot-worker", "worker")):
            child = Child([programs / program, "start", "--nodaemon", folder / part], output)
            running.callback(child.kill)
            await until(lambda: "BuildMaster is running" in text_of(folder / "master/twistd.log"))
        change = [f"--master=127.0.0.1:{port}", "--auth=change:password", "--who=bench", "file"]
        subprocess.run([programs / "buildbot", "sendchange", *change], check=True, stdout=output)
        return await gaps_ms(path)


class Cost:
    """Seconds on the clock, and of the service's CPU, summed over the blocks that it measures."""

    def __init__(self, site):
        self.pids, self.figures = pids_of(site), [0, 0]

    def __enter__(self):
        self._add(-1)

    def __exit__(self, *_):
        self._add(1)

    def _add(self, sign):
        self.figures[0] += sign * time.perf_counter()
        self.figures[1] += sign * cpu_seconds(self.pids)


async def last_has_succeeded(site, pipeline):
    async def ended():
        [last] = (await site.admin.get(f"{pipeline}/runs", limit=1))["data"]
        assert last["status"] != "failed"
        return last["status"] == "succeeded"

    await until(ended, 600)


async def graph_cost(site, size, needs):
    """From the PUT of the file to the end of its run."""
    with (cost := Cost(site)):
        pipeline = await site.put(graph(size, needs, "['true']"))
        await site.trigger(pipeline)
        await last_has_succeeded(site, pipeline)
    return cost.figures


async def queue_cost(site, size):
    """Queueing one-node runs behind a mutex that is held, and then working them off."""
    release = site.folder / f"release-{time.time_ns()}"
    os.mkfifo(release)
    await site.node_is(
        await site.begin(f"stages: {{a: {{run: cat {release}, mutex: m}}}}"), "a", "running"
    )
    pipeline = await site.put("stages: {a: {run: ['true'], mutex: m}}")
    with (cost := Cost(site)):
        for _ in range(size):
            await site.trigger(pipeline)
        release.write_text("")
        await last_has_succeeded(site, pipeline)
    return cost.figures


def show_gaps(name, gaps):
    median, p90 = statistics.median(gaps), statistics.quantiles(gaps, n=10)[-1]
    print(f"{name:22} median {median:7.1f} ms   p90 {p90:7.1f} ms   of {len(gaps)} gaps")
    return median


async def compare_gaps(site, buildbot, rounds):
    """The systems take turns, so that a busy machine slows them alike."""
    gaps = {"Director": [], "Buildbot, Dependent": [], "Buildbot, Trigger": []}
    for number in range(rounds):
        gaps["Director"] += await director_gaps(site, site.folder / f"stamps-{number}")
        for name in list(gaps)[1:] if buildbot else ():
            folder = site.folder / f"{name[-3:]}-{number}"
            gaps[name] += await buildbot_gaps(buildbot, folder, name.endswith("Trigger"))
    own, *others = (show_gaps(name, each) for name, each in gaps.items() if each)
    print(f"of Buildbot's better median: {own / min(others):.2f}" if others else "no --buildbot")


async def compare_sizes(site, rounds):
    shapes = {
        "chain of nodes": lambda size: graph_cost(site, size, chain),
        "tree of nodes": lambda size: graph_cost(site, size, tree),
        "queued runs": lambda size: queue_cost(site, size),
    }
    for name, measure in shapes.items():
        taken = [[await measure(size) for size in SIZES] for _ in range(rounds)]
        for index, unit in enumerate(("clock", "service CPU")):
            small, large = (statistics.median(t[size][index] for t in taken) for size in (0, 1))
            both = f"100: {small:5.2f} s   1,000: {large:5.2f} s"
            print(f"{name:16}{unit:12} {both}   x{large / small:.1f}", flush=True)


async def measure(address, folder, buildbot, rounds):
    site = Site(address, folder, director_partitions="", session_timeout="")
    try:
        await site.start()
        await site.add_executors("one", cpu=2)
        await graph_cost(site, 500, chain)  # For the broker's compiler.
        await compare_gaps(site, buildbot, rounds)
        await compare_sizes(site, rounds)
    finally:
        site.close()


@click.command(help=__doc__)
@click.option("--buildbot", type=click.Path(exists=True, path_type=Path), help="Its environment.")
@click.option("--rounds", default=3, help="Each figure is the median of this many.")
def main(buildbot, rounds):
    with (
        tempfile.TemporaryDirectory(prefix="director-bench-") as name,
        Broker(Path(name, "kafka"), full_jit=True) as broker,
    ):
        asyncio.run(measure(broker.address, Path(name), buildbot, rounds))
        broker.kill()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[1]:.1f} over the last five minutes")


if __name__ == "__main__":
    main()
