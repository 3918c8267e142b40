"""What an answer means, and how long to wait after it."""

from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from random import Random

from hooklane.agents.egress.answer import Answer

JITTER = 0.2
LONGEST_RETRY_AFTER_SECONDS = 5 * 3600


@dataclass(frozen=True)
class Policy:
    """The settings of the same names. Durations are in seconds."""

    retry_schedule: tuple[float, ...]
    retry_window: float
    client_error_attempts: int
    breaker_threshold: int
    breaker_cooldown: float
    drain_rate: float
    notify_after: float
    disable_after: float
    lane_bytes: int

    def backoff_seconds(self, attempts: int, jitter: float) -> float:
        return self.retry_schedule[min(attempts, len(self.retry_schedule)) - 1] * jitter


def draw_jitter(random: Random) -> float:
    return random.uniform(1 - JITTER, 1 + JITTER)


class Verdict(Enum):
    DELIVERED = auto()
    FAILED = auto()
    THROTTLED = auto()
    GONE = auto()
    REFUSED = auto()
    BAD_PAYLOAD = auto()
    """Refused too, but by an endpoint that is up."""


_VERDICTS: dict[int | None, Verdict] = {
    **dict.fromkeys(range(200, 300), Verdict.DELIVERED),
    **dict.fromkeys(range(400, 500), Verdict.REFUSED),
    **dict.fromkeys((400, 413, 422), Verdict.BAD_PAYLOAD),
    408: Verdict.FAILED,
    410: Verdict.GONE,
    429: Verdict.THROTTLED,
}


def judge(answer: Answer) -> Verdict:
    if answer.status == 503 and answer.retry_after:
        return Verdict.THROTTLED
    return _VERDICTS.get(answer.status, Verdict.FAILED)


def retry_after_seconds(header: str | None, now: float) -> float:
    """Seconds or an HTTP date. Anything else asks for no wait."""
    text = (header or "").strip()
    try:
        if text[:1].isdigit() and " " not in text:
            seconds = float(text)
        else:
            date = parsedate_to_datetime(text)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
