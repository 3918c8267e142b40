"""What a customer may register as a URL and as headers.

No message repeats the URL or a header's value, since either may hold a secret.
"""

import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from hooklane.agents.egress.addresses import Address, Network, is_exempt

MAX_URL_LENGTH = 2048
MAX_HEADERS = 32
MAX_HEADER_BYTES = 8192

_URL = re.compile(r"(https?)://(?:([^/?]*)@)?(\[[^/?]*\]|[^/?:]*)(?::([^/?]*))?(.*)", re.IGNORECASE)
_USERINFO = re.compile(r"([^/]*//)([^/?:]*)(?::([^/?]*))?@(.*)", re.DOTALL)
_UNSAFE = re.compile(r"[\x00-\x20\x7f\\]")
_NAME = re.compile(r"(?=.{1,253}\.?$)[\w-]{1,63}(\.[\w-]{1,63})*\.?")
_NUMERIC_NAME = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)\.?$")
_LOOPBACK_NAME = re.compile(r"(^|\.)localhost$")
_PRIVATE_NAME = re.compile(r"^[^.]+$|\.(local|localdomain|internal|lan|home|corp|svc|arpa)$")
_LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
_RESERVED_HEADER = re.compile(
    r"host|user-agent|content-(type|length|encoding)|transfer-encoding|connection|keep-alive"
    r"|expect|te|trailer|upgrade|http2-settings|proxy-.*"
)


class Origin(NamedTuple):
    """What requests must have in common to share a connection."""

    tls: bool
    host: str
    port: int
    apart: bool = False
    """Requests that may well hang have connections of their own, and so take no other's."""


class Url(NamedTuple):
    origin: Origin
    userinfo: str | None
    path: str
    """With the query, exactly as written."""


def parse_url(url: str) -> Url:
    """Split a URL, refusing any spelling that two programs could read differently."""
    if len(url) > MAX_URL_LENGTH:
        raise ValueError(f"the URL is too long: use at most {MAX_URL_LENGTH} characters")
    if not url.isascii():
        raise ValueError(
            "the URL has characters outside ASCII: "
            "write the host in its xn-- (IDNA) form and percent-encode the rest"
        )
    if _UNSAFE.search(url):
        raise ValueError(
            "the URL has a space, a backslash or a control character: remove or percent-encode it"
        )
    if "#" in url:
        raise ValueError("the URL has a fragment, which is never sent: remove it or write # as %23")
    if not (match := _URL.fullmatch(url)):
        raise ValueError("the URL must start with https://")
    scheme, userinfo, host, port, path = match.groups()
    tls = scheme.lower() == "https"
    if port and not (port.isdigit() and 0 < int(port) < 65536):
        raise ValueError(
            "the URL's port must be a number from 1 to 65535; "
            "in a password, percent-encode any / or ?"
        )
    origin = Origin(tls, _parse_host(host.lower()), int(port or (443 if tls else 80)))
    return Url(origin, userinfo, path if path.startswith("/") else "/" + path)


def check_url(url: str, allow_networks: Sequence[Network]) -> None:
    """Refuse a URL that could never be called. Names are judged again at every connect."""
    tls, host, *_ = parse_url(url).origin
    name = host.removesuffix(".")
    if address := literal_address(host):
        if not is_exempt(address, allow_networks):
            raise ValueError(
                "the URL's host is an IP address outside HOOKLANE_ALLOW_NETWORKS: "
                "use https:// and a public DNS name"
            )
    elif _LOOPBACK_NAME.search(name):
        if not any(is_exempt(loopback, allow_networks) for loopback in _LOOPBACK):
            raise ValueError(
                "the URL's host is localhost, which is outside HOOKLANE_ALLOW_NETWORKS: "
                "use https:// and a public DNS name"
            )
    elif not allow_networks:
        if _PRIVATE_NAME.search(name):
            raise ValueError("the URL's host is a private name: use a public DNS name")
        if not tls:
            raise ValueError("the URL is plain http://, which is not encrypted: use https://")


def mask_url(url: str) -> str:
    """Hide the password, or the user name where it stands alone and so is the secret."""
    if not (match := _USERINFO.fullmatch(url)):
        return url
    scheme, user, password, rest = match.groups()
    return f"{scheme}{user}:***@{rest}" if password else f"{scheme}***@{rest}"


def check_headers(headers: Mapping[str, str], prefixes: Sequence[str]) -> None:
    """Refuse headers that would break the request or stand in for one of ours."""
    if len(headers) > MAX_HEADERS:
        raise ValueError(f"there are too many headers: set at most {MAX_HEADERS}")
    if sum(len(name) + len(value) for name, value in headers.items()) > MAX_HEADER_BYTES:
        raise ValueError(f"the headers are too long: use at most {MAX_HEADER_BYTES} bytes in all")
    signed = {
        f"{prefix.lower()}-{part}"
        for prefix in ("webhook", *prefixes)
        for part in ("id", "timestamp", "signature")
    }
    seen = set()
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name is not valid: use letters, digits and hyphens")
        lowered = name.lower()
        if lowered in signed or _RESERVED_HEADER.fullmatch(lowered):
            raise ValueError(f"the header {name} is reserved: remove it")
        if lowered in seen:
            raise ValueError(f"the header {name} is given twice: join its values with a comma")
        if not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the header {name} must be one line of printable ASCII")
        seen.add(lowered)


def literal_address(host: str) -> Address | None:
    """The address, if a parsed host is one and not a name."""
    return ip_address(host) if ":" in host or _NUMERIC_NAME.search(host) else None


def _parse_host(host: str) -> str:
    try:
        if host.startswith("[") and host.endswith("]") and "%" not in host:
            return str(IPv6Address(host[1:-1]))
        if _NUMERIC_NAME.search(host):
            return str(IPv4Address(host))
    except ValueError:
        raise ValueError(
            "the URL's host is an IP address in an unusual spelling: use a DNS name"
        ) from None
    if not _NAME.fullmatch(host):
        raise ValueError("the URL's host must be a DNS name, such as hooks.example.com")
    return host
