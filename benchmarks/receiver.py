"""The customers' servers: one process that verifies each request and counts distinct deliveries.

A path is `/<manner>/<number>`. An event's id ends in the time of its publishing.
"""

import asyncio
import base64
import gc
import hmac
import multiprocessing
import re
import socket
import ssl
import struct
import time
from collections import Counter

import httptools
import trustme
import uvloop

from benchmarks.signing import KEY
from hooklane.agents.egress.pool import socket_limit
from hooklane.pipeline.ports import LOOPBACK
from tests.support.dns import HANG, dns_server

SECRET = "whsec_" + base64.b64encode(KEY).decode()
DOMAIN = "bench.test"
SLOW_SECONDS = 0.2

_OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"
_ERROR = b"HTTP/1.1 500 Internal Server Error\r\ncontent-length: 0\r\n\r\n"
_member_ids = re.compile(rb'\{"id":"(evt_[^"]+)"').findall


class Tally:
    def __init__(self, delivered):
        self.delivered = delivered
        self.seen = set()
        self.open = Counter()
        self.take()

    def take(self):
        """What has happened since the last call."""
        taken = dict(vars(self))
        self.delays, self.requests, self.unverified, self.most_open = [], 0, 0, 0
        return {name: taken.get(name) for name in ("delays", "requests", "unverified", "most_open")}

    def count(self, path, event_ids):
        now = time.time()
        for event_id in event_ids:
            if (key := hash((path, event_id))) not in self.seen:
                self.seen.add(key)
                self.delays.append(now - int(event_id.rpartition(b"-")[2]) / 1e6)
        self.delivered.value = len(self.seen)


class Server(asyncio.Protocol):
    def __init__(self, tally):
        self.tally = tally
        self.parser = httptools.HttpRequestParser(self)
        self.headers, self.parts, self.path, self.held = {}, [], b"", None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.parser.feed_data(data)

    def connection_lost(self, _):
        self.let_go()

    def on_url(self, path):
        self.path = path

    def on_header(self, name, value):
        self.headers[name] = value

    def on_body(self, part):
        self.parts.append(part)

    def on_message_complete(self):
        tally, headers, body = self.tally, self.headers, b"".join(self.parts)
        self.parts = []
        tally.requests += 1
        message_id = headers[b"webhook-id"]
        content = b".".join((message_id, headers[b"webhook-timestamp"], body))
        signature = b"v1," + base64.b64encode(hmac.digest(KEY, content, "sha256"))
        if signature != headers[b"webhook-signature"]:
            tally.unverified += 1
            self.transport.write(_ERROR)
        elif (manner := self.path.split(b"/")[1]) == b"ok":
            batch = message_id.startswith(b"batch_")
            self.accept(_member_ids(body) if batch else [message_id])
        else:
            self.misbehave(manner.decode(), message_id)

    def accept(self, event_ids):
        self.let_go()
        self.tally.count(self.path, event_ids)
        if not self.transport.is_closing():
            self.transport.write(_OK)

    def misbehave(self, manner, message_id):
        if manner == "error":
            self.transport.write(_ERROR)
            return
        self.held = self.path
        self.tally.open[self.path] += 1
        self.tally.most_open = max(self.tally.most_open, self.tally.open[self.path])
        if manner == "slow":
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self.accept, [message_id])
        elif manner == "trickle":
            self.transport.write(b"HTTP/1.1 500 Slowly\r\nx: ")
            self.trickle()
        elif manner == "reset":
            linger = struct.pack("ii", 1, 0)
            wire = self.transport.get_extra_info("socket")
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.transport.abort()

    def trickle(self):
        if not self.transport.is_closing():
            self.transport.write(b"x")
            asyncio.get_running_loop().call_later(1, self.trickle)

    def let_go(self):
        if self.held:
            self.tally.open[self.held] -= 1
            self.held = None


class Names:
    """Every name is loopback's, but for those that start with `hang`."""

    def get(self, name):
        return HANG if name.startswith("hang") else [LOOPBACK]


async def _serve(pipe, delivered, ca_file):
    socket_limit()
    loop, tally = asyncio.get_running_loop(), Tally(delivered)
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK, f"*.{DOMAIN}").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file)
    servers = [
        await loop.create_server(lambda: Server(tally), LOOPBACK, 0, ssl=context, backlog=4096)
        for context in (None, tls)
    ]
    async with dns_server(Names()) as dns:
        pipe.send([*(server.sockets[0].getsockname()[1] for server in servers), dns.address])
        while await asyncio.to_thread(pipe.recv):
            pipe.send(tally.take())


def _main(*arguments):
    gc.freeze()
    uvloop.run(_serve(*arguments))


class Receiver:
    def __init__(self, folder):
        self.ca_file = folder / "ca.pem"

    def __enter__(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._delivered = context.Value("q", lock=False)
        arguments = theirs, self._delivered, self.ca_file
        self._process = context.Process(target=_main, args=arguments, daemon=True)
        self._process.start()
        self._port, self._tls_port, self.dns = self._pipe.recv()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    @property
    def pid(self):
        return self._process.pid

    @property
    def delivered(self):
        return self._delivered.value

    def url(self, number, manner="ok", *, tls=False, host=LOOPBACK):
        origin = f"https://{host}:{self._tls_port}" if tls else f"http://{host}:{self._port}"
        return f"{origin}/{manner}/{number}"

    def take(self):
        self._pipe.send(True)
        taken = self._pipe.recv()
        assert not taken["unverified"], "a signature was wrong"
        return taken
