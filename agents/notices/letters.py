"""The words of a notice's mail."""

from email import policy
from email.message import EmailMessage
from email.utils import formatdate
from textwrap import fill
from urllib.parse import urlsplit

from hooklane.agents.notices.herald import notice_id
from hooklane.schemas.delivery import Notice
from hooklane.schemas.endpoint import Endpoint
from hooklane.schemas.times import format_time

_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_WORDS = {
    "failing": (
        "is failing",
        (
            "Deliveries to this endpoint have been failing for {duration}. They are being retried. "
            "If the failures go on, the endpoint will be disabled."
        ),
    ),
    "recovered": (
        "has recovered",
        "This endpoint answers again, after failing for {duration}. Its backlog is on its way.",
    ),
    "disabled": (
        "was disabled",
        (
            "This endpoint answered 410, or failed for too long, and gets no more requests. Its "
            "waiting and new deliveries are recorded as dead. Fix it, enable it, and replay them."
        ),
    ),
    "dead_letters": (
        "has dead letters",
        (
            "Deliveries to this endpoint have died, and will not be retried. List those with the "
            "status dead, and replay them once the endpoint takes them."
        ),
    ),
}


def letter(notice: Notice, endpoint: Endpoint, sender: str, recipient: str) -> bytes:
    """No free text is in a header. Of the URL only the host shows: the rest may be a secret."""
    state, about = _WORDS[notice.kind]
    facts = {
        "Endpoint": endpoint.id,
        "Description": endpoint.description,
        "Host": urlsplit(endpoint.url or "").netloc.rpartition("@")[2],
        "Customer": endpoint.customer_id,
        "Time": format_time(notice.at),
        "Dead" if notice.kind == "dead_letters" else "Waiting": str(notice.count),
        "Last error": notice.error,
    }
    lines = [f"{name}: {_one_line(value)}" for name, value in facts.items() if value]
    message = EmailMessage(_POLICY)
    # Raw, because the parser rewrites or refuses some addresses that mail servers take.
    message.set_raw("From", sender)
    message.set_raw("To", recipient)
    message.set_raw("Message-ID", f"<{notice_id(notice)}@{sender.rpartition('@')[2]}>")
    message["Subject"] = f"Webhook endpoint {endpoint.id} {state}"
    message["Date"] = formatdate(notice.at)
    message["Auto-Submitted"] = "auto-generated"
    opening = fill(about.format(duration=_duration(notice.failing_seconds)))
    message.set_content("\n".join([opening, "", *lines]))
    return message.as_bytes()


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _duration(seconds: float) -> str:
    for unit, length in _UNITS.items():
        if count := int(seconds // length):
            return f"{count} {unit}{'s' * (count > 1)}"
    return "under a second"
