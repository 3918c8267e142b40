"""Signatures as the peers and the receiver make them, with the standard library."""

import base64
import hmac
import time

KEY = b"k" * 32


def signed_headers(message_id, body):
    timestamp = str(int(time.time()))
    digest = hmac.digest(KEY, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": "v1," + base64.b64encode(digest).decode(),
    }
