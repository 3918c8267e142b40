"""The forms that settings are written in."""

import base64
import ipaddress
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86_400.0}
BYTES = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
MAX_PORT = 65_535


@dataclass(frozen=True)
class Form:
    accepted: str
    """Ends the sentence "It must be ..."."""
    parse: Callable[[str], object]
    """Raises ValueError for anything else."""
    unset: object = None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _match(pattern: str, text: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, text, re.ASCII):
        return match
    raise ValueError


def matching(accepted: str, pattern: str) -> Form:
    return Form(accepted, lambda text: _match(pattern, text)[0])


def choice(*options: str) -> Form:
    def parse(text: str) -> str:
        return options[[option.lower() for option in options].index(text.lower())]

    return Form(f"one of {', '.join(options)}", parse)


def whole(low: int, high: int) -> Form:
    def parse(text: str) -> int:
        _require(low <= int(text) <= high)
        return int(text)

    return Form(f"a whole number from {low} to {high}", parse)


def listed(item: Form) -> Form:
    def parse(text: str) -> tuple[object, ...]:
        parts = [part.strip() for part in text.split(",") if part.strip()]
        _require(parts)
        return tuple(map(item.parse, parts))

    return Form(f"{item.accepted}, or several with commas between", parse, unset=())


def url(*schemes: str) -> Form:
    def parse(text: str) -> str:
        parts = urlsplit(_match(r"\S+", text)[0])
        _require(parts.scheme in schemes and parts.hostname and parts.port != 0)
        return text.rstrip("/")

    return Form(f"a URL that starts with {' or '.join(f'{s}://' for s in schemes)}", parse)


def _flag(text: str) -> bool:
    return _match("true|1|yes|on|false|0|no|off", text.lower())[0] in {"true", "1", "yes", "on"}


def _duration(text: str) -> float:
    number, unit = _match(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)", text).groups()
    seconds = float(number) * SECONDS[unit]
    _require(SECONDS["ms"] <= seconds <= 3650 * SECONDS["d"])
    return seconds


def _size(text: str) -> int:
    number, unit = _match(r"([1-9]\d{0,14}) ?(|KiB|MiB|GiB)", text).groups()
    return int(number) * BYTES[unit]


def _rate(text: str) -> float:
    _require(0 < float(text) < float("inf"))
    return float(text)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (`Path`'s raises for an unknown user)


def _file(text: str) -> Path:
    path = _path(text)
    try:
        path.open("rb").close()
    except OSError as error:
        raise ValueError from error
    return path


def _master_key(text: str) -> bytes:
    return base64.b64decode(_match("[A-Za-z0-9+/]{43}=", text)[0])


def _broker(text: str) -> str:
    _require(0 < int(_match(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d+)", text)[1]) <= MAX_PORT)
    return text


def _dns_server(text: str) -> str:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        ipaddress.ip_address(_broker(text).rpartition(":")[0].strip("[]"))
    return text


TEXT = Form("text", str)
FLAG = Form("true or false", _flag)
COUNT = whole(1, 1_000_000_000)
PORT = whole(1, MAX_PORT)
RATE = Form("a number above 0", _rate)
DURATION = Form("a duration from 1ms to 3650d, such as 500ms, 30s, 5m, 2h or 3d", _duration)
SIZE = Form("a size above 0, such as 4096, 64KiB, 16MiB or 1GiB", _size)
FOLDER = Form("the path of a folder", _path)
FILE = Form("the path of a file that can be read", _file)
HOST = matching("a host name or an IP address, without a port", r"[\w.-]+|[\da-fA-F]*(:[\w.]*){2,}")
HTTP_URL = url("http", "https")
NAME = matching("up to 200 letters, digits, `.`, `_` and `-`", r"\w[\w.-]{0,199}")
HEADER_VALUE = matching("printable ASCII text", "[ -~]+")
HEADER_PREFIXES = listed(matching("a word in lower case", "[a-z][a-z0-9-]*"))
MAIL_ADDRESS = matching("a mail address", r"[\w.+-]+@[\w.-]+")
ORIGINS = listed(
    matching(
        "an origin such as https://app.example.com or https://*.example.com",
        r"https?://(\*\.)?[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*(:\d{1,5})?",
    )
)
BROKERS = listed(Form("host:port", _broker))
DNS_SERVERS = listed(Form("an IP address with or without a port", _dns_server))
NETWORKS = listed(Form("a CIDR block such as 10.1.0.0/16", ipaddress.ip_network))
API_KEYS = listed(matching("32 or more ASCII characters without spaces", "[!-~]{32,}"))
MASTER_KEYS = listed(Form("base64 of 32 bytes (openssl rand -base64 32)", _master_key))
