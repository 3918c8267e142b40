import json
import socket

import pytest
from click.testing import CliRunner

from hooklane.pipeline.cli import COMMANDS, main
from hooklane.pipeline.ports import LOOPBACK
from hooklane.pipeline.settings import Settings


def run(*arguments, **variables):
    environment = {f"HOOKLANE_{name}": value for name, value in variables.items()}
    return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert f" {name} " in run(name, "--help").stdout


def test_a_bad_setting_ends_the_worker_without_a_traceback():
    result = run("worker", RETRY_WINDOW="soon")
    assert result.exit_code == 1
    assert "HOOKLANE_RETRY_WINDOW must be a duration" in result.stderr


def test_dev_names_a_taken_port(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        result = run("dev", f"--data-dir={tmp_path}", f"--port={port}")
    assert result.exit_code == 1
    assert f"{port}: the port is taken" in result.stderr


@pytest.mark.parametrize("flags", [(), ("--json",), ("--commands",)])
def test_the_plan_needs_no_brokers_or_keys_and_names_every_topic(flags):
    printed = run("topics", "plan", *flags, TOPIC_PREFIX="acme").stdout
    assert all(topic.name in printed for topic in Settings(topic_prefix="acme").topics.all())


def test_the_plan_keeps_events_for_the_retry_window_and_the_retention():
    events = json.loads(run("topics", "plan", "--json", RETENTION="14d").stdout)["topics"][0]
    assert events["config"]["retention.ms"] == str((3 + 14) * 86_400_000)
    assert (events["replication_factor"], events["config"]["min.insync.replicas"]) == (3, "2")
