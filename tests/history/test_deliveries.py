import asyncio
import time

from aiohttp import web

from hooklane.agents.history.search import MISSES
from hooklane.schemas.endpoint import lane_number
from hooklane.schemas.times import parse_time
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.history import event_ids, listed, path_of, shown
from tests.support.waiting import until


async def test_any_worker_shows_the_object_as_published_and_any_response(deployment, receiver):
    customer = deployment.customer()
    hook = receiver.hook(lambda _: web.Response(status=201, body=b"caf\xe9 \xff\x00"))
    endpoint = await customer.create_endpoint(hook.url)
    text = rb'{"z":1.10, "a":-1.7976931348623157e+308,"cut":"\ud83d"}'
    event = b'{"customer_id":"%b","type":"a.b","id":"evt_1","object":%b}'
    await customer.post("/v1/events", event % (customer.customer_id.encode(), text))
    [delivery] = await listed(customer, endpoint, 1, status="delivered")
    assert (delivery["event_type"], delivery["attempt_count"]) == ("a.b", 1)
    assert parse_time(delivery["created_at"]) <= parse_time(delivery["delivered_at"])
    for worker in deployment.workers:
        reply = await customer.via(worker).request("GET", f"/v1/deliveries/{delivery['id']}")
        assert b'"event":' + hook.requests[0].body in reply.body
        assert text in reply.body
        assert reply.json["object_text"] == text.decode()
        [attempt] = reply.json["attempts"]
        assert (attempt["status_code"], attempt["response_body"]) == (201, "caf\ufffd \ufffd\0")


async def test_filters_narrow_the_list(deployment, receiver):
    customer = deployment.customer()
    hook = receiver.hook(lambda got: 500 if got.id == "b" else 200)
    endpoint = await customer.create_endpoint(hook.url)
    await customer.publish("invoice.paid", id="a", object_id="in_1")
    await listed(customer, endpoint, 1)
    await customer.publish("invoice.sent", id="b", object_id="in_1")
    [b] = await listed(customer, endpoint, 1, status="retrying")
    await customer.publish("push", id="c")
    await listed(customer, endpoint, 2, status="delivered")
    assert (b["last_status_code"], b["last_error"]) == (500, "HTTP 500")
    assert parse_time(b["next_attempt_at"]) > parse_time(b["created_at"])
    for query, expected in [
        ({}, "cba"),
        ({"status": "failed"}, "b"),
        ({"status": "dead"}, ""),
        ({"event_type": "push"}, "c"),
        ({"event_type": "invoice.*"}, "ba"),
        ({"event_id": "a"}, "a"),
        ({"object_id": "in_1", "status": "delivered"}, "a"),
        ({"from": b["created_at"]}, "cb"),
        ({"from": b["created_at"], "to": b["created_at"]}, "b"),
    ]:
        found = await customer.list(path_of(endpoint, "deliveries"), limit=1, **query)
        assert event_ids(found) == list(expected), query
    for query, field in [({"cursor": "x"}, "cursor"), ({"from": 2, "to": 1}, "from")]:
        reply = await customer.request("GET", path_of(endpoint, "deliveries"), **query)
        assert_problem(reply, 422, field)


async def test_a_search_merges_the_partitions_of_all_the_customers_endpoints(deployment):
    customer, other = deployment.customer(), deployment.customer()
    endpoints = []
    while len(endpoints) < 3 or len({lane_number(e["id"], 2) for e in endpoints}) < 2:
        endpoints.append(await customer.create_endpoint(mode="pull"))
    foreign = await other.create_endpoint(mode="pull")
    events = [{"id": f"evt_{n}", "object_id": f"obj_{n % 2}"} for n in range(6)]
    for api in (customer, other):
        await api.publish_many(events)
    await listed(other, foreign, 6)
    every = [d for e in endpoints for d in await listed(customer, e, 6, status="pending")]
    token = await customer.with_token(read_only=True)
    for worker in deployment.workers:
        found = await token.via(worker).list("/v1/deliveries", object_id="obj_1", limit=2)
        assert sorted(d["id"] for d in found) == sorted(
            d["id"] for d in every if d["object_id"] == "obj_1"
        )
        assert event_ids(found) == [f"evt_{n}" for n in (5, 3, 1) for _ in endpoints]
        assert len(await customer.via(worker).list("/v1/deliveries", event_id="evt_0")) == len(
            endpoints
        )
    await customer.delete(f"{ENDPOINTS}/{endpoints[0]['id']}")
    assert len(await token.list("/v1/deliveries", event_id="evt_0")) == len(endpoints) - 1
    assert_problem(await token.request("GET", f"/v1/deliveries/{every[0]['id']}"), 404)
    await deployment.admin.delete(f"/v1/customers/{customer.customer_id}")
    assert await customer.list("/v1/deliveries", event_id="evt_0") == []
    assert_problem(await customer.request("GET", f"/v1/deliveries/{every[-1]['id']}"), 404)


async def test_paging_while_deliveries_arrive_and_finish_skips_and_repeats_nothing(
    deployment, receiver
):
    customer, release = deployment.customer(), asyncio.Event()

    async def held(_):
        await release.wait()
        return 200

    endpoint = await customer.create_endpoint(receiver.hook(held).url, rate_limit=300)
    first = await customer.publish_many([{}] * 200)
    await listed(customer, endpoint, 200, status="pending")
    release.set()
    seen, cursor = [], ""
    while cursor is not None:
        page = await customer.get(path_of(endpoint, "deliveries"), limit=10, cursor=cursor)
        seen, cursor = seen + page["data"], page["next_cursor"]
        await customer.publish_many([{}] * 5)
        if len(seen) == 100:
            await listed(customer, endpoint, 250, status="delivered")
    assert sorted(event_ids(seen)) == sorted(first)
    assert {delivery["status"] for delivery in seen} == {"pending", "delivered"}


