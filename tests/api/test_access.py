"""These tests walk the route table, so a new route is covered as soon as it is added."""

import asyncio
import time

import pytest

from hooklane.pipeline.api import ROUTES
from hooklane.pipeline.api.access import ADMIN, CUSTOMER, MEMBER, PUBLISHER
from hooklane.tables.web.routes import PATH_PARAMETER
from hooklane.tables.web.values import fields_of
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS, PUBLISH_KEY
from tests.support.history import listed

OPEN_ROUTES = {"/v1/portal/sessions"}
"""The routes under /v1 that take no key."""


async def own_endpoint(customer):
    return (await customer.create_endpoint(mode="pull"))["id"]


async def own_delivery(customer):
    endpoint = await customer.create_endpoint(mode="pull")
    await customer.publish()
    return (await listed(customer, endpoint, 1))[0]["id"]


async def own_replay(customer):
    path = f"{ENDPOINTS}/{await own_endpoint(customer)}/replay"
    return (await customer.post(path, {"from": 0, "to": 1}))["id"]


OWNED = {"delivery_id": own_delivery, "replay_id": own_replay, "endpoint_id": own_endpoint}
"""For each parameter in the path of a customer's route, how a customer comes to own one."""

REQUIRED = {"from": 0, "to": int(time.time()), "event_types": ["*"]}
"""A valid value for each field that the body of such a route requires."""


def routes(keep):
    kept = [route for route in ROUTES if keep(route)]
    assert kept
    return pytest.mark.parametrize("route", kept, ids=lambda route: route.handler.__name__)


async def call(api, route, ids=None, **options):
    path = PATH_PARAMETER.sub(lambda name: ids[name[1]] if ids else "x", route.path)
    required = fields_of(route.body.kind).get("required", ()) if ids and route.body else ()
    body = {name: REQUIRED[name] for name in required} if route.body else None
    return await api.request(route.method, path, body, **options)


@routes(lambda route: route.path.startswith("/v1") and route.path not in OPEN_ROUTES)
async def test_a_route_refuses_a_missing_or_unknown_key(deployment, route):
    for key in (None, "k" * 40, "hlt_" + "k" * 43, "clé"):
        reply = await call(deployment.admin.with_key(key), route)
        assert_problem(reply, 401, "Authorization")
        assert reply.headers["WWW-Authenticate"] == "Bearer"


@routes(lambda route: route.access.needs_key and route.path != "/v1/events")
async def test_the_publish_key_can_only_publish(deployment, route):
    assert_problem(await call(deployment.admin.with_key(PUBLISH_KEY), route), 403)


@routes(
    lambda route: (
        route.access in (ADMIN, PUBLISHER) or route.path.startswith(("/v1/admin", "/v1/customers"))
    )
)
async def test_a_token_opens_none_of_the_operators_routes(deployment, route):
    assert_problem(await call(await deployment.customer().with_token(), route), 403)


@routes(lambda route: route.access.needs_key and (route.writes or route.method != "GET"))
async def test_a_read_only_token_changes_nothing(deployment, route):
    reader = await deployment.customer().with_token(read_only=True)
    assert_problem(await call(reader, route), 403, "Authorization")


@routes(lambda route: route.access is CUSTOMER)
async def test_the_admin_key_must_name_the_customer(deployment, route):
    assert_problem(await call(deployment.admin, route), 422, "Hooklane-Customer")


@routes(lambda route: route.access in (CUSTOMER, MEMBER) and "{" in route.path)
async def test_another_customers_id_is_a_404(deployment, route):
    owner, other = deployment.customer(), deployment.customer()
    ids = {name: await OWNED[name](owner) for name in PATH_PARAMETER.findall(route.path)}
    before = await owner.list(ENDPOINTS)
    posing = {"Hooklane-Customer": owner.customer_id}
    for worker in deployment.workers:
        assert_problem(await call(other.via(worker), route, ids), 404)
        token = await other.via(worker).with_token()
        assert_problem(await call(token, route, ids, headers=posing), 404)
    assert await owner.list(ENDPOINTS) == before
    assert (await call(owner, route, ids)).status not in (401, 403, 404, 500)


@routes(
    lambda route: (
        route.access in (CUSTOMER, MEMBER) and route.method == "GET" and "{" not in route.path
    )
)
async def test_a_list_holds_nothing_of_another_customer(deployment, route):
    owner = deployment.customer()
    ids = [await own(owner) for own in OWNED.values()]
    lookalike = deployment.customer(owner.customer_id[:-1])
    reply = await call(await lookalike.with_token(read_only=True), route)
    assert reply.status in (200, 422)
    assert [owned for owned in ids if owned.encode() in reply.body] == []


async def test_a_customers_rate_is_limited_and_no_others(deploy):
    deployment = await deploy(api_rate_limit="0.001")
    customer = deployment.customer()
    callers = [await customer.with_token() for _ in range(3)]
    replies = await asyncio.gather(*(api.request("GET", ENDPOINTS) for api in callers))
    served, *refused = sorted(replies, key=lambda reply: reply.status)
    assert served.status == 200
    for reply in refused:
        assert_problem(reply, 429, "rate")
        assert int(reply.headers["Retry-After"]) > 1
    assert await (await deployment.customer().with_token()).list(ENDPOINTS) == []
