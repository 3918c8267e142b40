import asyncio
import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp
import msgspec
import pytest

from hooklane.agents.signing import Signer
from hooklane.director.definition.model import Resources
from hooklane.director.executor.link import Link, Rejected
from hooklane.director.protocol import (
    Heartbeat,
    Offer,
    Orders,
    Output,
    Result,
    signed_content,
    signing_secret,
)
from hooklane.director.service.api import ROUTES
from hooklane.director.service.api.access import ADMIN
from tests.director.site import EXECUTOR_KEY, HOOK_SECRET, github_headers, statuses, until_file
from tests.support.waiting import until

ONE = "on: {trigger: push, branches: [main]}\nstages: {a: {run: 'true'}}"
COMMIT = "c0ffee" + "0" * 34


async def test_every_route_but_the_signed_ones_and_the_page_needs_the_admin_key(site):
    guarded = [route for route in ROUTES if route.access is ADMIN]
    assert len(guarded) > 20
    for route in guarded:
        for key in (None, EXECUTOR_KEY):
            path = route.path.replace("{", "").replace("}", "")
            assert (await site.admin.with_key(key).request(route.method, path)).status == 401
    assert (await site.admin.get("/openapi.json"))["paths"].keys() >= {r.path for r in guarded}


async def test_a_definition_changes_with_no_restart_and_a_run_keeps_its_snapshot(site, tmp_path):
    text = "stages:\n  a: {run: '%s'}\n  b: {needs: a, run: echo %s}"
    path, wait = "/v1/pipelines/changing", until_file(tmp_path / "go")
    assert (await site.admin.request("PUT", path, (text % (wait, "old")).encode())).status == 201
    old = await site.trigger(path)
    assert (await site.admin.request("PUT", path, (text % (":", "new")).encode())).status == 200
    refused = await site.admin.request("PUT", path, b"stages:\n  a: {run: x}\n  a: {run: y}")
    assert (refused.status, refused.json["detail"][:7]) == (422, "line 3:")
    new = await site.trigger(path)
    (tmp_path / "go").touch()
    for run, word in ((old, "old\n"), (new, "new\n")):
        await site.ended(run)
        assert await site.log(run, "b") == word
    assert [run["id"] for run in await site.admin.list(f"{path}/runs", limit=1)] == [new, old]
    assert (await site.view(new))["nodes"]["b"]["past_durations"]
    await site.admin.delete(path)
    assert (await site.admin.request("POST", f"{path}/runs")).status == 404


async def test_what_does_not_exist_or_does_not_suit_is_refused_with_the_reason(site):
    pipeline = await site.put(ONE)
    run = (await site.ended(await site.trigger(pipeline)))["id"]
    for method, path, body, status, words in [
        ("GET", "/v1/runs/nonsense", None, 404, "no such run"),
        ("GET", "/v1/runs/build-19990101-001", None, 404, "no run"),
        ("GET", f"/v1/runs/{run}/nodes/z/logs", None, 404, "no such node"),
        ("POST", f"/v1/runs/{run}/pause", None, 409, "has ended"),
        ("POST", f"/v1/runs/{run}/nodes/a/retry", None, 409, "a is succeeded"),
        ("PUT", "/v1/pipelines/a%20b", ONE.encode(), 422, "name:"),
        ("PATCH", pipeline, {"repository": "--upload-pack=x"}, 422, "repository:"),
        ("PATCH", pipeline, {"secrets": {"a b": "c"}}, 422, "secrets"),
        ("PATCH", pipeline, {"forge": "gitea"}, 422, "forge_repository: is required"),
        ("POST", f"{pipeline}/runs", {"commit": "HEAD; id"}, 422, "commit:"),
    ]:
        reply = await site.admin.request(method, path, body)
        assert (reply.status, words in reply.json["detail"]) == (status, True), reply.json


async def test_one_push_under_two_delivery_ids_is_one_run_and_each_trigger_is_logged(site):
    pipeline = await site.put(ONE)
    started = await asyncio.gather(*(site.push(pipeline, COMMIT) for _ in range(2)))
    [run] = filter(None, started)
    assert not await site.push(pipeline, "d" * 40, "refs/heads/other")
    assert not await site.push(pipeline, "0" * 40)
    ping = await site.hook(pipeline, b"{}", github_headers(b"{}", "ping"))
    assert (ping.status, ping.json["id"]) == (202, None)
    assert len(await site.admin.list(f"{pipeline}/triggers")) == 5
    found = await site.admin.list(f"{pipeline}/triggers", commit="c0ffee")
    assert [(t["run"], "duplicate" in t["reason"]) for t in found] == [(None, True), (run, False)]


