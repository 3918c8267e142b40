"""Membership of the consumer group, with Faust's assignor, on the worker's own event loop."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRebalanceListener, errors
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.structs import OffsetAndMetadata

from hooklane.tables.cluster import REQUEST_TIMEOUT_MS, Cluster
from hooklane.tables.log import Partition

HEARTBEAT_MS = 300
"""Also how soon the other members hear of a rebalance."""
LEAVE_SECONDS = 3


class Group:
    """A static member: a worker that is killed and comes back in time takes up its old place."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        member: str,
        session_timeout_seconds: float,
        assignor: Any,
        topics: Iterable[str],
        listener: ConsumerRebalanceListener,
    ) -> None:
        self._subscription = SubscriptionState()
        self._subscription.subscribe(set(topics), listener)
        self._coordinator = GroupCoordinator(
            cluster.client,
            self._subscription,
            group_id=name,
            group_instance_id=member,
            session_timeout_ms=int(session_timeout_seconds * 1000),
            heartbeat_interval_ms=HEARTBEAT_MS,
            rebalance_timeout_ms=REQUEST_TIMEOUT_MS - 1000,
            max_poll_interval_ms=2**62,  # Nothing polls; heartbeats stop when the loop does.
            enable_auto_commit=False,
            assignors=[assignor],
        )

    @property
    def term(self) -> tuple[str, int]:
        """The member id, empty once the group has dropped this worker, and the generation."""
        return self._coordinator.member_id, self._coordinator.generation

    @property
    def reachable(self) -> bool:
        return self._coordinator.coordinator_id is not None

    def check(self) -> None:
        """Raise what the group has refused for good."""
        try:
            self._coordinator.check_errors()
        except errors.KafkaError as error:
            if not error.retriable:
                raise

    def expect(self, counts: Mapping[str, int]) -> None:
        """Ask for a rebalance once these topics have other counts of partitions.

        Only the member that made the assignment watches for that, and forgets it at a restart.
        """
        self._coordinator._group_subscription = set(counts)
        self._coordinator._metadata_snapshot = dict(counts)
        self._coordinator._client.force_metadata_update()

    async def committed(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        found = await self._coordinator.fetch_committed_offsets(list(partitions))
        return {partition: stored.offset for partition, stored in found.items()}

    async def commit(self, offsets: Mapping[Partition, int]) -> bool:
        """False if the group has moved on; a rebalance then follows."""
        with suppress(errors.CommitFailedError):
            await self._coordinator.commit_offsets(
                self._subscription.subscription.assignment,
                {partition: OffsetAndMetadata(offset, "") for partition, offset in offsets.items()},
            )
            return True
        return False

    async def leave(self) -> None:
        """Hand the partitions over now, which a static member would not do by itself."""
        self._coordinator._group_instance_id = None
        try:
            with suppress(TimeoutError, errors.KafkaError):
                await asyncio.wait_for(self._coordinator.close(), LEAVE_SECONDS)
        finally:
            for task in (self._coordinator._heartbeat_task, self._coordinator._commit_refresh_task):
                if task:
                    task.cancel()
