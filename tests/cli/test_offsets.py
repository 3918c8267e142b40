import asyncio
from collections import Counter

import pytest
from aiokafka.protocol.admin import DeleteGroupsRequest

from hooklane.pipeline.cli.offsets import Place, move
from hooklane.pipeline.kafka import run_tool
from hooklane.schemas.event import decode
from hooklane.schemas.times import format_time
from hooklane.tables.cluster import Cluster
from hooklane.tables.log import Partition
from hooklane.tables.offsets import GroupOffsets
from tests.cli.running import ask, fail, succeed
from tests.support.waiting import until

GROUPS_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
RESET = ("offsets", "reset")


@pytest.mark.parametrize(
    ("offset", "target", "expected"),
    [
        (15, 12, (12, 3, 0)),
        (15, 18, (18, 0, 3)),
        (15, -5, (10, 5, 0)),
        (15, 99, (20, 0, 5)),
        (4, 0, (10, 0, 6)),
        (None, 0, (10, 0, 0)),
        (None, 12, (12, 0, 2)),
        (99, 12, (12, 0, 2)),
    ],
)
def test_a_move_stays_in_the_log_and_skips_whatever_may_be_unread(offset, target, expected):
    moved = move(Place("events", 0, first=10, offset=offset, end=20), target)
    assert (moved.new_offset, moved.read_again, moved.skipped) == expected


async def places(deployment):
    return (await ask(deployment, "offsets", "show"))["partitions"]


async def settle(deployment):
    """Until every event is read, and every delivery is finished or a row."""

    async def is_settled():
        topics = deployment.settings.topics
        async with Cluster(deployment.settings.connection, []) as cluster:
            committed = await GroupOffsets(cluster, topics.group).committed()
        for topic in (topics.events, topics.lanes):
            read = sum(offset for p, offset in committed.items() if p.topic == topic.name)
            if read != len(await deployment.records(topic)):
                return False
        return True

    await until(is_settled)


async def test_a_reset_redelivers_exactly_the_chosen_range(deploy, receiver):
    deployment = await deploy()
    [worker], settings = deployment.workers, deployment.settings
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url)
    early = await customer.publish_many([{"object_id": f"o{n}"} for n in range(20)])
    await hook.wait_delivered(early)
    late = await customer.publish_many([{"object_id": f"o{n}"} for n in range(20)])
    await hook.wait_delivered(late)
    await settle(deployment)
    records = {decode(r.value, {}).id: r for r in await deployment.records(settings.topics.events)}
    moment = format_time(min(records[event_id].timestamp for event_id in late) / 1000)
    before = await places(deployment)
    assert [place["lag"] for place in before] == [0, 0]

    assert worker.url in await fail(deployment, *RESET, "--to-earliest", "--execute")
    await worker.stop()
    for form, expected in {
        ("--to-earliest",): [0, 0],
        ("--to-offset", 3): [3, 3],
        ("--shift-by", -2): [place["end"] - 2 for place in before],
        ("--shift-by", -2, "--partition", 1): [before[1]["end"] - 2],
        ("--to-datetime", "2100-01-01T00:00:00Z"): [place["end"] for place in before],
    }.items():
        planned = await ask(deployment, *RESET, *form)
        assert [one["new_offset"] for one in planned["partitions"]] == expected
    assert await places(deployment) == before

    async def redelivered(ids):
        hook.requests.clear()
        await worker.start()
        await hook.wait_delivered(ids)
        await settle(deployment)
        await worker.stop()
        return hook.delivered

    await succeed(deployment, *RESET, "--to-earliest", "--execute")
    forward = (*RESET, "--to-datetime", moment, "--execute")
    assert "--skip-events" in await fail(deployment, *forward)
    assert [place["offset"] for place in await places(deployment)] == [0, 0]
    await succeed(deployment, *forward, "--skip-events")
    assert await redelivered(late) == Counter(late)

    await asyncio.to_thread(
        run_tool,
        GROUPS_TOOL,
        *("--bootstrap-server", settings.kafka_brokers[0], "--group", settings.topics.group),
        *("--topic", settings.topics.events.name, "--reset-offsets", "--to-offset", "5"),
        "--execute",
    )
    chosen = [event_id for event_id in early + late if records[event_id].offset >= 5]
    assert 0 < len(chosen) < len(early + late)
    assert await redelivered(chosen) == Counter(chosen)


async def test_a_reset_outwaits_a_killed_worker_and_mends_lost_offsets(deploy, receiver):
    deployment = await deploy(partitions=1)
    [worker], topics = deployment.workers, deployment.settings.topics
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url)
    await until(lambda: deployment.records(topics.events))  # The audit event has offset 0.
    await hook.wait_delivered(ids := await customer.publish_many([{}] * 6))
    await settle(deployment)
    await worker.kill()
    await succeed(deployment, *RESET, "--to-earliest", "--execute")

    async with Cluster(deployment.settings.connection, [topics.events.name]) as cluster:
        group = GroupOffsets(cluster, topics.group)
        await cluster.client.send(
            cluster.client.get_random_node(), DeleteGroupsRequest([topics.group])
        )
        assert "no offset to shift" in await fail(deployment, *RESET, "--shift-by", -1)
        await succeed(deployment, *RESET, "--to-earliest", "--execute")
        assert await group.committed() == {(topics.events.name, 0): 0}
        await cluster.purge({Partition(topics.events.name, 0): 4})
        assert await group.commit({(topics.lanes.name, 0): 99})
    assert "out of range" in (await succeed(deployment, "offsets", "show")).stderr
    assert "no longer has 4" in await fail(deployment, *RESET, "--to-earliest", "--execute")
    await succeed(deployment, *RESET, "--to-earliest", "--execute", "--skip-events")
    assert [place["offset"] for place in await places(deployment)] == [4]
    hook.requests.clear()
    await worker.start()
    await hook.wait_delivered(ids[3:])


async def test_a_reset_needs_one_target_and_a_deployment(deployment):
    assert "Give one of" in await fail(deployment, *RESET)
    assert "Give one of" in await fail(deployment, *RESET, "--to-earliest", "--to-offset", 0)
    assert "with an offset" in await fail(deployment, *RESET, "--to-datetime", "2026-01-01 10:00")
    assert "no topic" in await fail(deployment, "offsets", "show", topic_prefix="never-made")
