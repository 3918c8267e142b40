import io
import json
from datetime import UTC, datetime, timedelta

import avro.io
import avro.schema
import fastavro
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from hooklane.schemas.event import (
    MAX_OBJECT_BYTES,
    SCHEMA_TEXT,
    Event,
    UnknownWriter,
    Unusable,
    Writer,
    check,
    decode,
    encode,
    envelope,
    kafka_key,
    object_of,
)

SCHEMA = json.loads(SCHEMA_TEXT)
REFERENCE = avro.schema.parse(SCHEMA_TEXT)
EVENT = Event("evt_1", "acme", "invoice.paid", 1_790_000_000_999, b'{"a": 1.10}', "in_1", 12)
REGISTERED = b"\0\0\0\0\7"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def printable(max_size):
    letters = st.characters(categories="LNPS", exclude_characters="*")
    return st.text(letters, min_size=1, max_size=max_size)


events = st.builds(
    Event,
    id=st.integers(1, 128).map(lambda length: ("aZ9_-:" * 22)[:length]),
    customer_id=printable(128),
    type=printable(256) | st.just('"data":{"object":'),
    created_ms=st.integers(0, 4_000_000_000_000),
    object=st.tuples(st.text(), st.integers(0, 9000)).map(
        lambda drawn: json.dumps(drawn[0], ensure_ascii=False).encode() + b" " * drawn[1]
    ),
    object_id=st.none() | st.text(max_size=256) | st.just("😀" * 256),
    object_version=st.none() | st.integers(-(2**63), 2**63 - 1),
)


def record(event):
    return {
        "id": event.id,
        "customer_id": event.customer_id,
        "type": event.type,
        "created": datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=event.created_ms),
        "object": event.object.decode(),
        "object_id": event.object_id,
        "object_version": event.object_version,
    }


def reference_datum(event):
    stream = io.BytesIO()
    avro.io.DatumWriter(REFERENCE).write(record(event), avro.io.BinaryEncoder(stream))
    return stream.getvalue()


def with_fields(*extra, **types):
    """Our schema with fields added in front, retyped, or (for None) left out."""
    fields = [
        {"name": field["name"], "type": kind}
        for field in SCHEMA["fields"]
        if (kind := types.get(field["name"], field["type"]))
    ]
    return SCHEMA | {"fields": [*extra, *fields]}


def registered(schema, **changes):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, record(EVENT) | changes)
    return REGISTERED + stream.getvalue(), {7: Writer(json.dumps(schema))}


@seeded
@given(events)
def test_every_framing_agrees_with_the_reference_implementation(event):
    datum = reference_datum(event)
    standard = bytes.fromhex(fingerprint(to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO"))
    assert encode(event) == b"\xc3\x01" + standard + datum
    writers = {7: Writer(SCHEMA_TEXT)}
    for header in b"", b"\xc3\x01" + standard, b"\xc3\x01" + REFERENCE.fingerprint(), REGISTERED:
        assert decode(header + datum, writers) == event


@seeded
@given(events)
def test_the_envelope_is_json_and_gives_the_object_back(event):
    assert json.loads(envelope(event)) == {
        "id": event.id,
        "type": event.type,
        "created": event.created_ms // 1000,
        "data": {"object": json.loads(event.object), "object_version": event.object_version},
    }
    assert object_of(envelope(event)) == event.object


@pytest.mark.parametrize(
    "text",
    [
        b'"text"',
        b"null",
        b"0",
        b" [ ]\r\n",
        b'{"z":1.10,"a":-1.7976931348623157e+308,"z":1e999}',
        b"9" * 5000,
        b'["\\ud83d cut off", "\\uDC00", "\\u0000"]',
        b'{"data":{"object":1,"object_version":2}}',
        b"[" * 500 + b"]" * 500,
        b'"%b"' % (b"x" * (MAX_OBJECT_BYTES - 2)),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_any_json_value_arrives_byte_for_byte(text):
    assert object_of(envelope(decode(encode(replace(EVENT, object=text)), {}))) == text


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("id", ["", "a.b", "a\n", "é", "a" * 129]),
        ("customer_id", ["", "a\0", "a\r\n", "a" * 129]),
        ("type", ["", "invoice.*", "a\x1b", "a" * 257]),
        ("created_ms", [-1, 1_790_000_000_000_000]),
        ("object_id", ["a" * 257]),
        ("object_version", [2**63, -(2**63) - 1]),
        ("object", [b"", b"{", b"1 2", b"NaN", b"01", b'"\xff"', b'"\n"', b'1,"a":2', b'"\\udx"']),
        ("object", [b"1" * (MAX_OBJECT_BYTES + 1), b"[" * 100_000 + b"]" * 100_000]),
    ],
)
def test_a_broken_rule_names_its_field(field, values):
    for value in values:
        with pytest.raises(Unusable, match=f"^{field.removesuffix('_ms')}: "):
            check(replace(EVENT, **{field: value}))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (encode(EVENT) + b"\0", "1 bytes after"),
        (b"\xc3\x01" + bytes(8) + reference_datum(EVENT), "fingerprint 0000000000000000"),
        (b"\xfe" + b"\xff" * 8 + b"\1", "not an Avro event"),
        (b'{"id": "evt_1"}', "not an Avro event"),
        (b"\0\0", "zero byte"),
        (encode(EVENT).replace(b"acme", b"\xff" * 4), "not UTF-8"),
        (encode(replace(EVENT, id="a.b")), "id: "),
    ],
)
def test_an_unusable_record_says_why(value, cause):
    with pytest.raises(Unusable, match=cause):
        decode(value, {})


