"""Connections are kept, bounded and never confused with one another."""

import asyncio
import gc
import random
import time
import weakref

import pytest

from hooklane.agents.egress import Answer, pool
from tests.agents.egress.peers import OK, Peer, answering, post
from tests.support.waiting import until

STRAY = b"HTTP/1.1 410 Gone\r\ncontent-length: 0\r\n\r\n"


async def test_a_request_that_is_kept_apart_needs_a_handshake_until_one_of_its_kind_is_idle(
    egress, serve, tls
):
    target, answers = egress.target((await serve(tls=tls)).url, {}), []
    await egress.request(target, b"", b"{}")
    assert egress.needs_handshake(target) == tls
    egress.post(target, b"", b"{}", answers.append, apart=True)
    await until(lambda: answers)
    assert not egress.needs_handshake(target)


async def test_done_can_post_again_on_the_same_connection(egress, serve, tls):
    receiver = await serve(tls=tls)
    target = egress.target(receiver.url, {})
    answers = []

    def done(answer):
        answers.append(answer)
        if len(answers) < 20:
            egress.post(target, b"", b"{}", done)

    egress.post(target, b"", b"{}", done)
    assert not answers
    await until(lambda: len(answers) == 20)
    assert answers == [Answer(200, body=b"ok")] * 20
    assert len(receiver.peers) == egress.open_sockets == 1


async def test_a_failing_done_is_reported_and_harms_nothing(egress, serve, errors):
    receiver = await serve()
    egress.post(egress.target(receiver.url, {}), b"", b"{}", lambda _: 1 / 0)
    await until(lambda: errors)
    assert isinstance(errors.pop()["exception"], ZeroDivisionError)
    assert (await post(egress, receiver.url)).status == 200
    assert len(receiver.peers) == 1


async def test_a_request_that_dies_on_a_kept_connection_is_resent(egress, serve, tls):
    async def answer_only_the_first(peer):
        await peer.read()
        peer.write(OK)
        await peer.read()

    receiver = await serve(answer_only_the_first, tls)
    assert [(await post(egress, receiver.url, body)).status for body in (b"1", b"2")] == [200, 200]
    assert [body for _, body in receiver.requests] == [b"1", b"2", b"2"]


@pytest.mark.parametrize(("last_words", "requests"), [(b"", 3), (b"HTTP/1.1 ", 2)])
async def test_a_resend_happens_once_and_only_before_any_byte(egress, serve, last_words, requests):
    async def die_after_the_first(peer):
        await peer.read()
        if len(receiver.requests) == 1:
            peer.write(OK)
            await peer.read()
        peer.write(last_words)

    receiver = await serve(die_after_the_first)
    await post(egress, receiver.url)
    assert await post(egress, receiver.url) == Answer(error="connection closed before an answer")
    assert len(receiver.requests) == requests


@pytest.mark.parametrize("extra", [STRAY, STRAY[:10], b"junk"])
async def test_bytes_after_an_answer_end_the_connection(egress, serve, extra):
    receiver = await serve(answering(OK + extra))
    for _ in range(2):
        assert await post(egress, receiver.url) == Answer(200, body=b"ok")
    assert len(receiver.peers) == 2


@pytest.mark.parametrize("loop_has_seen_them", [True, False])
async def test_bytes_on_an_idle_connection_are_no_answer(egress, serve, loop_has_seen_them):
    receiver = await serve()
    await post(egress, receiver.url)
    receiver.peers[0].write_now(STRAY)
    if loop_has_seen_them:
        await until(lambda: not egress.open_sockets)
    else:
        time.sleep(0.02)
    assert (await post(egress, receiver.url)).status == 200


async def test_connection_close_is_honoured(egress, serve):
    receiver = await serve(answering(OK.replace(b"\r\n", b"\r\nconnection: close\r\n", 1)))
    assert (await post(egress, receiver.url)).status == 200
    assert egress.open_sockets == 0


async def test_the_connection_used_last_is_used_next(egress, serve):
    async def name_itself(peer):
        while True:
            await peer.read()
            peer.write(OK[:-2] + b"%02d" % receiver.peers.index(peer))

    receiver = await serve(name_itself)
    await asyncio.gather(*(post(egress, receiver.url) for _ in range(5)))
    assert len({(await post(egress, receiver.url)).body for _ in range(5)}) == 1
    assert egress.open_sockets == 5


async def test_idle_connections_expire_and_free_their_memory(make_egress, serve, monkeypatch, tls):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.05)
    egress, receiver, held = make_egress(), await serve(tls=tls), []
    egress.post(
        egress.target(receiver.url, {}),
        b"",
        b"{}",
        lambda _: held.extend(map(weakref.ref, egress._pool._connections)),
    )
    gc.disable()
    try:
        await until(lambda: held and held[0]() is None and receiver.tasks[0].done(), timeout=20)
    finally:
        gc.enable()


async def test_the_longest_idle_connection_goes_first(egress, serve, monkeypatch):
    monkeypatch.setattr(pool, "MAX_IDLE", 2)
    first, second, third = [await serve() for _ in range(3)]
    for receiver in (first, second, first, third, first, second):
        await post(egress, receiver.url)
    assert [len(receiver.peers) for receiver in (first, second, third)] == [1, 2, 1]
    assert egress.open_sockets == 2


async def test_at_the_socket_bound_idle_ones_close_and_then_the_fault_is_ours(
    make_egress, serve, monkeypatch
):
    monkeypatch.setattr(pool, "socket_limit", lambda: 2)
    egress, healthy, hanging = make_egress(), await serve(), await serve(Peer.hang)
    await post(egress, healthy.url)
    for _ in range(2):
        egress.post(egress.target(hanging.url, {}), b"", b"{}", lambda _: None)
    await until(lambda: len(hanging.peers) == 2 and healthy.tasks[0].done())
    answer = await post(egress, healthy.url)
    assert answer == Answer(error="the worker has no socket to spare", ours=True)


async def test_closing_answers_what_is_in_flight_as_our_fault(egress, serve):
    hanging, answers = await serve(Peer.hang), []
    for url in (hanging.url, hanging.url.replace("http", "https")):
        egress.post(egress.target(url, {}), b"", b"{}", answers.append)
    await until(lambda: len(hanging.peers) == 2)
    egress.post(egress.target(hanging.url, {}), b"", b"{}", answers.append)
    await egress.close()
    answers.append(await post(egress, hanging.url))
    assert answers == [Answer(error="the worker is stopping", ours=True)] * 4


async def test_every_request_gets_one_answer_and_never_anothers(make_egress, serve, tls):
    draw = random.Random(7)

    async def moody(peer):
        while True:
            await peer.read()
            number = receiver.requests[-1][1]
            mood = draw.random()
            await asyncio.sleep(0.4 if mood < 0.03 else draw.random() / 200)
            if mood > 0.95:
                return peer.writer.transport.abort()
            peer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\n" + number)
            if mood > 0.9:
                return None

    egress, receiver = make_egress(timeout=0.3), await serve(moody, tls)
    target, numbers, answers = egress.target(receiver.url, {}), iter(range(400)), []

    def send():
        if (number := next(numbers, None)) is not None:
            egress.post(
                target, b"", b"%03d" % number, lambda a: (answers.append((number, a)), send())
            )

    for _ in range(15):
        send()
    await until(lambda: len(answers) >= 400)
    await egress.close()
    assert sorted(number for number, _ in answers) == list(range(400))
    assert all(answer.error or int(answer.body) == number for number, answer in answers)
    assert not any("internal" in (answer.error or "") for _, answer in answers)
    assert any(answer.status for _, answer in answers)
