"""The event: its rules, its Avro form on Kafka and its JSON form on the wire."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import avro.name
import avro.schema
import fastavro
import msgspec
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from fastavro.schema import to_parsing_canonical_form

from hooklane.schemas.times import END_SECONDS

SCHEMA_TEXT = Path(__file__).with_name("event.avsc").read_text(encoding="utf-8")
MAX_OBJECT_BYTES = 256 * 1024
RESERVED_CUSTOMER = "hooklane"
"""The customer whose events are the service's own notices."""

_HEADER = bytes.fromhex("c301 c0233ec66b4b2cb9")
_HEADERS = (_HEADER, bytes.fromhex("c301 29ee034196a7ff75"))
"""Single-object headers: the standard fingerprint, and the one that Python's `avro` computes."""

_is_id = re.compile(r"[A-Za-z0-9_:-]{1,128}").fullmatch
_is_object_id = re.compile(r"[^\ud800-\udfff]{0,256}").fullmatch
_scan_json = msgspec.json.Decoder(msgspec.Raw).decode
_to_json = msgspec.json.Encoder().encode


class Event(msgspec.Struct, gc=False):
    id: str
    customer_id: str
    type: str
    created_ms: int
    object: bytes
    """JSON text in UTF-8. It is never re-encoded, so it arrives byte for byte."""
    object_id: str | None = None
    object_version: int | None = None


class Unusable(ValueError):
    """The producer's fault: this can never be delivered. The text names the field and cause."""


class UnknownWriter(Exception):
    """The record can be read only once its schema has been fetched from the registry."""

    def __init__(self, schema_id: int) -> None:
        super().__init__(schema_id)
        self.schema_id = schema_id


def check(event: Event) -> None:
    """Raise `Unusable` unless every field keeps its rule."""
    if not _is_id(event.id):
        raise Unusable("id: must be 1 to 128 of A-Z a-z 0-9 _ - :")
    if not (0 < len(event.customer_id) <= 128 and event.customer_id.isprintable()):
        raise Unusable("customer_id: must be 1 to 128 printable characters")
    if not (0 < len(event.type) <= 256 and event.type.isprintable()) or "*" in event.type:
        raise Unusable("type: must be 1 to 256 printable characters, without *")
    if not 0 <= event.created_ms < END_SECONDS * 1000:
        raise Unusable("created: must be epoch milliseconds in the years 1970 to 9999")
    if event.object_id is not None and not _is_object_id(event.object_id):
        raise Unusable("object_id: must be at most 256 Unicode characters")
    if event.object_version is not None and not -(2**63) <= event.object_version < 2**63:
        raise Unusable("object_version: must fit a signed 64-bit integer")
    _check_object(event.object)


def _check_object(text: bytes) -> None:
    if len(text) > MAX_OBJECT_BYTES:
        raise Unusable(f"object: is {len(text)} bytes, over the limit of 256 KiB")
    try:
        text.decode()
        try:
            _scan_json(text)
        except msgspec.DecodeError:
            _scan_json(without_lone_surrogates(text))
    except UnicodeDecodeError as error:
        raise Unusable(f"object: is not UTF-8 (byte {error.start})") from None
    except msgspec.DecodeError as error:
        raise Unusable(f"object: must be JSON text: {error}") from None
    except RecursionError:
        raise Unusable("object: is nested too deeply") from None


def without_lone_surrogates(text: bytes) -> bytes:
    """JSON allows the escape that a cut-off emoji leaves; msgspec does not. The length stays."""
    high, low = rb"\\ud[89ab][0-9a-f]{2}", rb"\\ud[c-f][0-9a-f]{2}"
    return re.sub(rb"(?i)%b(?!%b)|%b(?<!%b%b)" % (high, low, low, high, low), rb"\\ufffd", text)


def kafka_key(event: Event) -> bytes:
    """Keeps one object's events on one partition, and so in order, and spreads the rest."""
    if event.object_id is None:
        return event.id.encode()
    return f"{event.customer_id}/{event.object_id}".encode()


