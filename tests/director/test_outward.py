import pytest
from standardwebhooks import Webhook

from hooklane.director.service.forges import FailedNode, Verdict, comment_text, forge_address
from tests.director.site import forge_stub, statuses, subscriber
from tests.support.waiting import until

COMMIT = "ab" * 20
FAILING = """
on: push
stages:
  test:
    retries: 2
    no_retry_on: [There are test failures]
    reports: "reports/*.xml"
    run: |
      mkdir reports; echo '<testsuite><testcase' > reports/broken.xml
      cat > reports/all.xml <<END
      <testsuites><testsuite>
        <testcase classname="Cart" name="adds"><failure/></testcase>
        <testcase classname="Cart" name="passes"/>
        <testcase classname="Cart" name="is_skipped"><skipped/></testcase>
        <testcase classname="Cart" name="sums"><error/></testcase>
        <testcase name="taxes"><failure/></testcase>
      </testsuite></testsuites>
      END
      echo There are test failures; exit 1
  build: {run: "true"}
  ship: {run: "true", needs: [test, build]}
"""
TESTS = ["Cart.adds", "Cart.sums", "taxes"]
HEAD = {"head": {"sha": COMMIT}}
FORGES = {
    "github": (
        ("Authorization", "Bearer t0ken"),
        "/repos/acme/shop",
        (f"commits/{COMMIT}/pulls", "issues/7/comments", "failure"),
        [{"number": 7, "state": "open", **HEAD}, {"number": 5, "state": "closed", **HEAD}],
    ),
    "gitlab": (
        ("PRIVATE-TOKEN", "t0ken"),
        "/projects/acme%2Fshop",
        (f"repository/commits/{COMMIT}/merge_requests", "merge_requests/7/notes", "failed"),
        [{"id": 900, "iid": 7, "state": "opened"}, {"id": 800, "iid": 5, "state": "merged"}],
    ),
    "gitea": (
        ("Authorization", "token t0ken"),
        "/repos/acme/shop",
        ("pulls", "issues/7/comments", "failure"),
        [
            None,
            {"number": 7, "state": "open", **HEAD},
            {"number": 5, "state": "open", "head": {"sha": "c"}},
        ],
    ),
}


@pytest.mark.parametrize("forge", FORGES)
async def test_the_forge_gets_a_status_and_a_comment_that_names_the_failed_tests(site, forge):
    (header, login), project, (listing, comments, state), pulls = FORGES[forge]
    async with forge_stub(pulls, failures=forge == "github") as (url, calls):
        settings = {"forge_url": url, "forge_token": "t0ken", "forge_repository": "acme/shop"}
        run = await site.push(await site.put(FAILING, forge=forge, **settings), COMMIT)
        await until(lambda: len(calls) == 4)
    assert [(method, path) for method, path, *_ in calls] == [
        *[("POST", f"{project}/statuses/{COMMIT}")] * 2,
        ("GET", f"{project}/{listing}"),
        ("POST", f"{project}/{comments}"),
    ]
    assert {headers[header] for *_, headers, _ in calls} == {login}
    pending, ended, _, comment = (body for *_, body in calls)
    assert (pending["state"], ended["state"]) == ("pending", state)
    assert [line[3:-1] for line in comment["body"].splitlines() if line.startswith("- ")] == TESTS
    assert f"{site.admin.url}/director#/runs/{run}/test" in comment["body"]


async def test_a_hooklane_endpoint_receives_a_signed_run_failed(site, receiver):
    async with subscriber(site, receiver, ["run.failed", "node.cancelled"]) as (hook, secret):
        run = await site.push(await site.put(FAILING), COMMIT)
        view = await site.ended(run)

        def received():
            events = [Webhook(secret).verify(each.body, each.headers) for each in hook.requests]
            own = {e["type"]: e["data"]["object"] for e in events if e["id"].startswith(f"{run}:")}
            return len(own) == 2 and own

        events = await until(received)
    assert statuses(view) == {"test": "failed", "build": "succeeded", "ship": "cancelled"}
    assert view["nodes"]["test"]["attempts"] == 1
    assert events["node.cancelled"]["node"] == "ship"
    assert (events["run.failed"]["commit"], events["run.failed"]["failures"][0]["tests"]) == (
        COMMIT,
        TESTS,
    )


@pytest.mark.parametrize(
    "repository",
    [
        "https://u:p@github.com/acme/shop.git",
        "git@github.com:acme/shop.git",
        "ssh://git@h:22/acme/shop",
    ],
)
def test_the_project_is_named_after_the_repository(repository):
    settings = {"forge": "github", "forge_token": "t", "repository": repository}
    assert forge_address(settings) == "https://api.github.com/repos/acme/shop"


def test_the_name_of_a_test_stays_text_in_a_comment():
    node = FailedNode("test", "exit code 1", ["a` @all\n/merge"], "http://log")
    text = comment_text(Verdict("shop", "build-1", COMMIT, "failed", "http://run", [node]))
    assert text.endswith("\n- `a' @all /merge`")
