"""What holds for every route: errors, limits, probes and the OpenAPI document."""

import asyncio
import gzip
import json
import re

import pytest

from hooklane.pipeline.api import ROUTES
from hooklane.tables.web.problems import Problem
from hooklane.tables.web.values import Input, Time, from_json, from_texts
from tests.api.problems import assert_problem
from tests.support.deployment import ADMIN_KEY, ENDPOINTS

LIMIT = 16 * 2**20


async def exchange(worker, request):
    """The answer to raw bytes, which must end the connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", worker.port)
    writer.write(request)
    answer = await reader.read()
    writer.close()
    return answer


async def test_an_unknown_path_or_method_is_a_problem(deployment):
    for path in ("/", "/table/endpoints/", "/v1/nothing", "/v1/%ff"):
        assert_problem(await deployment.admin.request("GET", path), 404, "path", "/openapi.json")
    reply = await deployment.admin.request("PUT", ENDPOINTS)
    assert_problem(reply, 405, "method")
    assert reply.headers["Allow"] == "GET, POST"


async def test_a_body_is_bounded_as_sent_and_as_decompressed(deployment):
    admin, zipped = deployment.admin, {"Content-Encoding": "gzip"}
    assert_problem(await admin.request("POST", "/v1/events", b" " * LIMIT), 422)
    assert_problem(await admin.request("POST", "/v1/events", b" " * (LIMIT + 1)), 413, "body")
    bomb = gzip.compress(b" " * (LIMIT + 1))
    assert_problem(await admin.request("POST", "/v1/events", bomb, headers=zipped), 413, "body")
    assert_problem(await admin.request("POST", "/v1/events", b"plain", headers=zipped), 400)
    assert_problem(await admin.request("POST", "/v1/admin/pause", b"x" * 2**21), 413, "body")
    assert_problem(await admin.request("POST", "/v1/portal/sessions", b" " * 70_000), 413, "body")


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"null", b'{"description":"\xff"}', b'{"example":' + b"[" * 100_000],
    ids=lambda body: body[:20],
)
async def test_a_body_that_is_no_json_object_is_a_problem(deployment, body):
    assert_problem(await deployment.admin.request("PUT", "/v1/event_types/a", body), 422, "body")


@pytest.mark.parametrize("flaw", [b"\x01", b"k" * 9000], ids=["control character", "long line"])
async def test_a_request_that_cannot_be_parsed_is_quoted_nowhere(deployment, flaw):
    worker = deployment.workers[0]
    head = b"GET / HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %b%b\r\n\r\n"
    answer = await exchange(worker, head % (ADMIN_KEY.encode(), flaw))
    assert json.loads(answer.partition(b"\r\n\r\n")[2])["status"] == 400
    assert ADMIN_KEY not in answer.decode() + worker.log


async def test_probes_need_no_key_and_hold_no_customers_data(deployment):
    customer = deployment.customer()
    endpoint = await customer.create_endpoint(mode="pull")
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json"):
        reply = await customer.with_key(None).request("GET", path)
        assert reply.status == 200
        assert not re.search(f"{customer.customer_id}|{endpoint['id']}", reply.body.decode())
    counted = {"route": "create_endpoint", "status": "201"}
    assert await deployment.workers[0].metric("hooklane_api_requests_total", **counted) >= 1


async def test_the_openapi_document_has_every_route_and_every_schema_that_it_names(deployment):
    document = await deployment.admin.get("/openapi.json")
    operations = [
        document["paths"][route.path][route.method.lower()] for route in ROUTES if route.group
    ]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    assert all(operation["summary"] for operation in operations)
    named = set(re.findall(r'"\$ref": "(?:#/components/schemas/)?([^"]*)"', json.dumps(document)))
    assert named == document["components"]["schemas"].keys()


class Window(Input):
    start: Time | None = None


@pytest.mark.parametrize("given", ["2026-09-21T16:13:20+02:00", 1_790_000_000, "1790000000"])
def test_a_time_comes_in_with_an_offset_or_as_epoch_seconds(given):
    assert from_json(json.dumps({"start": given}).encode(), Window).start == 1_790_000_000
    assert from_texts([("start", str(given).replace("+", " "))], Window).start == 1_790_000_000


@pytest.mark.parametrize("given", ["2026-09-21T14:13:20", 1_790_000_000_000, True, [1]])
def test_any_other_time_is_refused_with_the_accepted_forms(given):
    with pytest.raises(Problem, match=r"^start: must be RFC 3339 with an offset"):
        from_json(json.dumps({"start": given}).encode(), Window)
