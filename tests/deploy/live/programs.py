"""The outside programs, from conda-forge."""

import hashlib
import shutil
import subprocess

import pytest
from platformdirs import user_cache_path

PACKAGES = (
    "docker-compose",
    "etcd",
    "kubernetes-client",
    "kubernetes-helm",
    "kubernetes-server",
    "prometheus",
)


class Failed(AssertionError):
    """Holds all that the command printed."""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)  # noqa: PLW1510
    if done.returncode:
        raise Failed(f"{command[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def install(folder, *packages):
    if not shutil.which("micromamba"):
        pytest.exit(
            "The deployment tests fetch Helm, Kubernetes, Prometheus and Python with micromamba, "
            "which is not on the PATH. Install it, and run them again.",
            returncode=1,
        )
    channel = ("--override-channels", "--channel", "conda-forge")
    run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, *packages)
    return folder / "bin"


def fetch():
    """The folder of the programs, which is kept for the next run."""
    name = hashlib.sha256(" ".join(PACKAGES).encode()).hexdigest()[:12]
    folder = user_cache_path("hooklane") / "deploy" / name
    if not (done := folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        install(folder, *PACKAGES)
        done.touch()
    return folder / "bin"
