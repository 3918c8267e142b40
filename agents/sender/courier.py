"""Turns deliveries into signed requests, with each endpoint's current URL and secrets."""

import hashlib
from collections.abc import Callable, Sequence

import msgspec

from hooklane.agents.directory import Directory
from hooklane.agents.egress import Answer, Egress, Target
from hooklane.agents.lanes.batches import batch_body
from hooklane.agents.signing import Signer
from hooklane.schemas.delivery import Delivery
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.event import object_of

CACHED_ENDPOINTS = 131_072


class _Known(msgspec.Struct, gc=False):
    endpoint: Endpoint
    way: tuple[Target, Signer] | None = None


def message(endpoint: Endpoint, deliveries: Sequence[Delivery]) -> tuple[str, bytes]:
    """The `webhook-id` and the body."""
    bodies = [delivery.body or b"" for delivery in deliveries]
    if endpoint.body == "raw":
        bodies = [object_of(body) for body in bodies]
    if endpoint.mode != "batch":
        return deliveries[0].event_id, bodies[0]
    ids = ".".join(delivery.event_id for delivery in deliveries)
    return f"batch_{hashlib.sha256(ids.encode()).hexdigest()[:32]}", batch_body(bodies)


class Courier:
    def __init__(self, directory: Directory, egress: Egress, prefixes: Sequence[str]) -> None:
        self.egress = egress
        self._directory = directory
        self._prefixes = prefixes
        self._known: dict[str, _Known] = {}
        directory.on_endpoint.append(self._forget)

    def endpoint(self, endpoint_id: str) -> Endpoint | None:
        if known := self._known.get(endpoint_id):
            return known.endpoint
        if endpoint := self._directory.find(endpoint_id):
            if len(self._known) >= CACHED_ENDPOINTS:
                self._known.clear()
            self._known[endpoint_id] = _Known(endpoint)
        return endpoint

    def post(
        self,
        endpoint: Endpoint,
        deliveries: Sequence[Delivery],
        now: float,
        done: Callable[[Answer], None],
        apart: bool = False,
    ) -> None:
        target, signer = self._way(endpoint)
        message_id, body = message(endpoint, deliveries)
        self.egress.post(target, signer.headers(message_id, body, now), body, done, apart)

    def needs_handshake(self, endpoint: Endpoint) -> bool:
        """If it is posted to `apart`."""
        return self.egress.needs_handshake(self._way(endpoint)[0])

    def _way(self, endpoint: Endpoint) -> tuple[Target, Signer]:
        known = self._known.get(endpoint.id)
        if not known or known.endpoint is not endpoint:
            known = _Known(endpoint)
            if self.endpoint(endpoint.id) == endpoint:
                self._known[endpoint.id] = known
        known.way = known.way or self._prepare(endpoint)
        return known.way

    def _prepare(self, endpoint: Endpoint) -> tuple[Target, Signer]:
        credentials = self._directory.credentials(endpoint)
        target = self.egress.target(credentials.url or "", credentials.headers)
        return target, Signer(credentials.secrets, self._prefixes)

    def _forget(self, _customer_id: str, endpoint_id: str) -> None:
        self._known.pop(endpoint_id, None)
