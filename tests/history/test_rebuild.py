import asyncio
import time

from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from hooklane.schemas.delivery import NOTES, Attempt, Note, position_of
from hooklane.tables.cluster import LATEST
from hooklane.tables.log import Partition
from hooklane.tables.producer import Producer
from tests.api.problems import assert_problem
from tests.support.history import completed, listed, path_of, shown
from tests.support.waiting import until


async def write_others_notes(settings, count):
    now, attempts = time.time(), Partition(settings.topics.attempts.name, 0)
    attempt = Attempt(now, 200, 1, None, b"")
    notes = [
        Note(
            "ep_other",
            position_of(int(now * 1000), 0, n),
            f"e{n}",
            "a",
            None,
            n,
            now,
            "delivered",
            attempt,
        )
        for n in range(count)
    ]
    producer = Producer(settings.connection, [attempts.topic])
    await producer.start()
    await producer.write(
        {attempts: [(None, NOTES.encode(notes[n : n + 100])) for n in range(0, count, 100)]}
    )
    await producer.stop()


async def test_history_comes_back_whole_and_says_so_until_then(deploy, receiver):
    deployment = await deploy(partitions=1, client_error_attempts=1)
    [worker], customer = deployment.workers, deployment.customer()
    endpoint = await customer.create_endpoint(
        receiver.hook(lambda got: 400 if got.id < "evt_4" else 200).url
    )
    await customer.publish_many([{}] * 50)
    await write_others_notes(deployment.settings, 30_000)
    await customer.publish_many([{}] * 50)

    async def state():
        found = await customer.list(path_of(endpoint, "deliveries"))
        health = await customer.get(path_of(endpoint, "health"))
        return found, [health[name] for name in ("attempts", "latency_ms", "recent_errors")]

    async def settled():
        found, counts = await state()
        return sum(d["attempt_count"] for d in found) == counts[0] == 100

    await until(settled)
    before = await state()
    await worker.restart()
    assert await state() == before
    await worker.kill()
    worker.wipe()
    await worker.start()

    async def answered():
        reply = await customer.request("GET", path_of(endpoint, "deliveries"), limit=250)
        if reply.status != 200:
            assert_problem(reply, 503)
            assert "catching up" in reply.json["detail"]
            assert reply.headers["Retry-After"]
        return reply.json.get("data")

    assert await until(answered) == before[0]
    assert await state() == before


async def test_a_sampled_attempt_and_an_expired_payload_leave_a_clear_state(deploy, receiver):
    deployment = await deploy(partitions=1, client_error_attempts=1, sample_successes_after="1ms")
    customer = deployment.customer()
    hook = receiver.hook(lambda got: 400 if got.id == "bad" else 200)
    endpoint = await customer.create_endpoint(hook.url)
    await customer.publish_many([{"id": "bad"}, *[{}] * 10])
    [dead] = await listed(customer, endpoint, 1, status="dead")
    delivered = await listed(customer, endpoint, 10, status="delivered")
    details = await asyncio.gather(*(shown(customer, one, attempt_count=1) for one in delivered))
    assert sum(len(detail["attempts"]) for detail in details) < 6
    assert len((await shown(customer, dead))["attempts"]) == 1

    admin = AIOKafkaAdminClient(bootstrap_servers=deployment.settings.kafka_brokers)
    await admin.start()
    await admin.delete_records(
        {Partition(deployment.settings.topics.events.name, 0): RecordsToDelete(LATEST)}
    )
    await admin.close()
    await shown(customer, dead, payload_expired=True, event=None, object_text=None)
    assert_problem(
        await customer.request("POST", f"/v1/deliveries/{dead['id']}/retry"), 410, "event"
    )
    await completed(
        customer, await customer.post(path_of(endpoint, "replay"), {"from": 0, "to": time.time()})
    )
    await shown(customer, dead, status="dead", last_error="payload_expired")
    assert len(hook.requests) == 11


async def test_retention_hides_a_delivery_and_then_deletes_it(deploy, receiver):
    deployment = await deploy(partitions=1, retry_window="1s", retention="1s")
    [worker], customer = deployment.workers, deployment.customer()
    endpoint = await customer.create_endpoint(receiver.hook().url)

    async def visible():
        await customer.publish()
        return await customer.list(path_of(endpoint, "deliveries"))

    async def hidden():
        return not await customer.list(path_of(endpoint, "deliveries"))

    delivery, *_ = await until(visible)
    await until(hidden)
    assert_problem(await customer.request("GET", f"/v1/deliveries/{delivery['id']}"), 404)
    [log] = worker.data_dir.glob("history/*/LOG")
    await until(lambda: "Manual compaction" in log.read_text())
