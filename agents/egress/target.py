"""The part of a request that is the same every time, built once for an endpoint."""

from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

import msgspec

from hooklane.agents.egress.urls import Origin, check_headers, parse_url


class Target(msgspec.Struct, frozen=True, gc=False):
    origin: Origin
    head: bytes

    def __repr__(self) -> str:
        """Leave out the head, which may hold credentials."""
        return f"Target({self.origin})"


def build_target(url: str, headers: Mapping[str, str]) -> Target:
    """An `Authorization` header wins over credentials in the URL."""
    origin, userinfo, path = parse_url(url)
    host = authority(origin.host, origin.port).removesuffix(":443" if origin.tls else ":80")
    head = f"POST {path} HTTP/1.1\r\nhost: {host}\r\n"
    if userinfo and not any(name.lower() == "authorization" for name in headers):
        head += f"authorization: {basic_auth(userinfo)}\r\n"
    if headers:
        check_headers(headers, ())
        head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return Target(origin, head.encode())


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def basic_auth(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
