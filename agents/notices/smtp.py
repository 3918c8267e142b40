"""Hands one mail to the SMTP server, and tells whose fault a failure is."""

import socket
import ssl
from enum import Enum
from pathlib import Path
from urllib.parse import unquote, urlsplit

import aiosmtplib

ANSWER_SECONDS = 20
_NOT_ABOUT_THE_MAIL = (530, 538)
"""The server wants a login, or TLS."""


class Outcome(Enum):
    SENT = "sent"
    REFUSED = "refused"
    """For good."""
    DEFERRED = "deferred"
    """This mail may pass later, and others now."""
    SERVER_FAILED = "server_failed"
    """No mail would pass."""


class Smtp:
    def __init__(self, url: str, sender: str, ca_file: Path | None) -> None:
        self.sender = sender
        self._url = urlsplit(url)
        self._tls = ssl.create_default_context(cafile=ca_file)

    async def send(self, recipient: str, message: bytes) -> tuple[Outcome, str]:
        """The outcome, and its cause for the log: never the server's words, which quote ours."""
        client, unknown = self._client(), Outcome.SERVER_FAILED
        try:
            async with client:
                await client.mail(self.sender)
                unknown = Outcome.DEFERRED
                await client.rcpt(recipient)
                await client.data(message)
        except aiosmtplib.SMTPResponseException as error:
            cause = f"{type(error).__name__} {error.code}"
            if unknown is Outcome.SERVER_FAILED or error.code in _NOT_ABOUT_THE_MAIL:
                return Outcome.SERVER_FAILED, cause
            return Outcome.REFUSED if error.code >= 500 else Outcome.DEFERRED, cause
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            return unknown, f"{type(error).__name__}: {error}"
        return Outcome.SENT, ""

    def _client(self) -> aiosmtplib.SMTP:
        """A password never goes out in the clear."""
        url, wrapped = self._url, self._url.scheme == "smtps"
        return aiosmtplib.SMTP(
            hostname=url.hostname,
            port=url.port or (465 if wrapped else 587 if url.password else 25),
            username=unquote(url.username) if url.username else None,
            password=unquote(url.password) if url.password else None,
            local_hostname=socket.gethostname(),
            use_tls=wrapped,
            start_tls=False if wrapped else True if url.password else None,
            tls_context=self._tls,
            timeout=ANSWER_SECONDS,
        )
