"""When a replay may add to a lane, and how much. Fresh deliveries wait behind one helping."""

from dataclasses import dataclass

from hooklane.agents.lanes.lane import Lane
from hooklane.schemas.endpoint import Endpoint

LARGEST_HELPING = 200
HELPING_SECONDS = 0.25
"""A helping is sized so that the lane takes about this long over it."""
PULL_BACKLOG = 1000
GROWTH = 10_000
"""How far a replay may lengthen a backlog of deliveries that wait for their next attempt."""


@dataclass
class Pace:
    helping: int = 1
    floor: int | None = None
    """The shortest that the backlog has been."""

    def has_room(self, endpoint: Endpoint, paused: bool, lane: Lane | None, now: float) -> bool:
        if endpoint.disabled_reason or paused or (lane and lane.disabled):
            return False
        backlog = len(lane.backlog) if lane else 0
        self.floor = backlog if self.floor is None else min(self.floor, backlog)
        if not lane or endpoint.mode == "pull":
            return backlog < PULL_BACKLOG
        if backlog - len(lane.queue.taken) <= self.helping // 2:
            return True
        nothing_due = lane.breaker == "closed" and lane.queue.due > lane.health.clock(now)
        return nothing_due and backlog < self.floor + GROWTH

    def adjust(self, waited_seconds: float) -> None:
        """To how long the lane needed to make room."""
        if waited_seconds < HELPING_SECONDS / 2:
            self.helping = min(2 * self.helping, LARGEST_HELPING)
        elif waited_seconds > HELPING_SECONDS:
            self.helping = max(1, int(self.helping * HELPING_SECONDS / waited_seconds))
