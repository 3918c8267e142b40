"""What a step gets, what it leaves, and what it cannot do."""

import io
import json
import tarfile
from pathlib import Path

import aiohttp

from tests.director.site import EXECUTOR_KEY, commit_all, git, is_gone, pid_in, statuses, until_file
from tests.support.waiting import until

RELEASE = """
version: 3.10
on: push
stages:
  clone: {type: git-clone}
  left: {needs: clone, run: "mkdir dist; cp greeting dist/; touch litter", artifacts: dist}
  right: {needs: clone, run: "echo right > note", artifacts: [note]}
  check: {needs: [left, right], run: "pwd; ls; test ! -e litter"}
  ship: {type: artifact-publish, needs: check}
resources: {left: {cpu: 3}, right: {cpu: 3}}
"""


async def test_a_push_is_built_across_executors_and_published_under_its_commit(site, repository):
    folder, commit = repository
    (folder / "greeting").write_text("a later one")
    commit_all(folder)
    pipeline = await site.put(RELEASE, repository=str(folder))
    run = await site.push(pipeline, commit)
    view = await site.ended(run)
    assert (view["status"], view["commit"]) == ("succeeded", commit)
    assert {view["nodes"][name]["executor"] for name in ("left", "right")} == {"one", "two"}
    workspace, *files = (await site.log(run, "check")).split()
    assert workspace.endswith(f"/{run}.check.1")
    assert files == ["dist", "greeting", "note"]
    assert not Path(workspace).exists()
    [version] = await site.admin.list(f"{pipeline}/versions")
    assert version == {"version": f"3.10-{commit}", "files": ["dist/greeting"]}
    [published] = site.artifacts.glob(f"published/*/3.10-{commit}/dist/greeting")
    assert published.read_text() == "hello\n"


async def test_a_manual_run_takes_a_short_ref_or_hash_and_learns_its_commit(site, repository):
    folder, first = repository
    git(folder, "tag", "--annotate", "--message=Release", "v1")
    second = commit_all(folder)
    pipeline = await site.put("stages: {clone: {type: git-clone}}", repository=str(folder))
    asked = [({}, second), ({"ref": "v1"}, first), ({"commit": first[:8]}, first)]
    asked += [({"ref": "main"}, second), ({"ref": "refs/heads/main"}, second)]
    for run, commit in [(await site.trigger(pipeline, **body), commit) for body, commit in asked]:
        view = await site.ended(run)
        assert (view["status"], view["commit"]) == ("succeeded", commit)


async def test_publishing_again_replaces_only_that_version(site):
    pipeline = await site.put("stages: {a: {run: 'touch $DIRECTOR_RUN', publish: ['*']}}")
    commits = ("aaaa", "bbbb", "aaaa")
    runs = [(await site.ended(await site.trigger(pipeline, commit=c)))["id"] for c in commits]
    assert await site.admin.list(f"{pipeline}/versions") == [
        {"version": "0-bbbb", "files": [runs[1]]},
        {"version": "0-aaaa", "files": [runs[2]]},
    ]


async def test_each_retry_gets_a_clean_workspace_and_a_final_failure_gets_none(site):
    run = await site.begin("""
types: {t: {retries: 2, backoff: 10ms, no_retry_on: [3, "syntax e.ror"]}}
stages:
  flaky: {type: t, run: "test ! -e left; touch left; echo try; test $DIRECTOR_ATTEMPT = 3"}
  code: {type: t, run: exit 3}
  words: {type: t, run: "printf 'syntax '; sleep 0.1; echo error; exit 1"}
  absent: {run: [no-such-program]}
  unset: {type: t, run: "true", secrets: TOKEN}
""")
    nodes = (await site.ended(run))["nodes"]
    assert {name: (node["status"], node["attempts"]) for name, node in nodes.items()} == {
        "flaky": ("succeeded", 3),
        **dict.fromkeys(("code", "words", "absent", "unset"), ("failed", 1)),
    }
    assert "secrets/TOKEN is not set" in nodes["unset"]["reason"]
    assert await site.text(f"/v1/runs/{run}/logs", q="TRY") == "".join(
        f"[{run} flaky#{attempt}] try\n" for attempt in (1, 2, 3)
    )


async def test_a_step_that_leaves_a_child_succeeds_at_once_and_the_child_is_ended(site, tmp_path):
    run = await site.begin(
        f"stages: {{a: {{run: 'sleep 600 & echo $! > {tmp_path}/pid; exit 0'}}}}"
    )
    assert (await site.ended(run))["status"] == "succeeded"
    child = await pid_in(tmp_path / "pid")
    await until(lambda: is_gone(child))


