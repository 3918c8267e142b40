"""The alerts and the dashboard, on a real Prometheus that scrapes the chart's workers."""

import asyncio
import json
import os
import re
import signal
from contextlib import suppress

import aiohttp
import pytest
import yaml
from aiokafka import AIOKafkaProducer

from hooklane.pipeline.children import Child
from hooklane.pipeline.ports import LOOPBACK, free_port
from hooklane.pipeline.publisher import new_event
from hooklane.schemas.event import encode
from hooklane.tables.watchdog import STUCK_SECONDS
from tests.deploy.live.release import NAMESPACE
from tests.deploy.test_files import ROOT
from tests.support.deployment import Api
from tests.support.receiver import hang
from tests.support.waiting import until


class Prometheus(Api):
    async def query(self, text):
        return (await self.get("/api/v1/query", query=text))["data"]["result"]

    async def alerts(self, condition):
        """The names of those whose series of ALERTS match."""
        found = await self.query(f"ALERTS{{{condition}}}")
        return {series["metric"]["alertname"] for series in found}

    async def until_firing(self, *names):
        async def firing():
            return await self.alerts('alertstate="firing"') >= set(names)

        await until(firing)

    async def until_calm(self):
        async def calm():
            return not await self.alerts('severity="critical"')

        await until(calm, timeout=120)


@pytest.fixture
async def prometheus(programs, release, tmp_path):
    """Set up as the operator would from the ServiceMonitor and the PrometheusRule."""
    monitor = release.get("servicemonitor")["spec"]
    selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    (service,) = release.kubernetes.get(release.namespace, "svc", "-l", selector)["items"]
    (endpoint,) = monitor["endpoints"]
    assert endpoint["port"] in (port["name"] for port in service["spec"]["ports"])
    job = {
        "job_name": service["metadata"]["name"],
        "metrics_path": endpoint["path"],
        "static_configs": [
            {
                "targets": [worker.url.removeprefix("http://")],
                "labels": {"namespace": NAMESPACE, "pod": worker.name},
            }
            for worker in release.workers
        ],
    }
    config = {
        "global": dict.fromkeys(("scrape_interval", "evaluation_interval"), endpoint["interval"]),
        "rule_files": ["rules.yaml"],
        "scrape_configs": [job],
    }
    (tmp_path / "rules.yaml").write_text(yaml.dump(release.get("prometheusrule")["spec"]))
    (tmp_path / "config.yaml").write_text(yaml.dump(config))
    address = f"{LOOPBACK}:{free_port()}"
    flags = (f"--config.file={tmp_path}/config.yaml", f"--storage.tsdb.path={tmp_path}/data")
    child = Child([str(programs / "prometheus"), *flags, f"--web.listen-address={address}"])
    api = Prometheus(f"http://{address}", None)

    async def scraped():
        assert child.exit_code is None
        with suppress(aiohttp.ClientError):
            return len(await api.query("count_over_time(hooklane_ready[1m]) > 2")) == 2

    try:
        await until(scraped)
        await api.until_calm()
        yield api
    finally:
        child.kill()


async def test_every_query_runs_and_selects_series_that_exist(release, prometheus, receiver):
    customer, hook = release.customer("queried"), receiver.hook()
    await customer.create_endpoint(hook.url)
    await hook.wait_delivered([await customer.publish()])
    (dashboard,) = release.get("configmap", "hooklane-dashboard")["data"].values()
    panels = [t["expr"] for panel in json.loads(dashboard)["panels"] for t in panel["targets"]]
    (group,) = (await prometheus.get("/api/v1/rules"))["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    for query in panels:
        await until(lambda query=query: prometheus.query(query.replace("$__rate_interval", "1m")))
    for query in (*panels, *(rule["query"] for rule in group["rules"])):
        selectors = re.findall(r"\w+\{[^}]*\}", query)
        assert len(selectors) == len(re.findall(r"\b(hooklane_|process_|up\b)", query)) > 0
        for selector in selectors:
            # Nothing has made the API fail.
            assert await prometheus.query(selector.replace('status=~"5.."', 'status=~"2.."')), query
    manual = (ROOT / "docs" / "operations.md").read_text()
    (scaling,) = re.findall(r"metricsQuery: (.*)", manual)
    scaling = scaling.replace("<<.LabelMatchers>>", 'pod!=""').replace("<<.GroupBy>>", "pod")
    assert len(await prometheus.query(scaling.strip("'"))) == len(release.workers)


async def test_a_stalled_pipeline_fires_its_alert_until_it_moves(
    release, prometheus, registry, receiver
):
    customer, hook = release.customer("stalled"), receiver.hook()
    await customer.create_endpoint(hook.url)
    schema_id = registry.register((ROOT / "schemas" / "event.avsc").read_text())
    event = new_event("stalled", "invoice.paid", {})
    registry.failure = 503
    async with AIOKafkaProducer(**release.producer.options()) as producer:
        value = b"\0" + schema_id.to_bytes(4) + encode(event)[10:]
        await producer.send_and_wait("hooklane.events", value)
    await prometheus.until_firing("HooklanePipelineStalled", "HooklaneRegistryDown")
    assert not hook.requests
    registry.failure = None
    await hook.wait_delivered([event.id])
    await prometheus.until_firing("HooklaneFallingBehind", "HooklaneHealthyEndpointsWait")
    await prometheus.until_calm()


async def test_a_frozen_broker_fires_its_alert_and_restarts_no_worker(release, prometheus):
    os.kill(release.broker.pid, signal.SIGSTOP)
    try:
        await prometheus.until_firing("HooklaneKafkaUnreachable")
        past_stuck = f"min(hooklane_kafka_silent_seconds) > {STUCK_SECONDS + 5}"
        await until(lambda: prometheus.query(past_stuck), timeout=2 * STUCK_SECONDS)
        assert [await worker.passes("livenessProbe") for worker in release.workers] == [True, True]
    finally:
        os.kill(release.broker.pid, signal.SIGCONT)
    await prometheus.until_calm()


async def test_lost_workers_fire_their_alerts(release, prometheus):
    await asyncio.gather(*(worker.delete() for worker in release.workers))
    try:
        await prometheus.until_firing("HooklaneDown", "HooklaneWorkerNotReady")
    finally:
        await release.start_workers()
    await prometheus.until_calm()


async def test_an_unusable_record_fires_its_alert(release, prometheus):
    async with AIOKafkaProducer(**release.producer.options()) as producer:
        await producer.send_and_wait("hooklane.events", b"not an event")
    await prometheus.until_firing("HooklaneRejects")


async def test_broken_endpoints_page_nobody(release, prometheus, receiver):
    customer = release.customer("broken")
    for answer in (500, hang):
        await customer.create_endpoint(receiver.hook(answer).url)
    await customer.publish_many([{}] * 200)
    await until(lambda: prometheus.query("hooklane_oldest_waiting_seconds > 20"))
    assert not await prometheus.query('last_over_time(ALERTS{severity="critical"}[20s])')
