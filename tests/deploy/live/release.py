"""An install of the chart whose pods run as processes, on Kafka with SASL over TLS."""

import asyncio
import json
import re
import shlex
import sys

from aiokafka.admin import NewTopic

from hooklane.pipeline.kafka import run_tool
from hooklane.pipeline.ports import LOOPBACK, free_port
from hooklane.pipeline.settings import parse_settings
from hooklane.tables.connection import Connection
from tests.deploy.live.kubernetes import scenario
from tests.deploy.live.pods import Pod
from tests.deploy.test_files import CHART
from tests.support.brokers import PASSWORD, admin_client
from tests.support.deployment import ADMIN_KEY, MASTER_KEY, PUBLISH_KEY, Api

NAMESPACE = "running"
EXECUTOR_KEY = "executor-key-" + "e" * 32


class Release:
    def __init__(self, kubernetes, image, broker, registry, folder):
        self.kubernetes, self.broker = kubernetes, broker
        self._image, self._folder = image, folder
        self._pods = []
        self.namespace = kubernetes.restricted_namespace(NAMESPACE)
        self._secret("kafka-ca", {"ca.crt": broker.ca_file.read_text()})
        keys = {
            "HOOKLANE_ADMIN_KEY": ADMIN_KEY,
            "HOOKLANE_PUBLISH_KEY": PUBLISH_KEY,
            "HOOKLANE_MASTER_KEY": MASTER_KEY,
            "HOOKLANE_DIRECTOR_EXECUTOR_KEY": EXECUTOR_KEY,
            "HOOKLANE_KAFKA_SASL_PASSWORD": PASSWORD,
            "HOOKLANE_SCHEMA_REGISTRY_URL": registry.url,
        }
        self._secret("hooklane", keys)
        values = {
            "replicas": 2,
            "port": free_port(),
            "allowNetworks": ["127.0.0.0/8"],
            "kafka": {
                "brokers": [f"{LOOPBACK}:{broker.ports['sasl']}"],
                "sasl": {"mechanism": "PLAIN"},
                "partitions": 4,
                "replicationFactor": 1,
            },
            "settings": {"RETRY_SCHEDULE": "1s", "BREAKER_COOLDOWN": "1s"},
            "monitoring": {
                "serviceMonitor": {"enabled": True, "interval": "1s"},
                "alerts": {"enabled": True, "delaySeconds": 5, "for": "2s", "window": "20s"},
                "dashboard": {"enabled": True},
            },
            "director": {"enabled": True, "artifacts": {"claim": "artifacts"}},
        }
        options = (self.namespace, *scenario("sasl"), "--values=-")
        kubernetes.helm("install", "hooklane", CHART, *options, input=json.dumps(values))
        self.workers = [self.member("hooklane", ordinal) for ordinal in range(2)]
        self.toolbox = self.pod(kubernetes.admit_pod(self.get("deployment", "hooklane-toolbox")))

    @property
    def producer(self):
        """How the principal `producer` connects."""
        return parse_settings(self.broker.environment("sasl", user="producer")).connection

    def get(self, kind, name="hooklane"):
        return self.kubernetes.get(self.namespace, kind, name)

    def pod(self, manifest):
        number = len(self._pods) + 1
        self._pods.append(Pod(self.kubernetes, self._image, manifest, self._folder, number))
        return self._pods[-1]

    def member(self, name, ordinal):
        return self.pod(self.kubernetes.admit_pod(self.get("statefulset", name), ordinal))

    def customer(self, customer_id):
        return Api(self.workers[0].url, ADMIN_KEY, customer_id)

    async def start(self):
        await self.apply_plan(self.toolbox, "topics", "plan", "--commands")
        await self.start_workers()

    async def start_workers(self):
        await asyncio.gather(*(worker.start() for worker in self.workers))

    async def apply_plan(self, pod, *command):
        """Do exactly what it prints, as Kafka's administrator."""
        topics = []
        for line in (await pod.execute("hooklane", *command)).splitlines():
            tool, flag, _, *rest = shlex.split(line)
            if tool == "kafka-acls.sh":
                run_tool("org.apache.kafka.tools.AclCommand", flag, self.broker.address, *rest)
            else:
                topics.append(_topic(line))
        async with admin_client(Connection((self.broker.address,))) as admin:
            await admin.create_topics(topics)

    def print_logs(self):
        for pod in self._pods:
            print(f"----- {pod.name} -----\n{pod.log[-10_000:]}", file=sys.stderr)

    def close(self):
        for pod in self._pods:
            pod.close()

    def _secret(self, name, data):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.kubernetes.create(secret | {"stringData": data}, self.namespace)


def _topic(line):
    """What a `kafka-topics.sh` command would make, without the seconds that Java takes to start."""
    name, *counts = re.search(r"--topic (\S+) --partitions (\d+) \S+ (\d+)", line).groups()
    config = dict(re.findall(r"--config (\S+)=(\S+)", line))
    return NewTopic(name, *map(int, counts), topic_configs=config)
