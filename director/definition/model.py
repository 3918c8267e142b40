"""What a definition says, once its types are filled in."""

from fnmatch import fnmatchcase
from operator import add, sub

from msgspec import Struct
from msgspec.structs import astuple

DEFAULT_POOL = "default"
CLONE_URL = "DIRECTOR_CLONE_URL"
"""The secret that every pipeline has: its repository, with the password if there is one."""

Command = str | tuple[str, ...]
"""Text for the shell, or arguments for none."""


class Resources(Struct, frozen=True, array_like=True):
    millicores: int = 0
    memory_bytes: int = 0
    disk_bytes: int = 0
    bandwidth_bits: int = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Resources") -> "Resources":
        return Resources(*map(sub, astuple(self), astuple(other)))

    def fits(self, free: "Resources") -> bool:
        pairs = zip(astuple(self), astuple(free), strict=True)
        return all(not need or need <= have for need, have in pairs)

    def __str__(self) -> str:
        parts = [
            (self.millicores / 1000, "cpu {:g}"),
            (self.memory_bytes / 2**30, "memory {:.4g}Gi"),
            (self.disk_bytes / 2**30, "disk {:.4g}Gi"),
            (self.bandwidth_bits / 1e6, "bandwidth {:g}Mbps"),
        ]
        return ", ".join(form.format(amount) for amount, form in parts if amount)


class Finality(Struct, frozen=True):
    """Failures that a retry would only repeat."""

    exit_codes: tuple[int, ...] = ()
    patterns: tuple[str, ...] = ()


class Stage(Struct, frozen=True, omit_defaults=True):
    """Durations are in seconds."""

    run: Command = ()
    type: str | None = None
    needs: tuple[str, ...] = ()
    timeout: float = 3600
    liveliness: float = 60
    retries: int = 0
    backoff: float = 1
    no_retry_on: Finality = Finality()
    mutex: tuple[str, ...] = ()
    concurrency: int | None = None
    env: dict[str, str] = {}
    secrets: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()
    rollback: Command = ()
    resources: Resources = Resources(millicores=250)


class On(Struct, frozen=True):
    trigger: tuple[str, ...] = ("manual",)
    branches: tuple[str, ...] = ("*",)
    tags: tuple[str, ...] = ()
    schedule: tuple[str, ...] = ()
    timezone: str = "UTC"

    def matches(self, ref: str) -> bool:
        return any(
            fnmatchcase(ref, f"refs/{kind}/{pattern}")
            for kind, patterns in (("heads", self.branches), ("tags", self.tags))
            for pattern in patterns
        )

    @property
    def default_ref(self) -> str:
        """The first branch that is named in full, or else the repository's own default."""
        named = (branch for branch in self.branches if not set(branch) & set("*?["))
        return next((f"refs/heads/{branch}" for branch in named), "HEAD")


class Definition(Struct, frozen=True):
    stages: dict[str, Stage]
    """Each comes after all that it needs."""
    name: str | None = None
    version: str = "0"
    pool: str = DEFAULT_POOL
    on: On = On()
