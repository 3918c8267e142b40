import asyncio
import json
import time
import uuid

import pytest

from hooklane.agents.signing import new_secret, public_key
from hooklane.schemas.times import parse_time
from tests.api.problems import assert_problem
from tests.support.deployment import ENDPOINTS
from tests.support.waiting import until

URL = "http://127.0.0.1:9/hooks"


async def test_every_field_is_kept_and_the_secret_shows_once(deployment):
    customer = await deployment.customer().with_token()
    fields = {
        "url": URL + "?to=a%2Fb",
        "event_types": ["invoice.*", "push"],
        "description": "Büro <b>",
        "max_concurrency": 1000,
        "rate_limit": 0.5,
        "filter": {"/a~1b": ["x", 1, True, None, 1.5]},
        "notify_email": "ops@example.com",
        "signing": "hmac",
        "body": "raw",
        "mode": "ordered",
    }
    created = await customer.request("POST", ENDPOINTS, fields)
    endpoint = created.json
    assert created.status == 201
    assert json.dumps({name: endpoint[name] for name in fields}) == json.dumps(fields)
    assert endpoint.pop("secret").startswith("whsec_")
    assert (endpoint["customer_id"], endpoint["status"]) == (customer.customer_id, "active")
    for worker in deployment.workers:
        assert await customer.via(worker).get(f"{ENDPOINTS}/{endpoint['id']}") == endpoint
        assert await customer.via(worker).list(ENDPOINTS) == [endpoint]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"url": None}, ["url", "required"]),
        ({"url": "https://10.0.0.1/"}, ["url", "public DNS name"]),
        ({"url": "ftp://example.com/"}, ["url", "https://"]),
        ({"url": "https://me:***@example.com/"}, ["url", "password"]),
        ({"mode": "pull"}, ["url", "leave it out"]),
        ({"mode": "fast"}, ["mode", "batch, ordered, pull, push"]),
        ({"mode": "batch", "body": "raw"}, ["body", "envelope"]),
        ({"event_types": []}, ["event_types", "invoice.*"]),
        ({"event_types": "push"}, ["event_types", "list"]),
        ({"event_types": ["*.paid"]}, ["event_types", "invoice.*"]),
        ({"event_types": [".*"]}, ["event_types"]),
        ({"max_concurrency": 0}, ["max_concurrency", "from 1"]),
        ({"max_concurrency": 10**30}, ["max_concurrency", "1000"]),
        ({"rate_limit": 0}, ["rate_limit", "null"]),
        ({"secret": "short"}, ["secret", "whsec_"]),
        ({"secret": new_secret("hmac"), "signing": "ed25519"}, ["secret", "whsk_"]),
        ({"headers": {"Webhook-Id": "x"}}, ["headers", "reserved"]),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, ["headers", "one line"]),
        ({"filter": {"currency": ["eur"]}}, ["filter", "JSON pointer"]),
        ({"filter": {"/currency": "eur"}}, ["filter", "lists"]),
        ({"filter": {"/total": [2**64]}}, ["filter", "64 bits"]),
        ({"notify_email": "a@example.com\nBcc: b@example.com"}, ["notify_email"]),
        ({"id": "ep_1\n"}, ["id"]),
        ({"evnt_types": ["*"]}, ["evnt_types", "event_types"]),
    ],
    ids=lambda value: json.dumps(value)[:30] if isinstance(value, dict) else "",
)
async def test_a_refusal_names_the_field_and_the_fix(deployment, fields, words):
    customer = deployment.customer()
    reply = await customer.request("POST", ENDPOINTS, {"url": URL, "event_types": ["*"]} | fields)
    assert_problem(reply, 422, *words)
    assert await customer.list(ENDPOINTS) == []


async def test_a_patch_tells_absent_from_null(deployment):
    customer = deployment.customer()
    endpoint = await customer.create_endpoint(URL, description="kept", rate_limit=3)
    path = f"{ENDPOINTS}/{endpoint['id']}"
    patched = await customer.patch(path, {"rate_limit": None, "disabled": True})
    assert (patched["description"], patched["rate_limit"]) == ("kept", None)
    assert (patched["status"], patched["disabled_reason"]) == ("disabled", "manual")
    assert "secret" not in patched
    pulled = await customer.patch(path, {"disabled": False, "mode": "pull"})
    assert (pulled["status"], pulled["disabled_reason"], pulled["url"]) == ("active", None, None)
    assert_problem(await customer.request("PATCH", path, {"mode": "push"}), 422, "url")
    assert await customer.get(path) == pulled


