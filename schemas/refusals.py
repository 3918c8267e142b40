"""What msgspec says of a value that it refuses."""

import re

import msgspec

_LOCATED = re.compile(r"(.*) - at (?:`key` in )?`\$\.?(.*)`", re.DOTALL)


def cause_and_place(error: msgspec.ValidationError) -> tuple[str, str]:
    """The place is empty where the whole value is refused."""
    located = _LOCATED.fullmatch(str(error))
    return (located[1], located[2]) if located else (str(error), "")
