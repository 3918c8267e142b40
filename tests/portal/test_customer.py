from aiohttp import web
from playwright.async_api import expect
from standardwebhooks import Webhook

from tests.portal.steps import audit, follow, heading, open_portal, press, see, visit
from tests.support.deployment import ENDPOINTS
from tests.support.history import listed
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


async def saved_secret(page):
    secret = await page.get_by_role("dialog").locator("code").inner_text()
    await press(page, "I have saved it")
    return secret


def verify(secret, request):
    Webhook(secret).verify(request.body, request.headers)


async def test_from_the_link_to_a_failure_that_is_explained_and_retried(
    deployment, receiver, browser
):
    customer = deployment.customer()
    hook = receiver.hook(lambda _: web.Response(status=500, text="database is locked"))
    await customer.put("/v1/event_types/parcel.lost", {"description": "A parcel went missing."})
    page = await open_portal(browser, customer)
    await see(page, "No endpoints yet")

    await follow(page, "Add endpoint")
    await page.get_by_label("URL").fill("ftp://example.com")
    await page.get_by_label("Description").fill("Warehouse")
    await page.get_by_label("Only some events").check()
    await page.get_by_label("A parcel went missing.").check()
    await page.get_by_label("More event types").fill(" order.* , ")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("URL: ")
    await expect(page.get_by_label("URL")).to_be_focused()
    await page.get_by_text("Advanced").click()
    await audit(page)
    await page.get_by_label("URL").fill(hook.url)
    await page.keyboard.press("Enter")
    await audit(page, "shown only this once")
    secret = await saved_secret(page)
    await expect(heading(page, "Warehouse")).to_be_visible()
    assert secret not in await page.content()
    [endpoint] = await customer.list(ENDPOINTS)
    assert endpoint["event_types"] == ["parcel.lost", "order.*"]

    await follow(page, "Deliveries")
    await see(page, "No deliveries yet")
    event_id = await customer.publish("parcel.lost", {"weight": 2**70})
    await expect(page.get_by_role("row").filter(has_text=event_id)).to_contain_text("Retrying")
    await audit(page, "This endpoint is failing")
    await follow(page, event_id)
    await audit(page, "Not delivered yet: HTTP 500", "database is locked", f'"weight": {2**70}')

    hook.answer = 200
    await press(page, "Retry now")
    await expect(page.locator(".badge")).to_have_text("Delivered")
    await expect(page.get_by_role("listitem").first).to_contain_text("HTTP 200")
    assert hook.delivered == {event_id: 1}
    verify(secret, hook.requests[-1])


async def test_an_endpoint_is_edited_rotated_tested_and_deleted(deployment, receiver, browser):
    customer, hook = deployment.customer(), receiver.hook()
    endpoint = await customer.create_endpoint(
        hook.url, headers={"X-Key": "hidden"}, filter={"/id": [2**63 + 1]}
    )
    path = f"{ENDPOINTS}/{endpoint['id']}"
    page = await open_portal(browser, customer)
    await visit(page, f"/endpoints/{endpoint['id']}/settings", "Signing secret")
    await customer.patch(path, {"description": "Changed elsewhere"})
    await page.get_by_text("Advanced").click()
    await page.get_by_label("Headers").fill("X-Key: ***\n\nX-Zone: eu: west\n")
    await page.get_by_label("Filter").fill(
        (await page.get_by_label("Filter").input_value()).replace("]", ", 7]")
    )
    await press(page, "Save changes")
    await expect(page.get_by_label("Description")).to_have_value("Changed elsewhere")
    await audit(page)
    assert (await customer.get(path))["filter"] == {"/id": [2**63 + 1, 7]}

    await press(page, "Rotate secret")
    await press(page, "Rotate")
    secret = await saved_secret(page)
    await press(page, "Send test event")
    await press(page, "Send")
    await audit(page, "Delivered: HTTP 200")
    [request] = hook.requests
    assert secret != endpoint["secret"]
    verify(secret, request)
    verify(endpoint["secret"], request)
    assert (request.headers["x-key"], request.headers["x-zone"]) == ("hidden", "eu: west")

    await page.keyboard.press("Escape")
    await expect(page.get_by_role("button", name="Send test event")).to_be_focused()
    await press(page, "Delete")
    await press(page.get_by_role("dialog"), "Delete")
    await see(page, "No endpoints yet")
    await visit(page, f"/endpoints/{endpoint['id']}", "Not found")


