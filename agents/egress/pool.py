"""Every socket that sending holds: the bound on them, and the idle ones kept for reuse."""

import resource
from contextlib import suppress

from hooklane.agents.egress.connection import Connection
from hooklane.agents.egress.deadlines import Deadlines
from hooklane.agents.egress.faults import Fault
from hooklane.agents.egress.urls import Origin
from hooklane.tables.chores import Turn

IDLE_SECONDS = 50.0
"""Just under the minute after which common load balancers drop a connection."""
MAX_IDLE = 2048


def socket_limit() -> int:
    """Take all the descriptors we may have, and leave a quarter to Kafka, RocksDB and the API."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS reports a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4


class Pool:
    def __init__(self, turn: Turn) -> None:
        self.max_sockets = socket_limit()
        self._reserved = 0
        self._connections: set[Connection] = set()
        self._by_origin: dict[Origin, list[Connection]] = {}
        self._idle = Deadlines[Connection](IDLE_SECONDS, lambda idle, _: idle.abort(), turn)

    @property
    def open_sockets(self) -> int:
        return self._reserved + len(self._connections)

    def reserve(self) -> None:
        """Count a socket that is not a connection yet, closing an idle one if need be."""
        if self.open_sockets >= self.max_sockets:
            if not self._idle.due:
                raise Fault("the worker has no socket to spare", ours=True)
            next(iter(self._idle.due)).abort()
        self._reserved += 1

    def release(self) -> None:
        self._reserved -= 1

    def adopt(self, connection: Connection) -> None:
        """The reserved socket has become this connection."""
        self.release()
        self._connections.add(connection)

    def has_idle(self, origin: Origin) -> bool:
        return origin in self._by_origin

    def take(self, origin: Origin) -> Connection | None:
        """The connection used last, so that those a burst opened fall idle and expire."""
        while idle := self._by_origin.get(origin):
            connection = idle[-1]
            if connection.is_quiet():
                idle.pop()
                del self._idle.due[connection]
                if not idle:
                    del self._by_origin[origin]
                return connection
            connection.abort()
        return None

    def park(self, connection: Connection) -> None:
        self._by_origin.setdefault(connection.origin, []).append(connection)
        self._idle.add(connection)
        if len(self._idle.due) > MAX_IDLE:
            next(iter(self._idle.due)).abort()

    def forget(self, connection: Connection) -> None:
        self._connections.discard(connection)
        self._idle.due.pop(connection, None)
        idle = self._by_origin.get(connection.origin, [])
        if connection in idle:
            idle.remove(connection)
            if not idle:
                del self._by_origin[connection.origin]

    def close(self) -> None:
        self._idle.close()
        for connection in list(self._connections):
            connection.abort()
