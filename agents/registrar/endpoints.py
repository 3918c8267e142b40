"""The rules for endpoints and their secrets."""

from typing import Any

from msgspec.structs import replace

from hooklane.agents.egress.urls import check_headers, mask_url
from hooklane.agents.keyring import MissingKey, key_id_of
from hooklane.agents.registrar.commands import (
    OVERLAP_SECONDS,
    AutoDisable,
    Create,
    Delete,
    Patch,
    Refused,
    Rewrap,
    Rotate,
)
from hooklane.agents.registrar.ledger import Ledger, rule
from hooklane.agents.signing import check_secret
from hooklane.schemas.codec import Codec
from hooklane.schemas.endpoint import (
    CREDENTIALS,
    ENDPOINTS,
    TEXT,
    Credentials,
    Endpoint,
    endpoint_key,
    key_part,
    listing_key,
    owner_key,
    pause_key,
)
from hooklane.schemas.event import RESERVED_CUSTOMER

MASK = "***"
"""Stands for a header's value, in answers and in what is sent back."""
MAX_SECRETS = 16
DISABLED_BY_HAND = "manual"
NO_SUCH_ENDPOINT = "id: this customer has no such endpoint; list its endpoints for their ids"

_PLAIN_FIELDS = (
    "event_types",
    "description",
    "max_concurrency",
    "rate_limit",
    "filter",
    "notify_email",
    "signing",
    "body",
    "mode",
)
_counts = Codec(int)


@rule.register
def create(command: Create, ledger: Ledger) -> None:
    customer_id, endpoint_id = command.customer_id, command.endpoint_id
    owner = ledger.get(owner_key(endpoint_id))
    if owner and (
        TEXT.decode(owner) != customer_id or ledger.get(endpoint_key(customer_id, endpoint_id))
    ):
        raise Refused("conflict", "id: is taken; choose another")
    if _count(ledger, customer_id) >= ledger.max_endpoints:
        raise Refused(
            "invalid",
            f"endpoints: a customer may have {ledger.max_endpoints} (HOOKLANE_MAX_ENDPOINTS); "
            "delete one first",
        )
    created_at = ledger.now if command.created_at is None else command.created_at
    endpoint, credentials = _with_fields(
        Endpoint(endpoint_id, customer_id, None, [], b"", created_at, "", command.disabled_reason),
        Credentials(None, {}, [(command.secret, None), *command.old_secrets]),
        command.fields,
    )
    _check_secret(command.secret, endpoint)
    endpoint.epoch = ledger.next_epoch()
    endpoint.since_offset = ledger.table_offset + 1 if owner else 0
    ledger.put(owner_key(endpoint_id), TEXT.encode(customer_id))
    _store(ledger, endpoint, credentials)
    ledger.put(listing_key(endpoint), TEXT.encode(endpoint_id))
    _count(ledger, customer_id, +1)
    _audit(ledger, "endpoint.created", endpoint)


@rule.register
def patch(command: Patch, ledger: Ledger) -> None:
    old = find(ledger, command.customer_id, command.endpoint_id)
    old_credentials = _open(ledger, old)
    new, credentials = _with_fields(old, old_credentials, command.fields)
    spare = command.spare_secret if new.signing != old.signing else None
    secret = command.fields.get("secret") or spare or credentials.secrets[0][0]
    _check_secret(secret, new)
    if rotated := secret != credentials.secrets[0][0]:
        credentials.secrets = _rotated(credentials, secret, None, ledger.now)
    differences = {
        # As text, because a filter's true is not its 1.
        **{name: repr(getattr(new, name)) != repr(getattr(old, name)) for name in _PLAIN_FIELDS},
        "url": credentials.url != old_credentials.url,
        "headers": credentials.headers != old_credentials.headers,
        "disabled": new.disabled_reason != old.disabled_reason,
    }
    changed = [name for name, differs in differences.items() if differs]
    if differences["url"] or (old.disabled_reason and not new.disabled_reason):
        new.epoch = ledger.next_epoch()
    if changed or rotated:
        _store(ledger, new, credentials)
    if changed:
        _audit(ledger, "endpoint.updated", new, fields=changed)
    if rotated:
        _audit(ledger, "endpoint.secret_rotated", new)
    if new.disabled_reason and not old.disabled_reason:
        _audit(ledger, "endpoint.disabled", new, reason=new.disabled_reason)


@rule.register
def rotate(command: Rotate, ledger: Ledger) -> float:
    """Returns when the replaced secret stops signing."""
    endpoint = find(ledger, command.customer_id, command.endpoint_id)
    _check_secret(command.secret, endpoint)
    credentials = _open(ledger, endpoint)
    credentials.secrets = _rotated(credentials, command.secret, command.expires_in, ledger.now)
    _store(ledger, endpoint, credentials)
    _audit(ledger, "endpoint.secret_rotated", endpoint)
    return next((until for _, until in credentials.secrets if until), ledger.now)


@rule.register
def auto_disable(command: AutoDisable, ledger: Ledger) -> None:
    endpoint = find(ledger, command.customer_id, command.endpoint_id)
    if endpoint.epoch != command.epoch or endpoint.disabled_reason:
        return
    endpoint.disabled_reason = command.reason
    ledger.put(endpoint_key(endpoint.customer_id, endpoint.id), ENDPOINTS.encode(endpoint))
    if endpoint.customer_id != RESERVED_CUSTOMER:  # A notice never causes another.
        _audit(ledger, "endpoint.disabled", endpoint, reason=command.reason)


