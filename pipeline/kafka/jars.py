"""Kafka's jars: fetched from Maven once, checked against `jars.txt`, and cached."""

import fcntl
import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from hooklane.pipeline.kafka.errors import BrokerError


class Jar(NamedTuple):
    coordinate: str
    sha256: str

    @property
    def filename(self) -> str:
        _, artifact, version = self.coordinate.split(":")
        return f"{artifact}-{version}.jar"


def cache_dir() -> Path:
    return user_cache_path("hooklane") / "kafka"


def pinned() -> list[Jar]:
    lines = files("hooklane.pipeline.kafka").joinpath("jars.txt").read_text().splitlines()
    return [Jar(*line.split()) for line in lines]


def fetch(jars: list[Jar], folder: Path) -> list[Path]:
    """The jars' paths. A jar gets its name in the folder only once it is whole and checked."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "fetch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if missing := [jar for jar in jars if not _is_intact(jar, folder / jar.filename)]:
            _download(missing, folder)
    return [folder / jar.filename for jar in jars]


def _is_intact(jar: Jar, path: Path) -> bool:
    return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == jar.sha256


def _download(jars: list[Jar], folder: Path) -> None:
    # Slow to import, and needed once in a machine's life.
    from jgo.maven import MavenContext
    from rich.console import Console
    from rich.progress import track

    def download(jar: Jar) -> None:
        try:
            path = maven.create_dependency(jar.coordinate).artifact.resolve()
        except (OSError, RuntimeError, ValueError) as error:
            raise BrokerError(f"could not fetch {jar.coordinate} from Maven: {error}") from error
        if not _is_intact(jar, path):
            raise BrokerError(f"{jar.coordinate} does not have its pinned SHA-256 sum")
        path.replace(folder / jar.filename)

    with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(8) as pool:
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)
        downloads = pool.map(download, jars)
        console = Console(stderr=True)
        list(track(downloads, "Fetching Apache Kafka (once)", len(jars), console=console))
