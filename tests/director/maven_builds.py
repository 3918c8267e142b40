"""Real Maven builds of the example. They need `mvn` and its downloads, so they are asked for:

pytest tests/director/maven_builds.py
"""

import shutil
import zipfile
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.director.site import commit_all, forge_stub, statuses, subscriber
from tests.support.waiting import until

EXAMPLE = Path(__file__).parents[2] / "examples" / "director" / "shop"
DEFINITION = (EXAMPLE / "director.yaml").read_text()
SECONDS = 900

pytestmark = pytest.mark.timeout(SECONDS)


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "shop")


def miscode(shop, wrong):
    source = shop / "src/main/java/shop/Basket.java"
    source.write_text(source.read_text().replace("priceCents * count", wrong))


async def test_a_signed_push_builds_on_two_executors_and_publishes_the_jar(site, shop):
    commit = commit_all(shop)
    run = await site.push(await site.put(DEFINITION, repository=str(shop)), commit)
    view = await site.ended(run, SECONDS)
    assert set(statuses(view).values()) == {"succeeded"}, await site.text(f"/v1/runs/{run}/logs")
    test, build = view["nodes"]["test"], view["nodes"]["build"]
    assert {test["executor"], build["executor"]} == {"one", "two"}
    assert max(test["started_at"], build["started_at"]) < min(
        test["finished_at"], build["finished_at"]
    )
    assert "Tests run: 4, Failures: 0" in await site.log(run, "test")
    assert "Running shop.CheckoutIT" in await site.log(run, "integration")
    [jar] = site.artifacts.glob(f"published/*/2.0.1-{commit}/target/shop-2.0.1.jar")
    with zipfile.ZipFile(jar) as archive:
        assert "shop/Basket.class" in archive.namelist()


async def test_three_failing_tests_are_final_and_reach_the_forge_and_an_endpoint(
    site, shop, receiver
):
    miscode(shop, "priceCents + count")
    async with (
        forge_stub([{"number": 7, "state": "open"}]) as (url, calls),
        subscriber(site, receiver, ["run.failed"]) as (hook, secret),
    ):
        forge = {"forge": "github", "forge_url": url, "forge_token": "t", "forge_repository": "a/b"}
        pipeline = await site.put(DEFINITION, repository=str(shop), **forge)
        view = await site.ended(await site.push(pipeline, commit_all(shop)), SECONDS)
        await until(lambda: len(calls) == 4)
        [request] = await hook.wait(1)
    assert {name: (node["status"], node["attempts"]) for name, node in view["nodes"].items()} == {
        **dict.fromkeys(("clone", "build"), ("succeeded", 1)),
        "test": ("failed", 1),
        **dict.fromkeys(("integration", "publish"), ("cancelled", 0)),
    }
    assert sorted(line for line in calls[-1][-1]["body"].splitlines() if line.startswith("- ")) == [
        f"- `shop.BasketTest.{name}`"
        for name in ("addsAnItem", "multipliesByTheCount", "sumsItems")
    ]
    event = Webhook(secret).verify(request.body, request.headers)
    assert (event["type"], event["data"]["object"]["run"]) == ("run.failed", view["id"])


async def test_a_compile_error_is_final(site, shop):
    miscode(shop, "priceCents *")
    pipeline = await site.put(DEFINITION, repository=str(shop))
    nodes = (await site.ended(await site.push(pipeline, commit_all(shop)), SECONDS))["nodes"]
    assert [(nodes[n]["status"], nodes[n]["attempts"]) for n in ("test", "build")] == [
        ("failed", 1)
    ] * 2


async def test_a_failed_download_is_retried(site, shop):
    async with forge_stub([], failures=10_000) as (url, _):
        mirror = f"<mirror><id>down</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror>"
        (shop / "settings.xml").write_text(f"<settings><mirrors>{mirror}</mirrors></settings>")
        (shop / ".mvn").mkdir()
        (shop / ".mvn/maven.config").write_text(
            "--settings=settings.xml\n-Dmaven.repo.local=empty\n"
        )
        pipeline = await site.put(DEFINITION, repository=str(shop))
        view = await site.ended(await site.push(pipeline, commit_all(shop)), SECONDS)
    assert (view["nodes"]["build"]["status"], view["nodes"]["build"]["attempts"]) == ("failed", 3)
    assert "Could not transfer artifact" in await site.log(view["id"], "build")
