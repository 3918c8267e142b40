"""An endpoint as the `endpoints` table stores it, and the keys of its rows."""

from typing import Literal

import msgspec
import xxhash

from hooklane.schemas.codec import Codec

Mode = Literal["push", "ordered", "batch", "pull"]
Scalar = str | int | float | bool | None

DEFAULT_CONCURRENCY = 10


class Credentials(msgspec.Struct, array_like=True):
    """The parts of an endpoint that are stored encrypted."""

    url: str | None
    headers: dict[str, str]
    secrets: list[tuple[str, float | None]]
    """Each with its expiry. The current one comes first, and has none."""

    def __repr__(self) -> str:
        return "Credentials(…)"


class Endpoint(msgspec.Struct, array_like=True, gc=False):
    id: str
    """Never passes to another customer, even after deletion: lanes and history go by it alone."""
    customer_id: str
    url: str | None
    """With its password masked."""
    event_types: list[str]
    sealed: bytes
    """Its `Credentials`."""
    created_at: float
    description: str = ""
    disabled_reason: str | None = None
    max_concurrency: int = DEFAULT_CONCURRENCY
    rate_limit: float | None = None
    filter: dict[str, list[Scalar]] | None = None
    notify_email: str | None = None
    signing: Literal["hmac", "ed25519"] = "hmac"
    body: Literal["envelope", "raw"] = "envelope"
    mode: Mode = "push"
    epoch: int = 0
    """Changes with the URL and on re-enabling, when past failures no longer count."""
    since_offset: int = 0
    """Set if a deleted endpoint had this id. Deliveries with a lower `table_offset` were its."""

    @property
    def history_id(self) -> str:
        return history_id(self.id, self.since_offset)


def history_id(endpoint_id: str, since_offset: int) -> str:
    """The endpoint's name in history, which no earlier one with its id had. Both sort alike."""
    return f"{endpoint_id}!{since_offset}" if since_offset else endpoint_id


def endpoint_id_of(name: str) -> str:
    """Undoes `history_id`."""
    return name.partition("!")[0]


ENDPOINTS = Codec(Endpoint)
CREDENTIALS = Codec(Credentials)
TEXT = Codec(str)
TIME = Codec(float)


def key_part(text: str) -> bytes:
    """Text inside a key. The length keeps one name's rows out of the range of another's."""
    data = text.encode()
    return len(data).to_bytes(2) + data


def endpoint_key(customer_id: str, endpoint_id: str = "") -> bytes:
    """The row of an `Endpoint`; without an id, the prefix of all the customer's."""
    return b"e" + key_part(customer_id) + endpoint_id.encode()


def split_endpoint_key(key: bytes) -> tuple[str, str]:
    end = 3 + int.from_bytes(key[1:3])
    return key[3:end].decode(), key[end:].decode()


def listing_key(endpoint: Endpoint) -> bytes:
    """The row that holds an endpoint's id as `TEXT`, in the order of creation."""
    created = int(endpoint.created_at * 1e6).to_bytes(8)
    return listing_prefix(endpoint.customer_id) + created + endpoint.id.encode()


def listing_prefix(customer_id: str) -> bytes:
    return b"l" + key_part(customer_id)


def owner_key(endpoint_id: str) -> bytes:
    """The row that names an endpoint's customer, as `TEXT`. It outlives the endpoint."""
    return b"i" + endpoint_id.encode()


def pause_key(customer_id: str = "", endpoint_id: str = "") -> bytes:
    """The row of a pause for everyone, a customer or one endpoint: the `TIME` when it began."""
    return b"p" + key_part(customer_id) + endpoint_id.encode()


def lane_number(endpoint_id: str, partitions: int) -> int:
    """The partition of an endpoint's lane, backlog, timers and history."""
    return xxhash.xxh3_64_intdigest(endpoint_id.encode()) % partitions
