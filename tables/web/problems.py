"""Errors, as RFC 9457 problem documents."""

import math
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from aiohttp import web

MEDIA_TYPE = "application/problem+json"


class ProblemDocument(msgspec.Struct):
    type: str
    title: str
    status: int
    detail: str


class Problem(Exception):
    """Raise it to answer with an error. `detail` reads "field: what is wrong; the fix"."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail.encode(errors="replace").decode()
        self.headers = headers

    def response(self) -> web.Response:
        title = HTTPStatus(self.status).phrase
        body = msgspec.json.encode(ProblemDocument("about:blank", title, self.status, self.detail))
        return web.Response(
            status=self.status, body=body, content_type=MEDIA_TYPE, headers=self.headers
        )


def invalid(detail: str) -> Problem:
    return Problem(422, detail)


def missing(detail: str) -> Problem:
    return Problem(404, detail)


def unavailable(detail: str) -> Problem:
    return Problem(503, detail, {"Retry-After": "1"})


def too_many(detail: str, wait_seconds: float) -> Problem:
    return Problem(429, detail, {"Retry-After": str(math.ceil(wait_seconds))})
