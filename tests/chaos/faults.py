"""Each fault strikes, lasts and heals. It takes the run, and the worker that it falls on."""

import asyncio
import signal

OUTAGE_SECONDS = 14
"""Past the session timeout, so that the others take over."""


async def sigterm(run, worker):
    """Scales down, and then up."""
    async with run.timing("sigterm"):
        assert await worker.stop() == 0
        await asyncio.sleep(5)
    await worker.start()


async def kill_9(run, worker):
    async with run.timing("kill_9"):
        await worker.kill()
        await asyncio.sleep(OUTAGE_SECONDS)
    await worker.start()


async def kill_and_wipe(run, worker):
    """It comes straight back, as the same member with an empty disk."""
    await worker.restart(kill=True, wipe=True)


async def kill_and_wipe_all(run, _):
    await asyncio.gather(*(kill_and_wipe(run, worker) for worker in run.deployment.workers))


async def freeze(run, worker):
    worker.signal(signal.SIGSTOP)
    await asyncio.sleep(OUTAGE_SECONDS)
    worker.signal(signal.SIGCONT)


async def stop_broker(run, _):
    broker = run.rng.choice(run.cluster.brokers)
    await asyncio.to_thread(broker.stop)
    await asyncio.to_thread(broker.start)


async def kill_broker(run, _):
    broker = run.rng.choice(run.cluster.brokers)
    await asyncio.to_thread(broker.kill)
    await asyncio.sleep(run.rng.uniform(1, 10))
    await asyncio.to_thread(broker.start)


FAULTS = [sigterm, kill_9, kill_and_wipe, kill_and_wipe_all, freeze, stop_broker, kill_broker]
