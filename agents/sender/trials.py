"""Test events: one request to one endpoint, outside its lane, its health and its history."""

import asyncio
import time

from hooklane.agents.egress import Answer
from hooklane.agents.sender.courier import Courier
from hooklane.schemas.delivery import fresh_delivery
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.event import Event
from hooklane.tables.web.limits import RateLimiter

RATE = 5
"""A second, for a customer on a worker."""
IN_FLIGHT = 10
"""The same, and one of them for each endpoint."""


class Trials:
    def __init__(self, courier: Courier) -> None:
        self._courier = courier
        self._rate = RateLimiter(RATE)
        self._in_flight: dict[str, str] = {}
        """The customer of each endpoint."""

    def send(self, endpoint: Endpoint, event: Event) -> asyncio.Future[Answer] | None:
        """None if it would be one too many."""
        customer_id, in_flight = endpoint.customer_id, self._in_flight
        busy = endpoint.id in in_flight or [*in_flight.values()].count(customer_id) >= IN_FLIGHT
        if busy or self._rate.wait_seconds(customer_id, time.monotonic()):
            return None
        answered: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()

        def done(answer: Answer) -> None:
            del in_flight[endpoint.id]
            if not answered.cancelled():
                answered.set_result(answer)

        self._courier.post(endpoint, [fresh_delivery(event, b"", 0)], time.time(), done)
        in_flight[endpoint.id] = customer_id
        return answered
