"""An endpoint as a line of an import or export holds it, and the commands that it makes."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta

from hooklane.agents.registrar.commands import Command, SetPause
from hooklane.agents.registrar.endpoints import MAX_SECRETS
from hooklane.agents.signing import check_secret, public_key
from hooklane.pipeline.api.access import CustomerId, check_customer
from hooklane.pipeline.api.endpoint_fields import (
    EndpointId,
    NewEndpoint,
    Secret,
    create_command,
    patch_command,
)
from hooklane.pipeline.settings import Settings
from hooklane.tables.web.problems import invalid
from hooklane.tables.web.values import Input, Time


class OldSecret(Input):
    secret: Secret
    expires_at: Time


class EndpointLine(NewEndpoint, kw_only=True):
    """What the API takes for a new endpoint, and all that it shows of one."""

    id: EndpointId
    customer_id: CustomerId
    status: Literal["active", "disabled"] | None = None
    disabled_reason: Annotated[str, Meta(max_length=256)] | None = None
    paused: bool | None = None
    public_key: str | None = None
    created_at: Time | None = None
    old_secrets: Annotated[list[OldSecret], Meta(max_length=MAX_SECRETS - 1)] | None = None


def commands_of(settings: Settings, line: EndpointLine, exists: bool, now: float) -> list[Command]:
    """Raises a `Problem` for a value that is refused."""
    customer_id = check_customer(line.customer_id)
    if customer_id != customer_id.strip():
        raise invalid("customer_id: has spaces around it, which no header can name; remove them")
    new = NewEndpoint(**{name: getattr(line, name) for name in NewEndpoint.__struct_fields__})
    if (disabled := _is_disabled(line)) is not None:
        new.disabled = disabled
    _check_public_key(line)
    old_secrets = _old_secrets(line, now)
    commands: list[Command] = []
    if exists:
        new.id = UNSET
        commands.append(patch_command(settings, customer_id, line.id, new))
    else:
        commands.append(create := create_command(settings, customer_id, new))
        create.created_at = None if line.created_at is None else float(line.created_at)
        create.disabled_reason = line.disabled_reason or None
        create.old_secrets = old_secrets
    if line.paused or (exists and line.paused is not None):
        commands.append(SetPause(line.paused, customer_id, line.id))
    return commands


def _is_disabled(line: EndpointLine) -> bool | None:
    said = {line.status == "disabled"} if line.status else set()
    if line.disabled is not UNSET:
        said.add(line.disabled)
    if line.disabled_reason:
        said.add(True)
    if len(said) > 1:
        raise invalid("status: disagrees with disabled or disabled_reason; remove one")
    return said.pop() if said else None


def _check_public_key(line: EndpointLine) -> None:
    try:
        if line.public_key and line.public_key != public_key(line.secret or ""):
            raise ValueError
    except ValueError:
        raise invalid("public_key: is not that of secret; give its secret, or remove it") from None


def _old_secrets(line: EndpointLine, now: float) -> list[tuple[str, float]]:
    """One from before a change of `signing` is of the other kind."""
    for old in line.old_secrets or ():
        try:
            check_secret(old.secret, "ed25519" if old.secret.startswith("whsk_") else "hmac")
        except ValueError as error:
            raise invalid(f"old_secrets: {error}") from None
    return [(o.secret, float(o.expires_at)) for o in line.old_secrets or () if o.expires_at > now]
