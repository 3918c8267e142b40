"""The pure rules. No address in this file is ever given to a socket."""

import random
from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest

from hooklane.agents.egress.addresses import is_public, may_connect
from hooklane.agents.egress.target import build_target
from hooklane.agents.egress.urls import check_headers, check_url, mask_url

LOOPBACK = [ip_network("127.0.0.0/8")]
OFFICE = [ip_network("10.1.0.0/16")]


@pytest.mark.parametrize(
    "address",
    """
    0.9.9.9 10.200.3.4 100.127.255.255 127.8.8.8 168.63.129.16 169.254.170.2 172.20.0.5 192.0.0.8
    192.0.2.77 192.88.99.200 192.168.200.1 198.19.255.255 198.51.100.7 203.0.113.7 239.1.1.1
    250.0.0.1 :: ::1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b:1::808:808 100::1 2001:1ff::1
    2001:db8:5::5 2002:808:808::1 3fff:fff::1 4000::1 fc00::5 fe80::5%eth0 fec0::5 ff0e::5
    """.split(),  # noqa: SIM905 - a table
)
def test_special_addresses_are_blocked(address):
    assert not may_connect(address, (), tls=True)


@pytest.mark.parametrize(
    "address",
    """
    1.0.0.0 100.63.255.255 126.255.255.255 128.0.0.0 168.63.129.17 172.15.255.255 198.20.0.0
    223.255.255.255 2001:200::1 2003::1 2a00::1
    """.split(),  # noqa: SIM905 - a table
)
def test_public_addresses_take_tls_but_not_plain_http(address):
    assert may_connect(address, (), tls=True)
    assert not may_connect(address, LOOPBACK, tls=False)


def test_an_ipv4_address_has_the_same_verdict_inside_ipv6():
    draw = random.Random(3)
    for _ in range(2000):
        address = IPv4Address(draw.getrandbits(32))
        assert not is_public(address) or address.is_global
        for prefix in ("::ffff:", "64:ff9b::"):
            assert is_public(IPv6Address(f"{prefix}{address}")) == is_public(address)


def test_allowed_networks_exempt_only_themselves():
    assert may_connect("10.1.2.3", OFFICE, tls=False)
    assert may_connect("::ffff:10.1.2.3", OFFICE, tls=False)
    for outside in ("10.2.0.0", "64:ff9b::10.1.2.3", "127.0.0.1"):
        assert not may_connect(outside, OFFICE, tls=True)


@pytest.mark.parametrize(
    ("url", "networks"),
    [
        ("https://example.com", ()),
        ("HTTPS://Hooks_1.Example.com.:8443/a@b?c=%2F&d=[1]", ()),
        ("https://me:p@ss@xn--bcher-kva.example/", ()),
        ("http://localhost:8000/", LOOPBACK),
        ("http://127.0.0.1:8000/", LOOPBACK),
        ("http://[::1]:8000/", [ip_network("::1/128")]),
        ("http://billing/", OFFICE),
    ],
)
def test_ordinary_urls_are_accepted(url, networks):
    check_url(url, networks)
    assert build_target(url, {}).head.startswith(b"POST /")


