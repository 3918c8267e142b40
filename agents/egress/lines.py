"""Lets a burst of requests share an origin's connections, since a new one costs many requests."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from hooklane.agents.egress.connection import Request
from hooklane.agents.egress.deadlines import Deadlines
from hooklane.agents.egress.urls import Origin
from hooklane.tables.chores import Turn

AT_ONCE = 10
"""Connections that an origin may open without waiting, and the least that a look opens."""
LOOK_SECONDS = 0.002
WAIT_SECONDS = 0.1
"""A line that moves fast enough to clear in this time gets no more connections."""
QUIET_SECONDS = 1.0


@dataclass(slots=True)
class _Line:
    requests: OrderedDict[Request, None] = field(default_factory=OrderedDict)
    opened: int = 0
    served: int = 0
    """By a freed connection, since the last look."""
    step: int = AT_ONCE
    """The most that the next look opens. It doubles while few connections are freed."""
    watched: bool = False


class Lines:
    """The requests that found no idle connection. Each takes the next that is freed, or is given
    a new one when its line stalls. Each look at a stalled line opens twice as many as the last."""

    def __init__(self, open_for: Callable[[Request], None], turn: Turn) -> None:
        self._open_for = open_for
        self._lines: dict[Origin, _Line] = {}
        self._quiet = Deadlines[Origin](QUIET_SECONDS, self._forget, turn)

    def join(self, request: Request) -> None:
        origin = request.origin
        line = self._lines.get(origin) or self._lines.setdefault(origin, _Line())
        if line.opened < AT_ONCE:
            line.opened += 1
            self._open_for(request)
            self._rest(origin)
            return
        line.requests[request] = None
        if not line.watched:
            self._look_soon(origin, line)

    def next(self, origin: Origin) -> Request | None:
        line = self._lines.get(origin)
        if not (line and line.requests):
            return None
        line.served += 1
        return line.requests.popitem(last=False)[0]

    def leave(self, request: Request) -> None:
        if line := self._lines.get(request.origin):
            line.requests.pop(request, None)

    def close(self) -> None:
        self._quiet.close()

    def _look_soon(self, origin: Origin, line: _Line) -> None:
        line.served, line.watched = 0, True
        self._quiet.due.pop(origin, None)
        asyncio.get_running_loop().call_later(LOOK_SECONDS, self._look, origin, line, monotonic())

    def _look(self, origin: Origin, line: _Line, since: float) -> None:
        clearing = int(line.served * WAIT_SECONDS / max(monotonic() - since, LOOK_SECONDS))
        opening = min(len(line.requests) - clearing, line.step)
        for _ in range(opening):
            self._open_for(line.requests.popitem(last=False)[0])
        if line.requests:
            line.step = 2 * line.step if line.served < opening else AT_ONCE
            self._look_soon(origin, line)
        else:
            line.step, line.watched = AT_ONCE, False
            self._rest(origin)

    def _rest(self, origin: Origin) -> None:
        self._quiet.due.pop(origin, None)
        self._quiet.add(origin)

    def _forget(self, origin: Origin, _late_seconds: float) -> None:
        del self._lines[origin]
