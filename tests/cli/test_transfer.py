"""`endpoints import` and `export`, and `keys rewrap`."""

import json
import uuid
from base64 import b64encode

import pytest
from standardwebhooks import Webhook
from svix.webhooks import Webhook as SvixWebhook

from tests.cli.running import ask, fail, run, succeed
from tests.support.deployment import ENDPOINTS, MASTER_KEY

SECRET = "whsec_" + b64encode(b"s" * 24).decode()
NEW_KEY = b64encode(b"n" * 32).decode()
URL = "https://example.com/hooks"


def line(customer, **fields):
    usual = {"id": f"ep_{uuid.uuid4().hex}", "url": URL, "event_types": ["*"], "secret": SECRET}
    return usual | {"customer_id": customer.customer_id} | fields


async def imported(deployment, lines, *flags):
    text = "\n".join(one if isinstance(one, str) else json.dumps(one) for one in lines)
    result = await run(deployment, "endpoints", "import", "-", "--json", *flags, stdin=text)
    report = json.loads(result.stdout)
    assert result.exit_code == bool(report["refused"])
    return report


async def test_each_refusal_names_its_line_and_the_rest_is_imported(deployment):
    customer, other = deployment.customer(), deployment.customer()
    taken, good = await other.create_endpoint(mode="pull"), line(customer)
    refused = {
        "url": line(customer, url="https://10.0.0.1/"),
        "secret": line(customer, secret="whsec_short"),
        "filterTypes": line(customer, filterTypes=["a"]),
        "customer_id": line(customer, customer_id=None),
        "customer_id: has spaces": line(customer, customer_id=" acme"),
        "created_at": line(customer, created_at="yesterday"),
        "status": line(customer, status="active", disabled=True),
        "headers": line(customer, headers={"X-Key": "***"}),
        "old_secrets": line(customer, old_secrets=[{"secret": "!", "expires_at": 4e9}]),
        "public_key": line(customer, signing="ed25519", secret=None, public_key="whpk_x"),
        "id: is taken": line(customer, id=taken["id"]),
        "id: is on line 1": good,
        "url: is given twice": json.dumps(line(customer))[:-1] + ', "url": "https://a.example/"}',
        "is no JSON object": "[]",
        "JSON is malformed": "id,url",
    }
    for flags in (["--dry-run"], []):
        assert await customer.list(ENDPOINTS) == []
        report = await imported(deployment, [good, "", *refused.values()], *flags)
        assert report["created"] == 1
        for number, (start, refusal) in enumerate(zip(refused, report["refusals"], strict=True), 3):
            assert (refusal["line"], refusal["detail"][: len(start)]) == (number, start)
    assert [endpoint["id"] for endpoint in await customer.list(ENDPOINTS)] == [good["id"]]


async def test_a_dry_run_counts_a_customers_endpoints_across_the_file(deployment):
    customers = [deployment.customer() for _ in range(6)]
    lines = [line(customer) for _ in range(101) for customer in customers]
    report = await imported(deployment, lines, "--dry-run")
    assert [refusal["line"] for refusal in report["refusals"]] == [*range(601, 607)]


async def test_lines_without_ids_are_imported_once(deployment):
    customer = deployment.customer()
    lines = [line(customer, id=None, secret=None, event_types=[name]) for name in "ab"]
    assert (await imported(deployment, lines))["created"] == 2
    assert (await imported(deployment, lines))["unchanged"] == 2


async def test_an_import_undoes_a_later_change_only_when_told(deployment):
    customer = deployment.customer()
    path = f"{ENDPOINTS}/{(stale := line(customer, status='active'))['id']}"
    await imported(deployment, [stale])
    await customer.patch(path, {"url": URL + "/new", "disabled": True})
    await customer.post(path + "/rotate_secret")
    [refusal] = (await imported(deployment, [stale]))["refusals"]
    assert "url, disabled, secret" in refusal["detail"]
    assert (await imported(deployment, [stale], "--update", "--dry-run"))["updated"] == 1
    assert (await customer.get(path))["status"] == "disabled"
    assert (await imported(deployment, [stale], "--update"))["updated"] == 1
    assert (await imported(deployment, [stale]))["unchanged"] == 1


async def test_what_the_api_shows_and_a_secret_make_a_line(deployment):
    customer = deployment.customer()
    shown = await customer.create_endpoint(URL, signing="ed25519")
    await customer.delete(f"{ENDPOINTS}/{shown['id']}")
    await imported(deployment, [shown])
    assert await customer.get(f"{ENDPOINTS}/{shown['id']}") | {"secret": shown["secret"]} == shown


