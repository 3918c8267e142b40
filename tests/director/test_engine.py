import pytest

from hooklane.director.engine.records import Refused, Unknown, pool_and_day
from hooklane.director.engine.step import Sweep
from hooklane.director.protocol import Archive, Result
from tests.director.bench import Bench

DIAMOND = """
on: {trigger: push, branches: main}
stages:
  clone: {run: x}
  test: {run: x, needs: clone}
  build: {run: x, needs: clone, rollback: unbuild}
  check: {run: x, needs: [test, build]}
  ship: {run: x, needs: check, rollback: unship}
"""
LOCKED = "stages: {a: {run: x, mutex: staging, retries: 1}}"


@pytest.fixture
def bench():
    bench = Bench()
    bench.join()
    return bench


def sized(cpu):
    return f"stages: {{a: {{run: x}}}}\nresources: {{a: {{cpu: {cpu}}}}}"


def finish(bench, run, *nodes):
    for node in nodes:
        bench.end(run, node)


def test_run_ids_count_by_day_and_name_their_pool(bench):
    assert [bench.start(LOCKED) for _ in "12"] == ["build-20250613-001", "build-20250613-002"]
    bench.now += 86_400
    bench.restart()
    assert bench.start(LOCKED) == "build-20250614-001"
    bench.now -= 86_400
    assert bench.start(LOCKED) == "build-20250614-002"
    assert pool_and_day(Bench("arm-64").start(LOCKED)) == ("arm-64", "20250613")


def test_a_push_repeated_within_an_hour_starts_nothing_but_other_triggers_always_start(bench):
    assert bench.start(DIAMOND, "push", commit="aaaa")
    bench.now += 3599
    bench.restart()
    assert not bench.start(DIAMOND, "push", commit="aaaa")
    assert not bench.start(DIAMOND, "push", "refs/heads/other", "bbbb")
    assert all(bench.start(DIAMOND, kind, commit="aaaa") for kind in ("manual", "schedule"))
    bench.now += 1
    assert bench.start(DIAMOND, "push", commit="aaaa")
    reasons = [trigger.reason for _, trigger in bench.pool.ledger.triggers.items()]
    assert reasons[1] == "no run: a duplicate of the push that started build-20250613-001"
    assert "matches none" in reasons[2]


def test_a_failure_cancels_its_dependents_at_once_and_unrelated_nodes_finish(bench):
    run = bench.start(DIAMOND)
    bench.end(run, "clone")
    bench.end(run, "test", "failed")
    assert bench.nodes(run) == (
        "build:running check:cancelled clone:succeeded ship:cancelled test:failed"
    )
    assert bench.status(run) == "running"
    bench.end(run, "build")
    assert bench.status(run) == "failed"


def test_a_task_gets_the_artifacts_of_all_its_ancestors_and_the_commit_that_was_cloned(bench):
    run = bench.start(DIAMOND)
    bench.end(run, "clone", artifacts=Archive("clone", 1, "c" * 64, 1), commit="abcd")
    bench.end(run, "build", artifacts=Archive("build", 1, "b" * 64, 1), commit="ffff")
    bench.restart()
    bench.end(run, "test")
    [task] = bench.beat().start
    assert [archive.node for archive in task.inputs] == ["clone", "build"]
    assert task.env["DIRECTOR_COMMIT"] == "abcd"


def test_retries_back_off_exponentially_and_a_final_failure_gets_none(bench):
    text = "stages: {a: {run: x, retries: 2, backoff: 10}}"
    run = bench.start(text)
    for seconds in (10, 20):
        bench.end(run, "a", "failed")
        bench.wait(seconds - 0.5, "a")
        assert bench.nodes(run) == "a:queued"
        bench.wait(0.5, "a")
        assert bench.nodes(run) == "a:running"
    bench.end(run, "a", "failed")
    assert (bench.status(run), bench.node(run, "a").attempts) == ("failed", 3)
    bench.end(run := bench.start(text), "a", "failed", final=True)
    assert bench.status(run) == "failed"


def test_a_suspect_node_carries_on_when_the_heartbeat_returns(bench):
    run = bench.start(LOCKED)
    bench.wait(29)
    assert bench.nodes(run) == "a:running"
    bench.wait(60)
    assert bench.nodes(run) == "a:suspect"
    bench.beat()
    assert (bench.nodes(run), bench.node(run, "a").attempts) == ("a:running", 1)


def test_a_lost_executor_that_returns_with_a_result_is_ignored_and_told_to_stop(bench):
    run = bench.start(LOCKED)
    [lost] = bench.beat().start
    bench.join("b", cpu=1)
    bench.wait(90, "b")
    assert bench.beat().stop == [lost.token]
    bench.wait(1, "a", "b")
    assert bench.node(run, "a").executor == "b"
    assert bench.send(Result(lost.token, "", "succeeded")).ignored
    assert bench.nodes(run) == "a:running"


def test_a_restart_keeps_a_mutex_held_restarts_the_clocks_and_does_not_deadlock(bench):
    first, second = bench.start(LOCKED), bench.start(LOCKED)
    bench.beat()
    bench.now += 1000
    bench.restart()
    bench.wait(29)
    bench.beat()
    assert (bench.nodes(first), bench.nodes(second)) == ("a:running", "a:queued")
    bench.end(first, "a")
    bench.end(second, "a")
    assert bench.status(second) == "succeeded"


