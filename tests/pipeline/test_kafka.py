import os
import signal
import socket
import subprocess
import sys

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from hooklane.pipeline.kafka import Broker, BrokerError
from hooklane.pipeline.kafka.jars import cache_dir, fetch, pinned
from hooklane.pipeline.ports import LOOPBACK, free_port, is_free
from hooklane.schemas.topics import Topic
from hooklane.tables.connection import Connection
from hooklane.tables.provision import ensure_topics
from tests.support.waiting import until


async def test_kafka_ends_with_a_killed_parent_and_its_data_survives(tmp_path):
    data_dir, port = tmp_path / "données \\ kafka", free_port()
    address = f"{LOOPBACK}:{port}"
    command = ["-m", "hooklane.pipeline", "kafka", f"--data-dir={data_dir}", f"--port={port}"]
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert address in parent.stdout.readline()
            with pytest.raises(BrokerError, match="another Kafka is using"):
                Broker(data_dir).start()
            await ensure_topics(Connection((address,)), [Topic("kept", 1, 3600)], 1, create=True)
            async with AIOKafkaProducer(bootstrap_servers=address) as producer:
                await producer.send_and_wait("kept", b"record")
        finally:
            parent.kill()
    await until(lambda: is_free(port))

    with Broker(data_dir, port) as broker:
        consumer = AIOKafkaConsumer("kept", bootstrap_servers=address, auto_offset_reset="earliest")
        async with consumer:
            assert (await consumer.getone()).value == b"record"

        def noticed():
            try:
                broker.check()
            except BrokerError as error:
                return str(error)

        os.kill(broker.pid, signal.SIGKILL)
        assert "Kafka ended with code -9" in await until(noticed)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BrokerError, match=f"{port}: the port is taken"):
            Broker(tmp_path, port).start()


def test_a_broker_that_cannot_start_says_why(tmp_path):
    with pytest.raises(BrokerError, match=r"num\.io\.threads"):
        Broker(tmp_path, properties={"num.io.threads": "many"}).start()


def test_only_a_jar_with_its_pinned_sum_is_used(tmp_path, monkeypatch):
    jar = pinned()[0]
    [good] = fetch([jar], cache_dir())
    group, artifact, version = jar.coordinate.split(":")
    published = tmp_path.joinpath("maven", *group.split("."), artifact, version, jar.filename)
    published.parent.mkdir(parents=True)
    published.write_bytes(good.read_bytes())
    monkeypatch.setattr("jgo.maven._core.DEFAULT_LOCAL_REPOS", [tmp_path / "maven"])
    cached = tmp_path / jar.filename
    cached.write_bytes(b"damaged")

    assert fetch([jar], tmp_path) == [cached]
    assert cached.read_bytes() == good.read_bytes()

    cached.unlink()
    published.write_bytes(b"tampered")
    with pytest.raises(BrokerError, match="pinned SHA-256"):
        fetch([jar], tmp_path)
    assert not cached.exists()
