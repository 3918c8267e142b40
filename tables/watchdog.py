"""Knows how long the pipeline's steps have been under way."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

STUCK_SECONDS = 60


class Watchdog:
    def __init__(self) -> None:
        self._started_at: dict[str, float] = {}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self._started_at[name] = time.monotonic()
        try:
            yield
        finally:
            del self._started_at[name]

    def slowest(self) -> tuple[str, float]:
        """The step that began first, and its age in seconds."""
        now = time.monotonic()
        name, started_at = min(
            self._started_at.items(), key=lambda step: step[1], default=("", now)
        )
        return name, now - started_at