@rule.register
def rewrap(command: Rewrap, ledger: Ledger) -> float:
    """Returns how many endpoints were under another key."""
    if command.key_id != ledger.keyring.ids[0]:
        raise Refused(
            "conflict", "keys: the workers differ in their first master key; give all the same list"
        )
    rows = (ledger.get(endpoint_key(*names)) for names in command.endpoints)
    stored = (ENDPOINTS.decode(row) for row in rows if row)
    opened = [(e, _open(ledger, e)) for e in stored if key_id_of(e.sealed) != command.key_id]
    for endpoint, credentials in opened:
        _store(ledger, endpoint, credentials)
    if opened:
        ledger.audit("keys.rewrapped", None, key_id=command.key_id.hex(), endpoints=len(opened))
    return len(opened)


@rule.register
def delete(command: Delete, ledger: Ledger) -> None:
    remove(ledger, find(ledger, command.customer_id, command.endpoint_id))


def find(ledger: Ledger, customer_id: str, endpoint_id: str) -> Endpoint:
    if row := ledger.get(endpoint_key(customer_id, endpoint_id)):
        return ENDPOINTS.decode(row)
    raise Refused("missing", NO_SUCH_ENDPOINT)


def remove(ledger: Ledger, endpoint: Endpoint) -> None:
    ledger.put(listing_key(endpoint), None)
    ledger.put(endpoint_key(endpoint.customer_id, endpoint.id), None)
    if ledger.get(pause := pause_key(endpoint.customer_id, endpoint.id)):
        ledger.put(pause, None)
    ledger.count_key_use(endpoint.sealed, -1)
    _count(ledger, endpoint.customer_id, -1)
    _audit(ledger, "endpoint.deleted", endpoint)


def _with_fields(
    old: Endpoint, credentials: Credentials, fields: dict[str, Any]
) -> tuple[Endpoint, Credentials]:
    new = replace(old, **{name: fields[name] for name in _PLAIN_FIELDS if name in fields})
    url = fields.get("url", None if new.mode == "pull" else credentials.url)
    if url and url == old.url:
        url = credentials.url
    elif url and url == mask_url(url) and f"{MASK}@" in url.split("/")[2]:
        raise Refused("invalid", f"url: has {MASK} for its password; write the password out")
    if new.mode == "pull" and url:
        raise Refused("invalid", "url: an endpoint in pull mode has none; leave it out")
    if new.mode != "pull" and not url:
        raise Refused("invalid", "url: is required, unless mode is pull")
    if new.body == "raw" and new.mode in ("batch", "pull"):
        raise Refused("invalid", f"body: {new.mode} mode carries envelopes; use envelope")
    new.url = url and mask_url(url)
    if "disabled" in fields:
        reason = old.disabled_reason or DISABLED_BY_HAND
        new.disabled_reason = reason if fields["disabled"] else None
    headers = credentials.headers
    if "headers" in fields:
        headers = _unmasked(fields["headers"] or {}, headers)
    return new, Credentials(url, headers, credentials.secrets)


def _unmasked(given: dict[str, str], stored: dict[str, str]) -> dict[str, str]:
    known = {name.lower(): value for name, value in stored.items()}
    try:
        headers = {n: known[n.lower()] if value == MASK else value for n, value in given.items()}
        check_headers(headers, ())
    except KeyError:
        raise Refused("invalid", f"headers: a new one has {MASK} for its value; write it") from None
    except ValueError as error:
        raise Refused("invalid", f"headers: {str(error)[:200]}") from None
    return headers


def _rotated(
    credentials: Credentials, secret: str, expires_in: float | None, now: float
) -> list[tuple[str, float | None]]:
    """Each replaced secret keeps its own expiry, unless `expires_in` is 0 and ends them all."""
    ends_at = now + (OVERLAP_SECONDS if expires_in is None else expires_in)
    replaced = [(old, until or ends_at) for old, until in credentials.secrets if old != secret]
    signing = [(old, until) for old, until in replaced if until > now and expires_in != 0]
    if len(signing) >= MAX_SECRETS:
        raise Refused(
            "invalid",
            f"expires_in: {MAX_SECRETS} secrets are signing already; "
            "wait for one to expire, or rotate with expires_in 0 to end them all",
        )
    return [(secret, None), *signing]


def _check_secret(secret: str, endpoint: Endpoint) -> None:
    try:
        check_secret(secret, endpoint.signing)
    except ValueError as error:
        raise Refused("invalid", f"secret: {error}") from None


def _open(ledger: Ledger, endpoint: Endpoint) -> Credentials:
    try:
        return CREDENTIALS.decode(ledger.keyring.open(endpoint.sealed, endpoint.id))
    except MissingKey as error:
        raise Refused("unreadable", str(error)) from None


def _store(ledger: Ledger, endpoint: Endpoint, credentials: Credentials) -> None:
    if endpoint.sealed:
        ledger.count_key_use(endpoint.sealed, -1)
    endpoint.sealed = ledger.keyring.seal(CREDENTIALS.encode(credentials), endpoint.id)
    ledger.count_key_use(endpoint.sealed, +1)
    ledger.put(endpoint_key(endpoint.customer_id, endpoint.id), ENDPOINTS.encode(endpoint))


def _count(ledger: Ledger, customer_id: str, step: int = 0) -> int:
    """How many endpoints the customer has, after a step."""
    key = b"n" + key_part(customer_id)
    count = (_counts.decode(row) if (row := ledger.get(key)) else 0) + step
    if step:
        ledger.put(key, _counts.encode(count) if count else None)
    return count


def _audit(ledger: Ledger, kind: str, endpoint: Endpoint, **facts: object) -> None:
    """Without the URL, whose path or query may be a secret too."""
    names = {"customer_id": endpoint.customer_id, "endpoint_id": endpoint.id}
    ledger.audit(kind, endpoint.id, **names, **facts)