async def test_a_backup_restores_the_same_endpoints_and_survives_a_new_master_key(
    deployment, deploy, receiver, tmp_path
):
    customer, hook, backup = deployment.customer(), receiver.hook(), tmp_path / "backup.jsonl"
    url, headers = hook.url.replace("//", "//me:pw@"), {"X-Key": "k"}
    moved = await customer.create_endpoint(url, secret=SECRET, headers=headers, body="raw")
    rotated = await customer.post(f"{ENDPOINTS}/{moved['id']}/rotate_secret")
    await customer.create_endpoint(None, ["a"], mode="pull", filter={"/a": [1, True, None]})
    paused = await customer.create_endpoint(URL, ["b"], signing="ed25519", description="é\u2028")
    await customer.post("/v1/admin/pause", {"endpoint_id": paused["id"]})
    gone = line(customer, status="disabled", disabled_reason="gone", created_at=1e9, rate_limit=0.5)
    await imported(deployment, [gone | {"event_types": ["c"]}])
    originals = await customer.list(ENDPOINTS)
    assert originals[-1]["created_at"] == "2001-09-09T01:46:40.000Z"
    assert originals[-1]["disabled_reason"] == "gone"
    backup.touch(0o644)
    await succeed(deployment, "endpoints", "export", backup, "--customer", customer.customer_id)
    assert backup.stat().st_mode & 0o777 == 0o600

    fresh = await deploy(header_prefixes="webhook,svix")
    [worker], topics = fresh.workers, fresh.settings.topics
    assert (await ask(fresh, "endpoints", "import", backup))["created"] == 4
    written = len(await fresh.records(topics.endpoints))
    assert (await ask(fresh, "endpoints", "import", backup))["unchanged"] == 4
    assert len(await fresh.records(topics.endpoints)) == written

    both = f"{NEW_KEY},{MASTER_KEY}"
    assert "not the worker's first" in await fail(fresh, "keys", "rewrap", master_key=both)
    await worker.restart(master_key=both)
    assert "in use" in (await succeed(fresh, "keys")).stdout
    assert "lacks" in await fail(fresh, "endpoints", "export", backup, master_key=NEW_KEY)
    assert (await ask(fresh, "keys", "rewrap", master_key=both))["rewrapped"] == 4
    again = await succeed(fresh, "keys", "rewrap", master_key=both)
    assert "unused" in again.stdout
    assert "Rewrapped 0" in again.stderr
    await worker.restart(wipe=True, master_key=NEW_KEY)

    restored = fresh.customer(customer.customer_id)
    assert await restored.list(ENDPOINTS) == originals
    exported = await succeed(fresh, "endpoints", "export", master_key=NEW_KEY)
    assert exported.stdout == backup.read_text()
    await restored.publish("invoice.paid", {"total": 12})
    [request] = await hook.wait(1)
    assert request.headers["authorization"] == "Basic " + b64encode(b"me:pw").decode()
    assert request.headers["x-key"] == "k"
    Webhook(rotated["secret"]).verify(request.body, request.headers)
    as_svix = {name: value for name, value in request.headers.items() if name.startswith("svix-")}
    SvixWebhook(SECRET).verify(request.body, as_svix)
    assert request.json == {"total": 12}


async def test_a_json_array_is_read_by_item_and_lookalike_customers_are_named(deployment):
    customer = deployment.customer()
    lines = [line(customer), line(customer, customer_id=customer.customer_id.upper(), url="x")]
    text = json.dumps(lines, indent=2)
    result = await run(deployment, "endpoints", "import", "-", stdin=text)
    assert result.stdout.startswith("1 created")
    assert f"line {text.splitlines().index('  },') + 2}: url" in result.stderr
    assert "are different customers" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows_reads_like_any_other(deployment, encoding):
    customer = deployment.customer()
    text = "\r\n" + json.dumps(line(customer, description="é"), ensure_ascii=False) + "\r\n\r\n"
    await succeed(deployment, "endpoints", "import", "-", stdin=text.encode(encoding))
    assert [endpoint["description"] for endpoint in await customer.list(ENDPOINTS)] == ["é"]


async def test_files_may_hold_numbers_as_other_tools_write_them(deployment, receiver):
    customer, hook = deployment.customer(), receiver.hook()
    lines = [
        line(customer, url=hook.url, max_concurrency=count, rate_limit="50.5")
        for count in (12.0, "12", 12.5, "1,200")
    ]
    assert [r["line"] for r in (await imported(deployment, lines))["refusals"]] == [3, 4]
    endpoints = await customer.list(ENDPOINTS)
    assert [(e["max_concurrency"], e["rate_limit"]) for e in endpoints] == [(12, 50.5)] * 2

    def event(version):
        usual = {"customer_id": customer.customer_id, "type": "a", "object": "12"}
        return json.dumps(usual | {"object_version": version})

    for unclear in (12.5, "1,200", 1e17, True):
        assert "object_version" in await fail(deployment, "publish", "-", stdin=event(unclear))
    await succeed(deployment, "publish", "-", stdin=f"{event(12.0)}\n{event('12')}")
    for request in await hook.wait(4):
        assert request.body.endswith(b'{"object":"12","object_version":12}}')
