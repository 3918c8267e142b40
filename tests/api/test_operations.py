import json
import uuid

from hooklane.schemas.event import decode
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until


async def test_deleting_a_customer_ends_its_endpoints_and_tokens_alone(deployment):
    customer = await deployment.customer().with_token()
    neighbour = await deployment.customer(customer.customer_id + "2").with_token()
    for api in (customer, neighbour):
        await api.create_endpoint(mode="pull")
    await deployment.admin.delete(f"/v1/customers/{customer.customer_id}")
    assert_problem(await customer.via(deployment.workers[1]).request("GET", ENDPOINTS), 401)
    assert await deployment.customer(customer.customer_id).list(ENDPOINTS) == []
    assert len(await neighbour.list(ENDPOINTS)) == 1


async def test_each_pause_is_ended_by_its_own_resume(deployment):
    admin, customer = deployment.admin, deployment.customer()
    one, _ = [(await customer.create_endpoint(mode="pull"))["id"] for _ in range(2)]

    async def paused():
        return [endpoint["paused"] for endpoint in await customer.list(ENDPOINTS)][::-1]

    await admin.post("/v1/admin/pause", {"endpoint_id": one})
    assert await paused() == [True, False]
    assert (await customer.post("/v1/admin/pause"))["customer_id"] == customer.customer_id
    assert await paused() == [True, True]
    pauses = await admin.list("/v1/admin/pauses")
    own = [pause["endpoint_id"] for pause in pauses if pause["customer_id"] == customer.customer_id]
    assert own == [None, one]
    await admin.post("/v1/admin/resume", {"customer_id": customer.customer_id})
    assert await paused() == [True, False]
    await admin.post("/v1/admin/resume", {"endpoint_id": one})
    assert await paused() == [False, False]


async def test_a_mistaken_scope_never_pauses_everyone(deployment):
    for scope, status in (({"customer": "a"}, 422), ({"customer_id": ""}, 422)):
        assert_problem(await deployment.admin.request("POST", "/v1/admin/pause", scope), status)
    unknown = await deployment.admin.request("POST", "/v1/admin/pause", {"endpoint_id": "none"})
    assert_problem(unknown, 404, "endpoint_id")


async def test_the_catalogue_keeps_an_example_as_written(deployment):
    admin, name = deployment.admin, f"order.{uuid.uuid4().hex}"
    path = f"/v1/event_types/{name}"
    await admin.put(path, b'{"description": "An order", "example": {"z":1.10, "a":[]}}')
    reader = await deployment.customer().with_token(read_only=True)
    assert b'{"z":1.10, "a":[]}' in (await reader.request("GET", "/v1/event_types")).body
    assert_problem(await admin.request("PUT", "/v1/event_types/order.*"), 422, "name")
    await admin.delete(path)
    assert name not in [entry["name"] for entry in await admin.list("/v1/event_types")]


async def test_each_change_is_an_event_that_says_who_made_it(deployment):
    customer = await deployment.customer().with_token()
    [token] = await deployment.admin.list(f"/v1/customers/{customer.customer_id}/tokens")
    path = f"{ENDPOINTS}/{(await customer.create_endpoint(mode='pull'))['id']}"
    await customer.patch(path, {"description": "new"})
    await customer.post(f"{path}/rotate_secret")
    await deployment.customer(customer.customer_id).delete(path)
    expected = [
        ("endpoint.created", token["id"]),
        ("endpoint.deleted", "admin"),
        ("endpoint.secret_rotated", token["id"]),
        ("endpoint.updated", token["id"]),
        ("token.created", "admin"),
    ]

    async def trail():
        records = await deployment.records(deployment.settings.topics.events)
        name = customer.customer_id.encode()
        events = [decode(r.value, {}) for r in records if name in (r.value or b"")]
        assert {event.customer_id for event in events} <= {"hooklane"}
        found = {(event.type, json.loads(event.object)["actor"]) for event in events}
        return len(found) >= len(expected) and sorted(found)

    assert await until(trail) == expected
