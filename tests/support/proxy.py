"""An HTTP proxy that tunnels with CONNECT, and to loopback addresses only."""

import asyncio
from base64 import b64encode
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from types import SimpleNamespace


@asynccontextmanager
async def proxy_server(credentials=None):
    """Yields its `address` and the `tunnels` asked of it. `credentials` is `user:password`."""
    proxy = SimpleNamespace(tunnels=[])
    writers = []

    async def pipe(reader, writer):
        with suppress(OSError, RuntimeError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def handle(reader, writer):
        writers.append(writer)
        head = await reader.readuntil(b"\r\n\r\n")
        target = head.split()[1].decode()
        proxy.tunnels.append(target)
        if credentials and b"Basic " + b64encode(credentials.encode()) + b"\r\n" not in head:
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        host, _, port = target.rpartition(":")
        assert ip_address(host).is_loopback
        try:
            far_reader, far_writer = await asyncio.open_connection(host, port)
        except OSError:
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    server = await asyncio.start_server(handle, "127.0.0.1", 0)
    proxy.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield proxy
    finally:
        server.close()
        for writer in writers:
            writer.close()
