"""Rations the TLS handshakes of broken endpoints, each of which costs dozens of deliveries."""

import asyncio
from collections.abc import Callable

from hooklane.agents.lanes.context import Request
from hooklane.agents.lanes.lane import Lane
from hooklane.schemas.delivery import Cause
from hooklane.tables.tasks import Tasks

GAP_SECONDS = 0.01


def may_wait(request: Request, now: float) -> bool:
    """A lane that is merely slow is not broken, and a wait could bunch rate-limited requests."""
    lane, by_hand = request.lane, request.deliveries[0].cause is Cause.RETRY
    working = not lane.ails(now) or (lane.slow and not lane.health.failures)
    return not (working or by_hand or request.endpoint.rate_limit)


class Redials:
    """The lanes take turns. No request's time limit runs while it waits here."""

    def __init__(self, tasks: Tasks, let_go: Callable[[Request], None]) -> None:
        self._tasks = tasks
        self._let_go = let_go
        self._waiting: dict[Lane, list[Request]] = {}
        self._working = False

    def add(self, request: Request) -> None:
        self._waiting.setdefault(request.lane, []).append(request)
        if not self._working:
            self._working = True
            self._tasks.spawn(self._work())

    def release(self, lane: Lane) -> None:
        """Its endpoint works after all, and so waits for no broken one."""
        for request in self._waiting.pop(lane, ()):
            self._let_go(request)

    async def _work(self) -> None:
        while self._waiting:
            lane = next(iter(self._waiting))
            first, *rest = self._waiting.pop(lane)
            if rest:
                self._waiting[lane] = rest
            self._let_go(first)
            await asyncio.sleep(GAP_SECONDS)
        self._working = False
