"""YAML as a tree that knows its lines. Every scalar stays text, so `on` and `3.10` survive."""

import codecs
import difflib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

MAX_BYTES = 512 * 1024
MAX_DEPTH = 20
MAX_VALUES = 200_000
"""With aliases spelled out."""

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class DefinitionError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = line


@dataclass
class Value:
    line: int
    data: "str | list[Value] | dict[str, Value] | None"
    quoted: bool = False
    size: int = 1

    def refuse(self, problem: str) -> DefinitionError:
        return DefinitionError(self.line, problem)

    def text(self, what: str) -> str:
        if not isinstance(self.data, str) or "\0" in self.data:
            raise self.refuse(f"{what} must be text")
        return self.data

    def items(self) -> list["Value"]:
        """A single value counts as a list of one."""
        if isinstance(self.data, list):
            return self.data
        return [] if self.data is None else [self]

    def entries(self, what: str) -> dict[str, "Value"]:
        if self.data is not None and not isinstance(self.data, dict):
            raise self.refuse(f"{what} must be a mapping of keys to values")
        return self.data or {}

    def fields(self, what: str, readers: "Mapping[str, Reader]") -> dict[str, Any]:
        """Each entry, as read by the reader of its key."""
        fields = {}
        for key, value in self.entries(what).items():
            if key not in readers:
                raise value.refuse(f"unknown key {key!r} in {what}; {hint(key, readers)}")
            fields[key] = readers[key](value, key)
        return fields


Reader = Callable[[Value, str], Any]


def hint(word: str, known: Mapping[str, object]) -> str:
    if close := difflib.get_close_matches(word[:100], known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join([*known][:25])}"


def parse(source: bytes) -> Value:
    if len(source) > MAX_BYTES:
        raise DefinitionError(1, f"the file is over {MAX_BYTES // 1024} KiB")
    text = _decode(source)
    try:
        events = yaml.parse(text, _Parser)
        builder = _Builder(events)
        documents = [
            builder.value(next(events), 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DefinitionError(line, f"not YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise DefinitionError(line, "not YAML: it holds a control character") from None
    first, *others = [each for each in documents if each.data is not None] or [Value(1, None)]
    if others:
        raise others[0].refuse("a second document starts here; a file holds one pipeline")
    return first


def _decode(source: bytes) -> str:
    wide = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return source.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise DefinitionError(line, "the text is not UTF-8; save the file as UTF-8") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Value] = {}

    def value(self, event: Any, depth: int) -> Value:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise DefinitionError(line, f"the alias *{event.anchor} has no anchor before it")
            return self._anchors[event.anchor]
        if depth > MAX_DEPTH:
            raise DefinitionError(line, f"values are nested more than {MAX_DEPTH} deep")
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise DefinitionError(line, "tags are not supported; quote text that starts with !")
        if isinstance(event, yaml.ScalarEvent):
            empty = not event.style and event.value in ("", "~", "null")
            value = Value(line, None if empty else event.value, bool(event.style))
        else:
            children = self._children(depth + 1)
            data = children if isinstance(event, yaml.SequenceStartEvent) else _mapping(children)
            value = Value(line, data, size=1 + sum(child.size for child in children))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self, depth: int) -> list[Value]:
        children, size = [], 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self.value(event, depth))
            if (size := size + children[-1].size) > MAX_VALUES:
                raise DefinitionError(
                    event.start_mark.line + 1,
                    f"with its aliases spelled out, the file has over {MAX_VALUES:,} values",
                )
        return children


def _mapping(children: list[Value]) -> dict[str, Value]:
    """Each value takes the line of its key. Keys written out win over those merged with `<<`."""
    own: dict[str, Value] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if (name := key.text("a key")) in own:
            raise key.refuse(f"duplicate key {name!r}, which is also on line {own[name].line}")
        own[name] = Value(key.line, value.data, value.quoted, value.size)
    merged: dict[str, Value] = {}
    for base in reversed(own.pop("<<", Value(0, None)).items()):
        merged |= base.entries("<<")
    return merged | own
