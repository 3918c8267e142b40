import asyncio
import shlex
import time

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from hooklane.pipeline.kafka import Cluster, run_tool
from hooklane.schemas.topics import DAY_SECONDS, Topic, Topics
from hooklane.tables.connection import Connection
from hooklane.tables.plan import plan
from hooklane.tables.provision import TopicError, ensure_topics
from hooklane.tables.topic_rules import as_config, rules
from tests.support.brokers import admin_client
from tests.support.waiting import until


@pytest.fixture
def connection(kafka):
    return Connection((kafka.address,))


@pytest.fixture
async def admin(connection):
    async with admin_client(connection) as client:
        yield client


async def make(admin, topic, changes):
    """Create a topic as an administrator might."""
    config = as_config(rules(topic, 1)) | changes
    await admin.create_topics([NewTopic(topic.name, topic.partitions, 1, topic_configs=config)])
    await until(lambda: config_of(admin, topic.name))


async def config_of(admin, name):
    [answer] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    return {key: value for key, value, *_ in answer.resources[0][4]}


async def accepted(connection, topics):
    try:
        return await ensure_topics(connection, topics, 1, create=False)
    except TopicError:
        return None


async def test_workers_that_start_together_agree_on_the_topics(connection, prefix):
    topics = Topics(prefix, 2, DAY_SECONDS).all()
    first, *others = await asyncio.gather(
        *(ensure_topics(connection, topics, 1, create=True) for _ in range(4))
    )
    assert others == [first] * 3
    assert set(first) == {topic.name for topic in topics}
    assert len(set(first.values())) == len(topics)


async def test_a_topic_made_anew_has_another_id(connection, admin, prefix):
    topics = [Topic(prefix, 1, None)]
    before = await ensure_topics(connection, topics, 1, create=True)
    await admin.delete_topics([prefix])

    async def gone():
        return prefix not in await admin.list_topics()

    await until(gone)
    assert await ensure_topics(connection, topics, 1, create=True) != before


@pytest.mark.parametrize(
    ("retention", "name", "value"),
    [
        (DAY_SECONDS, "message.timestamp.type", "CreateTime"),
        (DAY_SECONDS, "unclean.leader.election.enable", "true"),
        (DAY_SECONDS, "cleanup.policy", "compact,delete"),
        (DAY_SECONDS, "retention.ms", "3600000"),
        (DAY_SECONDS, "retention.ms", "864000000"),
        (DAY_SECONDS, "retention.ms", "-1"),
        (DAY_SECONDS, "retention.bytes", "1000000000"),
        (DAY_SECONDS, "segment.ms", "604800000"),
        (DAY_SECONDS, "max.message.bytes", "1000"),
        (DAY_SECONDS, "max.message.bytes", "100000000"),
        (None, "cleanup.policy", "delete"),
        (None, "delete.retention.ms", "1000"),
        (None, "min.compaction.lag.ms", "0"),
        (None, "max.compaction.lag.ms", "9223372036854775807"),
    ],
)
async def test_an_unfit_topic_stops_the_start_with_the_reason(
    connection, admin, prefix, retention, name, value
):
    topic = Topic(prefix, 1, retention, may_grow=True)
    await make(admin, topic, {name: value})
    with pytest.raises(TopicError, match=f"{prefix} has {name}={value}, not .* Fix: "):
        await ensure_topics(connection, [topic, Topic(f"{prefix}.new", 1, None)], 1, create=True)
    assert f"{prefix}.new" not in await admin.list_topics()


async def test_the_printed_commands_make_and_mend_a_topic(connection, admin, prefix):
    def run(java_class, command):
        words = shlex.split(command.replace("$HOOKLANE_KAFKA_BROKERS", connection.brokers[0]))
        run_tool(java_class, *words[1:])

    topics = Topics(prefix, 1, DAY_SECONDS)
    command = plan(topics, 1, "User:a", "User:b").topics[0].command()
    run("org.apache.kafka.tools.TopicCommand", command.replace("LogAppendTime", "CreateTime"))
    await until(lambda: config_of(admin, topics.events.name))
    with pytest.raises(TopicError) as refusal:
        await ensure_topics(connection, [topics.events], 1, create=False)
    run("kafka.admin.ConfigCommand", str(refusal.value).partition("Fix: ")[2])
    await until(lambda: accepted(connection, [topics.events]))


async def test_only_a_topic_that_may_grow_can_have_another_partition_count(connection, prefix):
    await ensure_topics(connection, [Topic(prefix, 2, 3600)], 1, create=True)
    await ensure_topics(connection, [Topic(prefix, 3, 3600, may_grow=True)], 1, create=True)
    with pytest.raises(TopicError, match="has 2 partitions, not 3"):
        await ensure_topics(connection, [Topic(prefix, 3, 3600)], 1, create=True)


async def test_too_few_replicas_stop_the_start(connection, prefix):
    topics = [Topic(prefix, 1, 3600)]
    with pytest.raises(TopicError, match="lower HOOKLANE_REPLICATION_FACTOR"):
        await ensure_topics(connection, topics, 3, create=True)
    await ensure_topics(connection, topics, 1, create=True)
    with pytest.raises(TopicError, match=r"(?s)factor of 1, not 3.*min.insync.replicas=1, not 2"):
        await ensure_topics(connection, topics, 3, create=True)


async def test_nothing_is_created_or_changed_when_creation_is_off(connection, prefix):
    with pytest.raises(TopicError, match=f"{prefix}: missing"):
        await ensure_topics(connection, [Topic(prefix, 1, 3600)], 1, create=False)
    await ensure_topics(connection, [Topic(prefix, 1, 3600)], 1, create=True)
    with pytest.raises(TopicError, match=r"retention\.ms"):
        await ensure_topics(connection, [Topic(prefix, 1, 7200)], 1, create=False)


@pytest.mark.parametrize("days", [14, 90])
async def test_retention_follows_the_setting_and_other_settings_stay(
    connection, admin, prefix, days
):
    await make(admin, Topic(prefix, 2, 30 * DAY_SECONDS), {"compression.type": "zstd"})
    async with AIOKafkaProducer(**connection.options()) as producer:
        await producer.send_and_wait(prefix, b"young")
    changed = [Topic(prefix, 2, days * DAY_SECONDS)]
    await ensure_topics(connection, changed, 1, create=True)
    await until(lambda: accepted(connection, changed))
    config = await config_of(admin, prefix)
    assert config["retention.ms"] == str(days * DAY_SECONDS * 1000)
    assert config["compression.type"] == "zstd"


async def test_a_shorter_retention_never_deletes_records_by_itself(connection, prefix):
    await ensure_topics(connection, [Topic(prefix, 1, DAY_SECONDS)], 1, create=True)
    async with AIOKafkaProducer(**connection.options()) as producer:
        written = await producer.send_and_wait(prefix, b"old")
    await until(lambda: time.time() * 1000 > written.timestamp + 20)
    with pytest.raises(TopicError, match=r"retention\.ms=86400000, not 10:"):
        await ensure_topics(connection, [Topic(prefix, 1, 0.01)], 1, create=True)


async def test_three_brokers_keep_two_replicas_in_sync(tmp_path, prefix):
    with Cluster(tmp_path) as cluster:
        connection = Connection(tuple(cluster.address.split(",")))
        async with admin_client(connection) as admin:
            await ensure_topics(connection, [Topic(prefix, 3, None)], 3, create=True)
            assert (await until(lambda: config_of(admin, prefix)))["min.insync.replicas"] == "2"
