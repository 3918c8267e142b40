"""What the API says of an endpoint, once it says what a test waits for."""

from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until


def path(endpoint, rest=""):
    return f"{ENDPOINTS}/{endpoint['id']}{rest}"


async def deliveries(customer, endpoint, status, count):
    async def listed():
        found = await customer.list(path(endpoint, "/deliveries"), status=status, limit=250)
        return len(found) == count and found

    return await until(listed)


async def shows(customer, route, **fields):
    async def shown():
        view = await customer.get(route)
        return fields.items() <= view.items() and view

    return await until(shown)
