"""The chart's pods, on Kafka with SASL over TLS and only the planned ACLs."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest
import yaml
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import TopicAuthorizationFailedError
from standardwebhooks import Webhook

from hooklane.pipeline.publisher import Publisher
from tests.deploy.live.programs import Failed
from tests.support.deployment import ADMIN_KEY, ENDPOINTS, Api
from tests.support.waiting import until


@asynccontextmanager
async def load(release, customer_id):
    """Yields the ids that Kafka has acknowledged, which grow until the block ends."""
    ids, stop = [], asyncio.Event()

    async def publish(publisher):
        while not stop.is_set():
            calls = (publisher.publish(customer_id, "tick", {"pad": "x" * 2000}) for _ in range(10))
            ids.extend(await asyncio.gather(*calls))
            await asyncio.sleep(0.05)

    async with Publisher(release.producer) as publisher, asyncio.TaskGroup() as tasks:
        tasks.create_task(publish(publisher))
        yield ids
        stop.set()


async def test_workers_deliver_as_a_user_other_than_root(release, receiver):
    customer, hook = release.customer("delivering"), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    event_id = await customer.via(release.workers[1]).publish("invoice.paid", {"total": 12})
    (request,) = await hook.wait(1)
    assert Webhook(endpoint["secret"]).verify(request.body, request.headers)["id"] == event_id
    assert 0 not in {worker.user for worker in release.workers}
    for worker in release.workers:  # One of the two has to reach the other, at its advertised URL.
        path = f"{ENDPOINTS}/{endpoint['id']}/deliveries"
        await until(lambda w=worker, path=path: customer.via(w).list(path, status="delivered"))


async def test_the_broker_does_refuse_what_the_plan_does_not_grant(release):
    async with AIOKafkaConsumer(**release.producer.options()) as consumer:
        consumer.assign([TopicPartition("hooklane.events", 0)])
        with pytest.raises(TopicAuthorizationFailedError):
            await consumer.getone()


async def test_a_rolling_restart_under_load_loses_nothing(release, receiver):
    customer = release.customer("rolling")
    hooks = [receiver.hook() for _ in range(4)]
    hooks.append(receiver.hook(lambda _: asyncio.sleep(0.1, 200)))
    hooks.append(down := receiver.hook(503))
    for hook in hooks:
        await customer.create_endpoint(hook.url, max_concurrency=50)
    async with load(release, "rolling") as ids:
        await until(lambda: len(ids) > 200)
        for worker in reversed(release.workers):
            assert await worker.delete() == 0
            # Nothing waits for the pod to come back.
            await hooks[0].wait_delivered(list(ids))
            await worker.start()
            await hooks[0].wait_delivered(list(ids))
    down.answer = 200
    for hook in hooks:
        await until(lambda hook=hook: hook.delivered.keys() == set(ids), timeout=180)
    again = sum(hook.delivered.total() - len(ids) for hook in hooks)
    print(f"{len(ids)} events to {len(hooks)} endpoints: none lost, {again} duplicates")


async def test_a_replay_and_the_operators_commands_need_no_further_acl(release, receiver):
    customer, hook = release.customer("replaying"), receiver.hook()
    endpoint = await customer.create_endpoint(hook.url)
    event_id = await customer.publish()
    await hook.wait(1)
    path = f"{ENDPOINTS}/{endpoint['id']}"
    await until(lambda: customer.list(f"{path}/deliveries", status="delivered"))
    await customer.post(f"{path}/replay", {"from": 0, "to": time.time() + 60})
    await hook.wait(2)

    async def command(line):
        return await release.toolbox.execute("hooklane", *line.split())

    assert endpoint["secret"] in await command("endpoints export")
    assert event_id in await command(f"events find --json --id {event_id}")
    assert json.loads(await command("keys rewrap --json"))["rewrapped"] == 0
    json.loads(await command("rejects list --json"))


async def test_the_toolbox_resets_offsets_once_the_workers_have_stopped(release, receiver):
    customer, hook = release.customer("resetting"), receiver.hook()
    await customer.create_endpoint(hook.url)
    reset = ("hooklane", "offsets", "reset", f"--to-datetime={time.time():.3f}", "--execute")
    event_id = await customer.publish()
    await hook.wait(1)
    with pytest.raises(Failed, match=release.workers[0].address):
        await release.toolbox.execute(*reset)
    assert await asyncio.gather(*(worker.delete() for worker in release.workers)) == [0, 0]
    await release.toolbox.execute(*reset)
    await release.start_workers()
    await until(lambda: hook.delivered[event_id] > 1)


async def test_the_helm_test_passes_with_the_right_key_only(release):
    hooks = release.kubernetes.helm("get", "hooks", "hooklane", release.namespace).stdout
    pod = release.pod(release.kubernetes.create(yaml.safe_load(hooks), "--dry-run=server"))
    await until(lambda: release.workers[0].passes("readinessProbe"))
    assert await pod.execute(*pod.container["command"]) == "/readyz 200\n/v1/event_types 200\n"
    pod.environment["HOOKLANE_ADMIN_KEY"] = "wrong"
    with pytest.raises(Failed, match="401"):
        await pod.execute(*pod.container["command"])


@pytest.mark.parametrize("path", ["/v1/portal/../../metrics", "/v1/replays/%2e%2e/admin/pauses"])
async def test_dots_in_a_public_path_reach_nothing_private(release, path):
    assert (await Api(release.workers[0].url).request("GET", path)).status == 404


async def test_director_starts_from_its_pod_with_its_own_planned_acls(release):
    director = release.member("hooklane-director", 0)
    await release.apply_plan(director, "director", "topics", "--principal=User:hooklane")
    await director.start()
    assert await Api(director.url, ADMIN_KEY).list("/v1/pipelines") == []
    assert await director.delete() == 0
