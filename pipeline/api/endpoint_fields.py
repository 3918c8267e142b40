"""The settable fields of an endpoint, and the commands that they make once checked.

Rules that depend on what is stored, such as a secret fitting `signing`, are the registrar's.
"""

import re
from collections.abc import Callable
from secrets import token_hex
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from hooklane.agents.egress.urls import check_headers, check_url
from hooklane.agents.registrar.commands import Create, Patch
from hooklane.agents.signing import Kind, new_secret
from hooklane.pipeline.settings import Settings
from hooklane.schemas.endpoint import DEFAULT_CONCURRENCY, Mode, Scalar
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.values import Input

MAX_FILTER_BYTES = 16_384

_ID = "[A-Za-z0-9_-]{1,64}"
_POINTER = re.compile(r"(/([^~/]|~[01])*)*")
_MAIL_ADDRESS = re.compile(r"[\w.'+=-]{1,64}@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)

Url = Annotated[
    str, Meta(description="HTTPS, with a public DNS name.", examples=["https://example.com/hooks"])
]
EventTypes = Annotated[
    list[Annotated[str, Meta(min_length=1, max_length=256)]],
    Meta(
        min_length=1,
        max_length=256,
        description="A list of exact names, prefixes such as invoice.*, or * for all.",
        examples=[["invoice.*"]],
    ),
]
Secret = Annotated[
    str,
    Meta(
        min_length=1,
        max_length=512,
        description="whsec_ and base64, or whsk_ and base64 for Ed25519.",
    ),
]
Headers = Annotated[dict[str, str], Meta(description="A map of names to values, to send along.")]
Concurrency = Annotated[int, Meta(ge=1, description="The most requests in flight, from 1.")]
Rate = Annotated[
    float, Meta(ge=1e-6, le=1e6, description="Requests a second, such as 0.5; null for no limit.")
]
Filter = Annotated[
    dict[str, Annotated[list[Scalar], Meta(min_length=1)]],
    Meta(
        max_length=32,
        description='A map of JSON pointers to lists of allowed values: {"/currency": ["eur"]}.',
    ),
]
MailAddress = Annotated[str, Meta(max_length=254, description="One mail address, for notices.")]
EndpointId = Annotated[
    str, Meta(pattern=f"^{_ID}$", description="With the admin key only: an id to keep.")
]


class EndpointChange(Input, kw_only=True):
    """What is left out stays. Null clears a field."""

    url: Url | UnsetType | None = UNSET
    event_types: EventTypes | UnsetType = UNSET
    description: Annotated[str, Meta(max_length=1024)] | UnsetType | None = UNSET
    secret: Secret | UnsetType | None = UNSET
    headers: Headers | UnsetType | None = UNSET
    max_concurrency: Concurrency | UnsetType = UNSET
    rate_limit: Rate | UnsetType | None = UNSET
    filter: Filter | UnsetType | None = UNSET
    notify_email: MailAddress | UnsetType | None = UNSET
    signing: Kind | UnsetType = UNSET
    body: Literal["envelope", "raw"] | UnsetType = UNSET
    mode: Mode | UnsetType = UNSET
    disabled: bool | UnsetType = UNSET


class NewEndpoint(EndpointChange, kw_only=True):
    """`url` is required, unless `mode` is `pull`."""

    event_types: EventTypes
    id: EndpointId | UnsetType = UNSET


def create_command(settings: Settings, customer_id: str, new: NewEndpoint) -> Create:
    """Raises a `Problem` for a value that is refused, as `patch_command` does."""
    fields = _checked(settings, new)
    fields.setdefault("max_concurrency", min(DEFAULT_CONCURRENCY, settings.max_concurrency))
    endpoint_id = fields.pop("id", None) or f"ep_{token_hex(12)}"
    secret = fields.pop("secret", None) or new_secret(fields.get("signing", "hmac"))
    return Create(customer_id, endpoint_id, fields, secret)


def patch_command(
    settings: Settings, customer_id: str, endpoint_id: str, change: EndpointChange
) -> Patch:
    spare = None if change.signing is UNSET else new_secret(change.signing)
    return Patch(customer_id, endpoint_id, _checked(settings, change), spare)


def _checked(settings: Settings, given: EndpointChange) -> dict[str, Any]:
    checks: dict[str, Callable[[Any], None]] = {
        "id": _check_id,
        "url": lambda url: check_url(url, settings.allow_networks),
        "event_types": _check_event_types,
        "headers": lambda headers: check_headers(headers, settings.header_prefixes),
        "max_concurrency": lambda count: _check_concurrency(count, settings.max_concurrency),
        "filter": _check_filter,
        "notify_email": _check_mail_address,
    }
    fields = {k: v for k, v in msgspec.structs.asdict(given).items() if v is not UNSET}
    for name, check in checks.items():
        try:
            if fields.get(name) is not None:
                check(fields[name])
        except ValueError as error:
            raise invalid(f"{name}: {str(error)[:300]}") from None
    for name, cleared in (("description", ""), ("filter", None)):
        if name in fields:
            fields[name] = fields[name] or cleared
    return fields


def _check_id(endpoint_id: str) -> None:
    if not re.fullmatch(_ID, endpoint_id):
        raise ValueError("must be 1 to 64 of A-Z a-z 0-9 _ -")


def _check_event_types(patterns: list[str]) -> None:
    for pattern in patterns:
        name = pattern.removesuffix(".*")
        if pattern != "*" and (not name or "*" in name or not name.isprintable()):
            raise ValueError(
                f"{pattern[:64]!r} matches nothing; use an exact name, "
                "a prefix such as invoice.*, or * for all"
            )


def _check_concurrency(count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"is over the limit; use at most {most}")


def _check_filter(allowed: dict[str, list[Scalar]]) -> None:
    if len(msgspec.json.encode(allowed)) > MAX_FILTER_BYTES:
        raise ValueError(f"is too long; use at most {MAX_FILTER_BYTES} bytes of JSON")
    for pointer, values in allowed.items():
        if not _POINTER.fullmatch(pointer):
            raise ValueError(
                f"{pointer[:64]!r} is no JSON pointer; write it like /customer/country, "
                "with ~0 for ~ and ~1 for /"
            )
        if any(isinstance(value, int) and not -(2**63) <= value < 2**64 for value in values):
            raise ValueError(f"{pointer[:64]!r} has a number past 64 bits; use a smaller one")


def _check_mail_address(address: str) -> None:
    if not _MAIL_ADDRESS.fullmatch(address):
        raise ValueError("must be one mail address in ASCII, such as ops@example.com")
