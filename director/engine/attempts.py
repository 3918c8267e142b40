"""An attempt's life: placement, heartbeats, and its end by result, timeout or silence."""

import heapq
from collections.abc import Iterator

from msgspec.structs import replace

from hooklane.director.engine import flow
from hooklane.director.engine.admission import Machine
from hooklane.director.engine.graph import Job
from hooklane.director.engine.records import Attempt
from hooklane.director.engine.state import Pool
from hooklane.director.protocol import LEASE_SHARE, Heartbeat, Orders, Result, Task

HEARTBEATS_MISSED = 6
"""Before a node is suspect."""
MAX_BACKOFF_SECONDS = 600
FORGET_SECONDS = 600
PAST_DURATIONS = 10


def admit(pool: Pool) -> None:
    for job, machine in pool.admission.placements():
        assert machine.offer
        run, node, name = job.run, job.node, machine.offer.name
        token = pool.random.randbytes(16).hex()
        node.attempt = Attempt(token, machine.session, name, pool.now)
        node.attempts += 1
        node.executor, node.dirty, node.started_at = name, True, node.started_at or pool.now
        run.holding += 1
        hold(pool, job, node.attempt)
        pool.effects.sessions.add(machine.session)
        if run.row.status == "queued":
            pool.move_run(run, "running", f"{job.name} started")
        run.row.started_at = run.row.started_at or pool.now
        verb = "rolls back" if job.undoing else "runs"
        pool.move(job, "running", f"attempt {node.attempts} {verb} on {name}")


def hold(pool: Pool, job: Job, attempt: Attempt) -> None:
    pool.attempts[attempt.token] = job
    pool.admission.hold(job, _machine(pool, attempt.session), attempt.token)


def heard(pool: Pool, beat: Heartbeat) -> None:
    machine = _machine(pool, beat.session)
    if beat.request_id <= machine.request_id:
        pool.effects.ignored = True
        return
    machine.request_id, machine.seen_at = beat.request_id, pool.now
    machine.offer, machine.present = beat.offer, not beat.leaving
    for job in machine.jobs.values():
        if job.node.status == "suspect":
            pool.move(job, "running", f"{beat.offer.name} is heard again")


def orders(pool: Pool, beat: Heartbeat) -> Orders:
    """The difference between what the executor does and what it should do."""
    machine = pool.admission.machines.get(beat.session)
    jobs = machine.jobs if machine else {}
    known = set(beat.tokens)
    wanted = {token for token, job in jobs.items() if not _attempt(job).stopping}
    return Orders(
        [_task(pool, job) for token, job in jobs.items() if token in wanted - known],
        sorted((known | jobs.keys()) - wanted - set(beat.ending)),
        sorted(pool.admission.tools - beat.offer.tools.keys()),
        pool.suspect_seconds / HEARTBEATS_MISSED,
    )


def stop(pool: Pool, job: Job, reason: str) -> None:
    if (attempt := job.node.attempt) and not attempt.stopping:
        attempt.stopping = reason
        pool.touch(job)
        pool.effects.sessions.add(attempt.session)


def finish(pool: Pool, result: Result) -> None:
    if (job := pool.attempts.get(result.token)) is None:
        pool.effects.ignored = True
        return
    run, node, stopping = job.run, job.node, _attempt(job).stopping
    if not _release(pool, job):
        return
    node.failed_tests, node.avoid = result.failed_tests, None
    if result.outcome == "failed":
        _fail(pool, job, stopping or result.summary or "failed", result.final)
    elif job.undoing:
        flow.undone(pool, job)
        flow.undo_next(pool, run)
    else:
        node.artifacts, node.published = result.artifacts, result.published
        if node.artifacts:
            run.archived |= run.graph.bit(job.name)
        if result.commit and result.commit.startswith(run.row.commit or ""):
            run.row.commit = result.commit
        key = run.row.trigger.pipeline, job.name
        past = [*(pool.ledger.durations.get(*key) or ()), result.duration_seconds]
        pool.ledger.durations.put(past[-PAST_DURATIONS:], *key)
        pool.move(job, "succeeded", result.summary or "done")
        flow.succeeded(pool, job)


