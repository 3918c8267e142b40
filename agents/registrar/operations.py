"""The rules for what only an operator does: pauses, event types and deleting a customer."""

from hooklane.agents.registrar import endpoints, tokens
from hooklane.agents.registrar.commands import DeleteCustomer, Refused, SetEventType, SetPause
from hooklane.agents.registrar.ledger import Ledger, rule
from hooklane.schemas.endpoint import ENDPOINTS, TEXT, TIME, endpoint_key, owner_key, pause_key
from hooklane.schemas.grants import EVENT_TYPES, TOKENS, event_type_key, token_key


@rule.register
def delete_customer(command: DeleteCustomer, ledger: Ledger) -> None:
    customer_id = command.customer_id
    for _, row in ledger.scan_prefix(token_key(customer_id)):
        tokens.withdraw(ledger, TOKENS.decode(row))
    for _, row in ledger.scan_prefix(endpoint_key(customer_id)):
        endpoints.remove(ledger, ENDPOINTS.decode(row))
    ledger.put(pause_key(customer_id), None)
    ledger.audit("customer.deleted", customer_id, customer_id=customer_id)


@rule.register
def set_pause(command: SetPause, ledger: Ledger) -> None:
    """Pauses of different scopes are independent: each is ended by its own resume."""
    customer_id, endpoint_id = command.customer_id, command.endpoint_id
    if endpoint_id:
        owner = ledger.get(owner_key(endpoint_id))
        customer_id = customer_id or (TEXT.decode(owner) if owner else "")
        if not ledger.get(endpoint_key(customer_id, endpoint_id)):
            raise Refused("missing", "endpoint_id: there is no such endpoint")
    key = pause_key(customer_id or "", endpoint_id or "")
    if command.paused != bool(ledger.get(key)):
        ledger.put(key, TIME.encode(ledger.now) if command.paused else None)
        kind = "delivery.paused" if command.paused else "delivery.resumed"
        subject = endpoint_id or customer_id or "everyone"
        ledger.audit(kind, subject, customer_id=customer_id, endpoint_id=endpoint_id)


@rule.register
def set_event_type(command: SetEventType, ledger: Ledger) -> None:
    key = event_type_key(command.name)
    if not command.entry and not ledger.get(key):
        raise Refused("missing", "name: the catalogue has no such event type")
    ledger.put(key, EVENT_TYPES.encode(command.entry) if command.entry else None)
