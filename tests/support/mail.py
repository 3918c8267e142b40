"""A real SMTP server on loopback."""

import asyncio
import email
from email import policy

from aiosmtpd.smtp import SMTP, AuthResult

from hooklane.pipeline.ports import LOOPBACK, free_port


class MailServer:
    """`refusals` maps an address to the answer that it gets. `login` is a user and a password."""

    def __init__(self, *, starttls=None, tls=None, login=None):
        self.port = free_port()
        self.mails, self.asked, self.logins = [], [], []
        self.refusals = {}
        self._starttls, self._tls, self._login = starttls, tls, login

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(
            self._session, LOOPBACK, self.port, ssl=self._tls
        )
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def to(self, address):
        return [mail for mail in self.mails if mail.recipients == [address]]

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        self.asked.append(address)
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self._login and not session.authenticated:
            return "530 Authentication required"
        mail = email.message_from_bytes(envelope.content, policy=policy.default)
        mail.recipients = envelope.rcpt_tos
        mail.encrypted = bool(server.transport.get_extra_info("ssl_object"))
        self.mails.append(mail)
        return "250 OK"

    def _session(self):
        return SMTP(
            self,
            hostname="mail.test",
            tls_context=self._starttls,
            authenticator=self._authenticate,
            auth_require_tls=False,
        )

    def _authenticate(self, _server, _session, _envelope, _mechanism, data):
        self.logins.append((data.login.decode(), data.password.decode()))
        return AuthResult(success=self.logins[-1] == self._login, handled=False)
