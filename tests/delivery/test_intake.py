"""From a producer's record to a signed request."""

import asyncio
import io
import json
import uuid
from collections import Counter

import fastavro
import pytest
from aiokafka import AIOKafkaProducer
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from standardwebhooks import Webhook

from hooklane.schemas import rejects
from hooklane.schemas.event import SCHEMA_TEXT
from tests.support.registry import Registry
from tests.support.waiting import until

OBJECTS = ['"text"', "[]", "null", "0", '{"z":1.10,"a":-1.7976931348623157e+308}', ' {"é" :\n1} ']


def fields(customer, text="{}", **others):
    usual = {"id": f"evt_{uuid.uuid4().hex}", "type": "invoice.paid", "created": 1790000000123}
    return usual | {"customer_id": customer.customer_id, "object": text} | others


def datum(event):
    fastavro.schemaless_writer(stream := io.BytesIO(), json.loads(SCHEMA_TEXT), event)
    return stream.getvalue()


async def produce(deployment, values, **options):
    settings = deployment.settings
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers[0], **options) as producer:
        for value in values:
            await producer.send(settings.topics.events.name, value, b"key")


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
async def test_an_object_arrives_signed_and_byte_for_byte(deployment, receiver, codec):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    events = [fields(customer, text, object_version=12) for text in OBJECTS]
    await produce(deployment, map(datum, events), compression_type=codec)

    received = {request.id: request for request in await hook.wait(len(events))}
    for event in events:
        request = received[event["id"]]
        Webhook(endpoint["secret"]).verify(request.body, request.headers)
        assert request.body.decode() == (
            f'{{"id":"{event["id"]}","type":"invoice.paid","created":1790000000,'
            f'"data":{{"object":{event["object"]},"object_version":12}}}}'
        )


async def test_events_in_the_registry_framing_wait_for_the_registry(deploy, receiver):
    with Registry() as registry:
        deployment = await deploy(schema_registry_url=registry.url)
        customer, hook = deployment.customer(), receiver.hook()
        endpoint = await customer.create_endpoint(hook.url)
        topic, event = deployment.settings.topics.events.name, fields(customer)
        with SchemaRegistryClient({"url": registry.url}) as client:
            context = SerializationContext(topic, MessageField.VALUE)
            value = AvroSerializer(client, SCHEMA_TEXT)(event, context)
        registry.failure = 503
        producer = Producer({"bootstrap.servers": deployment.settings.kafka_brokers[0]})
        producer.produce(topic, value)
        assert await asyncio.to_thread(producer.flush, 30) == 0

        await until(lambda: deployment.workers[0].metric("hooklane_registry_waiting"))
        registry.failure = None
        [request] = await hook.wait(1)
        assert (
            Webhook(endpoint["secret"]).verify(request.body, request.headers)["id"] == event["id"]
        )


async def test_an_unusable_record_is_rejected_whole_and_stops_nothing(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url)
    bad = {datum(fields(customer, "{")): "object", uuid.uuid4().bytes.hex().encode(): "value"}
    await produce(deployment, [*bad, datum(good := fields(customer))])

    await hook.wait_delivered([good["id"]])
    kept = await deployment.records(deployment.settings.topics.rejects)
    reasons = {r.value: dict(r.headers)[rejects.REASON].decode() for r in kept if r.value in bad}
    assert {value: reason.split(":")[0] for value, reason in reasons.items()} == bad


async def test_an_aborted_transaction_is_never_delivered(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url, mode="ordered")
    aborted, committed = (fields(customer, object_id="one") for _ in range(2))
    settings = deployment.settings
    async with AIOKafkaProducer(
        bootstrap_servers=settings.kafka_brokers[0], transactional_id=customer.customer_id
    ) as producer:
        for event, end in (
            (aborted, producer.abort_transaction),
            (committed, producer.commit_transaction),
        ):
            await producer.begin_transaction()
            await producer.send_and_wait(settings.topics.events.name, datum(event), b"one")
            await end()

    assert (await hook.wait(1))[0].id == committed["id"]


async def test_an_event_published_twice_is_delivered_once(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url, mode="ordered")
    event = {"id": "evt_twice", "object_id": "one"}
    await customer.publish_many([event, event])
    await hook.wait(1)
    await customer.publish_many([event, event | {"object": 2}, event | {"id": "evt_last"}])

    await hook.wait_delivered(["evt_last"])
    assert [request.json["data"]["object"] for request in hook.requests] == [{}, 2, {}]


async def test_an_endpoint_gets_what_is_published_right_after_its_creation(deployment, receiver):
    hook, first, second = receiver.hook(), *deployment.workers

    async def rounds():
        customer = deployment.customer()
        ids = []
        for number in range(20):
            await customer.publish(f"round.{number}")
            await customer.via(first).create_endpoint(hook.url, [f"round.{number}"])
            ids.append(await customer.via(second).publish(f"round.{number}"))
        return ids

    for ids in await asyncio.gather(*(rounds() for _ in range(50))):
        await hook.wait_delivered(ids)


async def test_an_event_goes_to_each_endpoint_that_matches_it(deployment, receiver):
    customer, hooks = deployment.customer(), [receiver.hook() for _ in range(4)]
    await deployment.customer().create_endpoint(hooks[0].url)
    await customer.create_endpoint(hooks[1].url, ["invoice.*", "end"], mode="ordered")
    await customer.create_endpoint(hooks[2].url, ["invoice", "end"], mode="ordered")
    await customer.create_endpoint(hooks[3].url, mode="ordered", filter={"/a/0": [1, "x"]})
    events = [
        {"id": "paid", "type": "invoice.paid", "object": {"a": [True]}},
        {"id": "bare", "type": "invoice", "object": {"a": [1.0]}},
        {"id": "other", "type": "invoices.paid"},
        {"id": "end", "type": "end", "object": {"a": ["x"]}},
    ]
    await customer.publish_many([event | {"object_id": "one"} for event in events])

    for hook in hooks[1:]:
        await hook.wait_delivered(["end"])
    assert [hook.delivered for hook in hooks] == [
        Counter(ids) for ids in ([], ["paid", "end"], ["bare", "end"], ["bare", "end"])
    ]


async def test_an_event_without_an_endpoint_is_counted(deployment):
    async def unmatched():
        counts = [
            w.metric("hooklane_events_total", outcome="unmatched") for w in deployment.workers
        ]
        return sum(await asyncio.gather(*counts))

    before = await unmatched()
    await deployment.customer().publish()

    async def counted():
        return await unmatched() > before

    await until(counted)
