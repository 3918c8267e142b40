"""One attempt on this machine, from a clean workspace to the acknowledged result."""

import asyncio
import logging
import re
import secrets
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from hooklane.director import files
from hooklane.director.executor import reports
from hooklane.director.executor.link import Link, Rejected
from hooklane.director.executor.machine import Machine
from hooklane.director.executor.masking import Masker
from hooklane.director.executor.output import Log
from hooklane.director.executor.processes import Lease, run_step
from hooklane.director.protocol import (
    COMMIT,
    LINE_CHARACTERS,
    MAX_FAILED_TESTS,
    Archive,
    Publication,
    Result,
    Task,
)

log = logging.getLogger(__name__)

CUT_OFF = "the executor was cut off from the service"
PUBLISH_SECONDS = 3600


class Failure(Exception):
    def __init__(self, summary: str, *, final: bool = False) -> None:
        super().__init__(summary)
        self.final = final


class Attempt:
    def __init__(self, task: Task, link: Link, machine: Machine, home: Path, lease: Lease) -> None:
        self.task, self.lease = task, lease
        self.ending: str | None = None
        self._link, self._machine = link, machine
        self._workspace = home / f"{task.run}.{task.node}.{task.attempt}"
        self._scratch = home / f".{self._workspace.name}"
        self._log = Log(task, link)
        self._result = Result(task.token, secrets.token_hex(16), "failed")
        self._work = asyncio.create_task(self._produce())

    def stop(self, reason: str) -> None:
        if not self.ending:
            self.ending = reason
            self._work.cancel()

    async def carry_out(self) -> None:
        task, result, began = self.task, self._result, time.monotonic()
        about = {"run": task.run, "node": task.node, "attempt": task.attempt}
        log.info("attempt started", extra={"action": "attempt_started", **about})
        sending = asyncio.create_task(self._log.keep_sending())
        await self._supervise(began + task.stage.timeout)
        sending.cancel()
        self._conclude()
        result.duration_seconds = time.monotonic() - began
        with suppress(OSError):  # Out of sight now, and removed once dependents are on their way.
            self._workspace.rename(self._scratch / "workspace")
        result.tail = await self._log.finish()
        await report(self._link, result)
        log.info("attempt %s", result.outcome, extra={"action": "attempt_ended", **about})

    async def clean_up(self) -> None:
        await asyncio.to_thread(files.remove, self._scratch)

    async def _supervise(self, deadline: float) -> None:
        while not self._work.done():
            if (now := time.monotonic()) >= self.lease.until:
                self.stop(CUT_OFF)
            elif now >= deadline:
                self.stop(f"timed out after {self.task.stage.timeout:g} s")
            seconds = None if self.ending else min(deadline, self.lease.until) - now
            await asyncio.wait([self._work], timeout=seconds)

    def _conclude(self) -> None:
        result = self._result
        try:
            self._work.result()
            result.outcome = "succeeded"
        except asyncio.CancelledError:
            result.summary = self.ending or "stopped"
        except Failure as failure:
            result.summary, result.final = str(failure), failure.final
        except (Rejected, OSError, ValueError, tarfile.TarError) as error:
            result.summary = str(error)
        if result.outcome == "failed":
            self._log.note(result.summary)
        self.ending = "ended"
        result.summary = self._line(result.summary)

    async def _produce(self) -> None:
        task, stage, result = self.task, self.task.stage, self._result
        if task.refusal:
            raise Failure(task.refusal, final=True)
        self._scratch.mkdir()
        self._workspace.mkdir()
        for archive in task.inputs:
            await self._link.download(task.run, archive, self._scratch / "input.tar")
            with (self._scratch / "input.tar").open("rb") as tar:
                await asyncio.to_thread(files.unpack, tar, self._workspace)
        if stage.run:
            await self._run()
        if stage.artifacts:
            result.artifacts = await self._archive(stage.artifacts)
        if stage.publish:
            if not (release := await self._archive(stage.publish)):
                raise Failure("there is nothing to publish", final=True)
            publication = Publication(task.token, release)
            answer = await self._link.deliver("publications", publication, PUBLISH_SECONDS)
            result.published = msgspec.json.decode(answer)["version"]
            result.summary = result.summary or f"published {result.published}"
            self._log.note(f"published {result.published}")

    async def _run(self) -> None:
        stage, result, output = self.task.stage, self._result, self._scratch / "output"
        own = {"DIRECTOR_OUTPUT": str(output), "DIRECTOR_EXECUTOR": self._machine.name}
        environment = self._machine.environment(stage.tools) | self.task.env | own
        code = await run_step(stage.run, self._workspace, environment, self._log.write, self.lease)
        told = reports.outputs(output)
        result.summary = told.get("summary", "")
        if re.fullmatch(COMMIT, commit := told.get("commit", "")):
            result.commit = commit
        if not code:
            return
        if time.monotonic() >= self.lease.until:
            raise Failure(CUT_OFF)
        failed = await asyncio.to_thread(reports.failed_tests, self._workspace, stage.reports)
        result.failed_tests = [self._line(name) for name in failed[:MAX_FAILED_TESTS]]
        causes = [
            f"exit code {code}" if code > 0 else f"ended by signal {-code}",
            f"{len(failed)} failed test{'s' * (len(failed) > 1)}" if failed else "",
            result.summary,
        ]
        final = self._log.final or code in stage.no_retry_on.exit_codes
        raise Failure(", ".join(filter(None, causes)), final=final)

    async def _archive(self, patterns: tuple[str, ...]) -> Archive | None:
        task, target = self.task, self._scratch / "output.tar"
        if not (paths := await asyncio.to_thread(files.find, self._workspace, patterns)):
            self._log.note(f"no file matches {', '.join(patterns)}")
            return None
        digest, refused = await asyncio.to_thread(files.pack, self._workspace, paths, target)
        for name in refused:
            self._log.note(f"left out {name!r}: a special file, or a link out of the workspace")
        archive = Archive(task.node, task.attempt, digest, target.stat().st_size)
        await self._link.upload(task.run, archive, target)
        return archive

    def _line(self, text: str) -> str:
        whole = Masker(self.task.masks).mask(text).encode(errors="replace").decode()
        return " ".join(whole.split())[:LINE_CHARACTERS]


async def report(link: Link, result: Result) -> None:
    """Never given up on, or the service would hand out the same task again."""
    while True:
        try:
            await link.deliver("results", result)
        except Rejected as error:
            log.error("%s", error, extra={"action": "result_rejected"})
            await asyncio.sleep(5)
        else:
            return
