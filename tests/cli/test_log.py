"""`events find` and `rejects`."""

import json
from base64 import b64decode

from aiokafka import AIOKafkaProducer

from hooklane.pipeline.ports import free_port
from hooklane.schemas.event import SCHEMA_TEXT, Event, encode
from tests.cli.running import ask, fail, succeed
from tests.support.registry import Registry
from tests.support.waiting import until

SINGLE_OBJECT_HEADER_BYTES = 10


async def produce(deployment, *values, **options):
    settings = deployment.settings
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers[0]) as producer:
        for value in values:
            await producer.send_and_wait(settings.topics.events.name, value, b"key", **options)


async def test_find_says_what_became_of_each_event(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url, ["invoice.*"])
    await hook.wait_delivered([await customer.publish(id="sent", object_id="in_1")])
    await customer.publish(id="sent", object_id="in_1")
    await customer.publish("user.made", {"about": "in_1"}, id="unwanted")
    await produce(deployment, encode(Event("broken", customer.customer_id, "a", 0, b"{")))

    async def find(*flags, **settings):
        theirs = ("--customer", customer.customer_id)
        return await ask(deployment, "events", "find", *theirs, *flags, **settings)

    async def all_read():
        found = await find()
        return all(one["outcome"] != "not_yet_read" for one in found) and found

    await until(all_read)

    async def recorded():
        return (await find("--id", "sent"))[0]["detail"] == f"delivered ({endpoint['id']})"

    await until(recorded)
    found = await find()
    assert {(one["id"], one["outcome"]) for one in found} == {
        ("sent", "deliveries"),
        ("sent", "duplicate"),
        ("unwanted", "no_matching_endpoint"),
        (None, "rejected"),
    }
    assert [one["id"] for one in await find("--object-id", "in_1")] == ["sent", "sent"]
    assert "must be JSON" in (await find("--id", "broken"))[0]["detail"]
    first, second, *_ = (one["published_at"] for one in found)
    assert await find("--to", first) == await find("--limit", 1) == found[:1]
    assert await find("--from", second) == found[1:]
    without_api = await find("--id", "sent", url=f"http://127.0.0.1:{free_port()}")
    assert [one["outcome"] for one in without_api] == ["read", "read"]


async def test_a_retry_publishes_once_and_leaves_what_is_still_bad(deploy, receiver):
    with Registry() as registry:
        deployment = await deploy(partitions=1, schema_registry_url=registry.url)
        [worker], topics = deployment.workers, deployment.settings.topics
        customer, hook = deployment.customer(), receiver.hook()
        await customer.create_endpoint(hook.url)
        event = encode(Event("early", customer.customer_id, "a", 0, b"{}"))
        framed = b"\0\0\0\0\1" + event[SINGLE_OBJECT_HEADER_BYTES:]
        await produce(deployment, framed, b"\x1b[2J", headers=[("hooklane.retried", b"0 1")])

        async def rejected(count):
            return len(await deployment.records(topics.rejects)) == count

        await until(lambda: rejected(2))
        await worker.stop()
        await succeed(deployment, "offsets", "reset", "--to-earliest", "--execute")
        [unread] = await ask(deployment, "events", "find", "--type", "endpoint.created")
        assert unread["outcome"] == "not_yet_read"
        await worker.start()
        await until(lambda: rejected(4))

        garbage, early = await ask(deployment, "rejects")
        assert b64decode(garbage["value_base64"]) == b"\x1b[2J"
        assert "unknown to the registry" in (await succeed(deployment, "rejects")).stdout
        assert len((await ask(deployment, "rejects", "retry"))["unusable"]) == 2
        assert await rejected(4)

        registry.register(SCHEMA_TEXT)
        published = [{"id": early["id"], "event_id": "early"}]
        assert (await ask(deployment, "rejects", "retry", "--dry-run"))["published"] == published
        assert (await ask(deployment, "rejects", "retry"))["published"] == published
        assert (await ask(deployment, "rejects", "retry"))["published"] == []
        await hook.wait_delivered(["early"])
        assert json.loads(hook.requests[0].body)["data"]["object"] == {}
        assert len(await deployment.records(topics.events)) == 4  # With the audit event.
        assert await ask(deployment, "rejects") == [garbage]
        assert await ask(deployment, "rejects", "--all") == [garbage, early | {"retried": True}]
        assert "1 still unusable" in await fail(deployment, "rejects", "retry", garbage["id"])
        assert "no reject 99" in await fail(deployment, "rejects", "retry", 99)
