"""Notices, as operational events and as mail."""

from tests.delivery.looking import deliveries, path, shows
from tests.support.mail import MailServer
from tests.support.waiting import until

NOTICES = ["endpoint.failing", "endpoint.recovered", "endpoint.disabled", "endpoint.dead_letters"]


def told(hook, endpoint):
    events = {request.id: request.json for request in hook.requests}.values()
    about = [event for event in events if event["data"]["object"]["endpoint_id"] == endpoint["id"]]
    return {event["type"]: event["data"]["object"] for event in about}


def subjects(server, address):
    return [mail["Subject"].split(maxsplit=3)[3] for mail in server.to(address)]


async def test_failure_recovery_and_dead_letters_are_told_once(deploy, receiver):
    async with MailServer() as server:
        deployment = await deploy(
            smtp_url=f"smtp://127.0.0.1:{server.port}",
            notify_after="300ms",
            retry_schedule="200ms",
            breaker_cooldown="200ms",
        )
        operator, customer = deployment.customer("hooklane"), deployment.customer()
        events, hook = receiver.hook(), receiver.hook(500)
        await operator.create_endpoint(events.url, NOTICES)
        broken = await operator.create_endpoint(
            receiver.hook(500).url, NOTICES, notify_email="operator@example.com"
        )
        endpoint = await customer.create_endpoint(hook.url, notify_email="ops@example.com")
        await customer.publish()

        await until(lambda: server.to("ops@example.com"))
        hook.answer = 200
        await until(lambda: "endpoint.recovered" in told(events, endpoint))
        await until(lambda: server.to("operator@example.com"))
        hook.answer = 410
        await customer.publish()
        await until(lambda: "endpoint.disabled" in told(events, endpoint))
        refusing = await customer.create_endpoint(
            receiver.hook(400).url, notify_email="dead@example.com"
        )
        await customer.publish()
        await until(lambda: "has dead letters" in subjects(server, "dead@example.com"))
        await until(lambda: "endpoint.dead_letters" in told(events, refusing))

    assert subjects(server, "ops@example.com") == ["is failing", "has recovered", "was disabled"]
    assert endpoint["id"] in server.to("ops@example.com")[0].get_content()
    facts = told(events, endpoint)
    assert sum(endpoint["id"].encode() in request.body for request in events.requests) == 3
    assert facts["endpoint.failing"]["customer_id"] == customer.customer_id
    assert facts["endpoint.failing"]["last_error"] == "HTTP 500"
    assert told(events, refusing)["endpoint.dead_letters"]["count"] == 1
    assert told(events, broken) == {}


async def test_a_failing_mail_server_loses_no_mail_and_delays_no_event(deploy, receiver):
    server, events = MailServer(), receiver.hook()
    deployment = await deploy(
        smtp_url=f"smtp://127.0.0.1:{server.port}",
        retry_schedule="100ms",
        notify_after="100ms",
        disable_after="500ms",
    )
    worker, customer = deployment.workers[0], deployment.customer()
    await deployment.customer("hooklane").create_endpoint(events.url, NOTICES)
    unknown, busy, fine = addresses = [
        f"{name}@example.com" for name in ("unknown", "busy", "fine")
    ]
    server.refusals = {unknown: "550 No such user", busy: "450 Try later"}
    endpoints = [
        await customer.create_endpoint(receiver.hook(500).url, notify_email=address)
        for address in addresses
    ]
    await customer.publish()

    for endpoint in endpoints:
        await shows(customer, path(endpoint), status="disabled", disabled_reason="failing")
        [dead] = await deliveries(customer, endpoint, "dead", 1)
        assert dead["last_error"] == "endpoint_disabled"
        await until(lambda endpoint=endpoint: "endpoint.disabled" in told(events, endpoint))
    await until(lambda: worker.metric("hooklane_mails_total", outcome="server_failed"))

    async with server:
        await until(lambda: "was disabled" in subjects(server, fine))
        await until(lambda: server.asked.count(busy) >= 2)
        await worker.kill()
        del server.refusals[busy]
        await worker.start()
        await until(lambda: "was disabled" in subjects(server, busy))
    assert unknown in server.asked
    assert not server.to(unknown)
