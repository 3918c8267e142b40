"""Ports on loopback."""

import random
import socket

LOOPBACK = "127.0.0.1"

# Below the ephemeral range, so that no outgoing connection takes a port between choice and use.
_CHOICES = range(12_000, 32_000)
_offered: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """A port that nothing listens on, and that this process was not given before."""
    while True:
        port = random.SystemRandom().choice(_CHOICES)
        if port not in _offered and is_free(port):
            _offered.add(port)
            return port
