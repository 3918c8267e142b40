"""Logs as JSON lines on stderr. Whatever a caller passes in `extra` becomes a field."""

import json
import logging
from datetime import UTC, datetime

REPEAT_SECONDS = 30
LIBRARIES = ("aiohttp", "aiokafka", "asyncio", "faust", "mode")
ROUTINE = {
    "GroupCoordinatorNotAvailableError": ("coordinator_awaited", "Kafka is preparing the group"),
    "CoordinatorLoadInProgressError": ("coordinator_awaited", "Kafka is preparing the group"),
    "because it is rebalancing": ("rebalancing", "the workers are sharing out partitions anew"),
}
"""What aiokafka calls a fault, though every first start or rebalance has it."""
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def calm_routine(record: logging.LogRecord) -> bool:
    """Turn aiokafka's routine complaints into information."""
    if record.name.startswith("aiokafka"):
        for sign, (action, message) in ROUTINE.items():
            if sign in record.getMessage():
                record.levelno, record.levelname = logging.INFO, "INFO"
                record.action, record.msg, record.args = action, message, ()
                return logging.root.isEnabledFor(logging.INFO)
    return True


class FewerRepeats(logging.Filter):
    """aiokafka reports a lost broker many times a second. Pass one, and count the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[tuple[str, int, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        origin = (record.pathname, record.lineno, record.levelno)
        quiet_until, held = self._seen.get(origin, (0.0, 0))
        if record.created < quiet_until:
            self._seen[origin] = (quiet_until, held + 1)
            return False
        self._seen[origin] = (record.created + REPEAT_SECONDS, 0)
        if held:
            record.repeats = held
        return True


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    handler.addFilter(calm_routine)
    handler.addFilter(FewerRepeats())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    for name in LIBRARIES:  # Below this level they print records and requests, secrets included.
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
