"""Starting and stopping brokers. Each is a KRaft controller too."""

import base64
import fcntl
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from hooklane.pipeline.children import Child
from hooklane.pipeline.kafka.errors import BrokerError
from hooklane.pipeline.kafka.java import QUICK_JIT, java, run_tool
from hooklane.pipeline.ports import LOOPBACK, free_port, is_free

START_SECONDS = 120
ANNOUNCE_START = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info"
STARTED = "Kafka Server started"

SMALL_AND_QUICK = {
    "auto.create.topics.enable": "false",
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 5000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.io.threads": 4,
    "num.network.threads": 2,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
}


def _cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


@dataclass(frozen=True)
class Quorum:
    """What the brokers of one cluster agree on. A node's id is its place in the list."""

    controller_ports: Sequence[int]
    cluster_id: str = field(default_factory=_cluster_id)


class Broker:
    """One broker, whose data stays in `data_dir` and which ends when this process does.

    `properties` override the broker's own. `listeners` maps the names of further listeners to
    their ports and security protocols. `full_jit` trades a slower start for a faster broker.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int | None = None,
        *,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, tuple[int, str]] | None = None,
        full_jit: bool = False,
        quorum: Quorum | None = None,
        node_id: int = 0,
    ) -> None:
        self.data_dir = data_dir.resolve()
        self.port = port or free_port()
        self.log_path = self.data_dir / "kafka.log"
        self._properties = properties or {}
        self._listeners = {"PLAINTEXT": (self.port, "PLAINTEXT"), **(listeners or {})}
        self._flags = [] if full_jit else [QUICK_JIT]
        self._quorum = quorum or Quorum([free_port()])
        self._node_id = node_id
        self._child: Child | None = None
        self._held = ExitStack()

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def pid(self) -> int:
        return self._running().pid

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the broker serves clients."""
        if not is_free(self.port):
            raise BrokerError(f"Kafka cannot listen on {self.address}: the port is taken")
        self.kill()  # A broker that died by itself has left its lock with us.
        try:
            self._lock_data_dir()
            self._launch()
            self._wait_until_started()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._child:
            self._child.stop()
        self.kill()

    def kill(self) -> None:
        """End as in a crash."""
        self._held.close()
        self._child = None

    def check(self) -> None:
        """Raise, with the broker's last words, if it has died."""
        if (code := self._running().exit_code) is not None:
            lines = self._log().splitlines()
            last = next((line for line in reversed(lines) if not line.startswith("\t")), "")
            raise BrokerError(f"Kafka ended with code {code}: {last} (see {self.log_path})")

    def _running(self) -> Child:
        if self._child is None:
            raise BrokerError("Kafka is not running")
        return self._child

    def _log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def _lock_data_dir(self) -> None:
        self.data_dir.mkdir(parents=True, exist_ok=True)
        lock = self._held.enter_context((self.data_dir / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BrokerError(f"another Kafka is using {self.data_dir}") from None

    def _launch(self) -> None:
        config = self.data_dir / "server.properties"
        config.write_text("".join(_property(*item) for item in self._config().items()))
        if not (self.data_dir / "data" / "meta.properties").exists():
            cluster_id = f"--cluster-id={self._quorum.cluster_id}"
            run_tool("kafka.tools.StorageTool", "format", cluster_id, f"--config={config}")
        command = java(*self._flags, ANNOUNCE_START, "kafka.Kafka", str(config))
        with self.log_path.open("wb") as log:
            self._child = Child(command, log)
        self._held.callback(self._child.kill)

    def _wait_until_started(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while STARTED not in self._log():
            self.check()
            if time.monotonic() > deadline:
                raise BrokerError(f"Kafka did not start in {START_SECONDS} s (see {self.log_path})")
            time.sleep(0.05)

    def _config(self) -> dict[str, object]:
        ports = self._quorum.controller_ports
        listeners = {**self._listeners, "CONTROLLER": (ports[self._node_id], "PLAINTEXT")}
        return {
            **SMALL_AND_QUICK,
            "process.roles": "broker,controller",
            "node.id": self._node_id,
            "log.dirs": self.data_dir / "data",
            "listeners": ",".join(
                f"{name}://{LOOPBACK}:{port}" for name, (port, _) in listeners.items()
            ),
            "listener.security.protocol.map": ",".join(
                f"{name}:{protocol}" for name, (_, protocol) in listeners.items()
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(
                f"{node}@{LOOPBACK}:{port}" for node, port in enumerate(ports)
            ),
            "offsets.topic.replication.factor": len(ports),
            "transaction.state.log.replication.factor": len(ports),
            "transaction.state.log.min.isr": len(ports) // 2 + 1,
            **self._properties,
        }


def _property(name: str, value: object) -> str:
    """A line of a Java properties file, which takes other characters as UTF-16 escapes."""
    units = memoryview(str(value).encode("utf-16")).cast("H")[1:]
    text = "".join(chr(u) if 32 <= u < 127 and chr(u) != "\\" else f"\\u{u:04x}" for u in units)
    return f"{name}={text}\n"


class Cluster:
    """Several brokers, each of which can be stopped, killed and started again."""

    def __init__(
        self,
        data_dir: Path,
        size: int = 3,
        *,
        properties: Mapping[str, object] | None = None,
        full_jit: bool = False,
    ) -> None:
        quorum = Quorum([free_port() for _ in range(size)])
        self.brokers = [
            Broker(
                data_dir / f"broker-{node}",
                properties=properties,
                full_jit=full_jit,
                quorum=quorum,
                node_id=node,
            )
            for node in range(size)
        ]

    @property
    def address(self) -> str:
        """Every broker's address, comma-separated."""
        return ",".join(broker.address for broker in self.brokers)

    def __enter__(self) -> Self:
        try:
            with ThreadPoolExecutor(len(self.brokers)) as pool:  # None starts without a quorum.
                list(pool.map(Broker.start, self.brokers))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # A clean shutdown needs a quorum, which the last brokers would wait for in vain.
        for broker in self.brokers:
            broker.kill()
