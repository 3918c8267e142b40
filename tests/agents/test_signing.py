import hmac
import random
import time
from base64 import b64decode, b64encode

import pytest
import standardwebhooks
import svix.webhooks
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from hooklane.agents.signing import Signer, check_secret, new_secret, public_key, verify

BODY = '{"name": "Zoë", "share": "100%b"}'.encode()


def signed(secrets, now, prefixes=("webhook",), body=BODY):
    lines = Signer(secrets, prefixes).headers("evt_1", body, now).decode()
    assert lines.endswith("\r\n")
    return dict(line.split(": ") for line in lines.splitlines())


def encoded(prefix, raw):
    return prefix + b64encode(raw).decode()


@pytest.mark.parametrize(
    "secret",
    [
        new_secret("hmac"),
        encoded("whsec_", bytes(range(18))),
        encoded("whsec_", bytes(range(75))),
        encoded("whsec_", bytes(range(32))).rstrip("="),
        encoded("", bytes(range(24))),
    ],
    ids=["ours", "short", "long", "unpadded", "unprefixed"],
)
@pytest.mark.parametrize(
    ("library", "prefix"),
    [(standardwebhooks.Webhook, "webhook"), (svix.webhooks.Webhook, "svix")],
)
def test_the_usual_libraries_verify_what_we_sign(secret, library, prefix):
    check_secret(secret, "hmac")
    headers = signed([(secret, None)], time.time(), [prefix])
    library(secret).verify(BODY, headers)
    verify(secret, headers, BODY, time.time())


def test_the_signature_is_hmac_sha256_for_keys_of_every_length():
    draw = random.Random(2)
    for length in range(16, 257):
        key, body = draw.randbytes(length), draw.randbytes(draw.randrange(3000))
        headers = signed([(encoded("whsec_", key), None)], 12.9, body=body)
        expected = hmac.digest(key, b"evt_1.12." + body, "sha256")
        assert headers["webhook-signature"] == encoded("v1,", expected)


def test_every_prefix_gets_the_same_three_headers():
    headers = signed([(new_secret("hmac"), None)], 100, ["webhook", "svix"])
    assert len(headers) == 6
    for part in ("id", "timestamp", "signature"):
        assert headers[f"webhook-{part}"] == headers[f"svix-{part}"]


def test_a_replaced_secret_signs_until_it_expires():
    new, old, now = new_secret("hmac"), new_secret("hmac"), time.time()
    secrets = [(new, None), (old, now + 1)]
    for secret in (new, old):
        standardwebhooks.Webhook(secret).verify(BODY, signed(secrets, now))
    assert signed(secrets, now + 1) == signed([(new, None)], now + 1)


def test_ed25519_is_verified_with_the_public_key_alone():
    secret = new_secret("ed25519")
    headers = signed([(new_secret("hmac"), None), (secret, None)], 100)
    version, signature = headers["webhook-signature"].split()[1].split(",")
    assert version == "v1a"
    raw_public = b64decode(public_key(secret).removeprefix("whpk_"))
    Ed25519PublicKey.from_public_bytes(raw_public).verify(
        b64decode(signature), b"evt_1.100." + BODY
    )
    verify(public_key(secret), headers, BODY, 100)
    with pytest.raises(ValueError, match="no signature matches"):
        verify(public_key(new_secret("ed25519")), headers, BODY, 100)
    with_public_half = encoded("whsk_", b64decode(secret.removeprefix("whsk_")) + raw_public)
    assert public_key(with_public_half) == public_key(secret)


@pytest.mark.parametrize(
    ("secret", "kind", "fix"),
    [
        ("", "hmac", "16 to 256 bytes"),
        (encoded("whsec_", bytes(15)), "hmac", "16 to 256 bytes"),
        (encoded("whsec_", bytes(257)), "hmac", "16 to 256 bytes"),
        (encoded("whsec_", bytes(24)) + "\n", "hmac", "base64"),
        ("whsec_" + "é" * 32, "hmac", "base64"),
        (encoded("whsk_", bytes(32)), "hmac", "whsec_"),
        (encoded("whsec_", bytes(32)), "ed25519", "whsk_"),
        (encoded("whsk_", bytes(33)), "ed25519", "32 or 64"),
        (encoded("whsk_", bytes(64)), "ed25519", "public key"),
    ],
)
def test_an_unusable_secret_is_refused_with_the_fix(secret, kind, fix):
    with pytest.raises(ValueError, match=fix):
        check_secret(secret, kind)


@pytest.mark.parametrize(
    ("changes", "body", "now", "reason"),
    [
        ({}, BODY + b" ", 1000, "no signature matches"),
        ({"webhook-id": "evt_2"}, BODY, 1000, "no signature matches"),
        ({"webhook-signature": "v1,é \udcff"}, BODY, 1000, "no signature matches"),
        ({}, BODY, 1301, "five minutes"),
        ({}, BODY, 699, "five minutes"),
        ({"webhook-timestamp": "nan"}, BODY, 1000, "whole number"),
        ({"webhook-signature": None}, BODY, 1000, "webhook-signature is missing"),
    ],
)
def test_verifying_says_what_is_wrong(changes, body, now, reason):
    secret = new_secret("hmac")
    headers = signed([(secret, None)], 1000)
    verify(secret, {name.title(): value for name, value in headers.items()}, BODY, 1300)
    changed = {name: value for name, value in (headers | changes).items() if value}
    with pytest.raises(ValueError, match=reason):
        verify(secret, changed, body, now)
