"""`python -m benchmarks.isolation`: what broken endpoints do to the delay of healthy ones."""

import os
from contextlib import nullcontext
from operator import attrgetter
from pathlib import Path
from tempfile import mkdtemp

import click
import uvloop

from benchmarks.load import Events, running
from benchmarks.receiver import DOMAIN, Receiver
from benchmarks.rig import middle, pids_of, rig
from benchmarks.workloads import load_of

HALF = 1000
RATE = 2000
MANNERS = ("ok", "hang", "trickle", "reset", "error", "dns", "hang-tls", "reset-tls")


async def measure(rig, manner):
    """Half the traffic goes to a thousand endpoints of this manner, on the same partitions.

    They share the healthy ones' origin, but for those with TLS, whose server has work of its own.
    """
    tls = manner.endswith("-tls")
    with Receiver(Path(mkdtemp(dir=rig.folder))) if tls else nullcontext(rig.receiver) as others:
        if tls:
            os.setpriority(os.PRIO_PROCESS, others.pid, 19)  # It stands for other machines.

        def url(number):
            if number < HALF:
                return rig.receiver.url(number)
            if manner == "dns":
                return others.url(number, host=f"hang{number}.{DOMAIN}")
            return others.url(number, manner.removesuffix("-tls"), tls=tls)

        endpoints = ({"customer_id": f"c{n}", "url": url(n)} for n in range(2 * HALF))
        async with (
            rig.deployment(endpoints, ca_file=others.ca_file) as deployment,
            load_of(deployment, Events(2 * HALF)) as load,
            running(load.keep_rate(RATE)),
        ):
            figure = await rig.measure(pids_of(deployment), beside=[others.pid])
            figure.most_open = max(figure.most_open, others.take()["most_open"])
            return figure


@click.command()
@click.argument("manners", nargs=-1, type=click.Choice(MANNERS[1:]))
@click.option("--seconds", default=25.0, help="Long enough for timeouts, and for breakers to open.")
@click.option("--rounds", default=3, help="Go through the rows so often, and keep each median p99.")
def main(manners, seconds, rounds):
    runs = {manner: [] for manner in ("ok", *(manners or MANNERS[1:]))}
    with rig(seconds) as running_rig:
        uvloop.run(measure(running_rig, "ok"))  # The broker's compiler warms up.
        for _ in range(rounds):
            for manner, figures in runs.items():
                figures.append(uvloop.run(measure(running_rig, manner)))
    medians = {manner: middle(figures, attrgetter("p99_ms")) for manner, figures in runs.items()}
    print("others      p50 ms  p99 ms  of healthy  most open  worker CPU  each round's p99")
    for manner, figure in medians.items():
        print(
            f"{manner:10}{figure.p50_ms:8.0f}{figure.p99_ms:8.0f}"
            f"{figure.p99_ms / medians['ok'].p99_ms:12.2f}"
            f"{max(one.most_open for one in runs[manner]):11}"
            f"{figure.cpu_seconds / figure.seconds:12.0%} ",
            *(f"{one.p99_ms:.0f}" for one in runs[manner]),
        )


if __name__ == "__main__":
    main()