def tick(pool: Pool) -> None:
    now, machines = pool.now, pool.admission.machines
    while pool.backoffs and pool.backoffs[0][0] <= now:
        pool.line_up(heapq.heappop(pool.backoffs)[2])
    for machine in list(machines.values()):
        if machine.seen_at + pool.suspect_seconds <= now:
            machine.present = False
        for job in list(machine.jobs.values()):
            _check(pool, job, machine)
        if not machine.jobs and not machine.present and machine.seen_at + FORGET_SECONDS <= now:
            del machines[machine.session]


def deadlines(pool: Pool) -> Iterator[float]:
    """The times at which a tick would change something."""
    if pool.backoffs:
        yield pool.backoffs[0][0]
    for machine in pool.admission.machines.values():
        if machine.present or any(job.node.status == "running" for job in machine.jobs.values()):
            yield machine.seen_at + pool.suspect_seconds
        for job in machine.jobs.values():
            yield _lost_at(pool, job, machine)
            if not _attempt(job).stopping:
                yield _overdue_at(pool, job)


def _check(pool: Pool, job: Job, machine: Machine) -> None:
    name = _attempt(job).executor
    if job.node.status == "running" and machine.seen_at + pool.suspect_seconds <= pool.now:
        pool.move(job, "suspect", f"no heartbeat from {name} for {pool.suspect_seconds:g} s")
    if _lost_at(pool, job, machine) <= pool.now:
        if _release(pool, job):
            job.node.avoid = name
            _fail(pool, job, f"lost the executor {name}", final=False)
    elif _overdue_at(pool, job) <= pool.now:
        stop(pool, job, f"timed out after {job.stage.timeout:g} s")


def _lost_at(pool: Pool, job: Job, machine: Machine) -> float:
    return machine.seen_at + pool.suspect_seconds + job.stage.liveliness


def _overdue_at(pool: Pool, job: Job) -> float:
    """The executor keeps the timeout itself. This is for one that fails to."""
    return _attempt(job).started_at + job.stage.timeout + pool.suspect_seconds


def _release(pool: Pool, job: Job) -> bool:
    """Whether the node still cares how the attempt went."""
    attempt, job.node.attempt = _attempt(job), None
    del pool.attempts[attempt.token]
    pool.admission.release(pool.admission.machines[attempt.session], attempt.token)
    job.run.holding -= 1
    pool.touch(job)
    pool.line_up(job)
    return job.node.status in ("running", "suspect")


def _fail(pool: Pool, job: Job, reason: str, final: bool) -> None:
    node, stage = job.node, job.stage
    node.failures += 1
    if not final and node.failures <= stage.retries:
        wait = min(
            stage.backoff * 2 ** (node.failures - 1), max(MAX_BACKOFF_SECONDS, stage.backoff)
        )
        node.not_before = pool.now + wait
        pool.move(
            job, "queued", f"{reason}; retry {node.failures} of {stage.retries} in {wait:g} s"
        )
    elif job.undoing:
        job.run.row.undo = []
        pool.move(job, "failed", f"its rollback failed: {reason}")
        flow.settle(pool, job.run)
    else:
        pool.move(job, "failed", reason)
        flow.failed(pool, job)


def _task(pool: Pool, job: Job) -> Task:
    run, row, stage = job.run, job.run.row, job.stage
    sources = run.graph.ancestors[job.name]
    if job.undoing:
        sources |= run.graph.bit(job.name)
        stage = replace(stage, run=stage.rollback, artifacts=(), publish=(), reports=())
    archives = (run.nodes[name].artifacts for name in run.graph.members(sources & run.archived))
    facts = {
        "RUN": row.id,
        "NODE": job.name,
        "ATTEMPT": str(job.node.attempts),
        "PIPELINE": row.trigger.pipeline,
        "VERSION": run.graph.definition.version,
        "TRIGGER": row.trigger.kind,
        "REF": row.trigger.ref or "HEAD",
        "COMMIT": row.commit or "",
        "MESSAGE": row.trigger.message,
    }
    return Task(
        _attempt(job).token,
        row.id,
        job.name,
        job.node.attempts,
        replace(stage, needs=()),
        [archive for archive in archives if archive],
        (pool.suspect_seconds + stage.liveliness) * LEASE_SHARE,
        {"CI": "true"} | stage.env | {f"DIRECTOR_{name}": fact for name, fact in facts.items()},
    )


def _attempt(job: Job) -> Attempt:
    assert job.node.attempt
    return job.node.attempt


def _machine(pool: Pool, session: str) -> Machine:
    machines = pool.admission.machines
    return machines.get(session) or machines.setdefault(session, Machine(session, pool.now))
