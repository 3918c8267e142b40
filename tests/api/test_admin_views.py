"""Tables, lanes, rejects and the overview, from any worker."""

import json
from base64 import b64decode

from aiokafka import AIOKafkaProducer

from hooklane.agents.rejects import retry_note
from hooklane.schemas.endpoint import lane_number
from hooklane.schemas.grants import digest_of
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until

TABLES, LANES = "/v1/admin/tables", "/v1/admin/lanes"


def id_on(partition, customer):
    names = (f"ep_{customer.customer_id}_{n}" for n in range(99))
    return next(name for name in names if lane_number(name, 2) == partition)


async def test_a_table_shows_its_rows_and_no_secret(deployment, receiver):
    customer, admin = deployment.customer(), deployment.admin
    url, headers = receiver.hook().url.replace("//", "//me:hunter2@"), {"X-Key": "opensesame"}
    endpoint = await customer.create_endpoint(url, headers=headers)
    await customer.post("/v1/admin/pause", {})
    token = (await customer.with_token()).key
    event_id = await customer.publish(payload="private")
    tables = [table["name"] for table in await admin.list(TABLES)]
    assert tables == ["endpoints", "backlog", "history", "replays"]
    replay = await customer.post(f"{ENDPOINTS}/{endpoint['id']}/replay", {"from": 0, "to": 1})
    job = (await admin.get(f"{TABLES}/replays/{replay['id']}"))["value"]
    assert job["endpoint_id"] == endpoint["id"]

    async def stored():
        return (await admin.get(f"{TABLES}/backlog/{endpoint['id']}"))["value"]["health"]

    await until(stored)
    paths = [f"{name}/{endpoint['id']}" for name in tables[:3]]
    paths.append(f"endpoints/{customer.customer_id}")
    owners = set()
    for worker in deployment.workers:
        entries = {path: await admin.via(worker).get(f"{TABLES}/{path}") for path in paths}
        backlog = entries[f"backlog/{endpoint['id']}"]
        owners.add(backlog["worker"])
        assert [row["event_id"] for row in backlog["value"]["deliveries"]] == [event_id]
        assert entries[paths[0]]["value"]["secrets"] == [{"secret": "***", "expires_at": None}]
        assert [row["digests"] for row in entries[paths[-1]]["value"]["tokens"]] == ["***"]
        secrets = endpoint["secret"][6:], "hunter2", "opensesame", token, digest_of(token).hex()
        assert [secret for secret in secrets if secret in json.dumps(entries)] == []
    assert len(owners) == 1
    await customer.delete(f"{ENDPOINTS}/{endpoint['id']}")
    await customer.post("/v1/admin/resume", {})
    assert_problem(await admin.request("GET", f"{TABLES}/nothing/x"), 404, "name")
    for name in tables:
        assert_problem(await admin.request("GET", f"{TABLES}/{name}/nobody"), 404, "key")


async def test_lanes_of_all_workers_are_listed_by_backlog(deployment, receiver):
    customer, ids = deployment.customer(), []
    for partition, count in enumerate((25, 30)):
        ids.append(id_on(partition, customer))
        fields = {"url": receiver.hook(500).url} if partition else {"mode": "pull"}
        await customer.create_endpoint(event_types=[str(count)], id=ids[-1], **fields)
        await customer.publish_many([{"type": str(count)}] * count)

    async def listed(worker, **query):
        lanes = await deployment.admin.via(worker).list(LANES, **query)
        own = [lane for lane in lanes if lane["customer_id"] == customer.customer_id]
        return [(lane["endpoint_id"], lane["backlog"], lane["breaker"]) for lane in own]

    async def settled():
        return await listed(deployment.workers[0]) == expected

    expected = [(ids[1], 30, "open"), (ids[0], 25, "closed")]
    await until(settled)
    for worker in deployment.workers:
        assert await listed(worker, limit=1) == expected
        assert await listed(worker, breaker="open") == expected[:1]
        assert (await deployment.admin.via(worker).get(LANES))["missing_partitions"] == []
    assert_problem(await deployment.admin.request("GET", LANES, cursor="x"), 422, "cursor")
    await customer.delete(f"{ENDPOINTS}/{ids[1]}")


async def test_the_overview_adds_up_the_workers(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    before = (await deployment.admin.get("/v1/admin/overview"))["totals"]["delivered"]
    for partition in (0, 1):
        await customer.create_endpoint(hook.url, id=id_on(partition, customer))
    await customer.publish()
    other = deployment.customer()
    await other.post("/v1/admin/pause", {})

    async def counted():
        overview = await deployment.admin.get("/v1/admin/overview")
        return overview["totals"]["delivered"] >= before + 2 and overview

    overview = await until(counted)
    await other.post("/v1/admin/resume", {})
    workers, totals = overview["workers"], overview["totals"]
    assert {worker["url"] for worker in workers} == {worker.url for worker in deployment.workers}
    assert sorted(number for worker in workers for number in worker["partitions"]) == [0, 1]
    assert totals["delivered"] == sum(worker["reading"]["delivered"] for worker in workers)
    assert 0 < totals["delay"]["p50_seconds"] <= totals["delay"]["p99_seconds"]
    assert list(totals["timers"]) == ["memory", "1s", "10s", "1m", "10m", "1h"]
    assert other.customer_id in [pause["customer_id"] for pause in overview["pauses"]]


async def test_a_worker_that_is_away_is_shown_as_missing(deploy):
    deployment = await deploy(workers=2, session_timeout="5m")

    async def both_work():
        workers = (await deployment.admin.get("/v1/admin/overview"))["workers"]
        return [len(worker["partitions"]) for worker in workers] == [1, 1]

    await until(both_work)
    await deployment.workers[1].kill()
    workers = (await deployment.admin.get("/v1/admin/overview"))["workers"]
    [away] = [worker for worker in workers if not worker["reading"]]
    assert away["url"] == deployment.workers[1].url
    assert set(away["partitions"]) <= set((await deployment.admin.get(LANES))["missing_partitions"])


async def test_rejects_are_listed_newest_first(deployment):
    settings, mark = deployment.settings, deployment.customer().customer_id
    values = [b"\xff1", None, b"\xff" * 5000]
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers[0]) as producer:
        for value in values:
            await producer.send(settings.topics.events.name, value, mark.encode(), partition=1)

    async def listed():
        rejects = await deployment.admin.list("/v1/admin/rejects", limit=2)
        own = [reject for reject in rejects if reject["key"] == mark]
        return len(own) == len(values) and own

    large, empty, small = await until(listed)
    assert (large["value_bytes"], b64decode(large["value_base64"])) == (5000, b"\xff" * 1024)
    assert (empty["value"], small["value"]) == (None, "\ufffd1")
    assert (small["partition"], small["offset"] < large["offset"]) == (1, True)
    assert small["reason"].startswith("value")


async def test_a_reject_shows_that_it_was_retried_and_the_note_shortens_no_page(deployment):
    settings, topic = deployment.settings, deployment.settings.topics.rejects.name
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers[0]) as producer:
        first, second = [(await producer.send_and_wait(topic, b"?")).offset for _ in range(2)]
        await producer.send_and_wait(topic, b"", headers=list(retry_note([str(first)])))
    page = await deployment.admin.get("/v1/admin/rejects", limit=2)
    assert [(r["id"], r["retried"]) for r in page["data"]] == [(second, False), (first, True)]
