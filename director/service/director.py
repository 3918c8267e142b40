"""The service's parts, and the agent that takes and gives up partitions."""

import aiohttp

from hooklane.agents.delay import Delays
from hooklane.agents.keyring import Keyring
from hooklane.director.service.archives import Archives
from hooklane.director.service.config import Config
from hooklane.director.service.desk import Desk
from hooklane.director.service.logs import Logs
from hooklane.director.service.pipelines import Pipelines
from hooklane.tables.app import App
from hooklane.tables.checkpoint import Cut
from hooklane.tables.log import Partition
from hooklane.tables.processor import Claim, Fetched, Processor
from hooklane.tables.table import Table
from hooklane.tables.web.forwarding import ANSWER_SECONDS, require_owner


class Director(Processor):
    skips_gaps = True

    def __init__(self, app: App, config: Config) -> None:
        topics = config.topics
        self.app, self.config, self.topic = app, config, topics.pools
        self.archives = Archives(config.artifacts)
        self.pipelines = Pipelines(app, topics.pipelines, Keyring(config.master_keys))
        self.logs = Logs(app, "logs", topics.logs)
        self.delays = Delays(app, topics.tiers, lambda number, _: self._wake(number))
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        self._state = Table(app, "state", topics.state)
        self._desks: dict[int, Desk] = {}
        self.pipelines.table.listeners.append(lambda _: self._wake(*self._desks))
        app.add_processor(self)

    async def check(self) -> None:
        """Raises `MissingKey`."""
        await self.pipelines.table.catch_up()
        await self.pipelines.rewrap()

    def desk(self, pool: str, patience_seconds: float = ANSWER_SECONDS) -> Desk:
        """Returns only on the pool's owner. Elsewhere the request is forwarded."""
        number = self.config.topics.number_of(pool)
        require_owner(self.app, Partition(self.topic.name, number), patience_seconds)
        return self._desks[number]

    async def open(self, claim: Claim) -> None:
        number = claim.partition.partition
        await self.pipelines.table.catch_up()
        self._desks[number] = Desk(self, claim, await self._state.own(number))

    async def process(self, fetched: Fetched) -> None:
        for claim, batch in fetched:
            claim.done = batch.next

    def cut(self, cut: Cut) -> None:
        for desk in self._desks.values():
            desk.cut()

    def close(self, claim: Claim) -> None:
        self._state.disown(claim.partition.partition)
        if desk := self._desks.pop(claim.partition.partition, None):
            desk.close()

    async def stop(self) -> None:
        for desk in self._desks.values():
            await desk.tasks.cancel()
        await self.http.close()

    def _wake(self, *numbers: int) -> None:
        for desk in filter(None, map(self._desks.get, numbers)):
            desk.tasks.spawn(desk.wake())
