"""What /metrics says of real deliveries."""

import re
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.deployment import Api, Worker
from tests.support.receiver import hang
from tests.support.waiting import until

DELAYS = "hooklane_first_attempt_delay_seconds_count"

STALLING_WORKER = """
import asyncio
from hooklane.agents.fanout import FanOut
from hooklane.pipeline.cli import main
from hooklane.tables import app

async def process(self, fetched):
    await asyncio.Event().wait()

FanOut.process, app.STUCK_SECONDS = process, 1
main()
"""


async def reaches(worker, value, name, **labels):
    async def reached():
        return await worker.metric(name, **labels) == value

    await until(reached)


async def test_the_metrics_follow_deliveries_and_name_no_customer(deploy, receiver):
    deployment = await deploy(breaker_threshold=1, client_error_attempts=1, request_timeout="5m")
    worker, customer = deployment.workers[0], deployment.customer()
    answers = {"fine": 200, "down": 500, "refusing": 400, "hanging": hang, "paused": 200}
    ids = {
        name: (await customer.create_endpoint(receiver.hook(answer).url, [name]))["id"]
        for name, answer in answers.items()
    }
    await deployment.admin.post("/v1/admin/pause", {"endpoint_id": ids["paused"]})
    await customer.publish_many([{"type": name} for name in [*answers, "fine", "paused"]])

    for outcome, count in {"success": 2, "server_error": 1, "client_error": 1}.items():
        await reaches(worker, count, "hooklane_attempts_total", outcome=outcome)
    await reaches(worker, 1, "hooklane_dead_letters_total", reason="refused")
    await reaches(worker, 1, "hooklane_breakers", state="open")
    await reaches(worker, 1, "hooklane_slots_in_use")
    await reaches(worker, 4, "hooklane_backlog")
    await reaches(worker, 4, "hooklane_worst_lane_backlog")
    await reaches(worker, 4, DELAYS)
    await until(lambda: worker.metric("hooklane_timers", tier="1h"))
    await reaches(worker, 0, "hooklane_consumer_lag")
    assert await worker.metric("hooklane_oldest_waiting_seconds") > 0
    assert await worker.metric("hooklane_intake_delay_seconds_count") > 0

    held = await worker.metric(DELAYS, lane="held")
    assert held <= 2
    await deployment.admin.post("/v1/admin/resume", {"endpoint_id": ids["paused"]})
    await reaches(worker, held + 2, DELAYS, lane="held")
    await reaches(worker, 4, "hooklane_delivered_total")

    text = (await Api(worker.url).request("GET", "/metrics")).body.decode()
    assert [name for name in (customer.customer_id, *ids.values()) if name in text] == []
    served = {family.name for family in text_string_to_metric_families(text)}
    ours = {name for name in served if re.fullmatch("hooklane_.*(?<!_created)", name)}
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    listed = {f"hooklane_{name}" for name in re.findall(r"`(\w+?)(?:_total)?`", page)}
    assert ours - listed == set()


async def test_when_the_pipeline_stalls_healthz_fails_and_the_lag_grows(deploy, monkeypatch):
    monkeypatch.setattr(Worker, "command", [sys.executable, "-Pc", STALLING_WORKER, "worker"])
    deployment = await deploy()
    worker, customer = deployment.workers[0], deployment.customer()
    assert await worker.metric("hooklane_stuck") == 0

    for lag in (10, 20):
        await customer.publish_many([{}] * 10)
        await reaches(worker, lag, "hooklane_consumer_lag", topic="events")
    await reaches(worker, 1, "hooklane_stuck")
    assert await worker.metric("hooklane_consumer_stalled_seconds", topic="events") > 0
    assert (await Api(worker.url).request("GET", "/healthz")).status == 503
