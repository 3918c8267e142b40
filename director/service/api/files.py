"""Artifacts and published versions. Any instance serves them, from the storage that all share."""

import asyncio
import tempfile
from contextlib import suppress
from hashlib import sha256
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from hooklane.director.definition.values import NAME
from hooklane.director.engine.records import pool_and_day
from hooklane.director.service.api.access import ADMIN, SIGNED, Call, Name
from hooklane.director.service.api.pipelines import PIPELINE
from hooklane.director.service.api.runs import NODE
from hooklane.tables.web.pages import Page
from hooklane.tables.web.problems import Problem, invalid, missing
from hooklane.tables.web.routes import Content, Routes

routes = Routes("Artifacts")

TAR = "application/x-tar"
ARCHIVE = "/v1/archives/{run}/{file}"
PIECE_BYTES = 1 << 20

FileName = Annotated[str, Meta(pattern=rf"^{NAME}\.[0-9]{{1,9}}\.[0-9a-f]{{64}}\.tar$(?!\n)")]
Tar = Annotated[web.StreamResponse, Content(bytes, TAR)]


class Version(Struct):
    version: str
    files: list[str]


@routes.add("GET", f"{NODE}/artifacts", ADMIN)
async def get_artifacts(call: Call, run: str, node: str) -> Tar:
    """A node's artifacts, as a tar file."""
    _, pool = call.home_of(run)
    if not (archive := pool.job(run, node).node.artifacts):
        raise missing("node: has no artifacts")
    return await _download(call, run, archive.file_name)


@routes.add("GET", f"{PIPELINE}/versions", ADMIN)
async def list_versions(call: Call, name: Name) -> Page[Version]:
    """List the published versions and their files, on one page."""
    found = await asyncio.to_thread(call.director.archives.versions, name)
    return Page([Version(*item) for item in sorted(found.items(), reverse=True)], None)


@routes.add("GET", ARCHIVE, SIGNED)
async def get_archive(call: Call, run: str, file: FileName) -> Tar:
    """For executors: an ancestor's artifacts."""
    call.require_executor()
    pool_and_day(run)
    return await _download(call, run, file)


@routes.add("PUT", ARCHIVE, SIGNED)
async def put_archive(call: Call, run: str, file: FileName) -> None:
    """For executors: store a tar file. The signature covers its name, which holds its SHA-256."""
    call.require_executor()
    pool_and_day(run)
    limit, digest = call.director.config.max_archive_bytes, sha256()
    if (
        not 0 < (call.request.content_length or 0) <= limit
        or "Content-Encoding" in call.request.headers
    ):
        raise Problem(413, f"artifacts: are over HOOKLANE_DIRECTOR_MAX_ARTIFACT_BYTES, {limit}")
    with tempfile.TemporaryFile(dir=call.director.app.config.data_dir) as draft:
        try:
            async for piece in call.request.content.iter_any():
                digest.update(piece)
                draft.write(piece)
        except (ConnectionError, web.RequestPayloadError):
            raise Problem(400, "body: is cut short; send it again") from None
        if not file.endswith(f".{digest.hexdigest()}.tar"):
            raise invalid("body: does not have the SHA-256 in its name")
        draft.seek(0)
        await asyncio.to_thread(call.director.archives.put, run, file, draft)


async def _download(call: Call, run: str, name: str) -> web.StreamResponse:
    try:
        source = await asyncio.to_thread(call.director.archives.open, run, name)
    except FileNotFoundError:
        raise missing(
            f"artifacts: those of {name.rsplit('.', 3)[0]} are gone from storage"
        ) from None
    response = web.StreamResponse(headers={"Content-Type": TAR})
    with source, suppress(ConnectionError):
        await response.prepare(call.request)
        while piece := await asyncio.to_thread(source.read, PIECE_BYTES):
            await response.write(piece)
    return response
