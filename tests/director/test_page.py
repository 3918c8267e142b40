from playwright.async_api import expect

from tests.director.site import until_file
from tests.support.browser import assert_accessible

MARKUP = "<img src=x onerror=alert(1)>"


async def test_the_page_follows_a_run_and_steers_it(site, browser, tmp_path):
    pipeline = await site.put(f"""
on: push
stages:
  clone: {{run: "true"}}
  test:
    needs: clone
    run: |
      echo "$DIRECTOR_MESSAGE"; {until_file(tmp_path / "go")}
      echo try $DIRECTOR_ATTEMPT; test $DIRECTOR_ATTEMPT = 2
  ship: {{needs: test, run: "true"}}
""")
    run = await site.push(pipeline, "ab" * 20, message=MARKUP)
    page = await browser.open(f"{site.admin.url}/director#/?pool=default")
    await page.get_by_label("Admin key").fill(site.admin.key)
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_role("link", name="Executors").click()
    await expect(page.get_by_role("row", name=f"{run} test")).to_contain_text("0.3 of 4")
    await page.get_by_role("link", name="Runs").click()
    await page.get_by_role("link", name=run, exact=True).click()

    log = page.get_by_role("group", name="Log")
    await expect(page.get_by_role("link", name="test: running")).to_be_visible()
    await expect(log).to_have_text(MARKUP)
    (tmp_path / "go").touch()
    await expect(page.get_by_text("Cancelled because of it: ship.")).to_be_visible()
    await expect(log).to_contain_text("try 1")
    await assert_accessible(page)

    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_role("link", name="ship: succeeded")).to_be_visible()
    await expect(log).to_contain_text("── attempt 2 ──")
    await expect(page.get_by_role("table", name="Transitions")).to_contain_text(
        "retried on request"
    )
    await page.get_by_label("Search this log").fill("TRY 2")
    await expect(log).to_have_text("── attempt 2 ── try 2")

    await page.get_by_role("link", name=pipeline.rpartition("/")[2]).click()
    await expect(page.get_by_role("table", name="Triggers")).to_contain_text(run)
    await page.get_by_role("button", name="Start a run").click()
    await page.get_by_role("button", name="Start", exact=True).click()
    await expect(page.get_by_role("link", name="clone: succeeded")).to_be_visible()
    assert run not in page.url
