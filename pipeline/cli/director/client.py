"""Director's API, for commands."""

import json
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any, Self
from urllib.parse import quote, urlencode
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, Request

import click

from hooklane.pipeline.cli.inert import inert
from hooklane.pipeline.director.settings import client_settings

PATIENCE_SECONDS = 30


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url, self._key = url, key
        self._opener = OpenerDirector()  # Without the handlers for proxies and redirects.
        self._opener.add_handler(HTTPHandler())
        self._opener.add_handler(HTTPSHandler())

    @classmethod
    def from_settings(cls) -> Self:
        settings = client_settings("ADMIN_KEY")
        return cls(str(settings.director_url), settings.admin_key[0])

    def call(self, method: str, *path: str, body: object = None, **query: object) -> Any:
        with self._open(method, path, body, query, PATIENCE_SECONDS) as response:
            return json.load(response)

    def lines(self, *path: str, **query: object) -> Iterator[str]:
        with self._open("GET", path, None, query, None) as response:
            try:
                for line in response:
                    yield inert(line.decode(errors="replace").rstrip("\r\n").expandtabs())
            except (OSError, HTTPException):
                raise click.ClickException("the log broke off; ask for it again") from None

    def _open(
        self,
        method: str,
        path: tuple[str, ...],
        body: object,
        query: dict[str, object],
        seconds: float | None,
    ) -> HTTPResponse:
        url = "/".join([self.url, "v1", *(quote(part, safe="") for part in path)])
        url += "?" + urlencode({name: value for name, value in query.items() if value})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = Request(url, data, {"Authorization": f"Bearer {self._key}"}, method=method)  # noqa: S310
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response: HTTPResponse = self._opener.open(request, timeout=seconds)
            except (OSError, HTTPException) as error:
                raise click.ClickException(
                    f"cannot reach Director at {self.url}: {error}"
                ) from None
            if response.status < HTTPStatus.MULTIPLE_CHOICES:
                return response
            with response:
                busy = response.status == HTTPStatus.SERVICE_UNAVAILABLE
                if not (busy and method in ("GET", "PUT") and time.monotonic() < deadline):
                    raise click.ClickException(inert(_detail(response)))
            time.sleep(0.2)


def _detail(response: HTTPResponse) -> str:
    try:
        return str(json.load(response)["detail"])
    except (ValueError, LookupError, TypeError):
        return f"the answer was {response.status} {response.reason}"
