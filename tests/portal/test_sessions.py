import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from hooklane.pipeline.ports import free_port
from hooklane.pipeline.settings import SettingsError, parse_settings
from tests.portal.steps import audit, follow, heading, new_link, press, see
from tests.support.deployment import Api
from tests.support.waiting import until

USED = "This link has been used or has expired"


async def test_a_link_works_once_and_no_secret_leaves_the_tab_but_in_its_header(
    deployment, browser
):
    customer = deployment.customer()
    await customer.create_endpoint(mode="pull", description="Ledger")
    brief, issued = await new_link(customer, expires_in=0.001), await new_link(customer)
    page = await browser.open(issued["portal_url"])
    await see(page, "Ledger")
    assert page.url.endswith("/portal#/")
    await page.reload()
    await see(page, "Ledger")

    other = await browser.open(issued["portal_url"])
    await audit(other, USED)
    await expect(other.get_by_role("button", name="Continue")).to_have_count(0)
    await other.goto("about:blank")
    await other.goto(brief["portal_url"])
    await see(other, USED)

    await page.goto(issued["portal_url"])
    await press(page, "Continue this tab's session")
    await see(page, "Ledger")
    await page.context.set_offline(True)
    await follow(page, "Ledger")
    await audit(page, "The server did not answer")
    await page.context.set_offline(False)
    await press(page, "Try again")
    await expect(heading(page, "Ledger")).to_be_visible()

    await customer.delete(f"/v1/customers/{customer.customer_id}/tokens/{issued['id']}")
    await see(page, "Your session has ended")
    assert await page.evaluate("sessionStorage.length + localStorage.length") == 0

    calls = [request for request in browser.requests if "/v1/" in request.url]
    [token] = {r.headers["authorization"][7:] for r in calls if "authorization" in r.headers}
    seen = [request.url for request in browser.requests] + [w.log for w in deployment.workers]
    for secret in (token, issued["token"], issued["portal_url"].partition("#link=")[2]):
        assert not any(secret in text for text in seen)
    assert not any(request.headers.get("referer") for request in browser.requests)


async def test_the_page_and_its_files_come_under_a_strict_policy(deployment):
    anyone = Api(deployment.admin.url, key=None)
    page = await anyone.request("GET", "/portal")
    policy = page.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert not re.search(r"unsafe|\*|:", policy)
    assert page.headers["Referrer-Policy"] == "no-referrer"

    for name in [*re.findall(r'href="(.+?)"', page.body.decode()), "portal/libraries/chart.js"]:
        file = await anyone.request("GET", f"/{name}")
        again = await anyone.request(
            "GET", f"/{name}", headers={"If-None-Match": file.headers["ETag"]}
        )
        assert (file.status, again.status) == (200, 304)
    assert (await anyone.request("GET", "/portal/")).body == page.body
    assert (await anyone.request("GET", "/portal/..%2F__init__.py")).status == 404


async def test_only_the_listed_origins_may_embed_it(deploy, browser):
    listed, unlisted = free_port(), free_port()
    customer = (await deploy(portal_origins=f"http://localhost:{listed}")).customer()
    url = (await new_link(customer))["portal_url"]

    async def host(_):
        return web.Response(text=f'<iframe src="{url}"></iframe>', content_type="text/html")

    runner = web.ServerRunner(web.Server(host), shutdown_timeout=0.01)
    await runner.setup()
    try:
        for port in (listed, unlisted):
            await web.TCPSite(runner, "127.0.0.1", port).start()
        page = await browser.open(f"http://localhost:{unlisted}")
        await until(lambda: browser.faults)
        assert "frame-ancestors" in browser.faults.pop()
        await page.goto(f"http://localhost:{listed}")
        await see(page.frame_locator("iframe"), "No endpoints yet")
    finally:
        await runner.cleanup()


@pytest.mark.parametrize("origin", ["*", "app.example.com", "https://a.example; script-src *"])
def test_an_embedding_origin_must_be_an_origin(origin):
    with pytest.raises(SettingsError, match="HOOKLANE_PORTAL_ORIGINS must be an origin"):
        parse_settings({"HOOKLANE_PORTAL_ORIGINS": origin})