async def test_each_retry_by_hand_sends_once_whatever_the_status(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook(500)
    endpoint = await customer.create_endpoint(hook.url)
    await customer.publish()
    [delivery] = await listed(customer, endpoint, 1, status="retrying")
    retry = f"/v1/deliveries/{delivery['id']}/retry"
    steps = [(503, "retrying"), (200, "delivered"), (500, "delivered"), (200, "delivered")]
    for count, (hook.answer, status) in enumerate(steps, 2):
        assert (
            await customer.via(deployment.workers[count % 2]).request("POST", retry)
        ).status == 202
        detail = await shown(customer, delivery, attempt_count=count, status=status)
    assert [attempt["status_code"] for attempt in detail["attempts"]] == [500, 503, 200, 500, 200]
    assert detail["next_attempt_at"] is None
    await asyncio.gather(*(customer.post(retry) for _ in range(3)))
    await shown(customer, delivery, attempt_count=8)
    assert (await customer.get(path_of(endpoint, "health")))["backlog"] == 0
    await customer.patch(f"{ENDPOINTS}/{endpoint['id']}", {"disabled": True})
    assert_problem(await customer.request("POST", retry), 409, "endpoint")
    assert len(hook.requests) == 8


async def test_health_explains_an_open_breaker_and_stats_count_its_attempts(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url, max_concurrency=1)
    idle = await customer.get(path_of(endpoint, "health"))
    assert (idle["breaker"], idle["success_rate"], idle["recent_errors"]) == ("closed", None, [])
    await customer.publish_many([{}] * 5)
    await listed(customer, endpoint, 5, status="delivered")
    hook.answer = 500
    await customer.publish_many([{}] * 30)
    await listed(customer, endpoint, 20, status="retrying")

    async def all_are_rows():
        pending = await customer.list(path_of(endpoint, "deliveries"), status="pending")
        return len(pending) == 10

    await until(all_are_rows)
    health = await customer.get(path_of(endpoint, "health"))
    assert (health["breaker"], health["backlog"], health["in_flight"]) == ("open", 30, 0)
    assert round(health["success_rate"], 3) == 0.2
    assert 0 <= health["latency_ms"]["p50"] <= health["latency_ms"]["p99"]
    assert health["oldest_pending_seconds"] > 0
    assert [error["event_id"] for error in health["recent_errors"]] == [
        r.id for r in hook.requests[:-11:-1]
    ]
    since, probe, disable = (
        parse_time(health[n]) for n in ("failing_since", "next_probe_at", "disable_at")
    )
    assert since < time.time() < probe
    assert round(disable - since) == 5 * 86_400
    for period, count in [("hour", 60), ("day", 24), ("week", 28)]:
        buckets = (await customer.get(path_of(endpoint, "stats"), period=period))["buckets"]
        assert len(buckets) == count
        assert [sum(b[name] for b in buckets) for name in ("attempts", "failures")] == [25, 20]
        assert (buckets[0]["backlog"], buckets[-1]["backlog"]) == (0, 30)


async def test_all_of_a_customers_deliveries_are_listed_without_a_filter(deployment):
    customer = deployment.customer()
    endpoints = [await customer.create_endpoint(mode="pull") for _ in range(3)]
    await customer.publish_many([{"id": f"evt_{n}", "object_id": "one"} for n in range(3)])
    for endpoint in endpoints:
        await listed(customer, endpoint, 3)
    found = await customer.list("/v1/deliveries", limit=2)
    assert event_ids(found) == [f"evt_{n}" for n in (2, 1, 0) for _ in endpoints]
    assert await customer.list("/v1/deliveries", status="dead") == []


async def test_the_first_page_holds_a_match_that_lies_behind_many_others(deployment):
    customer = deployment.customer()
    endpoint = await customer.create_endpoint(mode="pull")
    rare = await customer.publish("rare.one", object_id="one")
    for _ in range(2):
        *_, last = await customer.publish_many([{"object_id": "one"}] * (MISSES // 2 + 1))
    await listed(customer, endpoint, 1, event_id=last)
    page = await customer.get(path_of(endpoint, "deliveries"), event_type="rare.*")
    assert (event_ids(page["data"]), page["next_cursor"]) == ([rare], None)


async def test_an_id_that_is_used_again_has_none_of_its_past(deployment, receiver):
    customer, broken, healthy = deployment.customer(), receiver.hook(500), receiver.hook()
    endpoint = await customer.create_endpoint(broken.url)
    await customer.publish(id="old")
    [old] = await listed(customer, endpoint, 1, status="retrying")
    await customer.delete(f"{ENDPOINTS}/{endpoint['id']}")
    await customer.create_endpoint(healthy.url, id=endpoint["id"])
    await customer.publish(id="new")
    [new] = await listed(customer, endpoint, 1, status="delivered")
    assert await customer.list(path_of(endpoint, "deliveries")) == [new]
    assert await customer.list("/v1/deliveries", event_id="old") == []
    assert_problem(await customer.request("POST", f"/v1/deliveries/{old['id']}/retry"), 404)
    health = await customer.get(path_of(endpoint, "health"))
    assert (health["attempts"], health["recent_errors"], health["backlog"]) == (1, [], 0)
    await customer.post(f"/v1/deliveries/{new['id']}/retry")
    await customer.post(path_of(endpoint, "replay"), {"from": 0, "to": 4e9, "status": "all"})
    assert len((await shown(customer, new, attempt_count=3))["attempts"]) == 3
    assert healthy.delivered == {"new": 3}
