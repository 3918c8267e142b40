"""Times as users write and read them. Inside, a time is epoch seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

END_SECONDS = 253_402_300_800
"""The year 10000, which RFC 3339 cannot write. Epoch milliseconds sent by mistake lie past it."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_SECONDS = re.compile(r"\d{1,12}(\.\d+)?", re.ASCII)
_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:?[0-5]\d)", re.ASCII
)


def parse_time(value: str | float) -> float:
    """Epoch seconds, from themselves (also as text) or from RFC 3339 with an offset."""
    seconds = -1.0
    if not isinstance(value, str):
        seconds = value
    elif _RFC_3339.fullmatch(value):
        with suppress(ValueError):
            seconds = datetime.fromisoformat(value.upper()).timestamp()
    elif _SECONDS.fullmatch(value):
        seconds = float(value)
    if not 0 <= seconds < END_SECONDS:
        raise ValueError(
            "must be RFC 3339 with an offset (2026-09-21T14:13:20Z) or epoch seconds "
            "(1790000000), in the years 1970 to 9999"
        )
    return float(seconds)


def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    moment = _EPOCH + timedelta(milliseconds=to_milliseconds(seconds))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_milliseconds(seconds: float) -> int:
    """Round down, except that a float which stands for a whole millisecond gives that one."""
    nearest = round(seconds * 1000)
    return nearest if nearest / 1000 <= seconds else nearest - 1
