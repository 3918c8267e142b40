"""The limit: a loop of `ClientSession` POSTs, with everything else done before it starts."""

import asyncio
import gc
import json
import ssl
import sys
from pathlib import Path

import aiohttp
import uvloop
from yarl import URL

from benchmarks.load import Events
from benchmarks.rig import WARM_SECONDS
from benchmarks.signing import signed_headers
from hooklane.schemas.event import envelope

CONCURRENCY = 100
MOST_A_SECOND = 25_000


async def main(urls_file, ca_file, seconds):
    urls = {name: URL(url) for name, url in json.loads(Path(urls_file).read_text()).items()}
    events, bodies, prepared = Events(len(urls)), {}, []
    for _ in range(int(MOST_A_SECOND * (float(seconds) + WARM_SECONDS + 1))):
        event = events.next()
        body = bodies.get(event.object) or bodies.setdefault(event.object, envelope(event))
        prepared.append((urls[event.customer_id], signed_headers(event.id, body), body))
    requests = iter(prepared)
    gc.freeze()

    async def keep_posting(session):
        for url, headers, body in requests:
            async with session.post(url, data=body, headers=headers) as response:
                await response.read()

    connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=ca_file))
    async with aiohttp.ClientSession(connector=connector) as session:
        await asyncio.gather(*(keep_posting(session) for _ in range(CONCURRENCY)))


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
