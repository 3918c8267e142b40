"""`python -m benchmarks.isolation`: what broken endpoints do to the delay of healthy ones."""

import click
import uvloop

from benchmarks.load import Events, running
from benchmarks.receiver import DOMAIN
from benchmarks.rig import megabytes, pids_of, rig
from benchmarks.workloads import load_of

HALF = 1000
RATE = 2000
MANNERS = ("ok", "hang", "trickle", "reset", "error", "dns")


async def measure(rig, manner):
    """Half the traffic goes to a thousand endpoints of this manner, on the same partitions."""

    def url(number):
        if number >= HALF and manner == "dns":
            return rig.receiver.url(number, host=f"hang{number}.{DOMAIN}")
        return rig.receiver.url(number, manner if number >= HALF else "ok")

    endpoints = ({"customer_id": f"c{n}", "url": url(n)} for n in range(2 * HALF))
    async with (
        rig.deployment(endpoints) as deployment,
        load_of(deployment, Events(2 * HALF)) as load,
        running(load.keep_rate(RATE)),
    ):
        pids = pids_of(deployment)
        return await rig.measure(pids), megabytes(pids[0])


@click.command()
@click.argument("manners", nargs=-1, type=click.Choice(MANNERS[1:]))
@click.option("--seconds", default=40.0, help="Long enough for timeouts, and for breakers to open.")
def main(manners, seconds):
    print("others      p50 ms  p99 ms  of healthy  most open  worker CPU   MB")
    with rig(seconds) as running_rig:
        uvloop.run(measure(running_rig, "ok"))  # The broker's compiler warms up.
        for manner in ("ok", *(manners or MANNERS[1:])):
            figure, size = uvloop.run(measure(running_rig, manner))
            if manner == "ok":
                usual = figure
            print(
                f"{manner:10}{figure.p50_ms:8.0f}{figure.p99_ms:8.0f}"
                f"{figure.p99_ms / usual.p99_ms:12.2f}{figure.most_open:11}"
                f"{figure.cpu_seconds / figure.seconds:12.0%}{size:5.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
