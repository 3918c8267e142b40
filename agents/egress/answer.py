"""What came of one request."""

import msgspec

MAX_BODY_BYTES = 4096


class Answer(msgspec.Struct, gc=False):
    """An HTTP status with the start of its body, or the reason why there is none."""

    status: int | None = None
    error: str | None = None
    body: bytes = b""
    retry_after: str | None = None
    """The header as it was sent, for a 429 or a 503."""
    ours: bool = False
    """The fault is on our side, so it must not spend one of the customer's attempts."""
