"""How Hooklane's own records are stored: a format version, then MessagePack."""

from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class FormatError(Exception):
    """A stored record is from a later release."""


class Codec(Generic[T]):
    """A field added at the end, with a default, needs no new version."""

    def __init__(self, kind: type[T], version: int = 1) -> None:
        self._version = version
        self._encode = msgspec.msgpack.Encoder().encode
        self._decode = msgspec.msgpack.Decoder(tuple[int, kind]).decode  # type: ignore[valid-type]

    def encode(self, record: T) -> bytes:
        return self._encode((self._version, record))

    def decode(self, data: bytes) -> T:
        if len(data) > 1 and data[0] == 0x92 and data[1] != self._version:
            raise FormatError(
                f"a record has format version {data[1]}, and this release reads version "
                f"{self._version}: run the release that wrote it, or a later one"
            )
        record: T = self._decode(data)[1]
        return record
