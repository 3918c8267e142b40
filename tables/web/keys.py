"""Bearer keys."""

from collections.abc import Iterable
from hmac import compare_digest

from aiohttp import web

from hooklane.tables.web.problems import Problem


def unauthorized(detail: str) -> Problem:
    return Problem(401, f"Authorization: {detail}", {"WWW-Authenticate": "Bearer"})


def forbidden(detail: str) -> Problem:
    return Problem(403, f"Authorization: {detail}")


def bearer(request: web.Request) -> str:
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip() or not key.isascii():
        raise unauthorized("is missing or malformed; send Bearer and a key")
    return key.strip()


def is_among(key: str, keys: Iterable[str]) -> bool:
    return any(compare_digest(key, known) for known in keys)
