"""The image's contents and the Compose file. Neither is run by a container engine."""

import json

import pytest

from hooklane.pipeline.settings import WORKER_NEEDS, parse_settings
from tests.deploy.live.programs import Failed, run
from tests.deploy.test_files import ROOT
from tests.support.deployment import ADMIN_KEY, MASTER_KEY


def test_every_package_of_the_image_is_pinned(image):
    def pins(text):
        return {line.lower().replace("_", "-") for line in text.splitlines()}

    installed = run(image.builder, "-m", "pip", "--python", image.bin.parent, "freeze").stdout
    unpinned = pins(installed) - pins((ROOT / "constraints.txt").read_text())
    assert [line.split()[0] for line in unpinned] == ["hooklane"]


def test_the_image_has_every_command_but_no_broker(image, tmp_path):
    assert "worker" in run(image.bin / "hooklane", "--help").stdout
    with pytest.raises(Failed, match="Error: this installation has no embedded Kafka"):
        run(image.bin / "hooklane", "kafka", "--data-dir", tmp_path, "--port", 1)


def test_compose_gives_the_worker_valid_settings_and_has_no_keys_of_its_own(programs):
    def config(**variables):
        files = ("--file", ROOT / "compose.yaml", "--env-file", "/dev/null")
        command = (programs / "docker-compose", *files, "config", "--format=json")
        return json.loads(run(*command, env=variables).stdout)["services"]

    services = config(HOOKLANE_ADMIN_KEY=ADMIN_KEY, HOOKLANE_MASTER_KEY=MASTER_KEY)
    (broker,) = parse_settings(services["worker"]["environment"], *WORKER_NEEDS).kafka_brokers
    assert broker in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert {port["host_ip"] for s in services.values() for port in s["ports"]} == {"127.0.0.1"}
    with pytest.raises(Failed, match="make one with openssl"):
        config()
