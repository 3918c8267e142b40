"""Test events."""

import asyncio

from aiohttp import web
from standardwebhooks import Webhook

from tests.api.problems import assert_problem
from tests.delivery.looking import path


async def test_a_test_event_goes_signed_to_one_endpoint_and_shows_its_attempt(deployment, receiver):
    customer, bystander = deployment.customer(), receiver.hook()
    hook = receiver.hook(lambda _: web.Response(status=418, body=b"tea\xff"))
    await customer.create_endpoint(bystander.url)
    endpoint = await customer.create_endpoint(hook.url, ["other"])
    kind = f"{customer.customer_id}.paid"
    await deployment.admin.put(f"/v1/event_types/{kind}", b'{"example": {"total": 1.10}}')

    for worker, body in zip(deployment.workers, (None, {"event_type": kind}), strict=True):
        attempt = await customer.via(worker).post(path(endpoint, "/test"), body)
        assert (attempt["status_code"], attempt["response_body"]) == (418, "tea\ufffd")
        request = hook.requests[-1]
        assert Webhook(endpoint["secret"]).verify(request.body, request.headers)
        assert request.id == attempt["event_id"]
    assert [request.json["type"] for request in hook.requests] == ["hooklane.test", kind]
    assert b'{"total": 1.10}' in hook.requests[1].body
    assert not bystander.requests
    assert (await customer.get(path(endpoint, "/health")))["attempts"] == 0
    await deployment.admin.delete(f"/v1/event_types/{kind}")


async def test_test_events_go_one_at_a_time_whichever_worker_is_asked(deployment, receiver):
    answer = asyncio.get_running_loop().create_future()
    customer, hook = deployment.customer(), receiver.hook(lambda _: answer)
    route = path(await customer.create_endpoint(hook.url), "/test")
    first = asyncio.create_task(customer.post(route))
    await hook.wait(1)
    for worker in deployment.workers:
        assert_problem(await customer.via(worker).request("POST", route), 429, "rate")
    answer.set_result(204)
    assert (await first)["status_code"] == 204

    for sent in range(1, 100):
        assert len(hook.requests) == sent
        if (reply := await customer.request("POST", route)).status != 200:
            break
    assert_problem(reply, 429, "rate")


async def test_no_test_event_goes_where_no_request_may(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint, token = await customer.create_endpoint(hook.url), await customer.with_token()
    route = path(endpoint, "/test")
    assert_problem(await token.request("POST", route, {"event_type": "a*"}), 422, "event_type")
    await customer.post("/v1/admin/pause", {})
    assert_problem(await token.request("POST", route), 409, "endpoint")
    await customer.post("/v1/admin/resume", {})
    await customer.patch(path(endpoint), {"disabled": True})
    assert_problem(await customer.request("POST", route), 409, "endpoint")
    pulled = await customer.create_endpoint(mode="pull")
    assert_problem(await customer.request("POST", path(pulled, "/test")), 409, "mode")
    assert not hook.requests
