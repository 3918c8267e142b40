"""What leaves the service: Hooklane events, and verdicts for forges.

Each is a row that is written with the change that it tells of, sent once that is durable, and
deleted once sent. So none tells of what a crash undid, and none is lost.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from hooklane.agents.intake import event_outputs
from hooklane.director.engine.graph import LiveRun
from hooklane.director.engine.ledger import Rows, Shelf, key_of
from hooklane.director.engine.records import OPEN, Transition, pool_and_day
from hooklane.director.service.forges import MAX_FAILURES, FailedNode, Forge, ForgeError, Verdict
from hooklane.schemas.codec import Codec
from hooklane.schemas.event import RESERVED_CUSTOMER, Event
from hooklane.schemas.times import format_time, to_milliseconds
from hooklane.tables.tasks import Tasks

if TYPE_CHECKING:
    from hooklane.director.service.director import Director

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.1
_EVENTS, _VERDICTS = Codec(Event), Codec(Verdict)


class Outbox:
    def __init__(
        self, director: "Director", rows: Rows, tasks: Tasks, durable: Callable[[], Awaitable[None]]
    ) -> None:
        self._director, self._tasks, self._durable = director, tasks, durable
        self._events = Shelf(rows, _EVENTS, "event")
        self._verdicts = Shelf(rows, _VERDICTS, "verdict")
        self._unsent = list(self._events.items())
        self._untold: dict[str, deque[tuple[str, Verdict]]] = {}
        """By pipeline, so that one slow forge holds up no other."""
        if self._unsent:
            tasks.spawn(self._send_events())
        for key, verdict in self._verdicts.items():
            self._line_up(key, verdict)

    def add(self, run: LiveRun, moved: Transition) -> None:
        key = key_of(moved.run, moved.sequence)[:-1].decode()
        pipeline = self._director.pipelines.get(run.row.trigger.pipeline)
        settings = pipeline.settings if pipeline else {}
        failures = self._failures(run) if (moved.node, moved.after) == (None, "failed") else []
        event = self._event(run, moved, settings.get("customer_id", RESERVED_CUSTOMER), failures)
        self._events.put(event, key)
        if not self._unsent:
            self._tasks.spawn(self._send_events())
        self._unsent.append((key, event))
        began_or_ended = moved.before not in OPEN or moved.after not in OPEN
        if "forge" in settings and run.row.commit and not moved.node and began_or_ended:
            row, url = run.row, self._director.config.page_url(moved.run)
            verdict = Verdict(
                row.trigger.pipeline, row.id, run.row.commit, moved.after, url, failures
            )
            self._verdicts.put(verdict, key)
            self._line_up(key, verdict)

    def _failures(self, run: LiveRun) -> list[FailedNode]:
        page_url, nodes = self._director.config.page_url, run.nodes
        return [
            FailedNode(
                name, nodes[name].reason, nodes[name].failed_tests, page_url(run.row.id, name)
            )
            for name in islice(run.graph.members(run.having("failed")), MAX_FAILURES)
        ]

    def _event(
        self, run: LiveRun, moved: Transition, customer: str, failures: list[FailedNode]
    ) -> Event:
        row = run.row
        facts: dict[str, object] = {
            "run": row.id,
            "pipeline": row.trigger.pipeline,
            "pool": pool_and_day(row.id)[0],
            "ref": row.trigger.ref,
            "commit": row.commit,
            "status": moved.after,
            "previous_status": moved.before,
            "reason": moved.reason,
            "at": format_time(moved.at),
            "url": self._director.config.page_url(row.id, moved.node),
        }
        if moved.node:
            facts |= {"node": moved.node, "attempt": moved.attempt}
        elif failures:
            facts["failures"] = [msgspec.structs.replace(f, tests=f.tests[:15]) for f in failures]
        return Event(
            f"{row.id.replace('.', ':')}:{moved.sequence}",
            customer,
            f"{'node' if moved.node else 'run'}.{moved.after}",
            to_milliseconds(moved.at),
            msgspec.json.encode(facts),
            row.id,
            moved.sequence,
        )

    async def _send_events(self) -> None:
        app = self._director.app
        while self._unsent:
            await asyncio.sleep(GATHER_SECONDS)
            batch = self._unsent[:5000]
            await self._durable()
            if partitions := app.cluster.partitions(self._director.config.events.name):
                await app.writer.write(event_outputs((event for _, event in batch), partitions))
                await self._durable()
                for key, _ in batch:
                    self._events.delete(key)
                del self._unsent[: len(batch)]

    def _line_up(self, key: str, verdict: Verdict) -> None:
        if verdict.pipeline not in self._untold:
            self._untold[verdict.pipeline] = deque()
            self._tasks.spawn(self._tell_forge(verdict.pipeline))
        self._untold[verdict.pipeline].append((key, verdict))

    async def _tell_forge(self, name: str) -> None:
        line = self._untold[name]
        while line:
            key, verdict = line[0]
            await self._durable()
            for call in (Forge.set_status, Forge.comment)[: 1 + bool(verdict.failures)]:
                try:
                    if (
                        pipeline := self._director.pipelines.get(name)
                    ) and "forge" in pipeline.settings:
                        await call(Forge(self._director.http, pipeline), verdict)
                except (ForgeError, ValueError) as error:
                    extra = {"action": "forge_failed", "run": verdict.run, "pipeline": name}
                    log.warning("the forge was not told: %s", error, extra=extra)
            await self._durable()
            self._verdicts.delete(key)
            line.popleft()
        del self._untold[name]
