"""The global table of endpoints, as every worker reads it. Only the registrar writes it."""

from collections.abc import Callable, Sequence

from hooklane.agents.keyring import Keyring
from hooklane.schemas.endpoint import (
    CREDENTIALS,
    ENDPOINTS,
    TEXT,
    Credentials,
    Endpoint,
    endpoint_key,
    owner_key,
    pause_key,
    split_endpoint_key,
)
from hooklane.schemas.grants import EVENT_TYPES, POINTER, TOKENS, EventType, Token, event_type_key
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.disk import Change
from hooklane.tables.store import Store
from hooklane.tables.table import GlobalTable


class Directory:
    """Read it after `table.catch_up()` or `table.reach(0, offset)`."""

    def __init__(self, app: App, topic: Topic, keyring: Keyring) -> None:
        self.table = GlobalTable(app, "endpoints", topic)
        self.table.listeners.append(self._changed)
        self.keyring = keyring
        self.on_endpoint: list[Callable[[str, str], None]] = []
        """Told the customer and id of each endpoint that was created, changed or deleted."""
        self.on_pause: list[Callable[[], None]] = []
        self._pauses: set[bytes] | None = None

    @property
    def rows(self) -> Store:
        return self.table.store(0)

    def endpoint(self, customer_id: str, endpoint_id: str) -> Endpoint | None:
        row = self.rows.get(endpoint_key(customer_id, endpoint_id))
        return ENDPOINTS.decode(row) if row else None

    def endpoints(self, customer_id: str) -> list[Endpoint]:
        return [ENDPOINTS.decode(r) for _, r in self.rows.scan_prefix(endpoint_key(customer_id))]

    def find(self, endpoint_id: str) -> Endpoint | None:
        """Any customer's endpoint, so never on a customer's behalf."""
        owner = self.rows.get(owner_key(endpoint_id))
        return self.endpoint(TEXT.decode(owner), endpoint_id) if owner else None

    def credentials(self, endpoint: Endpoint) -> Credentials:
        return CREDENTIALS.decode(self.keyring.open(endpoint.sealed, endpoint.id))

    def token(self, pointer_key: bytes, now: float) -> Token | None:
        """The unexpired token that a `bearer_key` or a `link_key` leads to."""
        pointer = self.rows.get(pointer_key)
        row = pointer and self.rows.get(POINTER.decode(pointer))
        token = TOKENS.decode(row) if row else None
        return token if token and now < token.expires_at else None

    def event_type(self, name: str) -> EventType | None:
        row = self.rows.get(event_type_key(name))
        return EVENT_TYPES.decode(row) if row else None

    def is_paused(self, endpoint: Endpoint) -> bool:
        if self._pauses is None:
            self._pauses = {key for key, _ in self.rows.scan_prefix(b"p")}
        customer_id = endpoint.customer_id
        return bool(self._pauses) and not self._pauses.isdisjoint(
            (pause_key(), pause_key(customer_id), pause_key(customer_id, endpoint.id))
        )

    def _changed(self, changes: Sequence[Change]) -> None:
        if any(key.startswith(b"p") for key, _ in changes):
            self._pauses = None
            for on_pause in self.on_pause:
                on_pause()
        for key, _ in changes:
            if key.startswith(b"e"):
                names = split_endpoint_key(key)
                for on_endpoint in self.on_endpoint:
                    on_endpoint(*names)
