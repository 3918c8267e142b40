"""What goes out on a connection, and what is made of whatever comes back."""

import asyncio
import gzip
import random
import time
from base64 import b64encode

import pytest

from hooklane.agents.egress import Answer, client
from tests.agents.egress.peers import OK, answering, answering_once, post
from tests.support.waiting import until

CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
ZIPPED = gzip.compress(bytes(1_000_000))
LARGE = bytes(16 * 1024 * 1024)


def sized(status, body=b"", headers=b""):
    return b"HTTP/1.1 %d X\r\n%bcontent-length: %d\r\n\r\n%b" % (status, headers, len(body), body)


def time_out(egress):
    """Let the deadline of every request in flight pass now, however slow the machine is."""
    deadlines = egress._requests
    deadlines.due.update(dict.fromkeys(deadlines.due, time.monotonic()))
    deadlines.close()
    deadlines._watching = asyncio.create_task(deadlines._watch())


async def test_the_request_goes_out_as_registered(egress, serve, tls):
    receiver = await serve(tls=tls)
    url = receiver.url.replace("//", "//me:p%40ss@") + "a/../b%2f//c?x=%2F&y=a+b&&"
    target = egress.target(url, {"X-Team": "blue"})
    answer = await egress.request(target, b"webhook-id: 1\r\n", b'{"a": 1.10}')
    assert answer == Answer(200, body=b"ok")
    [(head, body)] = receiver.requests
    assert body == b'{"a": 1.10}'
    assert head.decode().split("\r\n") == [
        "POST /a/../b%2f//c?x=%2F&y=a+b&& HTTP/1.1",
        f"host: hooks.test:{receiver.port}",
        f"authorization: Basic {b64encode(b'me:p@ss').decode()}",
        "X-Team: blue",
        "user-agent: tests",
        "content-type: application/json",
        "webhook-id: 1",
        "content-length: 11",
        "",
        "",
    ]
    assert "Basic" not in repr(target)


ANSWERS = {
    "no content": (b"HTTP/1.1 204 No Content\r\n\r\n", Answer(204)),
    "no reason": (b"HTTP/1.1 200\r\ncontent-length: 0\r\n\r\n", Answer(200)),
    "bare line feeds": (b"HTTP/1.1 200 OK\ncontent-length: 1\n\nx", Answer(200, body=b"x")),
    "until close": (b"HTTP/1.0 200 OK\r\n\r\nall", Answer(200, body=b"all")),
    "chunked": (CHUNKED + b"1\r\na\r\n2\r\nbc\r\n0\r\nx: y\r\n\r\n", Answer(200, body=b"abc")),
    "interim": (b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 H\r\na: b\r\n\r\n" + sized(201), Answer(201)),
    "redirect": (sized(307, b"", b"location: /other\r\n"), Answer(307)),
    "not utf-8": (sized(500, b"\xff\xfe", b"x: \xff\x01\r\n"), Answer(500, body=b"\xff\xfe")),
    "compressed": (sized(200, ZIPPED, b"content-encoding: gzip\r\n"), Answer(200, body=ZIPPED)),
    "long body": (sized(200, b"x" * 9000), Answer(200, body=b"x" * 4096)),
    "cut body": (sized(200, b"abcd")[:-2], Answer(200, body=b"ab")),
    "broken header": (b"HTTP/1.1 202 OK\r\ncontent-length: x\r\n\r\n", Answer(202)),
    "slow down": (sized(429, b"", b"Retry-After:  12 \r\n"), Answer(429, retry_after="12")),
    "unavailable": (sized(503, b"", b"retry-after: Sun\r\n"), Answer(503, retry_after="Sun")),
    "retry-after on a 500": (sized(500, b"", b"retry-after: 12\r\n"), Answer(500)),
    "retry-after in the body": (sized(429, b"retry-after: 1"), Answer(429, body=b"retry-after: 1")),
    "garbage": (b"SSH-2.0-x\r\n", Answer(error="the answer is not valid HTTP")),
    "upgrade": (
        b"HTTP/1.1 101 S\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n",
        Answer(error="the answer is not valid HTTP"),
    ),
    "nothing": (b"", Answer(error="connection closed before an answer")),
    "half a status": (b"HTTP/1.1 200", Answer(error="connection closed before an answer")),
}


@pytest.mark.parametrize("name", ANSWERS)
async def test_an_answer_is_read_as_it_was_sent(egress, serve, name):
    sent, expected = ANSWERS[name]
    for tls in (False, True):
        receiver = await serve(answering_once(sent), tls)
        assert await post(egress, receiver.url) == expected
        assert len(receiver.requests) == 1


async def test_how_an_answer_is_split_changes_nothing(egress, serve):
    draw = random.Random(1)

    async def in_pieces(peer):
        await peer.read()
        rest = ANSWERS[receiver.requests[-1][1].decode()][0]
        while rest:
            size = draw.randint(1, 1 + len(rest) // 3)
            peer.write(rest[:size])
            rest = rest[size:]
            await asyncio.sleep(0.001)

    receiver = await serve(in_pieces)
    for name, (_, expected) in ANSWERS.items():
        assert await post(egress, receiver.url, name.encode()) == expected
        await until(lambda: not egress.open_sockets)


@pytest.mark.parametrize(
    ("start", "repeated", "status", "body"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x", 200, b"x" * 4096),
        (CHUNKED, b"1\r\nx\r\n", 200, b"x" * 4096),
        (CHUNKED + b"1;", b"x", 200, b""),
        (b"HTTP/1.1 500 X\r\n", b"a: b\r\n", 500, b""),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n", None, b""),
    ],
    ids=["body", "chunks", "chunk extension", "headers", "interim answers"],
)
async def test_an_endless_answer_is_cut_off(egress, serve, start, repeated, status, body):
    async def endless(peer):
        await peer.read()
        peer.write(start)
        while True:
            peer.write(repeated * 1000)
            await asyncio.sleep(0.001)

    answer = await post(egress, (await serve(endless)).url)
    assert (answer.status, answer.body) == (status, body)
    assert "timeout" not in (answer.error or "")
    assert egress.open_sockets == 0


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"", Answer(error="timeout waiting for an answer")),
        (b"HTTP/1.1 20", Answer(error="timeout waiting for an answer")),
        (b"HTTP/1.1 200 OK\r\nserver: sl", Answer(200)),
        (sized(200, b"abcd")[:-2], Answer(200, body=b"ab")),
    ],
)
async def test_at_the_deadline_a_status_line_counts(egress, serve, monkeypatch, sent, expected):
    monkeypatch.setattr(client, "STALL_SECONDS", 60)

    async def stall(peer):
        await peer.read()
        peer.write_now(sent)
        time_out(egress)
        await peer.hang()

    assert await post(egress, (await serve(stall)).url) == expected
    assert egress.open_sockets == 0


