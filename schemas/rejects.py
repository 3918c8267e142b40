"""A record of `rejects` is the unusable record, whole, with these headers added."""

REASON = "hooklane.reason"
PARTITION = "hooklane.partition"
OFFSET = "hooklane.offset"
TIMESTAMP = "hooklane.timestamp"
VERSION = "hooklane.version"
RETRIED = "hooklane.retried"
"""On an empty record with no reason: a note of rejects that were published again."""

MAX_REASON = 1000


def reject_headers(
    reason: str, partition: int, offset: int, timestamp_ms: int
) -> list[tuple[str, bytes]]:
    """All are text, so that any Kafka tool shows them."""
    values = {
        VERSION: 1,
        REASON: reason[:MAX_REASON],
        PARTITION: partition,
        OFFSET: offset,
        TIMESTAMP: timestamp_ms,
    }
    return [(name, str(value).encode(errors="replace")) for name, value in values.items()]
