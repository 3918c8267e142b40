"""How the end of one node moves the rest of its graph."""

from hooklane.director.engine.graph import Job, LiveRun
from hooklane.director.engine.records import OPEN
from hooklane.director.engine.state import Pool


def settle(pool: Pool, run: LiveRun) -> None:
    """Derive what follows from the nodes' states, for the whole graph."""
    if not run.graph.tools <= pool.admission.tools:
        pool.admission.tools |= run.graph.tools
        pool.effects.sessions.update(pool.admission.machines)
    broken = run.having("failed", "cancelled")
    run.passed = 0
    for name, node in run.nodes.items():
        job = Job(run, name)
        if node.status == "waiting" and (causes := run.graph.ancestors[name] & broken):
            _cancel(pool, job, next(run.graph.members(causes)))
        _advance(pool, job)
        pool.line_up(job)
    conclude(pool, run)


def succeeded(pool: Pool, job: Job) -> None:
    run, pending = job.run, [job.name]
    while pending:
        if _advance(pool, Job(run, name := pending.pop())):
            pending += reversed(run.graph.dependents[name])
    conclude(pool, run)


def failed(pool: Pool, job: Job) -> None:
    run = job.run
    for name in run.graph.members(run.graph.descendants[job.name]):
        if run.nodes[name].status == "waiting":
            _cancel(pool, Job(run, name), job.name)
    conclude(pool, run)


def conclude(pool: Pool, run: LiveRun) -> None:
    if run.open or run.row.undo or run.row.status not in OPEN:
        return
    if failures := run.having("failed"):
        pool.move_run(run, "failed", f"{next(run.graph.members(failures))} failed")
    elif run.having("cancelled"):
        pool.move_run(run, "cancelled", "some nodes stay cancelled")
    else:
        pool.move_run(run, "succeeded", "every node succeeded or was skipped")


def undo_next(pool: Pool, run: LiveRun) -> None:
    """Take nodes back until one has a command to run for it."""
    while run.row.undo:
        job = Job(run, run.row.undo[-1])
        if job.node.dirty and job.stage.rollback:
            job.node.failures, job.node.not_before = 0, 0
            pool.move(job, "queued", "to be rolled back")
            return
        undone(pool, job)
    pool.move_run(run, "paused", "rolled back; resume to run those nodes again")
    settle(pool, run)


def undone(pool: Pool, job: Job) -> None:
    job.run.row.undo.pop()
    job.node.dirty = False
    reset(pool, job, "rolled back")


def reset(pool: Pool, job: Job, reason: str) -> None:
    node = job.node
    node.failures, node.not_before, node.failed_tests = 0, 0, []
    node.started_at = node.artifacts = node.published = node.avoid = None
    job.run.archived &= ~job.run.graph.bit(job.name)
    pool.touch(job)
    if node.status != "waiting":
        pool.move(job, "waiting", reason)


def _advance(pool: Pool, job: Job) -> bool:
    """Whether the node has just begun to let its dependents start.

    A skipped node does so only once its own needs have passed.
    """
    run, bit = job.run, job.run.graph.bit(job.name)
    if run.passed & bit or not run.unblocked(job.name):
        return False
    if job.node.status in ("succeeded", "skipped"):
        run.passed |= bit
        return True
    if job.node.status == "waiting" and not run.held_back:
        pool.move(job, "queued", "its needs are met" if job.stage.needs else "it needs nothing")
    return False


def _cancel(pool: Pool, job: Job, cause: str) -> None:
    ending = "failed" if job.run.nodes[cause].status == "failed" else "was cancelled"
    pool.move(job, "cancelled", f"it depends on {cause}, which {ending}")
