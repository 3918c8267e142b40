"""Kafka requests that aiokafka lacks: metadata with topic ids, and changing single settings."""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Schema,
    String,
    TaggedFields,
)

TOPIC_RESOURCE = 2
_SET = 0
_TEXT = String("utf-8")
_COMPACT_TEXT = CompactString("utf-8")
_TAGS = ("tags", TaggedFields)


class _Uuid:
    @staticmethod
    def encode(value: bytes) -> bytes:
        return value

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(16)


class _MetadataResponse(Response):
    API_KEY = 3
    API_VERSION = 10
    _BROKER = (
        ("id", Int32),
        ("host", _COMPACT_TEXT),
        ("port", Int32),
        ("rack", _COMPACT_TEXT),
    )
    _PARTITION = (
        ("error_code", Int16),
        ("index", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", CompactArray(Int32)),
        ("in_sync_replicas", CompactArray(Int32)),
        ("offline_replicas", CompactArray(Int32)),
    )
    _TOPIC = (
        ("error_code", Int16),
        ("name", _COMPACT_TEXT),
        ("id", _Uuid),
        ("is_internal", Boolean),
        ("partitions", CompactArray(*_PARTITION, _TAGS)),
        ("authorized_operations", Int32),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(*_BROKER, _TAGS)),
        ("cluster_id", _COMPACT_TEXT),
        ("controller_id", Int32),
        ("topics", CompactArray(*_TOPIC, _TAGS)),
        ("authorized_operations", Int32),
        _TAGS,
    )


class _Metadata(RequestStruct):
    API_KEY = 3
    API_VERSION = 10
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _MetadataResponse
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _Uuid), ("name", _COMPACT_TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class DescribeTopics(Request[_Metadata]):
    API_KEY = 3

    def __init__(self, names: list[str]) -> None:
        self._topics: list[Any] = [(bytes(16), name, {}) for name in names]

    def build(self, request_struct_class: type[_Metadata]) -> _Metadata:
        return request_struct_class(self._topics, False, False, False, {})


class _AlterResponse(Response):
    API_KEY = 44
    API_VERSION = 0
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "resources",
            Array(("error_code", Int16), ("error_message", _TEXT), ("type", Int8), ("name", _TEXT)),
        ),
    )


class _Alter(RequestStruct):
    API_KEY = 44
    API_VERSION = 0
    RESPONSE_TYPE = _AlterResponse
    _CHANGES = Array(("name", _TEXT), ("operation", Int8), ("value", _TEXT))
    SCHEMA = Schema(
        ("resources", Array(("type", Int8), ("name", _TEXT), ("changes", _CHANGES))),
        ("validate_only", Boolean),
    )


class AlterTopic(Request[_Alter]):
    """Unlike aiokafka's `alter_configs`, this leaves the topic's other settings as they are."""

    API_KEY = 44

    def __init__(self, topic: str, config: dict[str, str]) -> None:
        changes = [(name, _SET, value) for name, value in config.items()]
        self._resources = [(TOPIC_RESOURCE, topic, changes)]

    def build(self, request_struct_class: type[_Alter]) -> _Alter:
        return request_struct_class(self._resources, False)
