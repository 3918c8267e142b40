"""Generated requests against the whole OpenAPI document.

They register endpoints with any URL. No name resolves, no address is allowed, and the only way
out is a proxy on loopback that hangs up, so nothing leaves the machine.
"""

import asyncio
import sys
from pathlib import Path

from tests.support.deployment import ADMIN_KEY
from tests.support.dns import dns_server
from tests.support.history import listed

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
CONFIG = """
[[operations]]
include-method = ["GET", "POST"]
parameters = {{ endpoint_id = "{}", delivery_id = "{}", replay_id = "{}", wait = 0 }}

[[operations]]
include-method = ["DELETE", "PATCH"]
parameters = {{ endpoint_id = "{}", customer_id = "cus_other" }}
"""


async def test_generated_requests_meet_no_5xx_and_no_mismatch_with_the_document(deploy, tmp_path):
    proxy = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with proxy, dns_server({}) as dns:
        deployment = await deploy(
            partitions=1,
            allow_networks="",
            dns_servers=dns.address,
            egress_proxy=f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
        )
        customer = deployment.customer()
        endpoint = await customer.create_endpoint("https://example.com/hooks")
        await customer.publish()
        [delivery] = await listed(customer, endpoint, 1)
        assert "example.com" in dns.asked
        replay = await customer.post("/v1/admin/replays", {})
        spare = await customer.create_endpoint(mode="pull")
        config = CONFIG.format(endpoint["id"], delivery["id"], replay["id"], spare["id"])
        (tmp_path / "schemathesis.toml").write_text(config)
        process = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{customer.url}/openapi.json", "--no-color", "--seed=1"),
            *("--max-examples=8", "--generation-database=none"),
            *(
                "--suppress-health-check=all",
                "--request-timeout=60",
                f"--checks={','.join(CHECKS)}",
            ),
            f"--header=Authorization: Bearer {ADMIN_KEY}",
            f"--header=Hooklane-Customer: {customer.customer_id}",
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
    print(output)
    assert process.returncode == 0
    [worker] = deployment.workers
    for route in ("get_delivery", "get_health", "get_replay", "get_stats"):
        assert await worker.metric("hooklane_api_requests_total", route=route, status="200"), route
