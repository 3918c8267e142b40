"""The rules for customer tokens and their one-time links."""

from itertools import islice

from hooklane.agents.registrar.commands import (
    IssueToken,
    RedeemLink,
    Refused,
    RevokeToken,
    SweepTokens,
)
from hooklane.agents.registrar.ledger import Ledger, Rows, rule
from hooklane.schemas.grants import (
    POINTER,
    TOKENS,
    Token,
    bearer_key,
    expiry_key,
    link_key,
    token_key,
)

SWEEP_TOKENS = 2000
LINK_IS_GONE = "link: this link has been used, has expired or was revoked; ask for a new one"


@rule.register
def issue(command: IssueToken, ledger: Ledger) -> None:
    token = Token(
        command.token_id,
        command.customer_id,
        ledger.now,
        command.expires_at,
        command.read_only,
        [command.digest],
        command.link_digest,
    )
    _store(ledger, token)
    _audit(ledger, "token.created", token)


@rule.register
def redeem(command: RedeemLink, ledger: Ledger) -> None:
    pointer = ledger.get(link_key(command.link_digest))
    token = _read(ledger, POINTER.decode(pointer)) if pointer else None
    if not token or token.expires_at <= ledger.now:
        raise Refused("gone", LINK_IS_GONE)
    ledger.put(link_key(command.link_digest), None)
    token.link_digest = None
    token.digests.append(command.digest)
    _store(ledger, token)
    _audit(ledger, "token.link_redeemed", token)


@rule.register
def revoke(command: RevokeToken, ledger: Ledger) -> None:
    if not (token := _read(ledger, token_key(command.customer_id, command.token_id))):
        raise Refused("missing", "token_id: this customer has no such token")
    withdraw(ledger, token)


@rule.register
def sweep(_: SweepTokens, ledger: Ledger) -> None:
    for key in expired(ledger, ledger.now):
        if token := _read(ledger, key):
            _remove(ledger, token)


def expired(rows: Rows, now: float) -> list[bytes]:
    """The keys of as many expired tokens as one sweep takes."""
    pointers = rows.scan(expiry_key(0), expiry_key(now))
    return [POINTER.decode(pointer) for _, pointer in islice(pointers, SWEEP_TOKENS)]


def withdraw(ledger: Ledger, token: Token) -> None:
    _remove(ledger, token)
    _audit(ledger, "token.revoked", token)


def _read(ledger: Ledger, key: bytes) -> Token | None:
    row = ledger.get(key)
    return TOKENS.decode(row) if row else None


def _pointers(token: Token) -> list[bytes]:
    link = [link_key(token.link_digest)] if token.link_digest else []
    return [*map(bearer_key, token.digests), *link, expiry_key(token.expires_at, token.id)]


def _store(ledger: Ledger, token: Token) -> None:
    key = token_key(token.customer_id, token.id)
    ledger.put(key, TOKENS.encode(token))
    for pointer in _pointers(token):
        ledger.put(pointer, POINTER.encode(key))


def _remove(ledger: Ledger, token: Token) -> None:
    for key in (*_pointers(token), token_key(token.customer_id, token.id)):
        ledger.put(key, None)


def _audit(ledger: Ledger, kind: str, token: Token) -> None:
    ledger.audit(
        kind, token.id, customer_id=token.customer_id, token_id=token.id, read_only=token.read_only
    )
