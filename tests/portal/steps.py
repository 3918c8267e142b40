"""What a person does in the portal, in the words that the page shows."""

from playwright.async_api import expect

from tests.support.browser import assert_accessible


async def new_link(customer, **fields):
    return await customer.post(f"/v1/customers/{customer.customer_id}/tokens", fields)


async def open_portal(browser, customer, **fields):
    page = await browser.open((await new_link(customer, **fields))["portal_url"])
    await expect(heading(page, "Endpoints")).to_be_visible()
    return page


def heading(page, name):
    return page.get_by_role("heading", name=name, exact=True)


async def press(scope, name):
    await scope.get_by_role("button", name=name, exact=True).click()


async def follow(scope, name):
    await scope.get_by_role("link", name=name, exact=True).first.click()


async def see(scope, *texts):
    for text in texts:
        await expect(scope.get_by_text(text).filter(visible=True).first).to_be_visible()


async def visit(page, route, *texts):
    await page.evaluate("route => { location.hash = route }", route)
    await see(page, *texts)


async def audit(page, *texts):
    """The page shows these texts, and is accessible."""
    await see(page, *texts)
    await assert_accessible(page)
