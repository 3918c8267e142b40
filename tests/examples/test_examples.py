import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hooklane.schemas.event import SCHEMA_TEXT, Event, decode, envelope, kafka_key
from tests.support.events import EventsTopic
from tests.support.receivers import OTHER_SECRET, receiver_program

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
async def topic(kafka, prefix):
    return await EventsTopic(kafka.address, prefix).create()


async def assert_invoice_was_published(topic):
    records = await topic.records()
    events = [decode(record.value, {}) for record in records]
    assert [(e.id, e.type, e.object_version, json.loads(e.object)["status"]) for e in events] == [
        ("in_1001:1", "invoice.created", 1, "created"),
        ("in_1001:2", "invoice.paid", 2, "paid"),
    ]
    assert [record.key for record in records] == [kafka_key(event) for event in events]


async def test_the_python_producer_publishes(topic):
    command = [sys.executable, EXAMPLES / "producer.py", topic.address, topic.prefix]
    subprocess.run(command, check=True)
    await assert_invoice_was_published(topic)


@pytest.mark.skipif(
    not (shutil.which("mvn") and shutil.which("javac")), reason="needs Maven and a JDK on the PATH"
)
@pytest.mark.timeout(600)  # The first run downloads Maven's plugins.
async def test_the_java_producer_publishes(topic, tmp_path):
    project = shutil.copytree(EXAMPLES / "java", tmp_path / "java")
    (project / "event.avsc").write_text(SCHEMA_TEXT)
    arguments = f"-Dexec.args=event.avsc {topic.address} {topic.prefix}"
    subprocess.run(["mvn", "-B", "-q", "compile", "exec:java", arguments], cwd=project, check=True)
    await assert_invoice_was_published(topic)


def test_the_receiver_applies_only_what_is_verified_and_new(tmp_path):
    def version(number):
        text = b'{"id": "in_1", "n": %d}' % number
        event = Event(f"evt_{number}", "acme", "invoice.updated", 0, text, "in_1", number)
        return event.id, envelope(event)

    database = tmp_path / "receiver.db"
    with receiver_program(EXAMPLES / "receiver.py", "0", database) as receiver:
        assert receiver.post(*version(1)) == (200, "applied")
        assert receiver.post(*version(3)) == (200, "applied")
        assert receiver.post(*version(4), secret=OTHER_SECRET)[0] == 401
        assert receiver.post(*version(4), age_seconds=400)[0] == 401
    with receiver_program(EXAMPLES / "receiver.py", "0", database) as restarted:
        assert restarted.post(*version(3)) == (200, "duplicate")
        assert restarted.post(*version(2)) == (200, "outdated")
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT * FROM objects").fetchall()
    assert rows == [("in_1", 3, '{"id": "in_1", "n": 3}')]
