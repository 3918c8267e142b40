"""A step's processes: one group, which ends on exit, cancel, timeout or the executor's death."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from hooklane.director.definition.model import Command
from hooklane.director.executor import warden

GRACE_SECONDS = 5
DRAIN_SECONDS = 1
GATE = ("/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "step")
"""Holds the command back until the warden knows its group."""


class Warden:
    def __init__(self, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__, folder],
            stdin=subprocess.PIPE,
            bufsize=0,
            env={name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}},
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill_at(self, group: int, deadline: float) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"%d %f\n" % (group, deadline))

    def close(self) -> None:
        self._process.communicate()


class Lease:
    """The time until which an attempt may go on, on the monotonic clock."""

    def __init__(self, keeper: Warden, until: float) -> None:
        self._warden, self.until = keeper, until
        self._group: int | None = None

    def extend(self, until: float) -> None:
        self.until = until
        if self._group:
            self._warden.kill_at(self._group, until)

    def cover(self, group: int | None) -> None:
        if self._group:
            self._warden.kill_at(self._group, 0)
        self._group = group
        self.extend(self.until)


class _Output(asyncio.Protocol):
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_step(
    command: Command,
    folder: Path,
    environment: Mapping[str, str],
    write: Callable[[bytes], None],
    lease: Lease,
) -> int:
    """The exit code, or minus the signal. Cancelling it ends the step, politely at first."""
    arguments = ("/bin/sh", "-e", "-c", command) if isinstance(command, str) else command
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as sink:
        pipe, output = await asyncio.get_running_loop().connect_read_pipe(
            lambda: _Output(write), os.fdopen(reading, "rb")
        )
        process = await asyncio.create_subprocess_exec(
            *GATE,
            *arguments,
            stdin=subprocess.PIPE,
            stdout=sink,
            stderr=sink,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
    try:
        assert process.stdin
        lease.cover(process.pid)
        process.stdin.write(b"\n")
        process.stdin.close()
        return await process.wait()
    except asyncio.CancelledError:
        warden.kill(process.pid, signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)
        raise
    finally:
        warden.kill(process.pid)
        lease.cover(None)
        try:
            with suppress(TimeoutError):  # A process that left the group may hold the pipe open.
                async with asyncio.timeout(DRAIN_SECONDS):
                    await process.wait()
                    await output.closed.wait()
        finally:
            pipe.close()
