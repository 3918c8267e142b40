"""Pull mode."""

import asyncio
from random import Random

from hooklane.tables.cluster import LATEST, Cluster
from tests.api.problems import assert_problem
from tests.delivery.looking import deliveries, path, shows
from tests.support.waiting import until


async def puller(customer, count=0, **event):
    """An endpoint, its events' route, and the ids of so many that wait there in order."""
    endpoint = await customer.create_endpoint(mode="pull")
    ids = await customer.publish_many([event] * count) if count else []
    await shows(customer, path(endpoint, "/health"), backlog=count)
    return endpoint, path(endpoint, "/events"), ids


def ids_of(page):
    return [envelope["id"] for envelope in page["data"]]


async def test_a_cursor_marks_what_came_before_it_and_nothing_else(deployment):
    customer = deployment.customer()
    endpoint, route, ids = await puller(customer, 5)
    first = await customer.get(route, limit=2)
    assert ids_of(first) == ids_of(await customer.get(route, limit=2)) == ids[:2]

    for worker in deployment.workers:
        second = await customer.via(worker).get(route, cursor=first["next_cursor"])
        assert ids_of(second) == ids[2:]
    delivered = await deliveries(customer, endpoint, "delivered", 2)
    assert {delivery["event_id"] for delivery in delivered} == set(ids[:2])
    assert ids_of(await customer.get(route)) == ids[2:]

    last = await customer.get(route, cursor=second["next_cursor"])
    assert last == {"data": [], "next_cursor": second["next_cursor"]}
    await deliveries(customer, endpoint, "delivered", 5)


async def test_a_long_poll_ends_with_an_event_or_with_its_endpoint(deployment):
    customer = deployment.customer()
    endpoint, route, _ = await puller(customer)
    empty = await customer.get(route, wait=0.1)
    assert empty["data"] == []
    apis = [customer.via(worker) for worker in deployment.workers]
    polls = [api.request("GET", route, wait=60, cursor=empty["next_cursor"]) for api in apis]
    text = b'{"z":1.10, "a":-1.7976931348623157e+308}'
    event = b'{"customer_id":"%b","type":"a","object":%b}' % (customer.customer_id.encode(), text)

    *replies, _ = await asyncio.gather(*polls, deployment.admin.post("/v1/events", event))
    assert [text in reply.body for reply in replies] == [True, True]
    poll = customer.request("GET", route, wait=60, cursor=replies[0].json["next_cursor"])
    waiting = asyncio.create_task(poll)
    await deliveries(customer, endpoint, "delivered", 1)
    await customer.delete(path(endpoint))
    assert_problem(await waiting, 404)


async def test_a_cursor_needs_its_own_endpoint_and_a_token_that_may_write(deployment, receiver):
    customer = deployment.customer()
    other = await customer.create_endpoint(mode="pull")
    _, route, ids = await puller(customer, 1)
    reader = await customer.with_token(read_only=True)
    cursor = (await reader.get(route))["next_cursor"]

    assert_problem(await reader.request("GET", route, cursor=cursor), 403, "Authorization")
    elsewhere = await customer.request("GET", path(other, "/events"), cursor=cursor)
    assert_problem(elsewhere, 422, "cursor")
    assert_problem(await customer.request("GET", route, wait=61), 422, "wait")
    assert ids_of(await reader.get(route)) == ids
    await customer.patch(path(other), {"mode": "push", "url": receiver.hook().url})
    assert_problem(await customer.request("GET", path(other, "/events")), 409, "mode")


async def test_a_paused_or_disabled_endpoint_gives_nothing(deployment):
    customer = deployment.customer()
    endpoint, route, ids = await puller(customer, 2)
    await customer.post("/v1/admin/pause", {})
    held = await customer.get(route)
    assert held["data"] == []
    await customer.post("/v1/admin/resume", {})
    assert ids_of(await customer.get(route, cursor=held["next_cursor"])) == ids
    await customer.patch(path(endpoint), {"disabled": True})
    assert (await customer.get(route))["data"] == []


async def test_a_page_is_bounded_in_bytes(deployment):
    customer = deployment.customer()
    _, route, ids = await puller(customer, 20, object="x" * 250_000)
    first = await customer.request("GET", route)
    assert len(first.body) <= 4 << 20
    rest = await customer.get(route, cursor=first.json["next_cursor"])
    assert ids_of(first.json) + ids_of(rest) == ids


async def test_crashes_miss_nothing_and_an_expired_payload_blocks_nothing(deploy):
    deployment, random = await deploy(lane_bytes="1KiB"), Random(1)
    customer, worker, settings = deployment.customer(), deployment.workers[0], deployment.settings
    endpoint, route, _ = await puller(customer, 40, object="x" * 2000)
    await deliveries(customer, endpoint, "pending", 40)
    await worker.stop()
    async with Cluster(settings.connection, [settings.topics.events.name]) as cluster:
        partitions = await until(lambda: cluster.partitions(settings.topics.events.name))
        await cluster.purge(await cluster.offsets(partitions, LATEST))
    await worker.start()
    ids = await customer.publish_many([{"object": "x" * 2000}] * 60)
    await deliveries(customer, endpoint, "pending", 100)

    stored, cursor, killed = [], "", False
    while len(stored) < len(ids):
        page = await customer.get(route, cursor=cursor, limit=7, wait=30)
        if random.random() < 0.6:  # Otherwise the client crashed before it stored the page.
            stored, cursor = stored + ids_of(page), page["next_cursor"]
        if stored and not killed:  # At once, while the expired ones' end is fresh.
            await worker.restart(kill=(killed := True), wipe=True)
    assert stored == ids
    await customer.get(route, cursor=cursor)
    await deliveries(customer, endpoint, "delivered", 60)
    dead = await deliveries(customer, endpoint, "dead", 40)
    assert {delivery["last_error"] for delivery in dead} == {"payload_expired"}
