import re

from aiokafka import AIOKafkaProducer
from playwright.async_api import expect

from tests.portal.steps import audit, follow, heading, press, see
from tests.support.deployment import ADMIN_KEY, PUBLISH_KEY
from tests.support.history import listed
from tests.support.waiting import until

CUSTOMER = "Müller & <b>Söhne</b> #1?"


async def publish_garbage(settings, value):
    async with AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers) as producer:
        await producer.send_and_wait(settings.topics.events.name, value)


async def test_an_operator_watches_pauses_and_replays(deploy, receiver, browser):
    deployment = await deploy(breaker_threshold=2, client_error_attempts=1)
    customer, down, picky = deployment.customer(CUSTOMER), receiver.hook(500), receiver.hook(400)
    await customer.create_endpoint(down.url)
    endpoint = await customer.create_endpoint(picky.url)
    await publish_garbage(deployment.settings, b"<b>not Avro</b>")

    page = await browser.open(f"{deployment.admin.url}/portal")
    await page.get_by_label("Admin key").fill(PUBLISH_KEY)
    await page.keyboard.press("Enter")
    await audit(page, "this is not the one")
    await page.get_by_label("Admin key").fill(ADMIN_KEY)
    await page.keyboard.press("Enter")
    await see(page, deployment.admin.url, "2 (no. 0–1)", "1h tier")
    ids = await customer.publish_many([{}] * 3)

    async def rate_is_charted():
        await deployment.customer().publish()
        return await page.get_by_role("img", name=re.compile(r"Events (?!0,)\d")).is_visible()

    await until(rate_is_charted)
    await audit(page)

    await follow(page, "Lanes")
    await follow(page, "Open breakers")
    await expect(page.locator("tbody tr")).to_have_text([re.compile(f"{down.url}HTTP 500")])
    await audit(page, CUSTOMER)
    await follow(page, down.url)
    await audit(page, f"Acting for {CUSTOMER}", "The breaker is open")

    await follow(page, "Rejects")
    await audit(page, "15 bytes")
    await press(page, "Inspect")
    await see(page, "<b>not Avro</b>")
    await press(page, "Close")

    await follow(page, "Tables")
    await page.get_by_label("Key").fill(endpoint["id"])
    await page.keyboard.press("Enter")
    await audit(page, '"secret": "***"')

    await listed(customer, endpoint, 3, status="dead")
    picky.answer = 200
    await follow(page, "Pause and replay")
    await press(page, "Pause deliveries")
    await page.get_by_label("For").select_option("Everyone")
    await press(page, "Pause")
    await see(page, "Resume")
    assert [p["customer_id"] for p in await deployment.admin.list("/v1/admin/pauses")] == [None]
    await press(page, "New replay")
    await page.get_by_label("ID", exact=True).fill(CUSTOMER)
    await audit(page)
    await press(page, "Count deliveries")
    await expect(heading(page, "Replay 3 deliveries?")).to_be_visible()
    await press(page, "Start replay")
    await audit(page, "Running")
    await press(page, "Resume")
    await see(page, "Nothing is paused", "3 of 3 queued")
    await picky.wait_delivered(ids)

    await follow(page, "Customers")
    await page.get_by_label("Customer ID").fill(CUSTOMER)
    await audit(page)
    await press(page, "Open")
    await see(page, picky.url)
    await press(page, "Sign out")
    await page.reload()
    await expect(heading(page, "Sign in")).to_be_visible()
    assert ADMIN_KEY not in deployment.workers[0].log