def test_a_run_that_waits_for_a_mutex_is_cancelled_at_once(bench):
    _, waiting = bench.start(LOCKED), bench.start(LOCKED)
    assert bench.obstacle(waiting, "a") == "waits for the mutex staging"
    bench.do("cancel", waiting)
    assert (bench.status(waiting), bench.nodes(waiting)) == ("cancelled", "a:cancelled")


def test_a_cancelled_node_keeps_its_mutex_until_its_step_has_ended(bench):
    first, second = bench.start(LOCKED), bench.start(LOCKED)
    [task] = bench.beat().start
    bench.do("cancel", first)
    assert bench.beat().stop == [task.token]
    assert bench.nodes(second) == "a:queued"
    bench.end(first, "a")
    assert (bench.nodes(first), bench.nodes(second)) == ("a:cancelled", "a:running")


def test_an_attempt_that_outlasts_its_timeout_is_stopped(bench):
    run = bench.start("stages: {a: {run: x, timeout: 10}}")
    bench.wait(40, "a")
    assert bench.beat().stop
    bench.end(run, "a", "failed")
    assert bench.node(run, "a").reason == "timed out after 10 s"


def test_small_nodes_do_not_starve_a_large_one(bench):
    small, large, later = (bench.start(sized(cpu)) for cpu in (1, 8, 1))
    assert bench.nodes(later) == "a:queued"
    bench.end(small, "a")
    assert (bench.nodes(large), bench.nodes(later)) == ("a:running", "a:queued")


def test_a_node_that_fits_nowhere_says_so_and_holds_up_no_other(bench):
    huge, small = bench.start(sized(64)), bench.start(sized(1))
    assert bench.obstacle(huge, "a") == "fits no known executor: it needs cpu 64"
    assert bench.nodes(small) == "a:running"
    bench.join("big", cpu=64)
    assert bench.node(huge, "a").executor == "big"


def test_a_node_goes_only_where_its_tools_are_and_never_to_an_overloaded_machine(bench):
    run = bench.start("stages: {a: {run: x, tools: mvn}}")
    assert bench.beat().tools == ["mvn"]
    bench.join("b", tools={"mvn": True}, overload="load")
    assert "overload" in bench.obstacle(run, "a")
    bench.join("b", tools={"mvn": True})
    assert bench.node(run, "a").executor == "b"


def test_concurrency_caps_a_node_across_runs(bench):
    runs = [bench.start("stages: {a: {run: x, concurrency: 2}}") for _ in range(3)]
    assert [bench.nodes(run) for run in runs] == ["a:running", "a:running", "a:queued"]


def test_a_paused_run_starts_nothing_until_it_is_resumed(bench):
    run = bench.start(DIAMOND)
    bench.do("pause", run)
    bench.end(run, "clone")
    assert not bench.beat().start
    bench.do("resume", run)
    assert len(bench.beat().start) == 2


@pytest.mark.parametrize(("action", "rerun"), [("retry", ["test"]), ("skip", [])])
def test_retrying_or_skipping_a_failed_node_revives_what_it_cancelled(bench, action, rerun):
    run = bench.start(DIAMOND)
    finish(bench, run, "clone", "build")
    bench.end(run, "test", "failed")
    with pytest.raises(Refused, match="retry or skip test first"):
        bench.do("retry", run, "ship")
    bench.do(action, run, "test")
    finish(bench, run, *rerun, "check", "ship")
    assert (bench.status(run), bench.node(run, "build").attempts) == ("succeeded", 1)


def test_skipping_a_node_does_not_skip_what_it_needs(bench):
    run = bench.start(DIAMOND)
    bench.do("skip", run, "check")
    finish(bench, run, "clone", "build")
    assert bench.node(run, "ship").status == "waiting"
    bench.end(run, "test")
    assert bench.node(run, "ship").status == "running"


def test_a_rollback_undoes_in_reverse_order_and_leaves_the_nodes_ready(bench):
    run = bench.start(DIAMOND)
    finish(bench, run, "clone", "test", "build", "check", "ship")
    bench.do("rollback", run, "build")
    for node, command in (("ship", "unship"), ("build", "unbuild")):
        bench.restart()
        assert [task.stage.run for task in bench.beat().start] == [command]
        bench.end(run, node)
    assert bench.status(run) == "paused"
    assert bench.nodes(run) == (
        "build:waiting check:waiting clone:succeeded ship:waiting test:succeeded"
    )
    bench.do("resume", run)
    finish(bench, run, "build", "check", "ship")
    assert bench.status(run) == "succeeded"


def test_a_rollback_that_fails_goes_no_further(bench):
    run = bench.start(DIAMOND)
    finish(bench, run, "clone", "test", "build", "check", "ship")
    bench.do("rollback", run, "build")
    bench.end(run, "ship", "failed")
    assert (bench.status(run), bench.node(run, "build").status) == ("failed", "succeeded")


def test_old_runs_that_ended_leave_no_rows(bench):
    ended, going = bench.start(DIAMOND, "push", commit="aaaa"), bench.start(LOCKED)
    bench.beat()
    bench.do("cancel", ended)
    bench.end(ended, "clone")
    bench.now += 7200
    bench.send(Sweep(bench.now - 1))
    with pytest.raises(Unknown):
        bench.status(ended)
    assert not [row for row in bench.rows.rows.items() if ended.encode() in b"".join(row)]
    assert len(list(bench.pool.ledger.snapshots.items())) == 1
    assert bench.status(going) == "running"
