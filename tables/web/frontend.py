"""Serves a browser application: one page and its files, under a strict content security policy.

A folder's files are served below the page, and those of `static/` below `shared/`. The page runs
`app.js`, and loads every stylesheet. Its links are relative, so a proxy may add a path prefix.
"""

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from html import escape
from pathlib import Path, PurePosixPath
from typing import Annotated

from aiohttp import web

from hooklane.tables.web.problems import missing
from hooklane.tables.web.routes import ANYONE, Content, Routes

SHARED = Path(__file__).with_name("static")
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<link rel="icon" href="{base}/shared/icon.svg">
{links}
<script type="module" src="{base}/app.js"></script>
<body><noscript>{title} needs JavaScript.</noscript></body>
</html>
"""
LINKS = {".css": "stylesheet", ".js": "modulepreload"}

File = Annotated[web.Response, Content(str, "*/*")]


@dataclass(frozen=True)
class _Asset:
    body: bytes
    zipped: bytes
    tag: str
    media_type: str

    @classmethod
    def of(cls, body: bytes, media_type: str) -> "_Asset":
        return cls(body, gzip.compress(body, 1), sha256(body).hexdigest()[:24], media_type)


def frontend(
    path: str,
    title: str,
    folder: Path,
    *,
    libraries: Mapping[str, Path] | None = None,
    embed_origins: Sequence[str] = (),
) -> Routes:
    """The routes of a page such as "/portal". `libraries` are served too, but not preloaded."""
    own = _files(SHARED, "shared/") | _files(folder, "")
    files = {**own, **(libraries or {})}
    base = PurePosixPath(path).name
    links = [
        f'<link rel="{LINKS[file.suffix]}" href="{base}/{name}">'
        for name, file in own.items()
        if file.suffix in LINKS
    ]
    html = PAGE.format(title=escape(title), base=base, links="\n".join(links))
    page = _Asset.of(html.encode(), "text/html")
    ancestors = " ".join(embed_origins) or "'none'"
    headers = {
        "Content-Security-Policy": f"{POLICY}; frame-ancestors {ancestors}",
        "Referrer-Policy": "no-referrer",
    }
    routes = Routes()

    def answer(request: web.Request, name: str) -> web.Response:
        if name not in files:
            raise missing("path: there is no such file; reload the page")
        return _send(request, _load(files[name]), headers)

    @routes.add("GET", path, ANYONE)
    async def get_page(request: web.Request) -> File:
        return _send(request, page, headers)

    @routes.add("GET", path + "/", ANYONE)
    async def drop_slash(_: web.Request) -> File:
        return web.Response(status=308, headers={"Location": f"../{base}"})

    @routes.add("GET", path + "/{name}", ANYONE)
    async def get_page_file(request: web.Request, name: str) -> File:
        return answer(request, name)

    @routes.add("GET", path + "/{group}/{name}", ANYONE)
    async def get_nested_page_file(request: web.Request, group: str, name: str) -> File:
        return answer(request, f"{group}/{name}")

    return routes


def _files(folder: Path, prefix: str) -> dict[str, Path]:
    found = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return {prefix + f.relative_to(folder).as_posix(): f for f in found if f.suffix in MEDIA_TYPES}


@cache
def _load(file: Path) -> _Asset:
    return _Asset.of(file.read_bytes(), MEDIA_TYPES[file.suffix])


def _send(request: web.Request, asset: _Asset, protection: Mapping[str, str]) -> web.Response:
    caching = {"Cache-Control": "no-cache", "ETag": f'W/"{asset.tag}"', "Vary": "Accept-Encoding"}
    headers = {**protection, **caching}
    if any(tag.value == asset.tag for tag in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    body = asset.body
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        body, headers["Content-Encoding"] = asset.zipped, "gzip"
    return web.Response(body=body, content_type=asset.media_type, charset="utf-8", headers=headers)
