"""A whole deployment on loopback: embedded Kafka and one worker."""

import base64
import os
import secrets
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO, Self

from hooklane.pipeline.children import Child
from hooklane.pipeline.envfile import read_env, write_env
from hooklane.pipeline.kafka import Broker
from hooklane.pipeline.ports import LOOPBACK, free_port, is_free
from hooklane.pipeline.settings import PREFIX, WORKER_NEEDS, given, parse_settings, without_kafka

LOOPBACK_NETWORKS = ("127.0.0.0/8", "::1/128")
WORKER = (sys.executable, "-P", "-m", "hooklane.pipeline", "worker")


class DevError(Exception):
    """The worker could not start, or has ended."""


class Dev:
    """Entering returns once the worker is ready. Both processes end when this one does.

    Ports are free ones unless given. Further settings come from `environment`, which is this
    process's unless given. The worker logs to `output`, or else to this process's stderr.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int | None = None,
        kafka_port: int | None = None,
        *,
        environment: Mapping[str, str] = os.environ,
        output: IO[bytes] | None = None,
        full_jit: bool = False,
    ) -> None:
        data_dir = data_dir.resolve()
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        port = port or free_port()
        self.broker = Broker(data_dir / "kafka", kafka_port, full_jit=full_jit)
        self.env_path = data_dir / "env"
        own = without_kafka(given(environment))
        self._shared = _shared_variables(own, data_dir, port, self.broker.address)
        this_worker = {"HOST": LOOPBACK, "PORT": port, "DATA_DIR": data_dir / "worker"}
        self._variables = own | self._shared | _prefixed(this_worker | {"ADVERTISED_URL": ""})
        self.settings = parse_settings(self._variables, *WORKER_NEEDS)
        self._output = output
        self._running = ExitStack()

    def __enter__(self) -> Self:
        port = self.settings.port
        if port == self.broker.port or not is_free(port):
            raise DevError(f"the API cannot listen on {LOOPBACK}:{port}: the port is taken")
        with ExitStack() as stack:
            stack.enter_context(self.broker)
            write_env(self.env_path, self._shared)
            others = {k: v for k, v in os.environ.items() if not k.startswith(PREFIX)}
            self.worker = Child(WORKER, self._output, others | self._variables)
            stack.callback(self.worker.stop)
            while not is_ready(port):
                self.check()
                time.sleep(0.05)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def share(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Before entering, add to the env file. Returns all of the worker's settings with them."""
        self._shared |= variables
        return self._variables | self._shared

    def check(self) -> None:
        """Raise if Kafka or the worker has ended."""
        self.broker.check()
        if (code := self.worker.exit_code) is not None:
            raise DevError(f"the worker ended with code {code}; its log says why")


def is_ready(port: int) -> bool:
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False


def _prefixed(values: Mapping[str, object]) -> dict[str, str]:
    return {PREFIX + name: str(value) for name, value in values.items()}


def _shared_variables(
    own: Mapping[str, str], data_dir: Path, port: int, brokers: str
) -> dict[str, str]:
    """What a command or a second worker needs to join this deployment."""
    keys = stored_keys(data_dir / "keys")
    shape = _prefixed(dict.fromkeys(("TOPIC_PREFIX", "PARTITIONS", "RETRY_WINDOW", "RETENTION")))
    networks = [*LOOPBACK_NETWORKS, *own.get(f"{PREFIX}ALLOW_NETWORKS", "").split(",")]
    chosen = {
        "URL": f"http://{LOOPBACK}:{port}",
        "KAFKA_BROKERS": brokers,
        "REPLICATION_FACTOR": 1,
        "ALLOW_NETWORKS": ",".join(dict.fromkeys(filter(None, map(str.strip, networks)))),
    }
    return _prefixed(chosen) | keys | {name: own[name] for name in keys | shape if name in own}


def stored_keys(path: Path) -> dict[str, str]:
    """Generated once, and kept apart from `env` so that keys from the environment erase none."""
    if not path.exists():
        keys = {
            "ADMIN_KEY": secrets.token_hex(24),
            "PUBLISH_KEY": secrets.token_hex(24),
            "MASTER_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
        }
        write_env(path, _prefixed(keys))
    return read_env(path)
