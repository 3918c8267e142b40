"""A proxy, a shortage of file descriptors, and a broker that restarts."""

import asyncio

from hooklane.pipeline.kafka import Broker
from tests.delivery.looking import deliveries
from tests.delivery.test_survival import notes
from tests.support.deployment import Worker
from tests.support.dns import dns_server
from tests.support.proxy import proxy_server
from tests.support.waiting import until


async def test_through_a_proxy_delivery_works_and_a_blocked_target_is_refused(deploy, receiver):
    async with proxy_server("me:pw") as proxy, dns_server({"in.example.com": ["127.0.0.2"]}) as dns:
        deployment = await deploy(
            egress_proxy=f"http://me:pw@{proxy.address}",
            allow_networks="127.0.0.1/32",
            dns_servers=dns.address,
        )
        customer, hook = deployment.customer(), receiver.hook()
        await customer.create_endpoint(hook.url)
        blocked = await customer.create_endpoint(f"https://in.example.com:{receiver.port}/")
        await hook.wait_delivered([await customer.publish()])
        [refused] = await deliveries(customer, blocked, "retrying", 1)
    assert "blocked" in refused["last_error"]
    assert proxy.tunnels == [f"127.0.0.1:{receiver.port}"]


async def test_running_out_of_file_descriptors_spends_no_attempt(deploy, receiver, monkeypatch):
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *Worker.command]
    monkeypatch.setattr(Worker, "command", limited)
    deployment = await deploy(request_timeout="2m", customer_slots=1000)
    answer = asyncio.get_running_loop().create_future()
    customer, hook = deployment.customer(), receiver.hook(lambda _: answer)
    await asyncio.gather(*(customer.create_endpoint(hook.url) for _ in range(75)))
    ids = await customer.publish_many([{}] * 4)

    async def all_are(status):
        return sum(note.status == status for note in await notes(deployment)) == 300

    await until(lambda: all_are("pending"))
    await until(lambda: hook.open > 100)
    assert hook.open < 256
    answer.set_result(200)
    await until(lambda: all_are("delivered"))
    assert hook.delivered == dict.fromkeys(ids, 75)
    assert {note.attempt.status_code for note in await notes(deployment) if note.attempt} == {200}


async def test_a_worker_goes_on_unaided_after_its_broker_restarts(deploy, receiver, tmp_path):
    broker = Broker(tmp_path / "kafka")
    try:
        await asyncio.to_thread(broker.start)
        deployment = await deploy(kafka_brokers=broker.address, retry_schedule="500ms")
        customer, hook, later = deployment.customer(), receiver.hook(500), receiver.hook()
        endpoint = await customer.create_endpoint(hook.url)
        waiting = await customer.publish()
        await deliveries(customer, endpoint, "retrying", 1)

        broker.kill()
        hook.answer = 200
        during = asyncio.create_task(customer.publish())
        assert (await customer.request("GET", "/healthz")).status == 200
        await asyncio.to_thread(broker.start)
        await customer.create_endpoint(later.url)
        after = await customer.publish()
        await hook.wait_delivered([waiting, await during, after])
        await later.wait_delivered([after])
        await deliveries(customer, endpoint, "delivered", 3)
    finally:
        broker.kill()
