"""`endpoints` and `deliveries`."""

from aiohttp import web

from hooklane.pipeline.ports import free_port
from tests.cli.running import ask, fail, succeed
from tests.support.waiting import until

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e[red]x[/red]:smile:\r\n"


def is_inert(text):
    return text.replace("\n", "").isprintable()


async def test_an_endpoint_is_managed_from_the_terminal(deployment, receiver):
    theirs = ("--customer", deployment.customer().customer_id)
    fields = ("--url", receiver.hook().url, "--event-type", "a.*,b", "--header", "X-Key: k")
    made = await ask(deployment, "endpoints", "create", *theirs, *fields, "--rate-limit", 0.5)
    secret, name = made.pop("secret"), made["id"]
    assert (made["event_types"], made["headers"]) == (["a.*", "b"], {"X-Key": "***"})
    assert await ask(deployment, "endpoints", *theirs) == [made]
    assert made in await ask(deployment, "endpoints", "--limit", 100_000)
    assert (await ask(deployment, "endpoints", "rotate-secret", name))["secret"] != secret

    changes = ("--disable", "--clear", "rate_limit", "--description", HOSTILE)
    await succeed(deployment, "endpoints", "update", name, *changes)
    changed = {"status": "disabled", "disabled_reason": "manual", "rate_limit": None}
    expected = made | changed | {"description": HOSTILE}
    assert await ask(deployment, "endpoints", "get", name) == expected
    for arguments in (theirs, ("get", name), ("get", name, "--json")):
        shown = (await succeed(deployment, "endpoints", *arguments)).stdout
        assert is_inert(shown)
        assert "[red]x[/red]:smile:" in shown

    assert "url:" in await fail(deployment, "endpoints", "update", name, "--url", "ftp://a")
    assert "no such" in await fail(deployment, "endpoints", "delete", name, "--customer", "other")
    await succeed(deployment, "endpoints", "delete", name)
    assert "no such" in await fail(deployment, "endpoints", "get", name)


async def test_deliveries_are_listed_shown_and_sent_again(deployment, receiver):
    customer = deployment.customer()
    hook = receiver.hook(lambda _: web.Response(status=500, text=HOSTILE))
    name = (await customer.create_endpoint(hook.url))["id"]
    body = '{"id": "e1", "type": "a", "customer_id": "%s", "object": [1.10, "\x9b"]}'
    await customer.post("/v1/events", (body % customer.customer_id).encode())
    theirs = ("--customer", customer.customer_id)
    [failed] = await until(lambda: ask(deployment, "deliveries", *theirs, "--status", "failed"))
    assert await ask(deployment, "deliveries", "--endpoint", name, "--event-id", "e1") == [failed]
    assert await ask(deployment, "deliveries", *theirs, "--to", 1) == []
    assert failed["id"] in (await succeed(deployment, "deliveries", *theirs)).stdout
    for flags in ((), ("--json",)):
        shown = (await succeed(deployment, "deliveries", "get", failed["id"], *flags)).stdout
        assert is_inert(shown)
        assert "[1.10, " in shown
        assert "[red]x[/red]" in shown
    assert "closed" in (await succeed(deployment, "endpoints", "health", name)).stdout

    hook.answer = 200
    await succeed(deployment, "deliveries", "retry", failed["id"])
    await until(lambda: ask(deployment, "deliveries", *theirs, "--status", "delivered"))
    job = await ask(deployment, "endpoints", "replay", name, "--from", 0, "--wait")
    assert (job["status"], job["sent"]) == ("completed", 1)
    await until(lambda: hook.delivered["e1"] == 2)

    tested = await ask(deployment, "endpoints", "test", name, "--event-type", "b")
    assert (tested["status_code"], hook.requests[-1].json["type"]) == (200, "b")
    hook.answer = 500
    assert "did not take" in await fail(deployment, "endpoints", "test", name)


async def test_an_error_names_the_setting_to_check(deployment, receiver):
    for url in (f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{receiver.port}"):
        assert "HOOKLANE_URL" in await fail(deployment, "endpoints", url=url)
    assert "HOOKLANE_ADMIN_KEY" in await fail(deployment, "deliveries", admin_key="k" * 32)
    assert "no delivery's id" in await fail(deployment, "deliveries", "get", "../x")
