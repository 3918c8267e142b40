import pytest
from click.testing import CliRunner

from hooklane.pipeline.cli import main
from tests.support.receivers import OTHER_SECRET, SECRET, receiver_program


@pytest.fixture(scope="module")
def listener():
    script = "from hooklane.pipeline.cli import main; main()"
    with receiver_program("-c", script, "listen", "--port", "0") as listener:
        yield listener


def test_a_verified_webhook_is_printed_as_plain_text(listener):
    assert listener.post("evt_1", '"é [red]:smile: \x1b[2J\x9b\n"'.encode())[0] == 204
    assert listener.next_line().endswith(
        ' verified /hooks evt_1 "é [red]:smile: \\x1b[2J\\x9b\\n"\n'
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"secret": OTHER_SECRET}, "signature"),
        ({"age_seconds": 400}, "five minutes"),
        ({"age_seconds": -400}, "five minutes"),
    ],
)
def test_a_forged_or_stale_webhook_gets_a_401(listener, fault, cause):
    status, text = listener.post("evt_1", b"{}", **fault)
    assert status == 401
    assert cause in text
    assert listener.next_line().endswith(f" refused /hooks: {text}\n")


def test_a_malformed_secret_or_a_taken_port_stops_the_start(listener):
    def output(secret):
        arguments = ["listen", "--port", str(listener.port), "--secret", secret]
        return CliRunner().invoke(main, arguments).stderr

    assert "base64" in output("not a secret")
    assert "already in use" in output(SECRET)
