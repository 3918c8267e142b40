"""Where each timer waits: in memory if it is near, and in a delay tier if it is far.

A timer only wakes: what is due is for the rows to say. So each key has one timer, a new owner
sets them all anew, and any other timer that comes out of a tier is dropped.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

import msgspec

from hooklane.schemas.codec import Codec

LEAD_SECONDS = 2
"""A timer leaves the tiers this long before it is due, and waits out the rest in memory."""
RESCUE_SECONDS = 1
"""How often, and how far ahead, to look for timers that a tier has lost or delayed."""
TIMERS_A_RECORD = 1000

Timer = tuple[str, float]
_NO_TIMER = math.inf, 0


class Timers(msgspec.Struct, array_like=True):
    """A record of a tier."""

    sent_at: float
    timers: list[Timer]

    def leaves_at(self, tier: int, read_at: float) -> float:
        return min(self.sent_at, read_at) + tier  # The sender's clock may be ahead.


TIMERS = Codec(Timers)


class Handle(Protocol):
    def cancel(self) -> None: ...


def tier_for(seconds_left: float, tiers: Iterable[int]) -> int | None:
    """The longest tier that a timer can pass through and still be early."""
    return max((tier for tier in tiers if tier <= seconds_left - LEAD_SECONDS), default=None)


class Timetable:
    def __init__(
        self,
        tiers: Iterable[int],
        call_later: Callable[[float, Callable[[], None]], Handle],
        wake: Callable[[int, str], None],
    ) -> None:
        self._call_later = call_later
        self._wake = wake
        self._near: defaultdict[int, dict[str, Handle]] = defaultdict(dict)
        self._far: defaultdict[int, dict[str, tuple[float, int]]] = defaultdict(dict)
        """Each with its time, and the tier that it is in."""
        self._unsent = {tier: defaultdict[int, list[Timer]](list) for tier in tiers}

    def set(self, partition: int, key: str, at: float, now: float) -> None:
        """Wake the key at this time or sooner. Whoever is woken sets the next timer."""
        if (tier := tier_for(at - now, self._unsent)) is None:
            if earlier := self._near[partition].get(key):
                earlier.cancel()
            fire = partial(self._fire, partition, key)
            self._near[partition][key] = self._call_later(at - now + 0.001, fire)
        elif at < self._far[partition].get(key, _NO_TIMER)[0]:
            self._far[partition][key] = at, tier
            self._unsent[tier][partition].append((key, at))

    def forget(self, partition: int) -> None:
        self._far.pop(partition, None)
        for handle in self._near.pop(partition, {}).values():
            handle.cancel()

    def counts(self) -> dict[int, int]:
        """The timers in each tier, and under 0 those that wait in memory."""
        far = Counter(tier for timers in self._far.values() for _, tier in timers.values())
        return {0: sum(map(len, self._near.values()))} | {tier: far[tier] for tier in self._unsent}

    def cut(self, tier: int, now: float) -> Iterator[tuple[int, bytes]]:
        """The records to send into a tier, each with its partition."""
        unsent = self._unsent[tier]
        while unsent:
            partition, timers = unsent.popitem()
            for start in range(0, len(timers), TIMERS_A_RECORD):
                yield partition, TIMERS.encode(Timers(now, timers[start : start + TIMERS_A_RECORD]))

    def arrive(self, partition: int, timers: Iterable[Timer], now: float) -> None:
        """These have come out of a tier."""
        for key, at in timers:
            if self._far[partition].get(key, _NO_TIMER)[0] == at:
                del self._far[partition][key]
                if key not in self._near[partition]:
                    self.set(partition, key, at, now)

    def rescue(self, now: float) -> None:
        soon = now + RESCUE_SECONDS
        for partition, far in list(self._far.items()):
            self.arrive(partition, [(key, at) for key, (at, _) in far.items() if at < soon], now)

    def _fire(self, partition: int, key: str) -> None:
        del self._near[partition][key]
        self._wake(partition, key)
