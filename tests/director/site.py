"""Real `hooklane director` processes on the test broker, and what surrounds them."""

import asyncio
import hmac
import json
import subprocess
import uuid
from contextlib import asynccontextmanager

import psutil
from aiohttp import web

from hooklane.director.engine.records import OPEN
from hooklane.director.service.config import DirectorTopics
from hooklane.pipeline.director.local import DIRECTOR
from tests.support.deployment import Deployment, Worker, variables
from tests.support.waiting import until

EXECUTOR_KEY = "executor-" + "e" * 32
HOOK_SECRET = "the forge's secret"


class Service(Worker):
    command = (*DIRECTOR, "serve")


class Executor(Worker):
    """It knows only the service's URL and its own key."""

    command = (*DIRECTOR, "executor")

    def __init__(self, site, name, pool, url, **options):
        super().__init__(site, name, {})
        own = {"name": name, "pool": pool, "work_dir": self.data_dir, "url": url, "cpu": 4}
        own |= {"executor_key": EXECUTOR_KEY, "max_load": "inf", **options}
        self.environment = {k: v for k, v in self.environment.items() if "HOOKLANE" not in k}
        self.environment |= variables(**{f"director_{k}": v for k, v in own.items()})
        self.environment["CLOUD_PASSWORD"] = "the executor's own"


class Site(Deployment):
    def __init__(self, brokers, folder, **settings):
        self.artifacts, self.executors = folder / "artifacts", {}
        usual = {
            "director_artifacts": self.artifacts,
            "director_partitions": 2,
            "director_executor_key": EXECUTOR_KEY,
        }
        super().__init__(brokers, folder, **usual | settings)

    def new_worker(self, **settings):
        self.workers.append(Service(self, f"service-{len(self.workers)}", settings))
        return self.workers[-1]

    def topic(self, name):
        return getattr(DirectorTopics(f"{self.settings.topic_prefix}.director", 2, 1), name)

    async def add_executors(self, *names, pool="default", url=None, **options):
        for name in names:
            self.executors[name] = Executor(self, name, pool, url or self.admin.url, **options)
            self.executors[name].launch()

        async def joined():
            known = await self.admin.list("/v1/executors", pool=pool)
            return {each["name"] for each in known if each["status"] == "ready"} >= set(names)

        await until(joined)
        return [self.executors[name] for name in names]

    async def put(self, text, **settings):
        """A new pipeline. Returns its path."""
        path = f"/v1/pipelines/p{uuid.uuid4().hex[:8]}"
        await self.admin.put(path, text.encode())
        await self.admin.patch(path, {"hook_secret": HOOK_SECRET} | settings)
        return path

    async def begin(self, text, **settings):
        return await self.trigger(await self.put(text, **settings))

    async def trigger(self, pipeline, **body):
        return (await self.admin.post(f"{pipeline}/runs", body))["id"]

    async def push(self, pipeline, commit, ref="refs/heads/main", message="Change"):
        payload = {"ref": ref, "after": commit, "head_commit": {"id": commit, "message": message}}
        body = json.dumps(payload).encode()
        reply = await self.hook(pipeline, body, github_headers(body))
        assert reply.status == 202
        return reply.json["id"]

    async def hook(self, pipeline, body, headers):
        return await self.admin.with_key(None).request(
            "POST", f"{pipeline}/hooks", body, headers=headers
        )

    async def view(self, run):
        return await self.admin.get(f"/v1/runs/{run}")

    async def wait(self, run, condition, timeout=60):
        async def met():
            return view if condition(view := await self.view(run)) else None

        return await until(met, timeout)

    async def ended(self, run, timeout=60):
        return await self.wait(run, lambda view: view["status"] not in OPEN, timeout)

    async def node_is(self, run, node, status):
        return (await self.wait(run, lambda v: v["nodes"][node]["status"] == status))["nodes"][node]

    async def text(self, path, **query):
        async def answered():
            reply = await self.admin.request("GET", path, **query)
            return reply.status != 503 and reply

        reply = await until(answered)
        assert (reply.status, reply.headers["Content-Type"]) == (200, "text/plain; charset=utf-8")
        return reply.body.decode()

    async def log(self, run, node):
        return await self.text(f"/v1/runs/{run}/nodes/{node}/logs", raw=1)

    async def states(self, run, node):
        lines = (await self.text(f"/v1/runs/{run}/transitions")).splitlines()
        return [words[5].rstrip(":") for words in map(str.split, lines) if words[2] == node]

    async def director(self, *arguments):
        self.environment |= variables(director_url=self.admin.url)
        return await self.command("director", *arguments)

    def print_logs(self, since=None):
        super().print_logs(since)
        for executor in self.executors.values():
            print(f"----- {executor.name} -----\n{executor.log[-5000:]}")

    def close(self):
        for executor in self.executors.values():
            executor.close()
        super().close()


def github_headers(body, event="push"):
    digest = hmac.new(HOOK_SECRET.encode(), body, "sha256").hexdigest()
    return {
        "X-Hub-Signature-256": f"sha256={digest}",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
    }


def statuses(view):
    return {name: node["status"] for name, node in view["nodes"].items()}


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    command = ["git", "-C", folder, *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(folder):
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def until_file(path):
    """A command that waits for the test to make a file."""
    return f"until [ -e {path} ]; do sleep 0.05; done"


async def pid_in(path):
    return int(await until(lambda: path.exists() and path.read_text().strip()))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@asynccontextmanager
async def forge_stub(pulls, failures=0):
    """Yields its URL and the calls that it took. Its first answers may be 503."""
    calls, refusals = [], iter(range(failures))

    async def answer(request):
        if next(refusals, None) is not None:
            return web.Response(status=503)
        body = await request.json() if request.can_read_body else None
        calls.append((request.method, request.rel_url.raw_path, request.headers, body))
        return web.json_response({} if body else pulls, status=201 if body else 200)

    runner = web.ServerRunner(web.Server(answer), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", calls
    finally:
        await runner.cleanup()


@asynccontextmanager
async def subscriber(site, receiver, event_types):
    """A Hooklane worker beside the site. Yields an endpoint's hook and its secret."""
    folder = site.folder / uuid.uuid4().hex
    folder.mkdir()
    hooklane = Deployment(
        site.settings.kafka_brokers[0], folder, topic_prefix=site.settings.topic_prefix
    )
    try:
        await hooklane.start()
        hook = receiver.hook()
        yield (
            hook,
            (await hooklane.customer("hooklane").create_endpoint(hook.url, event_types))["secret"],
        )
    finally:
        await asyncio.to_thread(hooklane.close)
