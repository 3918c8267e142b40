"""A forge's webhook, as a trigger."""

import hmac
import re
from collections.abc import Mapping
from urllib.parse import parse_qs

from msgspec import Struct

from hooklane.director.engine.records import Trigger
from hooklane.schemas.event import without_lone_surrogates
from hooklane.tables.web.problems import Problem, invalid
from hooklane.tables.web.values import from_json

EVENT_HEADERS = ("X-Gitea-Event", "X-GitHub-Event", "X-Gitlab-Event")
DELIVERY_HEADERS = ("X-Gitea-Delivery", "X-GitHub-Delivery", "X-Gitlab-Event-UUID")
PUSHES = ("push", "Push Hook", "Tag Push Hook")
MAX_MESSAGE_CHARACTERS = 1000


class PushedCommit(Struct):
    id: str = ""
    message: str = ""


class Push(Struct):
    """What the three forges' payloads have in common, and GitLab's `checkout_sha`."""

    ref: str
    after: str
    deleted: bool = False
    checkout_sha: str | None = None
    head_commit: PushedCommit | None = None
    commits: list[PushedCommit] | None = None


def verify_hook(secret: str | None, headers: Mapping[str, str], body: bytes) -> None:
    digest = hmac.new((secret or "").encode(), body, "sha256").hexdigest()
    proofs = {
        "X-Gitea-Signature": digest,
        "X-Hub-Signature-256": f"sha256={digest}",
        "X-Gitlab-Token": secret or "",
    }
    if not (name := next((name for name in proofs if name in headers), None)):
        raise Problem(401, f"signature: is missing; send one of {', '.join(proofs)}")
    given = headers[name].encode(errors="surrogateescape")
    if not secret or not hmac.compare_digest(given, proofs[name].encode()):
        raise Problem(401, f"{name}: does not match; give the forge the pipeline's hook_secret")


def read_hook(pipeline: str, headers: Mapping[str, str], body: bytes) -> Trigger:
    trigger = Trigger("push", pipeline, delivery=_header(headers, DELIVERY_HEADERS))
    if (event := _header(headers, EVENT_HEADERS) or "push") not in PUSHES:
        trigger.reason = f"the event {event} is not a push"
        return trigger
    if body.startswith(b"payload="):  # GitHub's default content type is a form.
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    push: Push = from_json(without_lone_surrogates(body), Push)
    if not (push.ref.isprintable() and len(push.ref) <= 500):
        raise invalid("ref: must be up to 500 printable characters")
    trigger.ref = push.ref
    if push.deleted or re.fullmatch("0+", push.after):
        trigger.reason = "the ref was deleted"
        return trigger
    # For an annotated tag, `after` names the tag and not its commit.
    tagged = push.ref.startswith("refs/tags/") and push.head_commit and push.head_commit.id
    trigger.commit = push.checkout_sha or tagged or push.after
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", trigger.commit):
        raise invalid("after: must be a commit's full hash, in lower case")
    head = push.head_commit or next((c for c in push.commits or () if c.id == trigger.commit), None)
    trigger.message = head.message.replace("\0", "")[:MAX_MESSAGE_CHARACTERS] if head else ""
    return trigger


def _header(headers: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    given = next((headers[name] for name in names if name in headers), None)
    return given and re.sub("[^ -~]", "?", given[:100])
