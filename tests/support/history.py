"""Reading an endpoint's history through the API."""

from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until


def path_of(endpoint, rest):
    return f"{ENDPOINTS}/{endpoint['id']}/{rest}"


async def listed(customer, endpoint, count, **query):
    """Wait until the list holds this many deliveries, and return them."""

    async def whole():
        found = await customer.list(path_of(endpoint, "deliveries"), **{"limit": 250} | query)
        return len(found) >= count and found

    found = await until(whole)
    assert len(found) == count
    return found


async def shown(customer, delivery, **fields):
    """Wait until the delivery has these fields, and return it in full."""

    async def matching():
        detail = await customer.get(f"/v1/deliveries/{delivery['id']}")
        return fields.items() <= detail.items() and detail

    return await until(matching)


async def completed(api, replay, timeout=60):
    async def done():
        view = await api.get(f"/v1/replays/{replay['id']}")
        return view["status"] == "completed" and view

    return await until(done, timeout)


def event_ids(deliveries):
    return [delivery["event_id"] for delivery in deliveries]
