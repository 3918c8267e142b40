"""The topics and ACLs that an administrator sets up where workers may not."""

import shlex
from dataclasses import dataclass

from hooklane.schemas.topics import Topic, Topics
from hooklane.tables.topic_rules import as_config, rules

SERVER = '--bootstrap-server "$HOOKLANE_KAFKA_BROKERS"'


@dataclass(frozen=True)
class PlannedTopic:
    name: str
    partitions: int
    replication_factor: int
    config: dict[str, str]

    def command(self) -> str:
        return (
            f"kafka-topics.sh {SERVER} --create --if-not-exists --topic {self.name} "
            f"--partitions {self.partitions} --replication-factor {self.replication_factor} "
        ) + " ".join(f"--config {name}={value}" for name, value in self.config.items())


@dataclass(frozen=True)
class Acl:
    principal: str
    resource_type: str
    """As `kafka-acls.sh` names it in a flag."""
    names: tuple[str, ...]
    operations: tuple[str, ...]

    def command(self) -> str:
        words = ["--add", "--allow-principal", self.principal]
        words += [word for name in self.operations for word in ("--operation", name)]
        words += [word for name in self.names for word in (f"--{self.resource_type}", name)]
        return f"kafka-acls.sh {SERVER} {shlex.join(words)}"


@dataclass(frozen=True)
class Plan:
    topics: list[PlannedTopic]
    acls: list[Acl]

    def commands(self) -> list[str]:
        return [topic.command() for topic in self.topics] + [acl.command() for acl in self.acls]


def planned_topics(topics: list[Topic], replicas: int) -> list[PlannedTopic]:
    return [
        PlannedTopic(t.name, t.partitions, replicas, as_config(rules(t, replicas))) for t in topics
    ]


def plan(topics: Topics, replication_factor: int, worker: str, producer: str) -> Plan:
    """`worker` and `producer` are Kafka principals.

    Neither needs a right on the cluster: Write on a topic allows idempotent writes too.
    """
    every = tuple(topic.name for topic in topics.all())
    purged = tuple(topic.name for topic in topics.all() if topic.purged)
    acls = [
        Acl(worker, "topic", every, ("Read", "Write", "Describe", "DescribeConfigs")),
        Acl(worker, "topic", purged, ("Delete",)),
        Acl(worker, "group", (topics.group,), ("Read",)),
        Acl(worker, "transactional-id", (topics.transactional_id,), ("Write", "Describe")),
        Acl(producer, "topic", (topics.events.name,), ("Write", "Describe")),
    ]
    return Plan(planned_topics(topics.all(), replication_factor), acls)
