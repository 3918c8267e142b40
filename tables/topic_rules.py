"""What Kafka's settings for a topic must be, and how an existing topic falls short of them."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hooklane.schemas.topics import TOMBSTONE_SECONDS, Topic

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
SAFE_REPLICAS = 3
UNLIMITED = -1


class Rule(NamedTuple):
    value: int | str
    reason: str
    accepts: Callable[[int, int], bool] = operator.eq
    """Compares a number that a topic has with `value`."""

    def holds(self, actual: str | None) -> bool:
        if actual is None:  # Hosted services hide the settings that they manage themselves.
            return True
        if isinstance(self.value, str):
            return actual == self.value
        return self.accepts(int(actual), self.value)


@dataclass(frozen=True)
class Found:
    """A topic as Kafka has it."""

    id: bytes
    partitions: int
    replicas: int
    has_leaders: bool
    config: Mapping[str, str]


def retention_rules(seconds: float) -> dict[str, Rule]:
    """Kafka deletes whole segments, so a segment's span is how long a record can overstay."""
    retention_ms = round(seconds * 1000)
    segment_ms = max(10 * MINUTE_MS, retention_ms // 100)
    return {
        "retention.ms": Rule(retention_ms, "records must last as long as promised and no longer"),
        "segment.ms": Rule(segment_ms, "records would outlive their retention", operator.le),
    }


def rules(topic: Topic, replication_factor: int) -> dict[str, Rule]:
    in_sync = 2 if replication_factor >= SAFE_REPLICAS else 1
    losable = "acknowledged records could be lost"
    common = {
        "message.timestamp.type": Rule(
            "LogAppendTime", "timing must not rest on producers' clocks"
        ),
        "min.insync.replicas": Rule(in_sync, losable, operator.ge),
        "unclean.leader.election.enable": Rule("false", losable),
        "max.message.bytes": Rule(topic.max_bytes, "large records would be refused", operator.ge),
    }
    if topic.may_grow:  # Producers outside Hooklane write to it.
        common["max.message.bytes"] = Rule(
            topic.max_bytes, "every record must fit, also as a reject"
        )
    if topic.retention_seconds is not None:
        return common | {
            "cleanup.policy": Rule("delete", "compaction would drop records"),
            "retention.bytes": Rule(UNLIMITED, "a size limit would drop records early"),
            **retention_rules(topic.retention_seconds),
        }
    lingering = "deleted rows would linger"
    return common | {
        "cleanup.policy": Rule("compact", "rows must stay until they are deleted"),
        "delete.retention.ms": Rule(
            TOMBSTONE_SECONDS * 1000, "a store could miss deletions", operator.ge
        ),
        "min.compaction.lag.ms": Rule(MINUTE_MS, "readers could miss fresh changes", operator.ge),
        "max.compaction.lag.ms": Rule(6 * HOUR_MS, lingering, operator.le),
        "segment.ms": Rule(HOUR_MS, lingering, operator.le),
    }


def as_config(wanted: Mapping[str, Rule]) -> dict[str, str]:
    return {name: str(rule.value) for name, rule in wanted.items()}


def retention_change(topic: Topic, found: Found) -> dict[str, str]:
    """The new retention for a topic that has the pair of values from an earlier setting.

    A topic whose retention somebody chose by hand does not have such a pair, and is left alone.
    """
    earlier_ms = int(found.config.get("retention.ms", UNLIMITED))
    if topic.retention_seconds is None or earlier_ms == UNLIMITED:
        return {}
    earlier = as_config(retention_rules(earlier_ms / 1000))
    wanted = as_config(retention_rules(topic.retention_seconds))
    return wanted if earlier != wanted and earlier.items() <= found.config.items() else {}


def problems(topic: Topic, found: Found, replication_factor: int) -> Iterator[str]:
    """Each way in which the topic falls short, with its fix."""
    if found.partitions != topic.partitions and not topic.may_grow:
        yield (
            f"{topic.name} has {found.partitions} partitions, not {topic.partitions}, and its keys "
            "cannot move. Fix: set HOOKLANE_PARTITIONS to the count that the topics were made "
            "with, or start afresh under another HOOKLANE_TOPIC_PREFIX"
        )
    if found.replicas < replication_factor:
        yield (
            f"{topic.name} has a replication factor of {found.replicas}, not {replication_factor}. "
            "Fix: add replicas with kafka-reassign-partitions.sh, or lower "
            "HOOKLANE_REPLICATION_FACTOR"
        )
    for name, rule in rules(topic, replication_factor).items():
        if not rule.holds(actual := found.config.get(name)):
            yield (
                f"{topic.name} has {name}={actual}, not {rule.value}: {rule.reason}. "
                f'Fix: kafka-configs.sh --bootstrap-server "$HOOKLANE_KAFKA_BROKERS" --alter '
                f"--topic {topic.name} --add-config {name}={rule.value}"
            )
