"""Pipelines, in a table that every instance of the service holds whole.

Each setting is a row of its own, so that two changes at one moment both take effect.
"""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from msgspec import Struct

from hooklane.agents.keyring import Keyring, key_id_of
from hooklane.director.definition.model import CLONE_URL, Definition
from hooklane.director.engine.graph import Graph
from hooklane.director.engine.ledger import Shelf, key_of
from hooklane.director.protocol import Task
from hooklane.schemas.codec import Codec
from hooklane.schemas.topics import Topic
from hooklane.tables.app import App
from hooklane.tables.disk import Change
from hooklane.tables.log import Partition
from hooklane.tables.table import GlobalTable

SECRET = "secrets/"  # noqa: S105
"""Starts the field of each of the steps' secrets."""
_LOGIN = re.compile(r"(?i)^(https?://)([^/]*)@")


class Saved(Struct):
    source: bytes
    definition: Definition
    at: float


_SAVED, _SEALED = Codec(Saved), Codec(bytes)


@dataclass(frozen=True, repr=False)
class Pipeline:
    name: str
    saved: Saved
    settings: dict[str, str]

    @property
    def pool(self) -> str:
        return self.saved.definition.pool

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.saved.definition)

    @property
    def repository(self) -> str | None:
        """Without its login."""
        return _LOGIN.sub(r"\1", self.settings.get("repository", "")) or None

    def equip(self, task: Task) -> None:
        """Give a task the secrets that its stage names, and no others."""
        task.env["DIRECTOR_REPOSITORY"] = self.repository or ""
        for name in task.stage.secrets:
            field = "repository" if name == CLONE_URL else SECRET + name
            if (value := self.settings.get(field)) is None:
                task.refusal = f"{field} is not set; PATCH /v1/pipelines/{self.name} sets it"
                continue
            task.env[name] = value
            if name != CLONE_URL:
                task.masks.append(value)
            elif login := _LOGIN.match(value):
                password = login[2].partition(":")[2] or login[2]
                task.masks += [password, unquote(password)]


class Pipelines:
    """Reads are valid once `table.catch_up` has returned."""

    PREFIX = key_of("pipeline")

    def __init__(self, app: App, topic: Topic, keyring: Keyring) -> None:
        self.table = GlobalTable(app, "pipelines", topic)
        self.table.listeners.append(self._forget)
        self._app, self._keyring = app, keyring
        self._known: dict[str, Pipeline] = {}

    def get(self, name: str) -> Pipeline | None:
        if name not in self._known and (saved := self._saved.get(name)):
            settings = {
                field: self._keyring.open(sealed, f"director\0{name}\0{field}").decode()
                for field, sealed in self._settings.items(name)
            }
            self._known[name] = Pipeline(name, saved, settings)
        return self._known.get(name)

    def at(self, key: bytes) -> Pipeline | None:
        return self.get(_name_in(key))

    def all(self) -> list[Pipeline]:
        rows = self.table.store(0).scan_prefix(self.PREFIX)
        return [pipeline for key, _ in list(rows) if (pipeline := self.at(key))]

    async def save(self, name: str, source: bytes, definition: Definition) -> None:
        saved = Saved(source, definition, time.time())
        await self._write([(self._saved.key(name), _SAVED.encode(saved))])

    async def change(self, name: str, settings: Mapping[str, str | None]) -> None:
        """None removes a setting."""
        await self._write([self._setting(name, *setting) for setting in settings.items()])

    async def delete(self, pipeline: Pipeline) -> None:
        settings = [self._setting(pipeline.name, field, None) for field in pipeline.settings]
        await self._write([*settings, (self._saved.key(pipeline.name), None)])

    async def rewrap(self) -> None:
        """Seal every setting under the first master key. Raises `MissingKey`."""
        for pipeline in self.all():
            stale = {
                field: pipeline.settings[field]
                for field, sealed in self._settings.items(pipeline.name)
                if key_id_of(sealed) != self._keyring.ids[0]
            }
            if stale:
                await self.change(pipeline.name, stale)

    @property
    def _saved(self) -> Shelf[Saved]:
        return Shelf(self.table.store(0), _SAVED, "pipeline")

    @property
    def _settings(self) -> Shelf[bytes]:
        return Shelf(self.table.store(0), _SEALED, "setting")

    def _setting(self, name: str, field: str, value: str | None) -> Change:
        key, context = self._settings.key(name, field), f"director\0{name}\0{field}"
        if value is None:
            return key, None
        return key, _SEALED.encode(self._keyring.seal(value.encode(), context))

    async def _write(self, changes: Sequence[Change]) -> None:
        partition = Partition(self.table.topic.name, 0)
        ends = await self._app.writer.write({partition: changes})
        await self.table.reach(0, ends.get(partition, 0))

    def _forget(self, changes: Sequence[Change]) -> None:
        for key, _ in changes:
            self._known.pop(_name_in(key), None)


def _name_in(key: bytes) -> str:
    return key.split(b"\0")[1].decode()
