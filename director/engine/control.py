"""What a person may do to a run or a node. Each checks first, and changes only then."""

from hooklane.director.engine import attempts, flow
from hooklane.director.engine.graph import Job, LiveRun
from hooklane.director.engine.records import OPEN, Refused
from hooklane.director.engine.state import Pool


def pause(pool: Pool, run: LiveRun) -> None:
    _require_open(run)
    _require_no_rollback(run)
    pool.move_run(run, "paused", "paused on request")
    flow.settle(pool, run)


def resume(pool: Pool, run: LiveRun) -> None:
    _require_open(run)
    if run.row.status == "paused":
        pool.move_run(run, "running" if run.row.started_at else "queued", "resumed on request")
        flow.settle(pool, run)


def cancel(pool: Pool, run: LiveRun) -> None:
    if run.row.status != "cancelled":
        _require_open(run)
    run.row.undo = []
    for name in run.graph.members(run.having(*OPEN)):
        attempts.stop(pool, Job(run, name), "cancelled")
        pool.move(Job(run, name), "cancelled", "the run was cancelled")
    pool.move_run(run, "cancelled", "cancelled on request")


def retry(pool: Pool, job: Job) -> None:
    run, status = job.run, job.node.status
    _require_no_rollback(run)
    if status == "waiting" and run.row.status == "paused":
        resume(pool, run)
        return
    if status not in ("failed", "cancelled"):
        raise Refused(f"{job.name} is {status}; only a failed or cancelled node can be retried")
    if causes := run.graph.ancestors[job.name] & run.having("failed", "cancelled"):
        raise Refused(f"retry or skip {next(run.graph.members(causes))} first: {job.name} needs it")
    _reopen(pool, run, f"{job.name} is retried")
    flow.reset(pool, job, "retried on request")
    _revive_dependents(pool, job)


def skip(pool: Pool, job: Job) -> None:
    _require_no_rollback(job.run)
    if job.node.status == "succeeded":
        raise Refused(f"{job.name} has succeeded already")
    if job.node.status != "skipped":
        _reopen(pool, job.run, f"{job.name} is skipped")
        attempts.stop(pool, job, "skipped")
        pool.move(job, "skipped", "skipped on request")
        _revive_dependents(pool, job)


def rollback(pool: Pool, job: Job) -> None:
    run = job.run
    _require_no_rollback(run)
    names = [job.name, *run.graph.members(run.graph.descendants[job.name])]
    if busy := next((name for name in names if run.nodes[name].attempt), None):
        raise Refused(f"{busy} is still running; pause and wait for it, or cancel the run, first")
    if not any(run.nodes[name].dirty for name in names):
        raise Refused(f"{job.name} has not run, so there is nothing to roll back")
    pool.move_run(run, "running", f"rolling back to {job.name}")
    run.row.undo = names
    for name in run.graph.members(run.having("queued")):
        if name in names:
            pool.move(Job(run, name), "waiting", f"the run rolls back to {job.name}")
        pool.line_up(Job(run, name))
    flow.undo_next(pool, run)


def _revive_dependents(pool: Pool, job: Job) -> None:
    """Those that were cancelled, unless something else that they need is broken too."""
    run, graph = job.run, job.run.graph
    broken = run.having("failed", "cancelled")
    for name in graph.members(graph.descendants[job.name] & run.having("cancelled")):
        if not graph.ancestors[name] & broken:
            broken &= ~graph.bit(name)
            flow.reset(pool, Job(run, name), f"{job.name} no longer stands in its way")
    flow.settle(pool, run)


def _reopen(pool: Pool, run: LiveRun, reason: str) -> None:
    if run.row.status not in OPEN:
        pool.move_run(run, "running", reason)


def _require_open(run: LiveRun) -> None:
    if run.row.status not in OPEN:
        raise Refused(f"run {run.row.id} has ended: its status is {run.row.status}")


def _require_no_rollback(run: LiveRun) -> None:
    if run.row.undo:
        raise Refused(f"run {run.row.id} is rolling back; wait for that, or cancel the run")


RUN_ACTIONS = {"pause": pause, "resume": resume, "cancel": cancel}
NODE_ACTIONS = {"retry": retry, "skip": skip, "rollback": rollback}
