"""The other rows of the `endpoints` table that the API reads: tokens and the event types."""

from hashlib import sha256

import msgspec

from hooklane.schemas.codec import Codec
from hooklane.schemas.endpoint import key_part

TOKEN_PREFIX = "hlt_"  # noqa: S105


class Token(msgspec.Struct, array_like=True):
    id: str
    """Sorts by age."""
    customer_id: str
    created_at: float
    expires_at: float
    read_only: bool
    digests: list[bytes]
    """Of the token itself, and of the one that its link was redeemed for."""
    link_digest: bytes | None
    """None once the link is used."""


class EventType(msgspec.Struct, array_like=True):
    description: str
    example: bytes | None
    """JSON text."""


TOKENS = Codec(Token)
EVENT_TYPES = Codec(EventType)
POINTER = Codec(bytes)
"""A row that holds the key of another."""


def digest_of(secret: str) -> bytes:
    """Tokens and links are long and random, so a fast hash keeps them safe."""
    return sha256(secret.encode(errors="replace")).digest()


def token_key(customer_id: str, token_id: str = "") -> bytes:
    """The row of a `Token`; without an id, the prefix of all the customer's."""
    return b"t" + key_part(customer_id) + token_id.encode()


def bearer_key(digest: bytes) -> bytes:
    """Points to the token that a bearer of this secret holds."""
    return b"h" + digest


def link_key(digest: bytes) -> bytes:
    """Points to the token that an unused link stands for."""
    return b"k" + digest


def expiry_key(expires_at: float, token_id: str = "") -> bytes:
    """Points to a token, in the order of expiry."""
    return b"x" + int(expires_at + 1).to_bytes(8) + token_id.encode()


def event_type_key(name: str = "") -> bytes:
    return b"y" + name.encode()
