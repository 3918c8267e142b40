import json

import pytest
from aiokafka.partitioner import DefaultPartitioner

from hooklane.agents.intake import event_outputs
from hooklane.schemas.event import Event, decode
from hooklane.tables.log import Partition
from tests.api.problems import assert_problem
from tests.support.deployment import PUBLISH_KEY

EVENTS = "/v1/events"


async def stored(deployment, customer):
    records = await deployment.records(deployment.settings.topics.events)
    name = customer.customer_id.encode()
    return [decode(record.value, {}) for record in records if name in (record.value or b"")]


async def test_an_accepted_event_is_in_kafka_byte_for_byte(deployment):
    customer, text = (
        deployment.customer(),
        b'{ "z":1.10,\n"a":-1.7976931348623157e+308,"\\u00e9":0}',
    )
    body = b'\xef\xbb\xbf{"customer_id":"%b","type":"a","created":"2026-01-01T01:00:00+01:00",'
    reply = await customer.with_key(PUBLISH_KEY).request(
        "POST", EVENTS, body % customer.customer_id.encode() + b'"object":%b}' % text
    )
    [event] = await stored(deployment, customer)
    assert (reply.status, reply.json) == (202, {"id": event.id})
    assert (event.object, event.created_ms) == (text, 1_767_225_600_000)


async def test_an_array_is_stored_whole_and_each_object_in_order(deployment):
    customer = deployment.customer()
    events = [{"object_id": f"o{n % 7}", "object_version": n} for n in range(995)]
    ids = await customer.publish_many(events + [{"object": "x" * (256 * 1024 - 2)}] * 5)
    found = await stored(deployment, customer)
    assert sorted(event.id for event in found) == sorted(ids)
    assert [e.object_version for e in found if e.object_id == "o3"] == list(range(3, 995, 7))


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (b'"id":"a.b","object":1', "[1].id"),
        (b'"object":"%b"' % (b"x" * 256 * 1024), "[1].object"),
        (b'"object":' + b"[" * 100_000 + b"]" * 100_000, "object"),
    ],
    ids=["id", "size", "nesting"],
)
async def test_one_unusable_event_refuses_the_whole_array(deployment, bad, field):
    customer = deployment.customer()
    head = json.dumps({"customer_id": customer.customer_id, "type": "a"}).encode()[:-1]
    reply = await customer.request("POST", EVENTS, b'[%b,"object":1},%b,%b}]' % (head, head, bad))
    assert_problem(reply, 422, field)
    assert await stored(deployment, customer) == []


def test_an_object_goes_where_kafkas_clients_would_put_it_and_the_rest_travel_together():
    numbers = list(range(24))
    partitions = [Partition("events", number) for number in numbers]
    keyed = [Event(f"e{n}", "c", "t", 0, b"1", f"o{n}") for n in range(100)]
    for partition, items in event_outputs(keyed, partitions).items():
        assert {DefaultPartitioner()(key, numbers, numbers) for key, _ in items} == {
            partition.partition
        }
    loose = [Event(f"e{n}", "c", "t", 0, b"1") for n in range(100)]
    assert len(event_outputs(loose, partitions)) == 1
    assert len({partition for e in loose for partition in event_outputs([e], partitions)}) > 12
