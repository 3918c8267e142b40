"""`hooklane dev --director` starts a broker and three programs, so this is asked for:

pytest tests/director/dev_deployment.py
"""

import os

from hooklane.pipeline.children import Child
from hooklane.pipeline.director.local import DIRECTOR
from hooklane.pipeline.envfile import read_env
from hooklane.pipeline.ports import free_port
from tests.director.test_commands import EXAMPLES
from tests.support.deployment import Api
from tests.support.waiting import until


async def test_dev_adds_the_service_and_an_executor_and_writes_the_url(tmp_path):
    ports = ("--port", str(free_port()), "--kafka-port", str(free_port()))
    small = {"PARTITIONS": "1", "DIRECTOR_PARTITIONS": "1", "DIRECTOR_MAX_LOAD": "inf"}
    environment = os.environ | {f"HOOKLANE_{name}": value for name, value in small.items()}
    with (tmp_path / "log").open("wb") as log:
        arguments = [*DIRECTOR[:-1], "dev", "--director", "--data-dir", str(tmp_path), *ports]
        dev = Child(arguments, log, environment)
    try:
        await until(lambda: "Director is ready" in (tmp_path / "log").read_text(), 150)
        shared = read_env(tmp_path / "env")
        api = Api(shared["HOOKLANE_DIRECTOR_URL"], shared["HOOKLANE_ADMIN_KEY"])
        await api.put("/v1/pipelines/hello", (EXAMPLES / "hello.yaml").read_bytes())
        await api.post("/v1/pipelines/hello/runs")
        await until(lambda: api.list("/v1/runs", status="succeeded"))
    finally:
        dev.kill()