@pytest.mark.parametrize("forge", ["github form", "gitlab", "gitea"])
async def test_each_forge_is_verified_before_its_payload_is_read(site, forge):
    pipeline = await site.put(ONE)
    payload = {
        "ref": "refs/heads/main",
        "after": COMMIT,
        "commits": [{"id": COMMIT, "message": "Fix"}],
    }
    body = json.dumps(payload | {"repository": {"clone_url": "/elsewhere"}}).encode()
    if forge == "github form":
        body = urlencode({"payload": body}).encode()
    headers, proof = github_headers(body), "X-Hub-Signature-256"
    if forge == "gitea":
        proof = "X-Gitea-Signature"
        headers[proof] = hmac.new(HOOK_SECRET.encode(), body, "sha256").hexdigest()
    elif forge == "gitlab":
        headers = {"X-Gitlab-Event": "Push Hook", (proof := "X-Gitlab-Token"): HOOK_SECRET}
    assert (await site.hook(pipeline, b"not JSON", {})).status == 401
    assert (await site.hook(pipeline, body, headers | {proof: "wröng"})).status == 401
    assert not await site.admin.list(f"{pipeline}/triggers")
    view = await site.view((await site.hook(pipeline, body, headers)).json["id"])
    assert (view["commit"], view["message"]) == (COMMIT, "Fix")
    assert (await site.admin.get(pipeline))["repository"] is None


async def test_a_pipeline_without_a_hook_secret_takes_no_hook(site):
    pipeline = await site.put(ONE, hook_secret=None)
    assert (await site.hook(pipeline, b"{}", {"X-Gitlab-Token": ""})).status == 401


async def test_a_schedule_starts_runs_of_the_same_commit(site):
    pipeline = await site.put("on: {schedule: '* * * * * *'}\nstages: {a: {run: 'true'}}")

    async def two_runs():
        return len(runs := await site.admin.list(f"{pipeline}/runs")) >= 2 and runs

    assert {run["trigger"] for run in await until(two_runs)} == {"schedule"}
    await site.admin.delete(pipeline)


async def test_a_forged_or_repeated_callback_changes_nothing(site):
    run = await site.begin("pool: played\nstages: {a: {run: x}, b: {run: x, needs: a}}")
    assert "fits no known executor" in (await site.view(run))["nodes"]["a"]["reason"]
    await until(lambda: site.workers[0].metric("hooklane_director_queue_depth", pool="played"))
    async with aiohttp.ClientSession() as http:
        link, stranger = (Link(http, site.admin.url, k, "played") for k in (EXECUTOR_KEY, "x" * 32))
        beat = Heartbeat("0" * 32, 0, Offer("played", Resources(1000)))
        [task] = msgspec.json.decode(await link.post("heartbeats", beat), type=Orders).start
        before = await site.text(f"/v1/runs/{run}/transitions")
        result = Result(task.token, "1" * 32, "succeeded", tail=Output(task.token, 0, "once\n"))
        with pytest.raises(Rejected, match="409"):
            await link.post("heartbeats", beat)
        for kind, message in (("results", result), ("logs", result.tail), ("heartbeats", beat)):
            with pytest.raises(Rejected, match="401"):
                await stranger.post(kind, message)
        path, body = "/v1/pools/played/results", msgspec.json.encode(result)
        signer = Signer([(signing_secret(EXECUTOR_KEY), None)], ["webhook"])
        for signed, at in ((b"{}", time.time()), (body, time.time() - 600)):
            lines = signer.headers("id", signed_content("POST", path, signed), at).decode()
            headers = dict(line.split(": ") for line in lines.splitlines())
            assert (await site.admin.request("POST", path, body, headers=headers)).status == 401
        assert b"true" in await link.post("results", Result("2" * 32, "2" * 32, "succeeded"))
        assert await site.text(f"/v1/runs/{run}/transitions") == before

        await link.post("logs", result.tail)
        assert b"false" in await link.post("results", result)
        after = await site.text(f"/v1/runs/{run}/transitions")
        for repeat in (result, Result(task.token, "3" * 32, "failed")):
            assert b"true" in await link.post("results", repeat)
    assert await site.text(f"/v1/runs/{run}/transitions") == after
    assert statuses(await site.view(run)) == {"a": "succeeded", "b": "running"}
    assert await site.log(run, "a") == "once\n"


async def test_a_node_is_retried_rolled_back_and_run_again(site, tmp_path):
    run = await site.begin(f"""
types:
  t:
    run: echo $DIRECTOR_NODE > $DIRECTOR_NODE; test $DIRECTOR_NODE = db -o -e {tmp_path}/fixed
    rollback: cat $DIRECTOR_NODE >> {tmp_path}/undone
    artifacts: "*"
stages: {{db: {{type: t}}, app: {{type: t, needs: db}}, dns: {{type: t, needs: app}}}}
""")
    [failure] = (await site.ended(run))["failures"]
    assert failure == {
        "node": "app",
        "reason": "exit code 1",
        "affected": ["dns"],
        "depended_on": ["db"],
    }
    (tmp_path / "fixed").touch()
    assert (await site.director("retry", run))[:2] == (0, f"app of {run} runs again\n")
    assert (await site.ended(run))["status"] == "succeeded"
    assert (await site.admin.request("POST", f"/v1/runs/{run}/nodes/app/rollback")).status == 202
    view = await site.wait(run, lambda view: view["status"] == "paused")
    assert (tmp_path / "undone").read_text() == "dns\napp\n"
    assert statuses(view) == {"db": "succeeded", "app": "waiting", "dns": "waiting"}
    await site.admin.post(f"/v1/runs/{run}/resume")
    assert (await site.ended(run))["status"] == "succeeded"
