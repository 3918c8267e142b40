"""A consumer group from outside: who is in it, and its offsets."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest

from hooklane.tables.cluster import Cluster
from hooklane.tables.log import Partition

TRIES = 60
RETRY_SECONDS = 0.25

_MEMBER_SUFFIX = re.compile(r"-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_NOT_EMPTY = (
    errors.UnknownMemberIdError,
    errors.IllegalGenerationError,
    errors.RebalanceInProgressError,
)


@dataclass(frozen=True)
class Member:
    name: str
    address: str
    url: str | None
    """Kafka does not tell during a rebalance."""


class GroupOffsets:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self._client = cluster.client
        self._name = name

    async def members(self) -> list[Member]:
        """One that was killed stays a member until its session times out."""

        async def describe(node: int) -> list[Member]:
            answer = await self._client.send(node, DescribeGroupsRequest([self._name]))
            code, *_, members = answer.groups[0][:6]
            self._check(code)
            return [
                Member(_MEMBER_SUFFIX.sub("", member_id), host.lstrip("/"), _url(metadata))
                for member_id, _, host, metadata, _ in members
            ]

        members: list[Member] = await self._at_coordinator(describe)
        return sorted(members, key=lambda member: member.name)

    async def committed(self) -> dict[Partition, int]:
        async def fetch(node: int) -> dict[Partition, int]:
            answer = await self._client.send(node, OffsetFetchRequest(self._name, None))
            self._check(answer.error_code)
            found = {}
            for topic, partitions in answer.topics:
                for number, offset, _, code in partitions:
                    self._check(code)
                    if offset >= 0:
                        found[Partition(topic, number)] = offset
            return found

        return dict(await self._at_coordinator(fetch))

    async def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """False if the group has a member: Kafka then takes no offsets from outside."""
        topics = defaultdict(list)
        for (topic, number), offset in offsets.items():
            topics[topic].append((number, offset, ""))

        async def send(node: int) -> None:
            request = OffsetCommitRequest(self._name, -1, "", -1, list(topics.items()))
            for _, partitions in (await self._client.send(node, request)).topics:
                for _, code in partitions:
                    self._check(code)

        with suppress(*_NOT_EMPTY):
            await self._at_coordinator(send)
            return True
        return False

    async def _at_coordinator(self, step: Callable[[int], Awaitable[Any]]) -> Any:
        for tries_left in reversed(range(TRIES)):
            try:
                request = FindCoordinatorRequest(self._name, 0)
                found = await self._client.send(self._client.get_random_node(), request)
                self._check(found.error_code)
                return await step(found.coordinator_id)
            except errors.KafkaError as error:
                if not (error.retriable and tries_left):
                    raise
            await asyncio.sleep(RETRY_SECONDS)
        raise AssertionError

    def _check(self, code: int) -> None:
        if code:
            raise errors.for_code(code)(f"group {self._name}")


def _url(metadata: bytes) -> str | None:
    """Faust's assignor has each member give it."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(ConsumerProtocolMemberMetadata.decode(metadata).user_data)["url"])
    return None