def envelope(event: Event) -> bytes:
    """The body that an endpoint receives."""
    return b'{"id":"%b","type":%b,"created":%d,"data":{"object":%b,"object_version":%b}}' % (
        event.id.encode(),
        _to_json(event.type),
        event.created_ms // 1000,
        event.object,
        _to_json(event.object_version),
    )


def object_of(envelope: bytes) -> bytes:
    """The object inside an envelope. No field before or after it can hold a bare quote."""
    opening = b'"data":{"object":'
    return envelope[envelope.index(opening) + len(opening) : envelope.rindex(b',"object_version":')]


def _varint(number: int) -> bytes:
    rest = (number << 1) ^ (number >> 63)
    digits = []
    while rest > 0x7F:
        digits.append(rest & 0x7F | 0x80)
        rest >>= 7
    digits.append(rest)
    return bytes(digits)


_LENGTHS = [_varint(length) for length in range(4 * 256 + 1)]
"""Encoded lengths, for every short field that `check` lets through."""
_IS_SET = {0: False, 2: True}
"""The encoded branches of a union with null."""


def encode(event: Event) -> bytes:
    """A checked event in Avro's single-object encoding, spelled out here for speed."""
    id_, customer_id, type_ = event.id.encode(), event.customer_id.encode(), event.type.encode()
    object_id = None if event.object_id is None else event.object_id.encode()
    return b"".join(
        (
            _HEADER,
            _LENGTHS[len(id_)] + id_,
            _LENGTHS[len(customer_id)] + customer_id,
            _LENGTHS[len(type_)] + type_,
            _varint(event.created_ms),
            _varint(len(event.object)),
            event.object,
            b"\0" if object_id is None else b"\2" + _LENGTHS[len(object_id)] + object_id,
            b"\0" if event.object_version is None else b"\2" + _varint(event.object_version),
        )
    )


def _long_at(value: bytes, at: int) -> tuple[int, int]:
    """The Avro long at this position, and the position after it."""
    number = shift = 0
    for digit in value[at : at + 10]:
        at += 1
        if digit < 0x80:
            number |= digit << shift
            return (number >> 1) ^ -(number & 1), at
        number |= (digit & 0x7F) << shift
        shift += 7
    raise IndexError


def _bytes_at(value: bytes, at: int) -> tuple[bytes, int]:
    """The Avro string at this position, and the position after it."""
    if not (first := value[at]) & 0x81:
        end = at + 1 + (first >> 1)
        return value[at + 1 : end], end
    length, at = _long_at(value, at)
    if length < 0:
        raise IndexError
    return value[at : at + length], at + length


def _read_ours(value: bytes, at: int) -> tuple[Event, int]:
    """A datum of our own schema and its end, at half the cost of fastavro's general reader.

    A length that overshoots raises at the next index, for the last field is never a string.
    """
    id_, at = _bytes_at(value, at)
    customer_id, at = _bytes_at(value, at)
    type_, at = _bytes_at(value, at)
    created_ms, at = _long_at(value, at)
    text, at = _bytes_at(value, at)
    event = Event(id_.decode(), customer_id.decode(), type_.decode(), created_ms, text)
    if _IS_SET[value[at]]:
        object_id, at = _bytes_at(value, at + 1)
        event.object_id = object_id.decode()
    else:
        at += 1
    if not _IS_SET[value[at]]:
        return event, at + 1
    event.object_version, at = _long_at(value, at + 1)
    return event, at


def _plain(schema: Any) -> Any:
    """A schema without logical types, and with `object` as bytes, which is encoded alike."""
    plain = json.loads(to_parsing_canonical_form(schema))
    for field in plain["fields"]:
        if field == {"name": "object", "type": "string"}:
            field["type"] = "bytes"
    return plain