async def test_a_timeout_and_a_cancel_end_the_whole_process_group(site, tmp_path):
    step = f"sleep 600 & echo $! > {tmp_path}/$DIRECTOR_NODE; wait"
    run = await site.begin(f"stages: {{slow: {{run: '{step}', timeout: 2}}, b: {{run: '{step}'}}}}")
    assert (await site.node_is(run, "slow", "failed"))["reason"] == "timed out after 2 s"
    children = [await pid_in(tmp_path / name) for name in ("slow", "b")]
    assert not is_gone(children[1])
    await site.admin.post(f"/v1/runs/{run}/cancel")
    assert statuses(await site.view(run)) == {"slow": "failed", "b": "cancelled"}
    await until(lambda: all(map(is_gone, children)))


async def test_a_step_gets_its_own_secrets_masked_and_none_of_the_executor(site):
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n-----END KEY-----"
    secrets = {"KEY": key, "TOKEN": "s3cr3t-t0ken", "OTHER": "for another stage"}
    secrets["ACCOUNT"] = json.dumps({"id": "robot-4711", "scopes": {"a": 1}}, indent=2)
    text = """
stages:
  a:
    secrets: [KEY, TOKEN, ACCOUNT, DIRECTOR_CLONE_URL]
    run: |
      env; echo "$KEY" | sed 's/^/> /'
      printf s3cr3t; sleep 0.3; echo -t0ken
      printf '{\\n}\\n'; echo "summary=$TOKEN" > "$DIRECTOR_OUTPUT"
"""
    pipeline = await site.put(text, secrets=secrets, repository="https://u:passw0rd@git.test/r")
    view = await site.ended(await site.trigger(pipeline))
    log = await site.log(view["id"], "a")
    assert log.endswith("> ***\n***\n{\n}\n")
    assert view["nodes"]["a"]["reason"] == "***"
    stored = [
        record.value or b""
        for name in ("state", "logs", "pipelines")
        for record in await site.records(site.topic(name))
    ]
    shown = [log, str(view), str(await site.admin.get(pipeline)), str(stored), site.workers[0].log]
    hidden = ["MIIEvQ", "s3cr3t-t0ken", "robot-4711", "passw0rd", "another stage", EXECUTOR_KEY]
    assert not [word for word in hidden for place in shown if word in place]
    assert "HOOKLANE_" not in log
    assert "CLOUD_PASSWORD" not in log


async def test_a_branch_name_or_a_commit_message_never_becomes_a_command(
    site, repository, tmp_path
):
    folder, commit = repository
    text = f"$(touch${{IFS}}{tmp_path}/ran)`touch${{IFS}}{tmp_path}/ran`\";'"
    git(folder, "branch", text)
    pipeline = await site.put(
        """
on: push
stages:
  clone: {type: git-clone}
  shell: {run: 'echo "$DIRECTOR_REF"; echo "$DIRECTOR_MESSAGE"'}
  list: {run: [echo, $DIRECTOR_REF]}
""",
        repository=str(folder),
    )
    pushed = await site.push(pipeline, commit, f"refs/heads/{text}", f"{text}\n\0$(id)")
    for run in (pushed, await site.trigger(pipeline, ref=text)):
        assert (await site.ended(run))["status"] == "succeeded"
    assert await site.log(pushed, "shell") == f"refs/heads/{text}\n{text}\n$(id)\n"
    assert await site.log(pushed, "list") == "$DIRECTOR_REF\n"
    assert not (tmp_path / "ran").exists()
    option = await site.admin.request("POST", f"{pipeline}/runs", {"ref": "--upload-pack=x"})
    assert option.status == 422


async def test_an_artifact_never_leads_out_of_the_workspace(site, tmp_path):
    (tmp_path / "private").write_text("not for builds")
    run = await site.begin(f"""
stages:
  a:
    run: |
      ln -s {tmp_path} out; ln -s ../.. up; mkfifo pipe
      touch '$(odd) name'; ln -s '$(odd) name' in
    artifacts: ["*", out/private, "out/*", "**/private"]
""")
    assert (await site.ended(run))["status"] == "succeeded"
    reply = await site.admin.request("GET", f"/v1/runs/{run}/nodes/a/artifacts")
    with tarfile.open(fileobj=io.BytesIO(reply.body)) as tar:
        assert tar.getnames() == ["$(odd) name", "in"]
    assert "left out 'out'" in await site.log(run, "a")


async def test_a_log_streams_while_the_step_runs_and_keeps_all_of_it(site, tmp_path):
    step = f'echo first; {until_file(tmp_path / "go")}; seq 50000; printf "\\377 end"'
    run = await site.begin(f"stages:\n  a:\n    run: |\n      {step}")
    url, key = f"{site.admin.url}/v1/runs/{run}/nodes/a/logs?follow=1", site.admin.key
    async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {key}"}) as stream:
        assert await stream.content.readline() == f"[{run} a#1] first\n".encode()
        (tmp_path / "go").touch()
        rest = (await stream.content.read()).decode()
    lines = [*range(1, 50_001), "\ufffd end"]
    assert rest.splitlines() == [f"[{run} a#1] {line}" for line in lines]
