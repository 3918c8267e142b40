"""The test event."""

import time
from secrets import token_hex

from msgspec.structs import asdict

from hooklane.agents.sender.trials import RATE
from hooklane.pipeline.api.access import CUSTOMER, Call
from hooklane.pipeline.api.deliveries import AttemptView, attempt_view, require_enabled
from hooklane.pipeline.api.endpoints import ENDPOINT
from hooklane.schemas.delivery import Attempt
from hooklane.schemas.event import Event, Unusable, check
from hooklane.schemas.times import to_milliseconds
from hooklane.tables.web.forwarding import ANSWER_SECONDS
from hooklane.tables.web.problems import Problem, invalid, too_many, unavailable
from hooklane.tables.web.routes import Routes
from hooklane.tables.web.values import Input

SAMPLE = b'{"test":true}'

routes = Routes("Endpoints")


class Trial(Input):
    event_type: str = "hooklane.test"


class TrialAttempt(AttemptView):
    event_id: str


@routes.add("POST", ENDPOINT + "/test", CUSTOMER)
async def send_test_event(call: Call, endpoint_id: str, body: Trial) -> TrialAttempt:
    """Send a sample event to this endpoint alone, once, and show the attempt.

    Its object is the catalogue's example for `event_type`, if there is one. 409 for an endpoint
    that is disabled or in pull mode, or that is paused, unless the admin key asks.
    """
    service, endpoint = call.service, call.endpoint(endpoint_id)
    require_enabled(endpoint)
    if endpoint.mode == "pull":
        raise Problem(409, "mode: is pull, so there is no URL to test; publish an event instead")
    if service.directory.is_paused(endpoint) and not call.is_admin:
        raise Problem(409, "endpoint: is paused by the operator; ask again once it is resumed")
    call.require_lane(endpoint_id, service.settings.request_timeout + ANSWER_SECONDS)
    event, started_at = _sample(call, body.event_type), time.time()
    if not (answered := service.trials.send(endpoint, event)):
        limits = f"one at a time for an endpoint, and {RATE} a second for a customer"
        raise too_many(f"rate: test events go {limits}; slow down", 1)
    if (answer := await answered).ours:
        raise unavailable(f"the test event failed on our side: {answer.error}; try again")
    latency_ms = int((time.time() - started_at) * 1000)
    attempt = Attempt(started_at, answer.status, latency_ms, answer.error, answer.body)
    return TrialAttempt(**asdict(attempt_view(attempt)), event_id=event.id)


def _sample(call: Call, event_type: str) -> Event:
    created_ms = to_milliseconds(time.time())
    event = Event(f"evt_test_{token_hex(16)}", call.customer_id, event_type, created_ms, SAMPLE)
    try:
        check(event)
    except Unusable as error:
        raise invalid(f"event_{error}") from None
    if (entry := call.service.directory.event_type(event_type)) and entry.example:
        event.object = entry.example
    return event
