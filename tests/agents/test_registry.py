import asyncio
import json
import ssl
from contextlib import aclosing

import pytest
import trustme
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from prometheus_client import REGISTRY

from hooklane.agents import registry as module
from hooklane.agents.registry import EventReader
from hooklane.pipeline.ports import free_port
from hooklane.schemas.event import SCHEMA_TEXT, Event, UnknownWriter, Unusable, encode
from tests.support.registry import Registry
from tests.support.waiting import until

EVENT = Event("evt_1", "acme", "push", 1_790_000_000_000, b'{"a": 1.10}')


class Reader(EventReader):
    aclose = EventReader.close


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
async def reader(registry):
    async with reading(registry.url) as reader:
        yield reader


def reading(url, ca_file=None):
    return aclosing(Reader(url, ca_file))


def framed(schema_id):
    return b"\0" + schema_id.to_bytes(4) + encode(EVENT)[10:]


def waiting():
    return REGISTRY.get_sample_value("hooklane_registry_waiting")


async def test_confluents_serializer_is_read_with_one_look_up(registry, reader):
    with SchemaRegistryClient({"url": registry.url}) as client:
        value = AvroSerializer(client, SCHEMA_TEXT)(
            {
                "id": "evt_1",
                "customer_id": "acme",
                "type": "push",
                "created": EVENT.created_ms,
                "object": '{"a": 1.10}',
            },
            SerializationContext("events", MessageField.VALUE),
        )
    registry.requests.clear()
    with pytest.raises(UnknownWriter):
        reader.decode(value)
    assert await asyncio.gather(reader.read(value), reader.read(value)) == [EVENT, EVENT]
    assert reader.decode(value) == EVENT
    assert registry.requests == ["/schemas/ids/1"]


async def test_references_are_resolved(registry, reader):
    def refer(*names):
        return [{"name": f"x.{name}", "subject": f"types/{name}", "version": 1} for name in names]

    region = {"type": "enum", "name": "x.Region", "symbols": ["EU", "US"]}
    origin = {"type": "record", "name": "x.Origin", "fields": [{"name": "r", "type": "x.Region"}]}
    schema = json.loads(SCHEMA_TEXT)
    schema["fields"] += [{"name": "a", "type": "x.Origin"}, {"name": "b", "type": "x.Region"}]
    registry.register(json.dumps(region), "types/Region")
    registry.register(json.dumps(origin), "types/Origin", references=refer("Region"))
    schema_id = registry.register(json.dumps(schema), references=refer("Origin", "Region"))
    assert await reader.read(framed(schema_id) + b"\2\0") == EVENT


async def test_a_schema_that_cannot_serve_makes_the_record_unusable(registry, reader):
    causes = {
        registry.register('syntax = "proto3";', schemaType="PROTOBUF"): "PROTOBUF, not Avro",
        registry.register(SCHEMA_TEXT.replace("customer_id", "tenant")): "customer_id",
        99: r"unknown to the registry \(schema id 99\)",
    }
    for schema_id, cause in causes.items():
        with pytest.raises(Unusable, match=cause):
            await reader.read(framed(schema_id))


async def test_without_a_registry_the_refusal_names_the_setting():
    async with reading(None) as reader:
        assert await reader.read(encode(EVENT)) == EVENT
        with pytest.raises(Unusable, match="HOOKLANE_SCHEMA_REGISTRY_URL"):
            await reader.read(framed(1))


async def test_an_unknown_id_is_asked_for_again_later(registry, reader, monkeypatch):
    monkeypatch.setattr(module, "REFUSAL_SECONDS", 0.2)
    await reader.learn(1)
    registry.register(SCHEMA_TEXT)

    async def is_read():
        try:
            return await reader.read(framed(1)) == EVENT
        except Unusable:
            return False

    await until(is_read)


async def test_only_the_latest_unknown_ids_are_remembered(reader, monkeypatch):
    monkeypatch.setattr(module, "REFUSAL_SECONDS", 3600)
    monkeypatch.setattr(module, "MAX_REFUSALS", 2)
    for schema_id in 1, 2, 3:
        await reader.learn(schema_id)
    with pytest.raises(UnknownWriter):
        reader.decode(framed(1))
    with pytest.raises(Unusable):
        reader.decode(framed(2))


@pytest.mark.parametrize("status", [200, 302, 403, 429, 500])
async def test_a_failing_registry_makes_the_event_wait(registry, reader, status):
    registry.failure = status
    read = asyncio.create_task(reader.read(framed(registry.register(SCHEMA_TEXT))))
    await until(waiting)
    registry.failure = None
    assert await read == EVENT
    assert waiting() == 0


async def test_a_registry_that_is_down_makes_the_event_wait():
    port = free_port()
    async with reading(f"http://127.0.0.1:{port}") as reader:
        read = asyncio.create_task(reader.read(framed(1)))
        await until(waiting)
        registry = Registry(port)
        registry.register(SCHEMA_TEXT)
        with registry:
            assert await read == EVENT


async def test_refused_credentials_alert_without_showing_them(registry, caplog, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    registry.credentials = "ada:other"
    async with reading(registry.url.replace("//", "//ada:hunter%402@") + "/") as reader:
        read = asyncio.create_task(reader.read(framed(registry.register(SCHEMA_TEXT))))
        await until(waiting)
        registry.credentials = "ada:hunter@2"
        assert await read == EVENT
    assert "registry_waiting" in [getattr(record, "action", None) for record in caplog.records]
    assert "refuses our credentials" in caplog.text
    assert "hunter" not in caplog.text


async def test_the_registrys_certificate_is_verified(tmp_path, caplog):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Registry(tls=tls) as registry:
        value = framed(registry.register(SCHEMA_TEXT))
        async with reading(registry.url) as reader:
            read = asyncio.create_task(reader.read(value))
            await until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
            read.cancel()
            await asyncio.wait([read])
        async with reading(registry.url, tmp_path / "ca.pem") as reader:
            assert await reader.read(value) == EVENT
