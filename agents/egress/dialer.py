"""From a host name to a connected socket, by way of the address rule."""

import asyncio
import errno
import re
import socket
from collections.abc import Sequence

import aiodns
import aiohappyeyeballs
import aiohttp

from hooklane.agents.egress.addresses import may_connect
from hooklane.agents.egress.config import EgressConfig
from hooklane.agents.egress.connection import MAX_RESPONSE_BYTES, Request
from hooklane.agents.egress.faults import Fault, Stage, explain
from hooklane.agents.egress.pool import Pool
from hooklane.agents.egress.target import authority, basic_auth
from hooklane.agents.egress.urls import Origin, Url, parse_url

_DNS_CACHE_SECONDS = 30
_DNS_CACHE_NAMES = 10_000
_ADDRESSES_PER_FAMILY = 3
_NEXT_ADDRESS_SECONDS = 0.25
_OUR_DNS_ERRORS = (aiodns.error.ARES_ECONNREFUSED, aiodns.error.ARES_ENOMEM)
_PROXY_HEAD = re.compile(rb"HTTP/1\.[01] (\d{3}).*?\n\r?\n", re.DOTALL)


class Dialer:
    """A socket that it returns holds one reservation in the pool."""

    def __init__(self, config: EgressConfig, pool: Pool) -> None:
        self._proxy = parse_url(config.proxy_url) if config.proxy_url else None
        if self._proxy and self._proxy.origin.tls:
            raise ValueError("the egress proxy's URL must start with http://")
        self._allow_networks = config.allow_networks
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._resolver = aiohttp.AsyncResolver(nameservers=list(config.dns_servers))
        self._names = aiohttp.TCPConnector(
            resolver=self._resolver,
            ttl_dns_cache=_DNS_CACHE_SECONDS,
            dns_cache_max_size=_DNS_CACHE_NAMES,
        )

    async def dial(self, request: Request) -> socket.socket:
        """Only the numeric addresses checked here are used, so a name cannot change in between."""
        origin = request.origin
        request.stage = Stage.DNS
        addresses = [
            address
            for address in await self._resolve(origin)
            if may_connect(address, self._allow_networks, tls=origin.tls)
        ]
        if not addresses:
            raise Fault(
                "blocked address: the host is not on the public internet"
                if origin.tls
                else "blocked address: plain http:// is not allowed for this host, use https://"
            )
        if self._proxy:
            return await self._tunnel(request, self._proxy, addresses)
        request.stage = Stage.CONNECT
        return await self._connect(addresses, origin.port)

    def hang_up(self, sock: socket.socket) -> None:
        sock.close()
        self._pool.release()

    async def close(self) -> None:
        await self._names.close()
        await self._resolver.close()

    async def _resolve(self, origin: Origin) -> list[str]:
        try:
            # The connector caches names, and joins lookups of one name that overlap.
            found = await self._names._resolve_host(origin.host, origin.port)
        except OSError as error:
            cause = error.__cause__
            ours = cause is not None and cause.args[0] in _OUR_DNS_ERRORS
            raise Fault(f"DNS lookup failed: {error.strerror}", ours=ours) from error
        return [result["host"] for result in found]

    async def _connect(self, addresses: Sequence[str], port: int) -> socket.socket:
        opened = 0
        shortage: Exception | None = None

        def open_socket(info: aiohappyeyeballs.AddrInfoType) -> socket.socket:
            nonlocal opened, shortage
            try:
                self._pool.reserve()
                opened += 1
                return socket.socket(*info[:3])
            except (Fault, OSError) as error:
                if explain(error).ours:
                    shortage = error
                raise OSError("no socket") from error

        try:
            sock = await aiohappyeyeballs.start_connection(
                [
                    (family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port))
                    for family, address in _candidates(addresses)
                ],
                happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
                socket_factory=open_socket,
            )
            opened -= 1
            return sock
        except OSError as error:
            # For IPv6 this code also means that the machine has no such address at all.
            if error.errno == errno.EADDRNOTAVAIL and any(":" not in each for each in addresses):
                raise Fault("the worker has no local port to spare", ours=True) from error
            raise shortage or error from None
        finally:
            for _ in range(opened):
                self._pool.release()

    async def _tunnel(self, request: Request, proxy: Url, addresses: list[str]) -> socket.socket:
        for _, address in _candidates(addresses):
            request.stage = Stage.PROXY
            try:
                sock = await self._connect(await self._resolve(proxy.origin), proxy.origin.port)
            except (Fault, OSError) as error:
                raise _proxy_fault(error) from error
            request.stage = Stage.TUNNEL
            status = 0
            try:
                status = await self._ask(sock, proxy, authority(address, request.origin.port))
            except (Fault, OSError) as error:
                raise _proxy_fault(error) from error
            finally:
                if status // 100 != 2:
                    self.hang_up(sock)
            if status // 100 == 2:
                return sock
            if status in (401, 407):
                raise Fault("the egress proxy refused our credentials", ours=True)
        raise Fault(f"the egress proxy did not connect to the host: it answered {status}")

    async def _ask(self, sock: socket.socket, proxy: Url, target: str) -> int:
        head = f"CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n"
        if proxy.userinfo:
            head += f"proxy-authorization: {basic_auth(proxy.userinfo)}\r\n"
        await self._loop.sock_sendall(sock, f"{head}\r\n".encode())
        received = b""
        while not (answer := _PROXY_HEAD.match(received)):
            data = await self._loop.sock_recv(sock, MAX_RESPONSE_BYTES)
            received += data
            if not data or len(received) > MAX_RESPONSE_BYTES:
                raise Fault("it gave no HTTP answer")
        return int(answer[1])


def _candidates(addresses: Sequence[str]) -> list[tuple[socket.AddressFamily, str]]:
    """A few of each family, so that one name cannot take many sockets. IPv4 goes first."""
    four = [(socket.AF_INET, address) for address in addresses if ":" not in address]
    six = [(socket.AF_INET6, address) for address in addresses if ":" in address]
    return four[:_ADDRESSES_PER_FAMILY] + six[:_ADDRESSES_PER_FAMILY]


def _proxy_fault(error: Exception) -> Fault:
    return Fault(f"the egress proxy is unavailable: {explain(error).error}", ours=True)
