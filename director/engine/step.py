"""The engine's one entry."""

from dataclasses import dataclass

from hooklane.director.engine import attempts, control, flow, triggers
from hooklane.director.engine.graph import Graph, Job
from hooklane.director.engine.records import Trigger
from hooklane.director.engine.state import Effects, Pool
from hooklane.director.protocol import Heartbeat, Result


@dataclass(frozen=True)
class Start:
    trigger: Trigger
    graph: Graph


@dataclass(frozen=True)
class Control:
    action: str
    run: str
    node: str | None = None


@dataclass(frozen=True)
class HungUp:
    """An executor's connection broke, so it gets nothing new until it is heard again."""

    beat: Heartbeat


@dataclass(frozen=True)
class Sweep:
    before: float


class Restore:
    """The first message to a pool. It starts every liveness clock anew."""


class Tick:
    pass


Message = Start | Control | Heartbeat | HungUp | Result | Sweep | Restore | Tick


def step(pool: Pool, message: Message, now: float) -> Effects:
    """The rows that one step writes must become durable together. Raises `Refused`."""
    pool.now, pool.effects = now, Effects()
    match message:
        case Start(trigger, graph):
            triggers.enter(pool, trigger, graph)
        case Control(action, run, None):
            control.RUN_ACTIONS[action](pool, pool.read(run))
        case Control(action, run, str(node)):
            control.NODE_ACTIONS[action](pool, pool.job(run, node))
        case Heartbeat():
            attempts.heard(pool, message)
        case HungUp(beat):
            machine = pool.admission.machines.get(beat.session)
            if machine and machine.request_id == beat.request_id:
                machine.present = False
        case Result():
            attempts.finish(pool, message)
        case Sweep(before):
            triggers.sweep(pool, before)
        case Restore():
            _restore(pool)
        case Tick():
            attempts.tick(pool)
    attempts.admit(pool)
    pool.save()
    return pool.effects


def next_tick(pool: Pool) -> float | None:
    return min(attempts.deadlines(pool), default=None)


def _restore(pool: Pool) -> None:
    for _, run_id in list(pool.ledger.active.items()):
        run = pool.runs[run_id] = pool.read(run_id)
        for name, node in run.nodes.items():
            if node.attempt:
                attempts.hold(pool, Job(run, name), node.attempt)
        flow.settle(pool, run)
