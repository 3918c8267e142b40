"""Who may call: an operator with the admin key, an executor or a forge with a signature."""

import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated

from aiohttp import web
from msgspec import Meta

from hooklane.agents.signing import verify
from hooklane.director.definition.values import NAME, NAME_RULE
from hooklane.director.engine.records import pool_and_day
from hooklane.director.engine.state import Effects, Pool
from hooklane.director.engine.step import Message
from hooklane.director.protocol import signed_content, signing_secret
from hooklane.director.service.desk import Desk
from hooklane.director.service.director import Director
from hooklane.director.service.pipelines import Pipeline, Pipelines
from hooklane.tables.web.forwarding import ANSWER_SECONDS, catching_up
from hooklane.tables.web.keys import bearer, is_among, unauthorized
from hooklane.tables.web.problems import Problem, missing
from hooklane.tables.web.routes import Access, Route

DIRECTOR = web.AppKey("director", Director)
WRITE_SECONDS = 15

Name = Annotated[str, Meta(pattern=f"^{NAME}$(?!\\n)", description=f"Use {NAME_RULE}.")]


@dataclass(frozen=True)
class Call:
    director: Director
    request: web.Request

    async def pipelines(self) -> Pipelines:
        """With every change that was answered so far, by any instance."""
        async with catching_up("the table of pipelines"):
            await self.director.pipelines.table.catch_up()
        return self.director.pipelines

    async def pipeline(self, name: str) -> Pipeline:
        if pipeline := (await self.pipelines()).get(name):
            return pipeline
        raise missing("name: there is no such pipeline; PUT its YAML first")

    def home_of(self, run: str, patience_seconds: float = ANSWER_SECONDS) -> tuple[Desk, Pool]:
        name, _ = pool_and_day(run)
        desk = self.director.desk(name, patience_seconds)
        return desk, desk.pool(name)

    def require_executor(self, body: bytes = b"") -> None:
        config, request = self.director.config, self.request
        content = signed_content(request.method, request.path, body)
        cause = ""
        for key in (*config.executor_keys, *config.admin_keys):
            try:
                return verify(signing_secret(key), request.headers, content, time.time())
            except ValueError as error:
                cause = str(error)
        raise Problem(
            401, f"signature: {cause}; check HOOKLANE_DIRECTOR_EXECUTOR_KEY and the clock"
        )

    @property
    def hung_up(self) -> bool:
        return not self.request.transport or self.request.transport.is_closing()


def in_time() -> AbstractAsyncContextManager[None]:
    return catching_up("the change may yet take effect, but its partition", WRITE_SECONDS)


async def commit(desk: Desk, pool: str, message: Message) -> Effects:
    """Apply a message, and return once what it changed is durable."""
    async with in_time():
        began = time.monotonic()
        effects = await desk.handle(pool, message)
        await desk.durable(began)
    return effects


async def _admit(request: web.Request, _: Route) -> Call:
    return Call(request.app[DIRECTOR], request)


async def _admit_admin(request: web.Request, route: Route) -> Call:
    if not is_among(bearer(request), request.app[DIRECTOR].config.admin_keys):
        raise unauthorized("is not the admin key; send Bearer and HOOKLANE_ADMIN_KEY")
    return await _admit(request, route)


ADMIN = Access("The admin key.", _admit_admin)
SIGNED = Access("A signature, and no key.", _admit, needs_key=False)
"""The handler verifies it, before it reads anything."""
