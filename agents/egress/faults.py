"""Why a request got no answer, in words for the customer, and whose fault that is."""

import errno
import os
import ssl
from enum import Enum

from hooklane.agents.egress.answer import Answer

_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}


class Fault(Exception):
    def __init__(self, reason: str, *, ours: bool = False) -> None:
        super().__init__(reason)
        self.ours = ours


class Stage(Enum):
    """What a request is waiting for."""

    DNS = "the DNS lookup"
    CONNECT = "the connection"
    PROXY = "the egress proxy"
    TUNNEL = "the connection through the egress proxy"
    TURN = "its turn for a connection"
    HANDSHAKE = "the TLS handshake"
    ANSWER = "an answer"

    @property
    def ours(self) -> bool:
        return self in (Stage.PROXY, Stage.TURN)


def explain(error: Exception) -> Answer:
    match error:
        case Fault():
            return Answer(error=str(error), ours=error.ours)
        case ssl.SSLCertVerificationError():
            return Answer(error=f"TLS certificate refused: {error.verify_message}")
        case ssl.SSLError():
            reason = getattr(error, "reason", None) or "protocol error"
            return Answer(error=f"TLS failed: {reason.replace('_', ' ').lower()}")
        case OSError(errno=int(code)):
            return Answer(error=os.strerror(code).lower(), ours=code in _SHORTAGES)
        case ConnectionResetError():
            return Answer(error="connection reset by peer")
        case OSError():
            return Answer(error="connection failed")
        case _:
            return Answer(error=f"internal error: {type(error).__name__}", ours=True)
