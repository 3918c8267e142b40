"""One mail, from its words to a real server."""

import email
from email import policy

import pytest

from hooklane.agents.notices.letters import letter
from hooklane.agents.notices.smtp import Outcome, Smtp
from hooklane.schemas.delivery import Notice
from hooklane.schemas.endpoint import Endpoint
from tests.support.mail import MailServer

# aiosmtpd sets an attribute that it has deprecated itself.
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning")

LOGIN, IN_URL = ("me@x", "p@ss:/"), "me%40x:p%40ss%3A%2F@"
TO = "ops@example.com"


async def send(server, scheme="smtp", login="", ca_file=None):
    smtp = Smtp(f"{scheme}://{login}127.0.0.1:{server.port}", "hooks@example.com", ca_file)
    outcome, cause = await smtp.send(TO, b"Subject: hello\r\n\r\n.\r\nafter a dot\r\n")
    assert "p@ss" not in cause
    return outcome


@pytest.mark.parametrize(
    ("scheme", "offer", "login"),
    [
        ("smtp", None, ""),
        ("smtp", "starttls", ""),
        ("smtp", "starttls", IN_URL),
        ("smtps", "tls", IN_URL),
    ],
)
async def test_mail_is_encrypted_whenever_the_server_can(authority, scheme, offer, login):
    options = {offer: authority.server} if offer else {}
    async with MailServer(login=login and LOGIN, **options) as server:
        assert await send(server, scheme, login, authority.file) is Outcome.SENT
    [mail] = server.to(TO)
    assert mail.encrypted == bool(offer)
    assert mail.get_content().split() == [".", "after", "a", "dot"]


async def test_a_password_goes_only_to_a_verified_server(authority):
    for options in ({}, {"starttls": authority.server}):
        async with MailServer(login=LOGIN, **options) as server:
            assert await send(server, login=IN_URL) is Outcome.SERVER_FAILED
        assert server.logins == server.mails == []


async def test_a_wrong_or_missing_login_is_no_fault_of_the_mail(authority):
    async with MailServer(login=LOGIN, starttls=authority.server) as server:
        for login in ("", "me:wrong@"):
            assert await send(server, "smtp", login, authority.file) is Outcome.SERVER_FAILED


@pytest.mark.parametrize("kind", ["failing", "recovered", "disabled", "dead_letters"])
def test_a_users_text_stays_text(kind):
    text = "Zürich\r\nBcc: other@example.com\r\n\r\n.\x1b\u2028=?utf-8?q?=0A?="
    url = "https://me:***@example.com/secret-path?secret-query"
    endpoint = Endpoint("ep_1", "Müller", url, ["*"], b"", 0, description=text)
    raw = letter(Notice(kind, "Müller", "ep_1", 1.0, 3600, 7, text), endpoint, TO, ".a..b'@x")
    mail = email.message_from_bytes(raw, policy=policy.default)
    assert raw.isascii()
    assert b"To: .a..b'@x\r\n" in raw
    assert "Bcc" not in mail
    lines = mail.get_content().splitlines()
    assert "Host: example.com" in lines
    assert "Description: Zürich  Bcc: other@example.com    .  =?utf-8?q?=0A?=" in lines
    assert "secret" not in mail.get_content()