async def test_an_ed25519_endpoint_shows_the_public_key_of_its_current_secret(deployment):
    customer = deployment.customer()
    endpoint = await customer.create_endpoint(URL)
    path = f"{ENDPOINTS}/{endpoint['id']}"
    switched = await customer.patch(path, {"signing": "ed25519"})
    assert endpoint["public_key"] is None
    assert switched["public_key"] == public_key(switched["secret"])
    assert "secret" not in await customer.patch(path, {"signing": "ed25519"})
    rotated = await customer.post(f"{path}/rotate_secret")
    assert rotated["public_key"] == public_key(rotated["secret"]) != switched["public_key"]
    assert (await customer.get(path))["public_key"] == rotated["public_key"]
    assert abs(parse_time(rotated["old_secret_expires_at"]) - time.time() - 86_400) < 600


async def test_pages_run_newest_first_and_a_cursor_fits_its_own_list_only(deployment):
    customer = deployment.customer()
    ids = [(await customer.create_endpoint(URL))["id"] for _ in range(4)]
    first = await customer.get(ENDPOINTS, limit=2, cursor="")
    await customer.delete(f"{ENDPOINTS}/{ids[2]}")
    last = await customer.get(ENDPOINTS, limit=2, cursor=first["next_cursor"])
    assert [endpoint["id"] for endpoint in first["data"] + last["data"]] == ids[::-1]
    assert last["next_cursor"] is None
    foreign = await deployment.customer().request("GET", ENDPOINTS, cursor=first["next_cursor"])
    assert_problem(foreign, 422, "cursor")
    assert_problem(await customer.request("GET", ENDPOINTS, limit=251), 422, "limit", "250")


async def test_the_limit_of_endpoints_holds_across_workers_at_once(deployment):
    customer, body = deployment.customer(), {"url": URL, "event_types": ["*"]}
    callers = [customer.via(worker) for worker in deployment.workers] * 52
    replies = await asyncio.gather(*(api.request("POST", ENDPOINTS, body) for api in callers))
    assert sorted(reply.status for reply in replies) == [201] * 100 + [422] * 4
    assert len(await customer.list(ENDPOINTS)) == 100


async def test_an_id_never_passes_to_another_customer(deployment):
    owner, other = deployment.customer(), deployment.customer()
    body = {"id": f"ep_{uuid.uuid4().hex}", "url": URL, "event_types": ["*"]}
    assert_problem(await (await owner.with_token()).request("POST", ENDPOINTS, body), 422, "id")
    await owner.post(ENDPOINTS, body)
    assert_problem(await owner.request("POST", ENDPOINTS, body), 409, "id")
    await owner.delete(f"{ENDPOINTS}/{body['id']}")
    assert_problem(await other.request("POST", ENDPOINTS, body), 409, "id")
    assert (await owner.post(ENDPOINTS, body))["id"] == body["id"]


async def test_no_secret_is_in_a_topic_a_file_a_log_or_a_view(deployment):
    customer, password, header = deployment.customer(), uuid.uuid4().hex, uuid.uuid4().hex
    endpoint = await customer.create_endpoint(
        f"http://me:{password}@127.0.0.1:9/", headers={"Authorization": header}
    )
    path = f"{ENDPOINTS}/{endpoint['id']}"
    rotated = await customer.post(f"{path}/rotate_secret")
    token = await customer.post(f"/v1/customers/{customer.customer_id}/tokens")
    link = token["portal_url"].partition("#link=")[2]
    session = await customer.post("/v1/portal/sessions", {"link": link})
    views = [await customer.via(worker).get(path) for worker in deployment.workers]
    assert views[0]["url"] == "http://me:***@127.0.0.1:9/"
    assert views[0]["headers"] == {"Authorization": "***"}

    async def values(topic):
        return b"".join((r.key or b"") + (r.value or b"") for r in await deployment.records(topic))

    def files():
        for file in deployment.folder.rglob("*"):
            try:
                yield file.read_bytes()
            except (IsADirectoryError, FileNotFoundError):
                continue

    topics = deployment.settings.topics

    async def audited():
        return (await values(topics.events)).count(token["id"].encode() + b'","read_only') == 2

    await until(audited)
    places = [b"".join([await values(topic) for topic in topics.all()]), b"".join(files())]
    secrets = [password, header, link, token["token"], session["token"], customer.key]
    secrets += [made["secret"].removeprefix("whsec_") for made in (endpoint, rotated)]
    for place in (*places, json.dumps(views).encode()):
        assert endpoint["id"].encode() in place
        assert [secret for secret in secrets if secret.encode() in place] == []
