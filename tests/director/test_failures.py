"""Executors and the service are killed and frozen in the middle of a run."""

import base64
import signal

from hooklane.agents.keyring import Keyring
from tests.director.site import is_gone, pid_in, statuses, until_file
from tests.support.deployment import MASTER_KEY
from tests.support.waiting import until


async def test_a_killed_or_frozen_executor_leaves_no_process_and_its_node_moves(own_site, tmp_path):
    site = await own_site(director_suspect_after="3s")
    await site.add_executors("killed", "frozen", cpu=1)
    hang = f"sleep 600 & echo $! > {tmp_path}/$DIRECTOR_EXECUTOR; wait"
    run = await site.begin(f"""
types:
  t:
    retries: 1
    backoff: 10ms
    liveliness: 3
    run: |
      if [ $DIRECTOR_ATTEMPT = 1 ]; then {hang}; fi
stages: {{a: {{type: t, mutex: a}}, b: {{type: t, mutex: b}}}}
resources: {{default: {{cpu: 1}}}}
""")
    children = [await pid_in(tmp_path / name) for name in ("killed", "frozen")]
    await site.executors["killed"].kill()
    site.executors["frozen"].signal(signal.SIGSTOP)
    await site.add_executors("spare")
    view = await site.ended(run)
    assert view["status"] == "succeeded"
    assert all(map(is_gone, children))
    for name, node in view["nodes"].items():
        assert (node["executor"], node["attempts"]) == ("spare", 2)
        assert await site.states(run, name) == [
            *("queued", "running", "suspect", "queued", "running", "succeeded")
        ]
    assert not list(site.executors["killed"].data_dir.iterdir())

    site.executors["frozen"].signal(signal.SIGCONT)
    await until(lambda: "attempt_ended" in site.executors["frozen"].log)
    assert (await site.view(run))["nodes"] == view["nodes"]


def guarded(folder, pool="default"):
    """`mkdir` fails if another run holds the mutex."""
    return f"""
pool: {pool}
stages:
  make: {{run: echo made | tee thing, artifacts: thing}}
  hold:
    needs: make
    mutex: staging
    secrets: WORD
    run: mkdir {folder}/{pool}; echo in; {until_file(folder / "go")}; rmdir {folder}/{pool}
  use: {{needs: hold, run: cat thing}}
"""


async def test_runs_finish_after_the_service_is_killed_and_its_disk_wiped(own_site, tmp_path):
    site = await own_site()
    await site.add_executors("one")
    pipeline = await site.put(guarded(tmp_path), secrets={"WORD": "sesame"})
    first = await site.trigger(pipeline)
    await until((tmp_path / "default").exists)
    second = await site.trigger(pipeline)
    await site.node_is(second, "hold", "queued")
    [service] = site.workers
    await service.kill()
    service.wipe()
    (tmp_path / "go").touch()
    await service.start()
    for run in (first, second):
        view = await site.ended(run)
        assert {(n["status"], n["attempts"]) for n in view["nodes"].values()} == {("succeeded", 1)}
        assert [await site.log(run, node) for node in view["nodes"]] == ["made\n", "in\n", "made\n"]


async def test_a_start_rewraps_secrets_and_forgets_runs_past_retention(own_site):
    site = await own_site(director_retention="1ms")
    [service], new_key = site.workers, base64.b64encode(b"n" * 32).decode()
    await site.add_executors("one")
    text = "stages: {a: {run: 'test $WORD = sesame', secrets: WORD, artifacts: .}}"
    pipeline = await site.put(text, secrets={"WORD": "sesame"})
    await site.ended(old := await site.trigger(pipeline))
    assert (site.artifacts / "runs" / old).exists()
    await service.restart(master_key=f"{new_key},{MASTER_KEY}")
    await until(lambda: not (site.artifacts / "runs" / old).exists())
    assert (await site.admin.request("GET", f"/v1/runs/{old}")).status == 404
    rows = {row.key: row.value for row in await site.records(site.topic("pipelines"))}
    [new_id] = Keyring([b"n" * 32]).ids
    assert [new_id in row for key, row in rows.items() if key.startswith(b"setting")] == [True] * 2
    assert (await site.ended(new := await site.trigger(pipeline)))["status"] == "succeeded"
    assert new != old


async def test_pools_spread_over_instances_and_survive_one_that_freezes(own_site, tmp_path):
    site = await own_site(workers=2, session_timeout="3s")
    survivor, frozen = site.workers
    runs = []
    for pool in ("default", "arm"):
        await site.add_executors(pool, pool=pool)
        runs.append(await site.begin(guarded(tmp_path, pool), secrets={"WORD": "sesame"}))
        await until((tmp_path / pool).exists)
    for service in site.workers:
        await until(lambda service=service: service.metric("hooklane_director_attempts"))
    frozen.signal(signal.SIGSTOP)
    await until(lambda: survivor.metric("hooklane_director_attempts", pool="arm"))
    await until(lambda: survivor.metric("hooklane_director_attempts", pool="default"))
    (tmp_path / "go").touch()
    frozen.signal(signal.SIGCONT)
    for run in runs:
        view = await site.ended(run)
        assert set(statuses(view).values()) == {"succeeded"}
        assert await site.states(run, "hold") == ["queued", "running", "succeeded"]
        assert (await site.admin.via(frozen).get(f"/v1/runs/{run}"))["nodes"] == view["nodes"]
