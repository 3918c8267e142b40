"""A DNS server on loopback, whose names can resolve, fail or hang."""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager

HANG = "hang"
SERVFAIL = "servfail"
_TYPE_A = 1


class Dns(asyncio.DatagramProtocol):
    """`names` maps a name to a list of IPv4 addresses, `HANG` or `SERVFAIL`."""

    def __init__(self, names):
        self.names = names
        self.asked = []

    def connection_made(self, transport):
        self.transport = transport
        self.address = "{}:{}".format(*transport.get_extra_info("sockname"))

    def datagram_received(self, query, client):
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += 1 + length
        name = ".".join(labels)
        found = self.names.get(name)
        wants_ipv4 = int.from_bytes(query[at + 1 : at + 3]) == _TYPE_A
        if wants_ipv4:
            self.asked.append(name)
        if found == HANG:
            return
        code = 3 if found is None else 2 if found == SERVFAIL else 0
        addresses = found if wants_ipv4 and not code else []
        reply = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(addresses), 0, 0)
        reply += query[12 : at + 5]
        for address in addresses:
            reply += struct.pack("!3HIH", 0xC00C, _TYPE_A, 1, 0, 4) + socket.inet_aton(address)
        self.transport.sendto(reply, client)


@asynccontextmanager
async def dns_server(names):
    transport, server = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Dns(names), local_addr=("127.0.0.1", 0)
    )
    try:
        yield server
    finally:
        transport.close()
