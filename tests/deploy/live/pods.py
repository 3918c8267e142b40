"""Does a kubelet's work for one pod, as a process on loopback.

The command, environment, user, probes, hook and grace period are the pod's own. What differs:
volumes are folders, the wildcard address and the pod's DNS name become a loopback address of the
pod's own, and the Service's name becomes the first pod's.
"""

import asyncio
import base64
import os
import re
from contextlib import suppress
from pathlib import Path

import aiohttp

from hooklane.pipeline.children import Child
from tests.deploy.live.programs import run
from tests.support.deployment import Api
from tests.support.waiting import until


class Pod:
    def __init__(self, kubernetes, image, manifest, folder, number):
        self._kubernetes = kubernetes
        self._metadata, self.spec = manifest["metadata"], manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.name, self.address = self._metadata["name"], f"127.0.1.{number}"
        self._root = folder / self.name
        self._root.mkdir()
        self._log = folder / f"{self.name}.log"
        self._log.touch()
        self._process = None
        ids = self.spec["securityContext"]
        self._ids = (ids["runAsUser"], ids["runAsGroup"]) if os.geteuid() == 0 else None
        for mount in self.container.get("volumeMounts", ()):
            self._mount(mount)
        own = {name: self._local(value) for name, value in self._variables().items()}
        self.environment = image.environment | own

    @property
    def url(self):
        return f"http://{self.address}:{self.container['ports'][0]['containerPort']}"

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def user(self):
        return Path(f"/proc/{self._process.pid}").stat().st_uid

    async def start(self):
        with self._log.open("ab") as output:
            self._process = Child(
                self._as_user(self.container["command"]), output, self.environment
            )
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            await until(lambda probe=probe: self.passes(probe), timeout=120)

    async def passes(self, probe):
        assert self._process.exit_code is None, self.log[-4000:]
        with suppress(aiohttp.ClientError):
            path = self.container[probe]["httpGet"]["path"]
            return (await Api(self.url, None).request("GET", path)).status == 200

    async def delete(self):
        """The hook, SIGTERM, and SIGKILL when the grace period ends. Returns the exit code."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + self.spec["terminationGracePeriodSeconds"]
        await self.execute(*self.container["lifecycle"]["preStop"]["exec"]["command"])
        process, self._process = self._process, None
        await asyncio.to_thread(process.stop, deadline - clock())
        return process.exit_code

    async def execute(self, *command):
        return (await asyncio.to_thread(run, *self._as_user(command), env=self.environment)).stdout

    def close(self):
        if self._process:
            self._process.kill()

    def _as_user(self, command):
        drop = ("setpriv", "--no-new-privs")
        if self._ids:
            drop += (f"--reuid={self._ids[0]}", f"--regid={self._ids[1]}", "--clear-groups")
        return [*drop, "env", "--chdir=/", *command]

    def _secret(self, name):
        data = self._kubernetes.get("-n", self._metadata["namespace"], "secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _mount(self, mount):
        (folder := self._root / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        (volume,) = (v for v in self.spec["volumes"] if v["name"] == mount["name"])
        for source in volume.get("projected", {}).get("sources", ()):
            for item in source["secret"]["items"]:
                file = folder / item["path"]
                file.write_text(self._secret(source["secret"]["name"])[item["key"]])
                self._give(file, volume["projected"]["defaultMode"])
        self._give(folder, 0o750 if mount.get("readOnly") else 0o770)

    def _give(self, path, mode):
        """Volumes belong to root, and to the pod's fsGroup."""
        path.chmod(mode)
        if self._ids:
            os.chown(path, 0, self.spec["securityContext"]["fsGroup"])

    def _variables(self):
        variables = {}
        if self.spec["enableServiceLinks"]:
            for service in self._kubernetes.get("-n", self._metadata["namespace"], "svc")["items"]:
                name = service["metadata"]["name"].upper().replace("-", "_")
                variables[f"{name}_PORT"] = f"tcp://{service['spec']['clusterIP']}:80"

        def expand(match):
            return variables.get(match[1], match[0]) if match[1] else "$"

        for entry in self.container["env"]:
            match entry:
                case {"value": value}:
                    variables[entry["name"]] = re.sub(r"\$\$|\$\((\w+)\)", expand, value)
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    variables[entry["name"]] = self.name
                case {"valueFrom": {"secretKeyRef": ref}}:
                    secret = self._secret(ref["name"])
                    if ref["key"] in secret or not ref.get("optional"):
                        variables[entry["name"]] = secret[ref["key"]]
                case _:
                    raise NotImplementedError(entry)
        return variables

    def _local(self, value):
        mounts = self.container.get("volumeMounts", ())
        if value.startswith(tuple(mount["mountPath"] for mount in mounts)):
            return f"{self._root}{value}"
        place = (self.name, self.spec.get("subdomain"), self._metadata["namespace"])
        dns_name = "{}.{}.{}.svc.cluster.local".format(*place)
        value = value.replace(f"//hooklane.{place[-1]}.svc.cluster.local:", "//127.0.1.1:")
        return self.address if value == "0.0.0.0" else value.replace(dns_name, self.address)
