"""The same pipeline as Faust's documentation would have it: a record at a time.

It has no retries, history or deduplication, keeps its endpoints in a dict, and can lose records.
"""

import io
import json
import os
from pathlib import Path

import aiohttp
import fastavro
import faust

from benchmarks.signing import signed_headers
from hooklane.schemas.event import SCHEMA_TEXT

NAME = os.environ["NAME"]
URLS = json.loads(Path(os.environ["URLS"]).read_text())
SCHEMA = fastavro.parse_schema(json.loads(SCHEMA_TEXT))
HEADER_BYTES = 10

app = faust.App(
    NAME, broker=f"kafka://{os.environ['BROKER']}", store="rocksdb://", topic_partitions=24
)
events = app.topic(f"{NAME}.events", key_type=bytes, value_serializer="raw")
lanes = app.topic(f"{NAME}.lanes", key_type=str, value_serializer="raw")
attempts = app.topic(f"{NAME}.attempts", key_type=str)
failures = app.Table("failures", default=int)
sessions = []


@app.agent(events)
async def fan_out(stream):
    async for value in stream:
        event = fastavro.schemaless_reader(io.BytesIO(value[HEADER_BYTES:]), SCHEMA)
        head = {"id": event["id"], "type": event["type"], "created": event["created"].timestamp()}
        body = f'{json.dumps(head)[:-1]}, "data": {{"object": {event["object"]}}}}}'
        await lanes.send(key=event["customer_id"], value=f"{event['id']} {body}".encode())


@app.agent(lanes, concurrency=100)
async def send(stream):
    if not sessions:
        sessions.append(aiohttp.ClientSession())
    async for key, value in stream.items():
        event_id, body = value.split(b" ", 1)
        headers = signed_headers(event_id.decode(), body)
        async with sessions[0].post(URLS[key], data=body, headers=headers) as response:
            await response.read()
        await attempts.send(key=key, value={"id": event_id.decode(), "status": response.status})


@app.agent(attempts)
async def count_failures(stream):
    """Faust lets only an agent without concurrency write to a table."""
    async for key, attempt in stream.items():
        failures[key] = 0 if attempt["status"] == 200 else failures[key] + 1


if __name__ == "__main__":
    app.main()
