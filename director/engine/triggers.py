"""Where every run begins, and where old ones are forgotten."""

from itertools import islice, takewhile

from hooklane.director.engine import flow
from hooklane.director.engine.graph import Graph, LiveRun
from hooklane.director.engine.ledger import EVERY
from hooklane.director.engine.records import Run, Trigger, day_of, run_id
from hooklane.director.engine.state import Pool

REPEAT_SECONDS = 3600
SWEEP_RUNS = 50
SWEEP_TRIGGERS = 1000


def enter(pool: Pool, trigger: Trigger, graph: Graph) -> None:
    trigger.at = pool.now
    if refusal := trigger.reason or _refusal(pool, trigger, graph):
        trigger.reason = f"no run: {refusal}"
    else:
        trigger.run, trigger.reason = _next_id(pool), f"started by a {trigger.kind} trigger"
        _start(pool, trigger.run, trigger, graph)
        if trigger.kind == "push":
            pool.ledger.pushes.put(trigger, *_push_key(trigger))
    pool.counters.triggers += 1
    pool.ledger.triggers.put(trigger, pool.counters.triggers)
    pool.ledger.counters.put(pool.counters)
    pool.effects.trigger = trigger


def _expired(pool: Pool, before: float) -> list[Run]:
    """Some of the oldest runs that ended before then."""
    rows = (pool.ledger.runs.get(run) for _, run in pool.ledger.index.items(EVERY))
    old = takewhile(lambda row: row.trigger.at < before, filter(None, rows))
    ended = (r for r in old if r.id not in pool.runs and (r.finished_at or before) < before)
    return list(islice(ended, SWEEP_RUNS))


def sweep(pool: Pool, before: float) -> None:
    ledger = pool.ledger
    for row in (rows := _expired(pool, before)):
        ledger.runs.delete(row.id)
        ledger.nodes.clear(row.id)
        ledger.transitions.clear(row.id)
        for pipeline in (EVERY, row.trigger.pipeline):
            ledger.index.delete(pipeline, row.number)
        digest = row.snapshot.hex()
        if uses := (ledger.snapshot_uses.get(digest) or 1) - 1:
            ledger.snapshot_uses.put(uses, digest)
        else:
            ledger.snapshot_uses.delete(digest)
            ledger.snapshots.delete(digest)
    before = min(before, pool.now - REPEAT_SECONDS)
    old = takewhile(lambda item: item[1].at < before, ledger.triggers.items())
    for number, trigger in (entries := list(islice(old, SWEEP_TRIGGERS))):
        ledger.triggers.delete(int(number))
        if ledger.pushes.get(*_push_key(trigger)) == trigger:
            ledger.pushes.delete(*_push_key(trigger))
    if rows or entries:
        pool.effects.swept = [row.id for row in rows]


def _refusal(pool: Pool, trigger: Trigger, graph: Graph) -> str | None:
    on = graph.definition.on
    if trigger.kind != "push":
        return None
    if "push" not in on.trigger:
        return "the pipeline's `on` does not list push"
    if not on.matches(trigger.ref or ""):
        return "the ref matches none of the pipeline's branches or tags"
    first = pool.ledger.pushes.get(*_push_key(trigger))
    if first and pool.now - first.at < REPEAT_SECONDS:
        return f"a duplicate of the push that started {first.run}"
    return None


def _push_key(trigger: Trigger) -> tuple[str, str, str]:
    return trigger.pipeline, trigger.ref or "", trigger.commit or ""


def _next_id(pool: Pool) -> str:
    """The day never goes back, whatever the clock does."""
    counters, today = pool.counters, day_of(pool.now)
    if today > counters.day:
        counters.day, counters.runs_that_day = today, 0
    counters.runs += 1
    counters.runs_that_day += 1
    return run_id(pool.name, counters.day, counters.runs_that_day)


def _start(pool: Pool, name: str, trigger: Trigger, graph: Graph) -> None:
    ledger, digest = pool.ledger, graph.digest.hex()
    if not (uses := ledger.snapshot_uses.get(digest) or 0):
        ledger.snapshots.put(graph.definition, digest)
    ledger.snapshot_uses.put(uses + 1, digest)
    row = Run(name, pool.counters.runs, graph.digest, trigger, trigger.commit)
    for pipeline in (EVERY, trigger.pipeline):
        ledger.index.put(row.id, pipeline, row.number)
    run = LiveRun(row, pool.graphs.setdefault(graph.digest, graph), {})
    pool.note(run, None, None, "queued", trigger.reason)
    flow.settle(pool, run)
