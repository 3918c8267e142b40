import asyncio
import time
from urllib.parse import quote

from hooklane.schemas.times import parse_time
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until

SESSIONS = "/v1/portal/sessions"


def tokens_of(customer):
    return f"/v1/customers/{quote(customer.customer_id, safe='')}/tokens"


def link_of(token):
    return {"link": token["portal_url"].partition("/portal#link=")[2]}


async def status_with(api, key):
    return (await api.with_key(key).request("GET", ENDPOINTS)).status


async def test_a_token_made_or_revoked_at_one_worker_holds_at_once_on_another(deployment):
    customer = deployment.customer()
    here, there = (customer.via(worker) for worker in deployment.workers)
    for _ in range(10):
        token = await here.post(tokens_of(customer))
        assert await status_with(there, token["token"]) == 200
        await here.delete(f"{tokens_of(customer)}/{token['id']}")
        assert await status_with(there, token["token"]) == 401
        here, there = there, here


async def test_tokens_last_a_day_unless_told_and_are_listed_until_they_expire(deployment):
    customer = deployment.customer()
    first, second = [await customer.post(tokens_of(customer)) for _ in range(2)]
    brief = await customer.post(tokens_of(customer), {"expires_in": 0.05})
    assert abs(parse_time(first["expires_at"]) - time.time() - 86_400) < 600

    async def expired():
        return await status_with(customer, brief["token"]) == 401

    await until(expired)
    listed = await customer.list(tokens_of(customer), limit=1)
    assert [token["id"] for token in listed] == [second["id"], first["id"]]
    assert first["token"] not in str(listed)
    assert_problem(await customer.request("POST", SESSIONS, link_of(brief)), 410, "link")


async def test_a_link_is_no_token_works_once_and_ends_with_its_token(deployment):
    customer = deployment.customer()
    token = await customer.post(tokens_of(customer), {"read_only": True})
    assert token["portal_url"].startswith(f"{customer.url}/portal#link=")
    assert await status_with(customer, link_of(token)["link"]) == 401
    browsers = [customer.via(worker).with_key(None) for worker in deployment.workers] * 3
    replies = await asyncio.gather(*(b.request("POST", SESSIONS, link_of(token)) for b in browsers))
    assert sorted(reply.status for reply in replies) == [201] + [410] * 5
    session = next(reply.json for reply in replies if reply.status == 201)
    assert (session["customer_id"], session["read_only"]) == (customer.customer_id, True)
    assert await status_with(customer, session["token"]) == 200
    assert (await customer.with_key(session["token"]).request("POST", ENDPOINTS)).status == 403
    await customer.delete(f"{tokens_of(customer)}/{token['id']}")
    assert await status_with(customer, session["token"]) == 401


async def test_any_printable_text_is_a_customer_id(deployment):
    customer = deployment.customer(f"Zoë/{{a b}}%2F+{time.time()}")
    endpoint = await customer.create_endpoint(mode="pull")
    token = await customer.post(tokens_of(customer))
    [listed] = await customer.with_key(token["token"]).list(ENDPOINTS)
    assert (listed["id"], listed["customer_id"]) == (endpoint["id"], customer.customer_id)
    assert_problem(await customer.request("POST", "/v1/customers/a%0Ab/tokens"), 422, "customer_id")
