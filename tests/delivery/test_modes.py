"""The modes, and an endpoint's options, as its server sees them."""

import asyncio
from base64 import b64decode

import pytest
import standardwebhooks
import svix
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from tests.delivery.looking import deliveries, path, shows
from tests.support.receiver import Receiver
from tests.support.waiting import until


def members(hook):
    batches = [request.json for request in hook.requests if request.status == 200]
    return [event["id"] for batch in batches for event in batch.get("events", [batch])]


async def test_ordered_keeps_each_objects_order_and_holds_back_one_object(quick, receiver):
    customer, blocked = quick.customer(), {"a"}
    hook = receiver.hook(lambda request: 500 if request.json["data"]["object"] in blocked else 200)
    await customer.create_endpoint(hook.url, mode="ordered")
    ids = await customer.publish_many([{"object": o, "object_id": o} for o in "abc" * 10])
    await hook.wait_delivered(ids[1::3] + ids[2::3])
    await until(lambda: sum(request.status == 500 for request in hook.requests) >= 2)
    assert {request.id for request in hook.requests if request.status == 500} == {ids[0]}

    blocked.clear()
    await hook.wait_delivered(ids)
    for own in (ids[start::3] for start in range(3)):
        assert [event_id for event_id in members(hook) if event_id in own] == own


async def test_batches_are_signed_and_bounded_and_split_on_a_413(quick, receiver):
    customer = quick.customer()
    hook = receiver.hook(lambda request: 413 if len(request.json["events"]) > 30 else 200)
    endpoint = await customer.create_endpoint(hook.url, mode="batch")
    ids = await customer.publish_many([{}] * 151)
    await deliveries(customer, endpoint, "delivered", len(ids))

    assert sorted(members(hook)) == sorted(ids)
    verify = standardwebhooks.Webhook(endpoint["secret"]).verify
    sizes = [len(verify(request.body, request.headers)["events"]) for request in hook.requests]
    assert 30 < max(sizes) <= 100
    assert len(sizes) < 30


async def test_a_change_of_mode_loses_no_waiting_delivery(quick, receiver):
    customer, hook, ids = quick.customer(), receiver.hook(500), []
    endpoint = await customer.create_endpoint(hook.url)
    for mode in ("ordered", "batch", "pull", "push", "batch"):
        ids += await customer.publish_many([{"object_id": "a"}, {"object_id": "b"}, {}])
        await shows(customer, path(endpoint, "/health"), backlog=len(ids))
        url = None if mode == "pull" else hook.url
        await customer.patch(path(endpoint), {"mode": mode, "url": url})
        if mode == "pull":
            pulled = (await customer.get(path(endpoint, "/events")))["data"]
            assert {event["id"] for event in pulled} == set(ids)
    hook.answer = 200
    await until(lambda: set(members(hook)) == set(ids))


async def test_a_rate_of_one_a_minute_sends_one_of_five_now(quick, receiver):
    customer, hook = quick.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url, rate_limit=1 / 60)
    ids = await customer.publish_many([{}] * 5)
    await deliveries(customer, endpoint, "pending", 4)
    assert len(hook.requests) == 1
    await customer.patch(path(endpoint), {"rate_limit": None})
    await hook.wait_delivered(ids)


async def test_no_more_requests_are_open_than_the_cap(quick, receiver):
    answer = asyncio.get_running_loop().create_future()
    customer, hook = quick.customer(), receiver.hook(lambda _: answer)
    endpoint = await customer.create_endpoint(hook.url, max_concurrency=3)
    ids = await customer.publish_many([{}] * 20)
    await deliveries(customer, endpoint, "pending", 20)
    answer.set_result(200)
    await hook.wait_delivered(ids)
    assert hook.most_open == 3


async def one_request(customer, hook, payload=None):
    event_id = await customer.publish(payload=payload)
    return await until(lambda: next((r for r in hook.requests if r.id == event_id), None))


async def test_headers_and_the_url_go_out_as_registered(quick, receiver):
    customer, hook, rest = quick.customer(), receiver.hook(), "/a%2Fb?x=%2f&y=a+b"
    headers = {"Authorization": "Bearer own", "X-Team": "a, b"}
    await customer.create_endpoint(hook.url + rest, headers=headers)
    request = await one_request(customer, hook)
    assert request.path.endswith(rest)
    assert (request.headers["authorization"], request.headers["x-team"]) == (*headers.values(),)


async def test_ed25519_verifies_with_the_public_key_from_the_api(quick, receiver):
    customer, hook = quick.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url, signing="ed25519")
    public_key = (await customer.get(path(endpoint)))["public_key"].removeprefix("whpk_")
    request = await one_request(customer, hook)
    version, signature = request.headers["webhook-signature"].split(",")
    signed = f"{request.id}.{request.headers['webhook-timestamp']}.".encode() + request.body
    assert version == "v1a"
    Ed25519PublicKey.from_public_bytes(b64decode(public_key)).verify(b64decode(signature), signed)


async def test_svix_verifies_a_raw_body_under_its_own_headers_and_secret(quick, receiver):
    customer, hook, secret = quick.customer(), receiver.hook(), "whsec_" + "c2VjcmV0" * 4
    await customer.create_endpoint(hook.url, secret=secret, body="raw")
    request = await one_request(customer, hook, {"total": 12})
    headers = {name: value for name, value in request.headers.items() if name.startswith("svix-")}
    assert request.body == b'{"total": 12}'
    svix.Webhook(secret).verify(request.body, headers)


async def test_a_rotation_signs_with_both_secrets_until_the_old_is_ended(quick, receiver):
    customer, hook = quick.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    await one_request(customer, hook)
    secrets = [
        endpoint["secret"],
        (await customer.post(path(endpoint, "/rotate_secret")))["secret"],
    ]
    request = await one_request(customer, hook)
    for secret in secrets:
        standardwebhooks.Webhook(secret).verify(request.body, request.headers)

    newest = await customer.post(path(endpoint, "/rotate_secret"), {"expires_in": 0})
    request = await one_request(customer, hook)
    standardwebhooks.Webhook(newest["secret"]).verify(request.body, request.headers)
    for secret in secrets:
        with pytest.raises(standardwebhooks.WebhookVerificationError):
            standardwebhooks.Webhook(secret).verify(request.body, request.headers)


async def test_a_private_authority_is_trusted_only_where_it_is_set(quick, deployment, authority):
    async with Receiver(authority.server) as receiver:
        hook, trusting, other = receiver.hook(), quick.customer(), deployment.customer()
        endpoint = await other.create_endpoint(hook.url)
        assert "certificate" in (await other.post(path(endpoint, "/test")))["error"]
        assert not hook.requests
        await trusting.create_endpoint(hook.url)
        await one_request(trusting, hook)
