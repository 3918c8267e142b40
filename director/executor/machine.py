"""The build machine: what it offers, and what of it a step gets to see."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from hooklane.director.definition.model import Resources
from hooklane.director.protocol import Offer

PASSED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "TMPDIR"),
    *("JAVA_HOME", "MAVEN_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"),
)
MIN_FREE_BYTES = 128 << 20
PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class Machine:
    name: str
    work_dir: Path
    capacity: Resources
    max_load: float = 8
    """For each core."""
    tools: Mapping[str, Path] = field(default_factory=dict)
    """The folder of each tool that is not on the PATH."""
    pass_env: tuple[str, ...] = ()

    def offer(self, asked: Iterable[str]) -> Offer:
        tools = {name: name in self.tools or bool(shutil.which(name)) for name in asked}
        return Offer(self.name, self.capacity, tools, self._overload())

    def environment(self, tools: Iterable[str]) -> dict[str, str]:
        passed = {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name, pattern) for pattern in (*PASSED, *self.pass_env))
            and not name.startswith("HOOKLANE_")
        }
        folders = [str(self.tools[name]) for name in tools if name in self.tools]
        return passed | {"PATH": os.pathsep.join([*folders, passed.get("PATH", os.defpath)])}

    def _overload(self) -> str | None:
        if (load := os.getloadavg()[0]) > self.max_load * (os.cpu_count() or 1):
            return f"the load is {load:.0f}"
        if psutil.virtual_memory().available < MIN_FREE_BYTES:
            return "memory is nearly full"
        if shutil.disk_usage(self.work_dir).free < MIN_FREE_BYTES:
            return "the disk is nearly full"
        return None


def measure(work_dir: Path) -> Resources:
    """Bandwidth cannot be measured, and is taken to be 1 Gbit/s."""
    memory, disk = psutil.virtual_memory().total, shutil.disk_usage(work_dir).free
    return Resources((os.cpu_count() or 1) * 1000, memory, disk, 10**9)


def hide_credentials() -> None:
    """Keep steps of the same user from reading this process's environment and memory."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
