"""Creating the topics that are missing, and refusing those that could lose a record."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, TopicPartition, errors
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest

from hooklane.schemas.topics import Topic
from hooklane.tables.connection import Connection
from hooklane.tables.protocol import TOPIC_RESOURCE, AlterTopic, DescribeTopics
from hooklane.tables.topic_rules import Found, as_config, problems, retention_change, rules

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60
CREATE_TIMEOUT_MS = 30_000
SEE_PLAN = "`hooklane topics plan` prints the topics and ACLs that workers need"
FIXES = {
    errors.InvalidReplicationFactorError: "add brokers, or lower HOOKLANE_REPLICATION_FACTOR",
}


class TopicError(Exception):
    """A topic is missing or unsafe. Each line gives a reason and its fix."""


async def ensure_topics(
    connection: Connection, topics: list[Topic], replication_factor: int, create: bool
) -> dict[str, bytes]:
    """Return each topic's Kafka id, once all are fit for use and every partition has a leader.

    Any number of workers may call this at once. Nothing is changed while any topic is unfit.
    """
    client = AIOKafkaClient(**connection.options())
    try:
        await client.bootstrap()
        provision = _Provision(connection, client, topics, replication_factor, create)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return await provision.step()
            except errors.KafkaError as error:
                if not error.retriable:
                    raise
                if time.monotonic() > deadline:
                    raise TopicError(f"{error}. Fix: see that the brokers are up") from error
            await asyncio.sleep(0.1)
    finally:
        await client.close()


@dataclass
class _Provision:
    connection: Connection
    client: AIOKafkaClient
    topics: list[Topic]
    replication_factor: int
    create: bool

    async def step(self) -> dict[str, bytes]:
        """Do what is left to do. A retriable error means that the topics are not there yet."""
        found = await self._describe()
        missing = [topic for topic in self.topics if topic not in found]
        changes = {topic: await self._allowed_change(topic, it) for topic, it in found.items()}
        unfit = [
            problem
            for topic, it in found.items()
            for problem in problems(
                topic, replace(it, config={**it.config, **changes[topic]}), self.replication_factor
            )
        ]
        if missing and not self.create:
            unfit.append(
                f"{', '.join(topic.name for topic in missing)}: missing, and "
                f"HOOKLANE_CREATE_TOPICS is false. Fix: {SEE_PLAN}"
            )
        if unfit:
            raise TopicError("\n".join(unfit))
        if missing:
            await self._create(missing)
        for topic, change in changes.items():
            if change:
                await self._alter(topic, change)
        if waiting := [t.name for t in self.topics if t not in found or not found[t].has_leaders]:
            raise errors.LeaderNotAvailableError(f"no leader for {', '.join(waiting)}")
        return {topic.name: it.id for topic, it in found.items()}

    async def _send(self, request: Any) -> Any:
        return await self.client.send(self.client.get_random_node(), request)

    async def _describe(self) -> dict[Topic, Found]:
        by_name = {topic.name: topic for topic in self.topics}
        answer = await self._send(DescribeTopics(list(by_name)))
        present = [
            topic
            for topic in answer.to_object()["topics"]
            if topic["error_code"] != errors.UnknownTopicOrPartitionError.errno
        ]
        for topic in present:
            _check(topic["error_code"], "describe", topic["name"])
        configs = await self._configs([topic["name"] for topic in present])
        return {
            by_name[topic["name"]]: Found(
                id=topic["id"],
                partitions=len(topic["partitions"]),
                replicas=min(len(partition["replicas"]) for partition in topic["partitions"]),
                has_leaders=all(partition["leader"] >= 0 for partition in topic["partitions"]),
                config=configs[topic["name"]],
            )
            for topic in present
        }

    async def _configs(self, names: list[str]) -> dict[str, dict[str, str]]:
        answer = await self._send(
            DescribeConfigsRequest([(TOPIC_RESOURCE, n, None) for n in names])
        )
        configs = {}
        for code, message, _, name, entries in answer.resources:
            _check(code, "read the settings of", name, message)
            configs[name] = {key: value for key, value, *_ in entries}
        return configs

    async def _create(self, topics: list[Topic]) -> None:
        factor = self.replication_factor
        wanted: list[Any] = [
            (t.name, t.partitions, factor, [], list(as_config(rules(t, factor)).items()))
            for t in topics
        ]
        answer = await self._send(CreateTopicsRequest(wanted, CREATE_TIMEOUT_MS, False))
        for name, code, message in answer.topic_errors:
            if code != errors.TopicAlreadyExistsError.errno:
                _check(code, "create", name, message)
                log.info("Created a topic", extra={"action": "create_topic", "topic": name})

    async def _alter(self, topic: Topic, change: dict[str, str]) -> None:
        answer = await self._send(AlterTopic(topic.name, change))
        for code, message, _, name in answer.resources:
            _check(code, "change the retention of", name, message)
        fields = {"action": "change_retention", "topic": topic.name, **change}
        log.warning("Changed a topic's retention to follow the settings", extra=fields)

    async def _allowed_change(self, topic: Topic, found: Found) -> dict[str, str]:
        """A mistyped or forgotten setting must never delete records; that takes an operator."""
        change = retention_change(topic, found) if self.create else {}
        if not change or int(change["retention.ms"]) > int(found.config["retention.ms"]):
            return change
        oldest_age_ms = await self._oldest_age_ms(topic, found.partitions)
        return change if oldest_age_ms < int(change["retention.ms"]) else {}

    async def _oldest_age_ms(self, topic: Topic, partitions: int) -> float:
        since_ever = {TopicPartition(topic.name, index): 0 for index in range(partitions)}
        async with AIOKafkaConsumer(**self.connection.options()) as consumer:
            firsts = await consumer.offsets_for_times(since_ever)
        now_ms = time.time() * 1000
        return max((now_ms - first.timestamp for first in firsts.values() if first), default=0)


def _check(code: int, verb: str, topic: str, message: str | None = None) -> None:
    if not code:
        return
    error = errors.for_code(code)
    if error.retriable:
        raise error(topic)
    reason = (message or error.__name__).rstrip(".")
    raise TopicError(
        f"Kafka refused to {verb} {topic}: {reason}. Fix: {FIXES.get(error, SEE_PLAN)}"
    )