async def test_a_trickle_does_not_extend_the_timeout(make_egress, serve):
    async def trickle(peer):
        await peer.read()
        while True:
            peer.write(b"HTTP/1.1 102 Processing\r\n\r\n")
            await asyncio.sleep(0.02)

    answer = await post(make_egress(timeout=0.2), (await serve(trickle)).url)
    assert answer.error.startswith("timeout")


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (OK, Answer(200, body=b"ok")),
        (b"", Answer(error="timeout waiting for an answer", ours=True)),
    ],
)
async def test_our_stall_is_not_the_endpoints_timeout(egress, serve, monkeypatch, sent, expected):
    monkeypatch.setattr(client, "STALL_SECONDS", 0.01)

    async def answer_during_a_stall(peer):
        await peer.read()
        time_out(egress)
        peer.write_now(sent)
        time.sleep(0.05)
        await peer.hang()

    assert await post(egress, (await serve(answer_during_a_stall)).url) == expected


async def test_an_early_refusal_ends_the_upload(egress, serve, tls):
    async def refuse(peer):
        await peer.read_head()
        peer.write(sized(413))
        await asyncio.Event().wait()

    assert await post(egress, (await serve(refuse, tls)).url, LARGE) == Answer(413)
    assert egress.open_sockets == 0


async def test_an_early_success_still_gets_the_whole_body(egress, serve, tls):
    answered = asyncio.Event()

    async def accept_first(peer):
        await peer.read_head()
        peer.write(OK)
        await answered.wait()
        await peer.read_body()

    receiver = await serve(accept_first, tls)
    assert (await post(egress, receiver.url, LARGE)).status == 200
    answered.set()
    await until(lambda: receiver.requests and not egress.open_sockets)
    assert len(receiver.requests[0][1]) == len(LARGE)


async def test_no_cookie_is_kept_and_no_proxy_variable_used(make_egress, serve, monkeypatch):
    decoy = await serve()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{decoy.port}")
    receiver = await serve(answering(sized(200, b"", b"set-cookie: a=b\r\n")))
    egress = make_egress()
    await post(egress, receiver.url)
    await post(egress, receiver.url)
    assert receiver.requests[0] == receiver.requests[1]
    assert not decoy.peers
