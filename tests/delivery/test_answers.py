"""What each answer of a real server does to deliveries and to the breaker."""

from aiohttp import web

from tests.delivery.looking import deliveries, path, shows
from tests.support.receiver import Receiver
from tests.support.waiting import until


async def test_the_breaker_opens_probes_and_drains_and_delays_no_neighbour(quick, receiver):
    customer, hook, neighbour = quick.customer(), receiver.hook(500), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    await customer.create_endpoint(neighbour.url)
    ids = await customer.publish_many([{}] * 15)
    await shows(customer, path(endpoint, "/health"), breaker="open", in_flight=0, backlog=15)
    await neighbour.wait_delivered(ids)

    before, hook.most_open = len(hook.requests), 0
    probes = (await hook.wait(before + 3))[before : before + 3]
    assert len({probe.id for probe in probes}) == 3
    assert probes[2].at - probes[1].at >= 0.3
    assert hook.most_open == 1
    hook.answer = 200
    await hook.wait_delivered(ids)
    await shows(customer, path(endpoint, "/health"), breaker="closed", backlog=0)
    assert set(hook.delivered.values()) == {1}


async def test_an_https_endpoint_that_fails_and_hangs_up_gets_everything_once_it_works(
    quick, authority
):
    def fail(_):
        (response := web.Response(status=500)).force_close()
        return response

    async with Receiver(authority.server) as receiver:
        customer, hook = quick.customer(), receiver.hook(fail)
        endpoint = await customer.create_endpoint(hook.url)
        ids = await customer.publish_many([{}] * 15)
        await shows(customer, path(endpoint, "/health"), breaker="open", in_flight=0)
        hook.answer = 200
        await hook.wait_delivered(ids)


async def test_a_retry_is_no_sooner_than_retry_after(quick, receiver):
    customer = quick.customer()
    hooks = [
        receiver.hook(
            lambda _, status=status: web.Response(status=status, headers={"Retry-After": "1"})
        )
        for status in (429, 503)
    ]
    endpoints = [await customer.create_endpoint(hook.url) for hook in hooks]
    await customer.publish()
    for hook, endpoint in zip(hooks, endpoints, strict=True):
        first, second, *_ = await hook.wait(2)
        assert second.at - first.at >= 1
        await customer.delete(path(endpoint))


async def test_a_410_disables_and_later_events_are_dead_without_a_request(quick, receiver):
    customer, hook = quick.customer(), receiver.hook(410)
    endpoint = await customer.create_endpoint(hook.url)
    await customer.publish()
    await shows(customer, path(endpoint), status="disabled", disabled_reason="gone")
    await customer.publish()
    dead = await deliveries(customer, endpoint, "dead", 2)
    assert {delivery["last_error"] for delivery in dead} == {"endpoint_disabled"}
    assert len(hook.requests) == 1

    hook.answer = 200
    await customer.patch(path(endpoint), {"disabled": False})
    await hook.wait_delivered([await customer.publish()])


async def test_a_403_gets_three_attempts(quick, receiver):
    customer, hook = quick.customer(), receiver.hook(403)
    endpoint = await customer.create_endpoint(hook.url)
    await customer.publish()
    [dead] = await deliveries(customer, endpoint, "dead", 1)
    assert (dead["attempt_count"], dead["last_status_code"], len(hook.requests)) == (3, 403, 3)


async def test_a_pause_holds_its_scope_alone_until_it_is_resumed(quick, receiver):
    customer, hook, other = quick.customer(), receiver.hook(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    await customer.create_endpoint(other.url)
    await quick.admin.post("/v1/admin/pause", {"endpoint_id": endpoint["id"]})
    ids = await customer.publish_many([{}] * 5)
    await other.wait_delivered(ids)
    await deliveries(customer, endpoint, "pending", 5)
    assert not hook.requests
    await quick.admin.post("/v1/admin/resume", {"endpoint_id": endpoint["id"]})
    await until(lambda: hook.delivered == dict.fromkeys(ids, 1))
