import asyncio
import io
import json

import pytest
from click import ClickException
from click.testing import CliRunner

from hooklane.pipeline.cli import main
from hooklane.pipeline.cli.jsonlines import read_lines
from hooklane.pipeline.ports import free_port
from hooklane.schemas.event import Event, decode
from tests.support.events import EventsTopic

LINE = '{"id": "e%d", "customer_id": "acme", "type": "push", "object": "é\u2028 "}'
FLAGS = ["--customer", "acme", "--type", "push", "--object"]


@pytest.fixture
def topic(kafka, prefix):
    return asyncio.run(EventsTopic(kafka.address, prefix).create())


def publish(topic, *arguments, stdin=None):
    env = {"HOOKLANE_KAFKA_BROKERS": topic.address, "HOOKLANE_TOPIC_PREFIX": topic.prefix}
    return CliRunner().invoke(main, ["publish", *arguments], input=stdin, env=env)


def stored(topic):
    return [decode(record.value, {}) for record in asyncio.run(topic.records())]


def test_flags_make_one_event(topic):
    more = ["--created", "2", "--object-id", "o", "--object-version", "3"]
    result = publish(topic, *FLAGS, '{"z": 1.10}', *more)
    expected = Event(result.stdout.strip(), "acme", "push", 2000, b'{"z": 1.10}', "o", 3)
    assert stored(topic) == [expected]


def test_every_line_of_a_file_is_published(topic):
    result = publish(topic, "-", stdin="\n".join(LINE % n for n in range(1500)))
    assert result.stdout.split() == [f"e{n}" for n in range(1500)]
    assert sorted(event.id for event in stored(topic)) == sorted(result.stdout.split())


def test_nothing_is_sent_on_a_dry_run_or_when_any_line_is_refused(topic):
    assert publish(topic, "-", "--dry-run", stdin=LINE % 1).stderr == "Checked 1 event.\n"
    result = publish(topic, "-", stdin="\n".join([LINE % 1, "", "{", '{"\\u001b[2J": 1}']))
    assert result.exit_code == 1
    assert "line 3: event: must be JSON" in result.stderr
    assert "line 4: event: Object contains unknown field `\\x1b[2J`" in result.stderr
    assert stored(topic) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give --customer, --type and --object"),
        (["-", "--type", "push"], "not both"),
        ([*FLAGS, "{a: 1}"], "object: must be JSON"),
        ([*FLAGS, "1"], "cannot reach Kafka"),
    ],
)
def test_a_failure_names_its_cause(arguments, message):
    result = publish(EventsTopic(f"127.0.0.1:{free_port()}", "none"), *arguments)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(encoding, end):
    content = end.join([LINE % 1, " \t", f"\ufeff{LINE % 3} ", ""]).encode(encoding)
    assert read_lines(io.BytesIO(content)) == [(n, (LINE % n).encode()) for n in (1, 3)]


def test_a_legacy_encoding_is_refused_with_its_line():
    with pytest.raises(ClickException, match="line 2: is not UTF-8"):
        read_lines(io.BytesIO('{}\r\n"é"'.encode("cp1252")))


def test_schema_prints_the_event_schema():
    schema = json.loads(CliRunner().invoke(main, ["schema"]).stdout)
    assert (schema["namespace"], schema["name"]) == ("hooklane", "Event")
