"""How any worker asks the registrar for changes, and sees every change that was answered."""

import asyncio
import time
from collections.abc import Sequence

from hooklane.agents.directory import Directory
from hooklane.agents.keyring import MissingKey
from hooklane.agents.registrar.commands import Command, Refused, Result, seal
from hooklane.agents.registrar.journal import APPLIED, APPLIED_KEY, TRANSACTION_COMMANDS
from hooklane.agents.registrar.ledger import read_totals
from hooklane.schemas.topics import MIB, Topic
from hooklane.tables.app import App
from hooklane.tables.disk import Change
from hooklane.tables.log import Partition

ANSWER_SECONDS = 15
CATCH_UP_SECONDS = 3


class Unavailable(Exception):
    """Kafka or the registrar did not answer in time."""


class RegistrarClient:
    def __init__(self, app: App, changes: Topic, directory: Directory) -> None:
        self._app = app
        self._changes = Partition(changes.name, 0)
        self._directory = directory
        self._waiting: dict[str, asyncio.Future[list[Result]]] = {}
        self._next_look: asyncio.Task[None] | None = None
        self._looking = asyncio.Lock()
        self._looking_since = 0.0
        directory.table.listeners.append(self._changed)

    async def ask(self, actor: str, command: Command) -> float | None:
        """Returns once this worker's table shows the change. Raises `Refused` or `Unavailable`."""
        [result] = await self.ask_many(actor, [command])
        if result.refusal:
            raise Refused(result.refusal, result.detail)
        return result.value

    async def ask_many(self, actor: str, commands: Sequence[Command]) -> list[Result]:
        """A result for each command. Any number may be given; they are applied in order."""
        key, sealed = seal(self._directory.keyring, actor, commands[:TRANSACTION_COMMANDS])
        if len(commands) > TRANSACTION_COMMANDS or len(sealed) > MIB:
            if not (half := len(commands) // 2):
                return [Result(None, "invalid", "body: the change is over 1 MiB; send less")]
            first = await self.ask_many(actor, commands[:half])
            return first + await self.ask_many(actor, commands[half:])
        answer = self._waiting[key.decode()] = asyncio.Future[list[Result]]()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._app.writer.write({self._changes: [(key, sealed)]})
                results = await answer
        except TimeoutError:
            raise Unavailable(
                "the change was not confirmed in time, and may yet take effect; "
                "look before you ask again"
            ) from None
        finally:
            del self._waiting[key.decode()]
        return results if len(results) == len(commands) else results * len(commands)

    async def catch_up(self) -> None:
        """Wait until the table shows all that was answered so far, by any worker.

        Callers share one look at Kafka, which begins after they came.
        """
        if not self._next_look:
            self._next_look = self._app.tasks.spawn(self._look())
        look = self._next_look
        spent = time.monotonic() - self._looking_since if self._looking.locked() else 0
        if spent < CATCH_UP_SECONDS:
            await asyncio.wait([look], timeout=CATCH_UP_SECONDS)
        if not look.done() or look.cancelled() or look.exception():
            raise Unavailable("this worker is catching up, or cannot reach Kafka; try again")

    async def check_keys(self) -> None:
        """Raise `MissingKey` if any stored secret is under a master key that this worker lacks."""
        await self._directory.table.catch_up()
        for key_id in read_totals(self._directory.rows).key_uses:
            if key_id not in self._directory.keyring.ids:
                raise MissingKey(key_id)

    async def _look(self) -> None:
        async with self._looking:
            self._next_look, self._looking_since = None, time.monotonic()
            await self._directory.table.catch_up()

    def _changed(self, changes: Sequence[Change]) -> None:
        for key, row in changes if self._waiting else ():
            if key == APPLIED_KEY and row:
                for request_id, results in APPLIED.decode(row).results.items():
                    if (answer := self._waiting.get(request_id)) and not answer.done():
                        answer.set_result(results)
