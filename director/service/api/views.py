"""Runs and nodes as the API shows them."""

from msgspec import Struct
from msgspec.structs import asdict

from hooklane.director.engine.graph import Job, LiveRun
from hooklane.director.engine.records import (
    NodeStatus,
    Run,
    RunStatus,
    TriggerKind,
    pool_and_day,
)
from hooklane.director.engine.state import Pool
from hooklane.schemas.times import format_time
from hooklane.tables.web.values import Timestamp


class RunSummary(Struct):
    id: str
    status: RunStatus
    pipeline: str
    pool: str
    trigger: TriggerKind
    ref: str | None
    commit: str | None
    message: str
    created_at: Timestamp
    started_at: Timestamp | None
    finished_at: Timestamp | None


class NodeView(Struct):
    status: NodeStatus
    reason: str
    attempts: int
    started_at: Timestamp | None
    finished_at: Timestamp | None
    needs: tuple[str, ...]
    executor: str | None
    timeout: float
    past_durations: list[float]
    failed_tests: list[str]
    artifact_bytes: int | None
    published: str | None


class FailureView(Struct):
    node: str
    reason: str
    affected: list[str]
    depended_on: list[str]


class RunView(RunSummary):
    version: str
    nodes: dict[str, NodeView]
    failures: list[FailureView]


def maybe_time(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


def summary(row: Run) -> RunSummary:
    trigger = row.trigger
    return RunSummary(
        row.id,
        row.status,
        trigger.pipeline,
        pool_and_day(row.id)[0],
        trigger.kind,
        trigger.ref,
        row.commit,
        trigger.message,
        format_time(trigger.at),
        maybe_time(row.started_at),
        maybe_time(row.finished_at),
    )


def run_view(pool: Pool, run: LiveRun) -> RunView:
    graph, cancelled = run.graph, run.having("cancelled")
    return RunView(
        **asdict(summary(run.row)),
        version=graph.definition.version,
        nodes={name: _node_view(pool, Job(run, name)) for name in graph.names},
        failures=[
            FailureView(
                name,
                run.nodes[name].reason,
                list(graph.members(graph.descendants[name] & cancelled)),
                list(graph.members(graph.ancestors[name])),
            )
            for name in graph.members(run.having("failed"))
        ],
    )


def _node_view(pool: Pool, job: Job) -> NodeView:
    node = job.node
    past = pool.ledger.durations.get(job.run.row.trigger.pipeline, job.name) or []
    return NodeView(
        node.status,
        pool.admission.obstacle(job) if job in pool.admission.queued else node.reason,
        node.attempts,
        maybe_time(node.started_at),
        maybe_time(node.finished_at),
        job.stage.needs,
        node.executor,
        job.stage.timeout,
        [round(seconds, 3) for seconds in past],
        node.failed_tests,
        node.artifacts.size if node.artifacts else None,
        node.published,
    )
