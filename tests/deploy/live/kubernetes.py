"""A real kube-apiserver and etcd on loopback. There is no kubelet, so no pod starts."""

import asyncio
import json
import os
import secrets
from contextlib import ExitStack, suppress

import trustme
import yaml

from hooklane.pipeline.children import Child
from hooklane.pipeline.ports import LOOPBACK, free_port
from tests.deploy.live.programs import Failed, run
from tests.deploy.test_files import CHART
from tests.support.waiting import until

SCENARIOS = sorted(path.name.removesuffix("-values.yaml") for path in (CHART / "ci").iterdir())


def scenario(name):
    return ("--values", CHART / "ci" / f"{name}-values.yaml")


def only(objects, kind, name=None):
    (found,) = (o for o in objects if o["kind"] == kind and name in (None, o["metadata"]["name"]))
    return found


def render(programs, *options, values=None, release="hooklane", namespace="default"):
    arguments = (release, CHART, "--namespace", namespace, *options, "--values", "-")
    text = run(programs / "helm", "template", *arguments, input=json.dumps(values or {})).stdout
    return list(filter(None, yaml.safe_load_all(text)))


class Kubernetes(ExitStack):
    def __init__(self, programs, folder):
        super().__init__()
        self._programs, self._folder = programs, folder
        self._children = []
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
        }

    def start(self):
        folder, port, token = self._folder, free_port(), secrets.token_hex()
        store, peer = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        server = authority.issue_cert(LOOPBACK, key_type=trustme.KeyType.RSA)
        server.private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        self._spawn(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self._spawn(
            "kube-apiserver",
            etcd_servers=store,
            bind_address=LOOPBACK,
            advertise_address=LOOPBACK,
            secure_port=port,
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="10.96.0.0/16",
            endpoint_reconciler_type="none",
        )
        url = f"https://{LOOPBACK}:{port}"
        trust = f"--certificate-authority={folder / 'ca.pem'}"
        self.kubectl("config", "set-cluster", "test", f"--server={url}", trust)
        self.kubectl("config", "set-credentials", "test", f"--token={token}")
        self.kubectl("config", "set-context", "test", "--cluster=test", "--user=test")
        self.kubectl("config", "use-context", "test")
        asyncio.run(until(self._is_ready, timeout=120))
        for kind in ("ServiceMonitor", "PrometheusRule"):
            self.create(_any_fields(kind))
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def helm(self, *arguments, **options):
        return run(self._programs / "helm", *arguments, env=self._environment, **options)

    def kubectl(self, *arguments, **options):
        return run(self._programs / "kubectl", *arguments, env=self._environment, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments).stdout)

    def create(self, manifest, *options):
        """Returns it as stored. A warning fails."""
        flags = ("--filename=-", "--output=json", "--warnings-as-errors", *options)
        return json.loads(self.kubectl("create", *flags, input=json.dumps(manifest)).stdout)

    def restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        metadata = {"name": name, "labels": labels}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return f"--namespace={name}"

    def admit_pod(self, workload, ordinal=0):
        """The pod that the workload's controller would ask for, as the API server lets it in."""
        name = f"{workload['metadata']['name']}-{ordinal}"
        spec = workload["spec"]
        claims = [
            {"name": volume, "persistentVolumeClaim": {"claimName": f"{volume}-{name}"}}
            for volume in (t["metadata"]["name"] for t in spec.get("volumeClaimTemplates", ()))
        ]
        template = spec["template"]
        own = {"hostname": name, "subdomain": spec.get("serviceName", "")}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template["metadata"]
            | {"name": name, "namespace": workload["metadata"]["namespace"]},
            "spec": template["spec"] | own | {"volumes": template["spec"]["volumes"] + claims},
        }
        return self.create(pod, "--dry-run=server")

    def _spawn(self, program, **flags):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        with (log := self._folder / f"{program}.log").open("wb") as output:
            child = Child([str(self._programs / program), *words], output, self._environment)
        self._children.append((child, log))
        self.callback(child.kill)

    def _is_ready(self):
        for child, log in self._children:
            assert child.exit_code is None, log.read_text()[-4000:]
        with suppress(Failed):
            return self.kubectl("get", "--raw=/readyz")


def _any_fields(kind):
    """Stands in for a definition of the Prometheus Operator's."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
