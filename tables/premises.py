"""What a worker needs to itself on its machine: a data directory and a port."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class StartError(Exception):
    """The data directory or the port cannot be had."""


def lock_data_dir(path: Path) -> IO[str]:
    """The lock lasts until the file is closed, or the process ends."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (path / "worker.lock").open("w")
    except OSError as error:
        raise StartError(f"cannot use {path}: {error.strerror}. Check HOOKLANE_DATA_DIR") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise StartError(
            f"another worker is using {path}. Give each its own HOOKLANE_DATA_DIR"
        ) from None
    return lock


@contextmanager
def listening(host: str, port: int) -> Iterator[None]:
    """Around the start of the web server."""
    try:
        yield
    except OSError as error:
        named = isinstance(error, socket.gaierror) or not error.errno
        reason = (error.strerror or error) if named else os.strerror(error.errno or 0)
        raise StartError(
            f"cannot listen on {host}:{port}: {reason}. Check HOOKLANE_HOST and HOOKLANE_PORT"
        ) from None
