"""Deliveries outlive workers and their disks."""

from hooklane.schemas.delivery import NOTES
from tests.support.receiver import hang
from tests.support.waiting import until


async def notes(deployment):
    records = await deployment.records(deployment.settings.topics.attempts)
    return [note for record in records for note in NOTES.decode(record.value)]


async def test_nothing_is_lost_to_kill_9_under_load_and_a_wiped_disk(deploy, receiver):
    deployment = await deploy(retry_schedule="1s", breaker_cooldown="1s", drain_rate=5000)
    customer, worker = deployment.customer(), deployment.workers[0]
    hooks = [receiver.hook(answer) for answer in (200, 500, hang)]
    for hook in hooks:
        await customer.create_endpoint(hook.url)
    ids = await customer.publish_many([{}] * 300)

    async def has_rows():
        return await deployment.records(deployment.settings.topics.backlog)

    await until(has_rows)
    for _ in range(3):
        ids += await customer.publish_many([{}] * 300)
    await worker.kill()
    worker.wipe()
    for hook in hooks:
        hook.answer = 200
    await worker.start()

    for hook in hooks:
        await hook.wait_delivered(ids)


async def test_a_retry_travels_through_the_tiers_and_is_never_early(deploy, receiver):
    deployment = await deploy(retry_schedule="5s")
    customer, hooks = deployment.customer(), [receiver.hook(500) for _ in range(3)]
    for hook in hooks:
        await customer.create_endpoint(hook.url)
    await customer.publish()

    for hook in hooks:
        first, second, *_ = await hook.wait(2)
        assert second.id == first.id
        assert second.at - first.at >= 4
    assert await deployment.records(deployment.settings.topics.tiers[1])


async def test_rows_past_the_byte_limit_fetch_their_event(deploy, receiver):
    deployment = await deploy(lane_bytes="1KiB", retry_schedule="1s")
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url)
    await deployment.admin.post("/v1/admin/pause", {})
    ids = await customer.publish_many([{"object": f"{n:0400}"} for n in range(50)])

    async def all_pending():
        return len(await notes(deployment)) == len(ids)

    await until(all_pending)
    rows = await deployment.records(deployment.settings.topics.backlog)
    assert not hook.requests
    assert sum(row.key.startswith(b"p") for row in rows) <= 2
    await deployment.admin.post("/v1/admin/resume", {})

    await hook.wait_delivered(ids)
    objects = {request.id: request.json["data"]["object"] for request in hook.requests}
    assert objects == {event_id: f"{n:0400}" for n, event_id in enumerate(ids)}


async def test_by_default_a_loopback_listener_is_never_connected_to(deploy, receiver):
    deployment = await deploy()
    customer, hook = deployment.customer(), receiver.hook()
    await customer.create_endpoint(hook.url)
    await deployment.workers[0].restart(allow_networks="")
    await customer.publish()

    async def attempts():
        return [note.attempt for note in await notes(deployment) if note.attempt]

    [attempt] = await until(attempts)
    assert "blocked" in attempt.error
    assert not hook.requests
