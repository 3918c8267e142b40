"""Receivers that follow a script, byte by byte."""

import asyncio
import os
import re
from contextlib import suppress

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


class Peer:
    """The receiver's end of one connection."""

    def __init__(self, receiver, reader, writer):
        self.receiver, self.reader, self.writer = receiver, reader, writer
        self.write = writer.write

    async def read_head(self):
        self.head = await self.reader.readuntil(b"\r\n\r\n")

    async def read_body(self):
        length = int(re.search(rb"content-length: (\d+)", self.head)[1])
        self.receiver.requests.append((self.head, await self.reader.readexactly(length)))

    async def read(self):
        await self.read_head()
        await self.read_body()

    def write_now(self, data):
        """Write without the loop's help, as another process would."""
        os.write(self.writer.get_extra_info("socket").fileno(), data)

    async def hang(self):
        await self.reader.read()


class Receiver:
    def __init__(self, script):
        self.script = script
        self.peers, self.requests, self.tasks = [], [], []

    def accept(self, reader, writer):
        self.peers.append(Peer(self, reader, writer))
        self.tasks.append(asyncio.create_task(self.run(self.peers[-1])))

    async def run(self, peer):
        try:
            with suppress(OSError, RuntimeError, asyncio.IncompleteReadError):
                await self.script(peer)
        finally:
            peer.writer.close()


def answering(answer):
    async def script(peer):
        while True:
            await peer.read()
            peer.write(answer)

    return script


def answering_once(answer):
    async def script(peer):
        await peer.read()
        peer.write(answer)

    return script


async def post(egress, url, body=b"{}"):
    return await egress.request(egress.target(url, {}), b"", body)