EVOLVED = with_fields({"name": "tags", "type": {"type": "array", "items": "string"}})
SAMPLES = [(encode(EVENT), {}), (reference_datum(EVENT), {}), registered(EVOLVED, tags=["a", "b"])]


@pytest.mark.parametrize(("value", "writers"), SAMPLES)
def test_a_record_cut_anywhere_is_unusable(value, writers):
    for length in range(len(value)):
        with pytest.raises(Unusable):
            decode(value[:length], writers)


@pytest.mark.parametrize(("value", "writers"), SAMPLES)
def test_a_damaged_record_is_refused_or_keeps_every_rule(value, writers):
    for at in range(len(value)):
        for damage in *(bytes([byte]) for byte in range(256)), b"\xfe" + b"\xff" * 8 + b"\1":
            try:
                event = decode(value[:at] + damage + value[at + 1 :], writers)
            except (Unusable, UnknownWriter):
                continue
            assert json.loads(envelope(event))["id"] == event.id


def test_a_registered_record_asks_for_its_writer():
    with pytest.raises(UnknownWriter) as raised:
        decode(REGISTERED + reference_datum(EVENT), {})
    assert raised.value.schema_id == 7


@pytest.mark.parametrize(
    ("schema", "changes"),
    [
        (EVOLVED, {"tags": ["a"]}),
        (SCHEMA | {"fields": SCHEMA["fields"][::-1]}, {}),
        (SCHEMA | {"namespace": "com.example"}, {}),
        (with_fields(created="long"), {"created": EVENT.created_ms}),
        (with_fields(created={"type": "long", "logicalType": "timestamp-micros"}), {}),
        (with_fields(object_id="string", object_version="int"), {}),
        (with_fields(object_id=["string", "null"]), {}),
        (with_fields(id="bytes", object="bytes"), {"id": b"evt_1", "object": EVENT.object}),
        (with_fields(object={"type": "string", "avro.java.string": "String"}), {}),
        (with_fields(object=["string"]), {}),
    ],
)
def test_a_compatible_writer_is_resolved_against_ours(schema, changes):
    assert decode(*registered(schema, **changes)) == EVENT


def test_a_writer_may_leave_out_the_optional_fields():
    event = decode(*registered(with_fields(object_id=None, object_version=None)))
    assert event == replace(EVENT, object_id=None, object_version=None)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (with_fields(customer_id=None), "customer_id"),
        (with_fields(created="string"), "mismatch"),
        (SCHEMA | {"name": "Order"}, "name_mismatch"),
        ("string", "not a record"),
        ({"type": "nonsense"}, "nonsense"),
        (with_fields({"name": "cause", "type": ["null", "Event"]}), "contains itself"),
        (with_fields({"name": "a", "type": {"type": "array", "items": "null"}}), "no bytes"),
    ],
)
def test_an_unreadable_writer_says_why(schema, cause):
    with pytest.raises(Unusable, match=cause):
        Writer(json.dumps(schema))


def test_events_share_a_key_only_with_their_customers_object():
    assert kafka_key(EVENT) == kafka_key(replace(EVENT, id="evt_2")) == b"acme/in_1"
    assert kafka_key(replace(EVENT, object_id=None)) == b"evt_1"