@pytest.mark.parametrize(
    ("rest", "networks", "fix"),
    [
        ("localhost/", (), "public DNS name"),
        ("app.LOCALHOST./", OFFICE, "public DNS name"),
        ("billing/", (), "public DNS name"),
        ("db.internal/", (), "public DNS name"),
        ("11.0.0.1/", (), "public DNS name"),
        ("10.2.0.1/", OFFICE, "public DNS name"),
        ("[::1]/", LOOPBACK, "public DNS name"),
        ("2130706433/", LOOPBACK, "spelling"),
        ("127.1/", LOOPBACK, "spelling"),
        ("0x7f.0.0.0x1/", LOOPBACK, "spelling"),
        ("0177.0.0.1/", LOOPBACK, "spelling"),
        ("127.0.0.1./", LOOPBACK, "spelling"),
        ("[fe80::1%25eth0]/", (), "DNS name"),
        ("%6cocalhost/", (), "DNS name"),
        ("/path", (), "DNS name"),
        ("a..example.com/", (), "DNS name"),
        ("x" * 64 + ".com/", (), "DNS name"),
        ("bücher.example/", (), "xn--"),
        ("example.com/é", (), "percent-encode"),
        ("example.com/a b", (), "percent-encode"),
        ("example.com/\r\nx:y", (), "control character"),
        ("example.com\\@other.com/", (), "backslash"),
        ("example.com/#top", (), "fragment"),
        ("example.com:0/", (), "port"),
        ("example.com:65536/", (), "port"),
        ("example.com/" + "a" * 2048, (), "2048"),
    ],
)
def test_a_refusal_names_the_fix_and_never_the_password(rest, networks, fix):
    with pytest.raises(ValueError, match=fix) as refusal:
        check_url("https://me:hunter2@" + rest, networks)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("url", ["", "example.com", "ftp://example.com", "http://example.com"])
def test_the_scheme_must_be_https(url):
    with pytest.raises(ValueError, match="https://"):
        check_url(url, ())


def test_any_accepted_url_makes_a_well_formed_head():
    draw = random.Random(5)
    parts = [*"a1.:/@?[]%#- \n\0", "example.com", "127.0.0.1", "::1", "0x", ":80"]
    accepted, refusals = 0, set()
    for _ in range(20_000):
        url = "https://" + "".join(draw.choices(parts, k=draw.randint(1, 6)))
        try:
            check_url(url, LOOPBACK)
        except ValueError as refusal:
            refusals.add(str(refusal))
            continue
        accepted += 1
        lines = build_target(url, {}).head.splitlines()
        assert len(lines[0].split()) == 3
        assert len(lines) in (2, 3)
    assert accepted > 500
    assert all(refusal.startswith("the URL") for refusal in refusals)


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://me:p@s:s@example.com/a@b", "https://me:***@example.com/a@b"),
        ("https://token@example.com", "https://***@example.com"),
        ("https://token:@example.com", "https://***@example.com"),
        ("https://example.com:8443/a:b@c", "https://example.com:8443/a:b@c"),
        ("https://example.com?to=a:b@c", "https://example.com?to=a:b@c"),
    ],
)
def test_masking_hides_the_secret_and_nothing_else(url, masked):
    assert mask_url(url) == masked


def test_an_authorization_header_wins_over_the_url():
    head = build_target("https://me:pw@example.com:443?a", {"Authorization": "Bearer t"}).head
    assert head == b"POST /?a HTTP/1.1\r\nhost: example.com\r\nAuthorization: Bearer t\r\n"


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"Host": "hunter2"}, "reserved"),
        ({"Content-Length": "1"}, "reserved"),
        ({"Transfer-Encoding": "chunked"}, "reserved"),
        ({"Proxy-Authorization": "hunter2"}, "reserved"),
        ({"Webhook-Id": "1"}, "reserved"),
        ({"svix-signature": "1"}, "reserved"),
        ({"Authorization: hunter2": ""}, "name"),
        ({"": "a"}, "name"),
        ({"a\n": "a"}, "name"),
        ({"a": "hunter2\r\nb: c"}, "one line"),
        ({"a": "hunter2\n"}, "one line"),
        ({"a": "é"}, "ASCII"),
        ({"a": "1", "A": "2"}, "twice"),
        ({"a": "x" * 9000}, "too long"),
        ({f"h{number}": "" for number in range(33)}, "too many"),
    ],
)
def test_headers_cannot_break_or_forge_a_request(headers, reason):
    with pytest.raises(ValueError, match=reason) as refusal:
        check_headers(headers, ["svix"])
    assert "hunter2" not in str(refusal.value)
