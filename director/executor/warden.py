"""A process of its own that ends the executor's steps when the executor cannot.

Each line of its input holds a process group and the monotonic time at which to kill it, or 0 to
forget it. The input closes however the executor ends, and then every group is killed. An executor
that is frozen stops moving the times on.
"""

import os
import select
import shutil
import signal
import sys
import time
from contextlib import suppress


def kill(group: int, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def watch(folder: str) -> None:
    deadlines: dict[int, float] = {}
    unread = b""
    while True:
        seconds = max(0, min(deadlines.values()) - time.monotonic()) if deadlines else None
        if select.select([0], [], [], seconds)[0]:
            if not (data := os.read(0, 65536)):
                break
            *lines, unread = (unread + data).split(b"\n")
            deadlines |= {int(group): float(at) for group, at in map(bytes.split, lines)}
        for group, at in list(deadlines.items()):
            if at <= time.monotonic():
                del deadlines[group]
                if at:
                    kill(group)
    for group in deadlines:
        kill(group)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    watch(sys.argv[1])
