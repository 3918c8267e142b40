import asyncio
from datetime import UTC, datetime

import pytest
from aiokafka.errors import KafkaError
from msgspec.structs import replace

from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.publisher import MissingTopic, Publisher, new_event
from hooklane.schemas.event import MAX_OBJECT_BYTES, Event, Unusable, decode
from tests.support.events import PARTITIONS, EventsTopic


@pytest.fixture
async def topic(kafka, prefix):
    return await EventsTopic(kafka.address, prefix).create()


@pytest.fixture
async def publisher(topic):
    async with Publisher(topic.address, topic.prefix) as publisher:
        yield publisher


async def test_an_event_is_in_kafka_when_publish_returns(topic, publisher):
    event_id = await publisher.publish(
        "acme", "push", {"é": 1}, created=datetime.fromtimestamp(2, UTC), object_version=3
    )
    [record] = await topic.records()
    expected = Event(event_id, "acme", "push", 2000, '{"é":1}'.encode(), None, 3)
    assert decode(record.value, {}) == expected


async def test_the_largest_object_goes_through_untouched(topic, publisher):
    text = b" 1.10".ljust(MAX_OBJECT_BYTES)
    await publisher.publish("acme", "push", text)
    assert [decode(record.value, {}).object for record in await topic.records()] == [text]


async def test_an_objects_events_stay_in_order_on_one_partition(topic, publisher):
    events = [new_event("acme", "push", n, object_id=f"o{n % 20}") for n in range(2000)]
    assert await publisher.publish_many(iter(events)) == [event.id for event in events]
    stored = [(record.partition, decode(record.value, {})) for record in await topic.records()]
    assert len({partition for partition, _ in stored}) == PARTITIONS
    assert len({(partition, event.object_id) for partition, event in stored}) == 20
    for n in range(20):
        assert [event for _, event in stored if event.object_id == f"o{n}"] == events[n::20]


async def test_one_unusable_event_stops_all_from_being_sent(topic, publisher):
    good = new_event("acme", "push", 1)
    with pytest.raises(Unusable, match="id: "):
        await publisher.publish_many([good, replace(good, id="a.b")])
    await publisher.publish("acme", "push", 2, id="later")
    assert [decode(record.value, {}).id for record in await topic.records()] == ["later"]


async def test_a_publisher_that_lost_kafka_reports_no_success_and_still_closes(tmp_path):
    with Broker(tmp_path) as broker:
        topic = await EventsTopic(broker.address, "lost").create()
        async with Publisher(topic.address, topic.prefix) as publisher:
            await publisher.publish("acme", "push", 1)
            broker.kill()
            unanswered = asyncio.create_task(publisher.publish("acme", "push", 2))
            await asyncio.wait([unanswered], timeout=0.5)
    with pytest.raises(KafkaError):
        await unanswered
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_missing_topic_is_named(kafka, prefix):
    with pytest.raises(MissingTopic, match=f"{prefix}.events"):
        async with Publisher(kafka.address, prefix):
            pass


@pytest.mark.parametrize(
    ("field", "value"), [("created", datetime.fromisoformat("2026-01-01")), ("object_id", "\udcff")]
)
def test_a_python_value_with_no_meaning_on_the_wire_is_refused(field, value):
    with pytest.raises(Unusable, match=f"{field}: "):
        new_event("acme", "push", 1, **{field: value})
