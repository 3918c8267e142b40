import shlex

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import KafkaConnectionError, TopicAuthorizationFailedError
from aiokafka.structs import TopicPartition

from hooklane.pipeline.kafka import run_tool
from hooklane.pipeline.settings import SettingsError, parse_settings
from hooklane.schemas.topics import Topic, Topics
from hooklane.tables.connection import Connection
from hooklane.tables.plan import plan
from hooklane.tables.provision import TopicError, ensure_topics
from tests.support.brokers import SecuredBroker, admin_client


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with SecuredBroker(tmp_path_factory.mktemp("secured")) as broker:
        yield broker
        broker.kill()


def connect(environment):
    return parse_settings(environment).connection


@pytest.mark.parametrize(
    "way",
    [
        ("tls",),
        ("mtls",),
        ("sasl", "PLAIN"),
        ("sasl", "SCRAM-SHA-256"),
        ("sasl", "SCRAM-SHA-512"),
        ("bare_sasl", "PLAIN"),
    ],
    ids="-".join,
)
async def test_records_travel_over_each_kind_of_security(secured, prefix, way):
    connection = connect(secured.environment(*way))
    await ensure_topics(connection, [Topic(prefix, 1, 3600)], 1, create=True)
    async with AIOKafkaProducer(**connection.options()) as producer:
        await producer.send_and_wait(prefix, b"hello")
    options = connection.options()
    async with AIOKafkaConsumer(prefix, auto_offset_reset="earliest", **options) as consumer:
        assert (await consumer.getone()).value == b"hello"


@pytest.mark.parametrize(
    ("listener", "changes"),
    [
        ("sasl", {"SASL_PASSWORD": "wrong"}),
        ("sasl", {"CA_FILE": ""}),
        ("mtls", {"CERT_FILE": "", "KEY_FILE": "", "KEY_PASSWORD": ""}),
        ("bare_sasl", {"TLS": ""}),
    ],
    ids=["wrong password", "unknown authority", "no certificate", "plaintext not asked for"],
)
async def test_a_connection_that_is_not_proven_fails(secured, prefix, listener, changes):
    changed = {f"HOOKLANE_KAFKA_{name}": value for name, value in changes.items()}
    connection = connect(secured.environment(listener) | changed)
    with pytest.raises(KafkaConnectionError):
        await ensure_topics(connection, [Topic(prefix, 1, 3600)], 1, create=True)


def test_a_key_that_does_not_open_is_a_settings_error(secured):
    with pytest.raises(SettingsError, match="HOOKLANE_KAFKA_KEY_PASSWORD"):
        connect(secured.environment("mtls") | {"HOOKLANE_KAFKA_KEY_PASSWORD": ""})


async def test_the_planned_acls_are_enough_and_a_producer_gets_no_more(secured, prefix):
    topics = Topics(prefix, 1, 3600)
    worker = connect(secured.environment("sasl", user="hooklane"))
    await ensure_topics(Connection((secured.address,)), topics.all(), 1, create=True)
    with pytest.raises(TopicError, match="hooklane topics plan"):
        await ensure_topics(worker, topics.all(), 1, create=False)

    for acl in plan(topics, 1, "User:hooklane", "User:producer").acls:
        _, server_flag, _, *rest = shlex.split(acl.command())
        run_tool("org.apache.kafka.tools.AclCommand", server_flag, secured.address, *rest)

    await ensure_topics(worker, topics.all(), 1, create=False)
    lane = TopicPartition(topics.lanes.name, 0)
    fenced = AIOKafkaProducer(transactional_id=topics.transactional_id, **worker.options())
    async with fenced, fenced.transaction():
        await fenced.send(lane.topic, b"delivery")
    member = AIOKafkaConsumer(
        lane.topic, group_id=topics.group, auto_offset_reset="earliest", **worker.options()
    )
    async with member:
        assert (await member.getone()).value == b"delivery"
        await member.commit()
    async with admin_client(worker) as admin:
        assert await admin.delete_records({lane: RecordsToDelete(1)}) == {lane: 1}

    options = connect(secured.environment("sasl", user="producer")).options()
    async with AIOKafkaProducer(enable_idempotence=True, **options) as producer:
        await producer.send_and_wait(topics.events.name, b"event")
        with pytest.raises(TopicAuthorizationFailedError):
            await producer.send_and_wait(topics.endpoints.name, b"endpoint")
