"""`python -m benchmarks.capacity`: a worker at rest, with a backlog and with many endpoints."""

import asyncio
import time
from statistics import median

import click
import uvloop

from benchmarks.load import Events, running
from benchmarks.rig import cpu_seconds, megabytes, pids_of, rig
from benchmarks.workloads import backlog_of, endpoints_of, load_of
from tests.support.waiting import until


def peak_megabytes(worker):
    with open(f"/proc/{worker.process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


async def idle(rig):
    async with rig.deployment(endpoints_of(rig, 1000)) as deployment:
        await asyncio.sleep(5)
        before = cpu_seconds(pids_of(deployment))
        await asyncio.sleep(30)
        print(f"idle: {(cpu_seconds(pids_of(deployment)) - before) / 30:.1%} of a core")


async def backlog(rig):
    """One endpoint is down and takes it all. A hundred healthy ones get events before, which
    fills RocksDB's buffers and cache, and again after the wipe."""
    down = {"customer_id": "c0", "url": rig.receiver.url(0, "error")}
    healthy = list(endpoints_of(rig, 101))[1:]
    async with rig.deployment([down, *healthy], lane_bytes="4GiB") as deployment:
        [worker] = deployment.workers
        async with load_of(deployment, Events(100, first=1)) as load:
            before = rig.receiver.delivered
            async with running(load.keep_ahead(lambda: rig.receiver.delivered - before, 4000)):
                await until(lambda: rig.receiver.delivered - before > 600_000, timeout=600)
        await asyncio.sleep(2)  # The last of them are delivered.
        async with load_of(deployment, Events(1)) as load:
            for count in (100_000, 1_000_000):
                await load.fill(count - load.published)
                await backlog_of(deployment, count)
                size = megabytes(worker.process.pid)
                print(f"backlog of {count:,}: {size:.0f} MB, peak {peak_megabytes(worker):.0f} MB")
        await worker.stop()
        worker.wipe()
        started = time.monotonic()
        worker.launch()
        async with load_of(deployment, Events(101)) as load, running(load.keep_rate(200)):
            before = rig.receiver.delivered
            await until(lambda: rig.receiver.delivered > before)
            first_seconds = time.monotonic() - started
            rig.receiver.take()
            await worker.ready(timeout=300)
            delays = rig.receiver.take()["delays"]
        print(
            f"cold restore: ready after {time.monotonic() - started:.1f} s, "
            f"peak {peak_megabytes(worker):.0f} MB; other partitions delivered from "
            f"{first_seconds:.1f} s, {len(delays):,} events, median {1000 * median(delays):.0f} ms"
        )


async def endpoints(rig, count=1_000_000):
    started = time.monotonic()
    async with rig.deployment(endpoints_of(rig, count)) as deployment:
        [worker] = deployment.workers
        print(f"{count:,} endpoints: imported in {time.monotonic() - started:.0f} s")
        for wipe in (False, True):
            await worker.stop()
            if wipe:
                worker.wipe()
            started = time.monotonic()
            worker.launch()
            await worker.ready(timeout=300)
            print(f"ready after {time.monotonic() - started:.1f} s, {'wiped' if wipe else 'warm'}")
        async with load_of(deployment, Events(count)) as load:
            before = rig.receiver.delivered
            async with running(load.keep_ahead(lambda: rig.receiver.delivered - before, 4000)):
                figure = await rig.measure(pids_of(deployment), warm_seconds=60)
        print(
            f"under load: {figure.cpu_us:.0f} µs a delivery, peak {peak_megabytes(worker):.0f} MB"
        )


TRIALS = {trial.__name__: trial for trial in (idle, backlog, endpoints)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)))
def main(names):
    with rig(10) as running_rig:
        for name in names or TRIALS:
            uvloop.run(TRIALS[name](running_rig))


if __name__ == "__main__":
    main()
