"""Standard Webhooks signatures: `v1` is HMAC-SHA256 and `v1a` is Ed25519."""

import binascii
import hmac
import math
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from secrets import token_bytes
from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

Kind = Literal["hmac", "ed25519"]

TOLERANCE_SECONDS = 300
MIN_HMAC_BYTES, MAX_HMAC_BYTES = 16, 256

_HMAC, _PRIVATE, _PUBLIC = "whsec_", "whsk_", "whpk_"
_BLOCK_BYTES = 64
_INNER_PAD = bytes(byte ^ 0x36 for byte in range(256))
_OUTER_PAD = bytes(byte ^ 0x5C for byte in range(256))


class _HmacKey:
    """RFC 2104 on keys padded once: `hmac.digest` spends longer setting up than hashing."""

    __slots__ = ("_inner", "_outer")

    def __init__(self, secret: str) -> None:
        key = _decode(secret, _HMAC)
        if not MIN_HMAC_BYTES <= len(key) <= MAX_HMAC_BYTES:
            raise ValueError(
                f"the secret must be {_HMAC} and the base64 of "
                f"{MIN_HMAC_BYTES} to {MAX_HMAC_BYTES} bytes, not of {len(key)}"
            )
        block = (sha256(key).digest() if len(key) > _BLOCK_BYTES else key).ljust(
            _BLOCK_BYTES, b"\0"
        )
        self._inner = block.translate(_INNER_PAD)
        self._outer = block.translate(_OUTER_PAD)

    def sign(self, content: bytes) -> bytes:
        digest = sha256(self._outer + sha256(self._inner + content).digest()).digest()
        return b"v1," + binascii.b2a_base64(digest, newline=False)


class _Ed25519Key:
    __slots__ = ("_key",)

    def __init__(self, secret: str) -> None:
        raw = _decode(secret, _PRIVATE) if secret.startswith(_PRIVATE) else b""
        if len(raw) not in (32, 64):
            raise ValueError(f"the secret must be {_PRIVATE} and the base64 of 32 or 64 bytes")
        self._key = Ed25519PrivateKey.from_private_bytes(raw[:32])
        if raw[32:] not in (b"", self.public_bytes()):
            raise ValueError("the secret's last 32 bytes must be the public key of its first 32")

    def public_bytes(self) -> bytes:
        return self._key.public_key().public_bytes_raw()

    def sign(self, content: bytes) -> bytes:
        return b"v1a," + b64encode(self._key.sign(content))


class Signer:
    """Signs for one endpoint, with each of its secrets until that one's expiry, if it has any."""

    __slots__ = ("_keys", "_lines")

    def __init__(
        self, secrets: Sequence[tuple[str, float | None]], prefixes: Sequence[str]
    ) -> None:
        self._keys = tuple(
            (
                _Ed25519Key(secret) if secret.startswith(_PRIVATE) else _HmacKey(secret),
                math.inf if expires_at is None else expires_at,
            )
            for secret, expires_at in secrets
        )
        self._lines = _header_lines(tuple(prefixes))

    def headers(self, message_id: str, body: bytes, now: float) -> bytes:
        """The id, timestamp and signature lines for each prefix."""
        identifier, timestamp = message_id.encode(), b"%d" % now
        content = b".".join((identifier, timestamp, body))
        signatures = b""
        for key, expires_at in self._keys:
            if now < expires_at:
                signatures += b" " + key.sign(content)
        template, sets = self._lines
        return template % ((identifier, timestamp, signatures) * sets)


def new_secret(kind: Kind) -> str:
    return (_HMAC if kind == "hmac" else _PRIVATE) + b64encode(token_bytes(32)).decode()


def check_secret(secret: str, kind: Kind) -> None:
    """Like the verifying libraries, take an HMAC secret without its prefix or its padding."""
    (_HmacKey if kind == "hmac" else _Ed25519Key)(secret)


def public_key(secret: str) -> str:
    return _PUBLIC + b64encode(_Ed25519Key(secret).public_bytes()).decode()


def verify(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    """Raise `ValueError` unless the request is recent and signed for this secret or public key."""
    lowered = {name.lower(): value for name, value in headers.items()}
    prefix = "svix" if "svix-id" in lowered and "webhook-id" not in lowered else "webhook"
    try:
        message_id, timestamp, signatures = (
            lowered[f"{prefix}-{part}"].encode(errors="replace")
            for part in ("id", "timestamp", "signature")
        )
    except KeyError as missing:
        raise ValueError(f"the header {missing.args[0]} is missing") from None
    if not timestamp.isdigit() or len(timestamp) > 20:
        raise ValueError("the timestamp is not a whole number of seconds")
    if abs(now - int(timestamp)) > TOLERANCE_SECONDS:
        raise ValueError("the timestamp is more than five minutes off")
    content = b".".join((message_id, timestamp, body))
    if not any(_matches(secret, signature, content) for signature in signatures.split()):
        raise ValueError("no signature matches the secret")


def _matches(secret: str, signature: bytes, content: bytes) -> bool:
    if not secret.startswith(_PUBLIC):
        return hmac.compare_digest(_HmacKey(secret).sign(content), signature)
    key = Ed25519PublicKey.from_public_bytes(_decode(secret, _PUBLIC))
    version, _, encoded = signature.partition(b",")
    with suppress(InvalidSignature, binascii.Error):
        key.verify(b64decode(encoded), content)
        return version == b"v1a"
    return False


def _decode(secret: str, prefix: str) -> bytes:
    text = secret.removeprefix(prefix).rstrip("=")
    try:
        return b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise ValueError(
            f"the secret must be {prefix} followed by base64 (A-Z, a-z, 0-9, + and /), "
            "with no spaces"
        ) from None


@cache
def _header_lines(prefixes: tuple[str, ...]) -> tuple[bytes, int]:
    """One template, shared by all signers, and how many sets of lines it has."""
    lines = "{0}-id: %b\r\n{0}-timestamp: %b\r\n{0}-signature:%b\r\n"
    return "".join(map(lines.format, prefixes)).encode(), len(prefixes)
