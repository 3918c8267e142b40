import asyncio
import os
import time

from hooklane.schemas.endpoint import lane_number
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.history import completed, event_ids, listed, path_of
from tests.support.waiting import until

REPLAYED = int(os.environ.get("HOOKLANE_TEST_REPLAYED", "2000"))


async def replay(customer, endpoint, **fields):
    return await customer.post(
        path_of(endpoint, "replay"), {"from": 0, "to": time.time() + 60} | fields
    )


async def disable(customer, endpoint, disabled=True):
    await customer.patch(f"{ENDPOINTS}/{endpoint['id']}", {"disabled": disabled})


async def with_dead_letters(customer, url, count, **fields):
    endpoint = await customer.create_endpoint(url, **fields)
    await disable(customer, endpoint)
    ids = await customer.publish_many([{}] * count)
    dead = await listed(customer, endpoint, count, status="dead")
    assert {delivery["last_error"] for delivery in dead} == {"endpoint_disabled"}
    await disable(customer, endpoint, False)
    return endpoint, ids


async def test_a_replay_sends_exactly_its_range_types_and_status(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook(lambda got: 500 if got.id == "c" else 200)
    endpoint = await customer.create_endpoint(hook.url)
    for count, (name, kind) in enumerate(zip("abcd", ["x.1", "y", "x.2", "x.1"], strict=True), 1):
        await customer.publish(kind, id=name)
        await hook.wait(count)
    times = {d["event_id"]: d["created_at"] for d in await listed(customer, endpoint, 4)}
    for fields, expected in [
        ({"from": times["b"], "to": times["c"]}, "bc"),
        ({"event_types": ["x.*"], "status": "delivered"}, "ad"),
        ({"status": "failed"}, "c"),
        ({"status": "dead"}, ""),
        ({}, "abcd"),
    ]:
        before = len(hook.requests)
        view = await completed(
            customer.via(deployment.workers[1]), await replay(customer, endpoint, **fields)
        )
        assert view["total"] == view["sent"] == len(expected)
        assert sorted(r.id for r in (await hook.wait(before + len(expected)))[before:]) == list(
            expected
        )
    assert (await customer.get(path_of(endpoint, "health")))["backlog"] >= 1
    assert [view["total"] for view in await customer.list("/v1/replays", limit=2)] == [
        4,
        0,
        1,
        2,
        2,
    ]
    await disable(customer, endpoint)
    assert_problem(
        await customer.request("POST", path_of(endpoint, "replay"), {"from": 0, "to": 1}),
        409,
        "endpoint",
    )
    await deployment.admin.delete(f"/v1/customers/{customer.customer_id}")
    assert_problem(await customer.request("GET", f"/v1/replays/{view['id']}"), 404)


async def test_a_replay_includes_what_died_a_moment_ago(deployment, receiver):
    customer, hook, witness = deployment.customer(), receiver.hook(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    await customer.create_endpoint(witness.url)
    await disable(customer, endpoint)
    ids = await customer.publish_many([{}] * 50)
    await witness.wait(50)
    await disable(customer, endpoint, False)
    await replay(customer, endpoint, status="dead")
    await hook.wait_delivered(ids)
    assert sorted(event_ids(await listed(customer, endpoint, 50, status="delivered"))) == sorted(
        ids
    )


async def test_a_fresh_event_overtakes_a_replay_and_a_cancel_ends_it(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint, _ = await with_dead_letters(customer, hook.url, 1000, rate_limit=20)
    job = await replay(customer, endpoint)
    await hook.wait(10)
    await hook.wait_delivered([await customer.publish()])
    cancelled = await customer.via(deployment.workers[1]).delete(f"/v1/replays/{job['id']}")
    assert (cancelled["status"], cancelled["total"]) == ("cancelled", 1000)

    async def idle():
        return not (await customer.get(path_of(endpoint, "health")))["backlog"]

    await until(idle)
    assert (await customer.get(f"/v1/replays/{job['id']}"))["status"] == "cancelled"
    assert len(hook.requests) < 1000


async def test_a_blocked_lane_takes_a_bounded_share_and_holds_up_no_other(deployment, receiver):
    customer, broken, healthy = deployment.customer(), receiver.hook(500), receiver.hook()
    endpoints = [await customer.create_endpoint(hook.url) for hook in (broken, healthy)]
    endpoints.append(await customer.create_endpoint(mode="pull"))
    for endpoint in endpoints:
        await disable(customer, endpoint)
    ids = [i for _ in range(2) for i in await customer.publish_many([{}] * 800)]
    for endpoint in endpoints:
        await listed(customer, endpoint, 1600, status="dead")
        await disable(customer, endpoint, False)
    job = await customer.post("/v1/admin/replays", {})
    await healthy.wait_delivered(ids)
    blocked, _, pulled = [await customer.get(path_of(e, "health")) for e in endpoints]
    assert blocked["breaker"] == "open"
    assert blocked["backlog"] < 400
    assert pulled["backlog"] < 1200
    assert (await customer.get(f"/v1/replays/{job['id']}"))["status"] == "running"
    await customer.delete(f"{ENDPOINTS}/{endpoints[2]['id']}")
    moved = receiver.hook()
    await customer.patch(f"{ENDPOINTS}/{endpoints[0]['id']}", {"url": moved.url})
    await until(lambda: len(moved.delivered) > 25)
    await customer.delete(f"{ENDPOINTS}/{endpoints[0]['id']}")
    await completed(customer, job)


async def test_the_admin_replays_everyones_dead_letters_through_a_kill_and_a_wipe(deploy, receiver):
    deployment = await deploy(workers=2)
    names = [
        next(f"ep_{n}" for n in range(99) if lane_number(f"ep_{n}", 2) == lane) for lane in (0, 1)
    ]
    customers, hooks, ids = [deployment.customer() for _ in names], [], []
    go_on = asyncio.Event()

    async def halfway(_):
        if sum(len(hook.requests) for hook in hooks) > REPLAYED // 2:
            await go_on.wait()
        return 200

    for customer, name in zip(customers, names, strict=True):
        hooks.append(receiver.hook(halfway))
        endpoint = await customer.create_endpoint(hooks[-1].url, id=name)
        await disable(customer, endpoint)
        ids.append(
            [i for _ in range(REPLAYED // 1000) for i in await customer.publish_many([{}] * 500)]
        )
        await listed(customer, endpoint, REPLAYED // 2, status="dead")
        await disable(customer, endpoint, False)
    await with_dead_letters(other := deployment.customer(), receiver.hook().url, 3, id="ep_off")
    await disable(other, {"id": "ep_off"})
    for scope, counts in [
        ({}, (REPLAYED, 3)),
        ({"customer_id": customers[0].customer_id, "from": 0}, (REPLAYED // 2, 0)),
        ({"endpoint_id": names[1]}, (REPLAYED // 2, 0)),
        ({"status": "delivered"}, (0, 0)),
    ]:
        dry = await deployment.admin.post("/v1/admin/replays", scope | {"dry_run": True})
        assert (dry["total"], dry["skipped"]) == counts
    assert await deployment.admin.list("/v1/replays") == []

    job = await deployment.admin.post("/v1/admin/replays", {})
    await until(lambda: sum(len(hook.requests) for hook in hooks) > REPLAYED // 2, 600)
    for worker in deployment.workers:
        await worker.kill()
        worker.wipe()
    go_on.set()
    await asyncio.gather(*(worker.start() for worker in deployment.workers))
    view = await completed(deployment.admin, job, 600)
    for hook, some in zip(hooks, ids, strict=True):
        await hook.wait_delivered(some)
    assert view["skipped"] == 3
    assert REPLAYED - 400 <= view["sent"] == view["total"] <= REPLAYED
    print(f"{sum(len(hook.requests) for hook in hooks)} requests; {view}")
    assert_problem(await customers[0].request("GET", f"/v1/replays/{job['id']}"), 404)