async def test_an_outage_is_explained_and_a_replay_brings_back_what_was_missed(
    deployment, receiver, browser
):
    customer, hook = deployment.customer(), receiver.hook(503)
    endpoint = await customer.create_endpoint(hook.url, description="Shop")
    ids = await customer.publish_many([{}] * 29 + [{"type": "order.shipped", "object_id": "o1"}])
    page = await open_portal(browser, customer)
    await audit(page, "Breaker open")
    await follow(page, "Shop")
    await until(lambda: page.evaluate("Object.keys(window.Chart?.instances ?? {}).length === 3"))
    await audit(page, "The breaker is open", "HTTP 503", "goes out as a probe", "Recent errors")
    await expect(page.get_by_role("img", name="Latest: Success 0%")).to_be_visible()

    await follow(page, "Settings")
    await press(page, "Disable")
    await press(page.get_by_role("dialog"), "Disable")
    await see(page, "This endpoint is disabled", "switched off by hand")
    await listed(customer, endpoint, 30, status="dead")
    rows = page.locator("tbody tr")
    await follow(page, "Deliveries")
    await expect(rows).to_have_count(25)
    await follow(page, "Next page")
    await expect(rows).to_have_count(5)
    await page.get_by_label("Event type").fill("order.*")
    await page.keyboard.press("Enter")
    await expect(rows).to_contain_text([ids[-1]])
    await expect(rows).to_have_count(1)
    await expect(page.get_by_label("Event type")).to_be_focused()
    await follow(page, "Delivered")
    await see(page, "No deliveries match")

    hook.answer = 200
    await press(page, "Enable endpoint")
    await expect(page.get_by_role("button", name="Enable endpoint")).to_have_count(0)
    await press(page, "Replay")
    await press(page, "Start replay")
    await audit(page, "30 of 30 queued", "Completed")
    await hook.wait_delivered(ids)

    await follow(page, "Search")
    await page.get_by_label("Find by").select_option("Object ID")
    await page.get_by_label("Exact ID").fill(" o1 ")
    await page.keyboard.press("Enter")
    await expect(rows).to_contain_text(["Delivered"])
    await audit(page, ids[-1])


async def test_markup_stays_text_and_a_read_only_session_has_no_controls(
    deployment, receiver, browser
):
    customer = deployment.customer()
    hook = receiver.hook(lambda _: web.Response(status=500, text=MARKUP, content_type="text/html"))
    url = f"{hook.url}?q=&lt;b&gt;'onclick='x"
    endpoint = await customer.create_endpoint(url, [MARKUP], description=MARKUP)
    event_id = await customer.publish(MARKUP, {MARKUP: [{}, "a,\\"]}, object_id=MARKUP)
    [delivery] = await listed(customer, endpoint, 1, status="retrying")
    page = await open_portal(browser, customer, read_only=True)

    own = f"/endpoints/{endpoint['id']}"
    for route, texts in {
        "/": [MARKUP, url],
        own: [MARKUP, url, "Recent errors"],
        f"{own}/deliveries": ["Last answer", event_id],
        f"{own}/settings": ["Requests at once", MARKUP],
        f"/search?by=object_id&id={MARKUP}": ["Last answer", event_id],
        "/new": ["This session is read-only"],
        f"/deliveries/{delivery['id']}": ["Payload"],
    }.items():
        await visit(page, route, *texts)
        assert await page.locator("main :is(img, b)").count() == 0
        controls = await page.locator("main :is(button, .button)").all_inner_texts()
        assert set(controls) <= {"Filter", "Search", "Copy"}
    payload = f'{{\n  "{MARKUP}": [\n    {{}},\n    "a,\\\\"\n  ]\n}}'
    assert await page.locator("pre").all_inner_texts() == [MARKUP, payload]

    refusal = await page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    )
    assert refusal == "TypeError"
    await until(lambda: browser.faults)
    assert "TrustedHTML" in browser.faults.pop()
