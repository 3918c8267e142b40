"""A limit on the rate of calls."""

FORGET_SECONDS = 60


class RateLimiter:
    """Lets each caller make `rate` calls a second, and a second's worth at once."""

    def __init__(self, rate: float) -> None:
        self._interval = 1 / rate
        self._burst_seconds = max(1 - self._interval, 0)
        self._rested_at: dict[str, float] = {}
        self._forget_at = 0.0

    def wait_seconds(self, caller: str, now: float) -> float:
        """Zero if the call may go ahead, and then it is counted."""
        if now >= self._forget_at:
            self._rested_at = {name: at for name, at in self._rested_at.items() if at > now}
            self._forget_at = now + FORGET_SECONDS
        rested_at = max(self._rested_at.get(caller, now), now)
        if (wait := rested_at - now - self._burst_seconds) > 1e-6:
            return wait
        self._rested_at[caller] = rested_at + self._interval
        return 0
