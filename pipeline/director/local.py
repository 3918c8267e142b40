"""The service and one executor on loopback, for `dev --director` and `director run`."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self

from hooklane.pipeline.children import Child
from hooklane.pipeline.dev import WORKER, Dev, DevError, is_ready
from hooklane.pipeline.director import require_extra
from hooklane.pipeline.ports import LOOPBACK, free_port, is_free
from hooklane.pipeline.settings import PREFIX

DIRECTOR = (*WORKER[:-1], "director")


class LocalDirector:
    """`variables` are Hooklane's. Entering returns once the service is ready."""

    def __init__(
        self,
        folder: Path,
        port: int,
        variables: Mapping[str, str],
        executor_options: Sequence[str] = (),
        output: IO[bytes] | None = None,
    ) -> None:
        self.url = f"http://{LOOPBACK}:{port}"
        own = {
            "HOST": LOOPBACK,
            "PORT": port,
            "DATA_DIR": folder / "director",
            "DIRECTOR_URL": self.url,
            "ADVERTISED_URL": "",
            "PUBLIC_URL": "",
        }
        others = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        self._environment = others | dict(variables) | {PREFIX + k: str(v) for k, v in own.items()}
        self._executor = ("executor", "--work-dir", str(folder / "executor"), *executor_options)
        self._port, self._output = port, output
        self._children: dict[str, Child] = {}
        self._running = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack, "serve")
            while not is_ready(self._port):
                self.check()
                time.sleep(0.05)
            self._start(stack, *self._executor)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def check(self) -> None:
        for command, child in self._children.items():
            if (code := child.exit_code) is not None:
                raise DevError(f"`director {command}` ended with code {code}; its log says why")

    def _start(self, stack: ExitStack, command: str, *options: str) -> None:
        child = Child([*DIRECTOR, command, *options], self._output, self._environment)
        self._children[command] = child
        stack.callback(child.stop)


def beside_dev(dev: Dev) -> LocalDirector:
    """On the port after the worker's, if that is free. Enter it after `dev`."""
    require_extra()
    folder, port = dev.env_path.parent, dev.settings.port + 1
    if port == dev.broker.port or not is_free(port):
        port = free_port()
    storage = f"{PREFIX}DIRECTOR_ARTIFACTS"
    shared = {
        f"{PREFIX}DIRECTOR_URL": f"http://{LOOPBACK}:{port}",
        storage: os.environ.get(storage) or str(folder / "artifacts"),
    }
    return LocalDirector(folder, port, dev.share(shared))
