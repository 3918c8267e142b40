"""The executor's life: it sends heartbeats, and obeys their answers."""

import asyncio
import fcntl
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from hooklane.director import files
from hooklane.director.executor.attempt import Attempt, report
from hooklane.director.executor.link import Link, Rejected, persist
from hooklane.director.executor.machine import Machine
from hooklane.director.executor.processes import GRACE_SECONDS, Lease, Warden
from hooklane.director.protocol import Heartbeat, Orders, Result
from hooklane.tables.tasks import Tasks

log = logging.getLogger(__name__)

FAREWELL_SECONDS = 2


class ExecutorError(Exception):
    pass


class Executor:
    def __init__(self, link: Link, machine: Machine, home: Path, warden: Warden) -> None:
        self._link, self._machine, self._home, self._warden = link, machine, home, warden
        self._session, self._request_ids = secrets.token_hex(16), count()
        self._attempts: dict[str, Attempt | None] = {}
        """None stands for one that was ordered stopped before it ever arrived."""
        self._tools = set(machine.tools)
        self._interval_seconds = Orders().interval_seconds
        self._background: set[asyncio.Task[None]] = set()
        self._accepted = False
        self.tasks = Tasks()

    async def keep_beating(self) -> None:
        """One heartbeat at a time, so that no order is older than one obeyed before it."""
        while self._warden.alive:
            try:
                await persist(self._beat)
            except Rejected as error:
                if not self._accepted:
                    raise ExecutorError(str(error)) from None
                log.error("%s", error, extra={"action": "heartbeat_rejected"})
                await asyncio.sleep(self._interval_seconds)
        raise ExecutorError("the warden process has ended, so steps could outlive this executor")

    async def leave(self) -> None:
        for attempt in filter(None, self._attempts.values()):
            attempt.stop("the executor was shut down")
        with suppress(aiohttp.ClientError, TimeoutError, Rejected):
            await self._link.post("heartbeats", self._heartbeat(leaving=True), FAREWELL_SECONDS)
        if self._background:
            await asyncio.wait(self._background, timeout=GRACE_SECONDS + FAREWELL_SECONDS)

    def _heartbeat(self, *, leaving: bool = False) -> Heartbeat:
        ending = [token for token, each in self._attempts.items() if not each or each.ending]
        offer, request_id = self._machine.offer(self._tools), next(self._request_ids)
        return Heartbeat(self._session, request_id, offer, [*self._attempts], ending, leaving)

    async def _beat(self) -> None:
        beat, sent_at = self._heartbeat(), time.monotonic()
        answer = await self._link.post("heartbeats", beat, 2 * self._interval_seconds + 1)
        orders = msgspec.json.decode(answer, type=Orders)
        if not self._accepted:
            log.info("the service knows this executor", extra={"action": "executor_joined"})
        self._accepted, self._interval_seconds = True, orders.interval_seconds
        self._tools.update(orders.tools)
        for token in orders.stop:
            if attempt := self._attempts.get(token):
                attempt.stop("stopped by the service")
            elif token not in beat.tokens:
                self._attempts[token] = None
                self._spawn(self._disown(token))
        for attempt in filter(None, self._attempts.values()):
            if not attempt.ending and time.monotonic() < attempt.lease.until:
                attempt.lease.extend(sent_at + attempt.task.lease_seconds)
        for task in orders.start:
            lease = Lease(self._warden, sent_at + task.lease_seconds)
            attempt = Attempt(task, self._link, self._machine, self._home, lease)
            self._attempts[task.token] = attempt
            self._spawn(self._carry_out(attempt))

    async def _carry_out(self, attempt: Attempt) -> None:
        await attempt.carry_out()
        del self._attempts[attempt.task.token]
        await attempt.clean_up()

    async def _disown(self, token: str) -> None:
        await report(self._link, Result(token, token, "failed", "stopped before it began"))
        del self._attempts[token]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._background.add(task := self.tasks.spawn(work))
        task.add_done_callback(self._background.discard)


async def run_executor(
    url: str, key: str, pool: str, machine: Machine, stop: asyncio.Event
) -> None:
    """Work until told to stop. Raises `ExecutorError` if the service refuses this executor."""
    with _own_folder(machine.work_dir) as home, closing(Warden(home)) as warden:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            executor = Executor(Link(http, url, key, pool), machine, home, warden)
            tasks = executor.tasks
            beating = tasks.spawn(executor.keep_beating())
            ends: list[asyncio.Future[Any]] = [asyncio.ensure_future(stop.wait()), tasks.failure]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            beating.cancel()
            await executor.leave()
            await tasks.cancel()
            if tasks.failure.done():
                raise tasks.failure.result()


@contextmanager
def _own_folder(work_dir: Path) -> Iterator[Path]:
    """Executors may share a work folder. What a power cut left of another is removed."""
    with _locked(work_dir, fcntl.LOCK_EX) as turn:
        for left in work_dir.glob("hooklane-executor-*"):
            with suppress(OSError), _locked(left, fcntl.LOCK_EX | fcntl.LOCK_NB):
                files.remove(left)
        home = Path(tempfile.mkdtemp(prefix="hooklane-executor-", dir=work_dir)).resolve()
        with _locked(home, fcntl.LOCK_EX):
            fcntl.flock(turn, fcntl.LOCK_UN)
            yield home


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield descriptor
    finally:
        os.close(descriptor)
