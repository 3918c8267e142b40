"""An endpoint's attempts, counted by the minute and by the hour."""

import math
from collections.abc import Iterable
from typing import Self

import msgspec

from hooklane.schemas.codec import Codec

MINUTE, HOUR = 60, 3600
RECENT_ERRORS = 10
LATENCY_BITS = 5
"""The leading bits of a latency that are kept, which puts it within 3%."""


class Failure(msgspec.Struct, array_like=True, gc=False):
    at: float
    position: bytes
    event_id: str
    status_code: int | None
    error: str


class Tally(msgspec.Struct, array_like=True, gc=False):
    latencies: dict[int, int] = {}
    """How many attempts took so many milliseconds."""
    failures: int = 0
    errors: list[Failure] = []
    """The latest few, oldest first."""
    dead: int = 0
    backlog_change: int = 0

    @property
    def attempts(self) -> int:
        return sum(self.latencies.values())

    @property
    def success_rate(self) -> float | None:
        return 1 - self.failures / attempts if (attempts := self.attempts) else None

    def add(self, other: "Tally") -> Self:
        latencies = self.latencies
        for latency_ms, count in other.latencies.items():
            latencies[latency_ms] = latencies.get(latency_ms, 0) + count
        self.failures += other.failures
        self.dead += other.dead
        self.backlog_change += other.backlog_change
        if other.errors:
            self.errors = (self.errors + other.errors)[-RECENT_ERRORS:]
        return self

    def latency_ms(self, quantile: float) -> int | None:
        rank = math.ceil(quantile * self.attempts)
        for latency_ms, count in sorted(self.latencies.items()):
            if (rank := rank - count) <= 0:
                return latency_ms
        return None


TALLIES = Codec(Tally)


def rounded(latency_ms: int) -> int:
    spare = latency_ms.bit_length() - LATENCY_BITS
    return latency_ms if spare <= 0 else (latency_ms >> spare << spare) + (1 << spare - 1)


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.add(tally)
    return whole