def _takes_bytes(schema: Any, inside: tuple[str, ...] = ()) -> bool:
    """Whether each value takes a byte. Refuses types where a short record costs endless work."""
    if schema.type == "record":
        if schema.fullname in inside:
            raise ValueError(f"{schema.fullname} contains itself")
        inside += (schema.fullname,)
        return sum(_takes_bytes(field.type, inside) for field in schema.fields) > 0
    if schema.type == "array" and not _takes_bytes(schema.items, inside):
        raise ValueError("an array has items that take no bytes")
    if schema.type == "map":
        _takes_bytes(schema.values, inside)
    if schema.type == "union":
        for branch in schema.schemas:
            _takes_bytes(branch, inside)
    return bool(schema.type != "null" and getattr(schema, "size", 1))


_PLAIN = _plain(json.loads(SCHEMA_TEXT))
_READER = fastavro.parse_schema(
    _PLAIN
    | {"fields": [f | {"default": None} if "null" in f["type"] else f for f in _PLAIN["fields"]]}
)
_TICKS_PER_MS = {"timestamp-micros": 1000, "timestamp-nanos": 1_000_000}
_Read = Callable[[bytes, int], tuple[Event, int]]


class Writer:
    """A producer's schema, resolved against ours.

    `references` are the schemas that it names, each after those that it names itself.
    Raises `Unusable` if records written with it cannot be read as events.
    """

    def __init__(self, text: str, references: Sequence[str] = ()) -> None:
        try:
            names = avro.name.Names()
            for part in (*references, text):
                schema: Any = avro.schema.make_avsc_object(json.loads(part), names)
            if schema.type != "record":
                raise ValueError("it is not a record")
            _takes_bytes(schema)
            verdict = ReaderWriterCompatibilityChecker().get_compatibility(
                avro.schema.parse(SCHEMA_TEXT), schema
            )
            if verdict.compatibility is not SchemaCompatibilityType.compatible:
                causes = ", ".join(sorted({cause.name for cause in verdict.incompatibilities}))
                raise ValueError(f"{causes}: {', '.join(sorted(verdict.messages))}")
            plain = _plain(schema.to_json())
            self._schema = fastavro.parse_schema(plain)
        except Exception as error:  # The parsers raise many kinds, and each means the same.
            raise Unusable(f"schema: cannot be read as hooklane.Event: {error}") from None
        unit = schema.fields_dict["created"].type.get_prop("logicalType")
        self._ticks_per_ms = _TICKS_PER_MS.get(unit, 1)
        is_ours = plain == _PLAIN and self._ticks_per_ms == 1
        self.read: _Read = _read_ours if is_ours else self._resolve

    def _resolve(self, value: bytes, at: int) -> tuple[Event, int]:
        stream = io.BytesIO(value)
        stream.seek(at)
        fields: Any = fastavro.schemaless_reader(stream, self._schema, _READER)
        created_ms = fields.pop("created") // self._ticks_per_ms
        return Event(created_ms=created_ms, **fields), stream.tell()


def decode(value: bytes | None, writers: Mapping[int, Writer]) -> Event:
    """The checked event in a record's value. Raises only `Unusable` and `UnknownWriter`.

    A bare datum starts with the length of `id`, which Avro doubles: that byte is never odd,
    like the single-object marker, nor zero, like the registry's.
    """
    read: _Read
    if not value:
        raise Unusable("value: is empty or a tombstone")
    if value[0] == 0xC3:
        if not value.startswith(_HEADERS):
            raise Unusable(f"value: has the unknown schema fingerprint {value[2:10].hex()}")
        read, start = _read_ours, len(_HEADER)
    elif value[0] == 0:
        schema_id = int.from_bytes(value[1:5], signed=True)
        if len(value) <= 5 or schema_id < 0:
            raise Unusable("value: starts with a zero byte, but not with a registry's schema id")
        if schema_id not in writers:
            raise UnknownWriter(schema_id)
        read, start = writers[schema_id].read, 5
    else:
        read, start = _read_ours, 0
    try:
        event, end = read(value, start)
    except UnicodeDecodeError:
        raise Unusable("value: a string field is not UTF-8") from None
    except Exception:  # Neither reader has just one error for malformed input.
        raise Unusable("value: is cut short, or is not an Avro event") from None
    if end != len(value):
        raise Unusable(f"value: has {len(value) - end} bytes after the Avro event")
    check(event)
    return event
