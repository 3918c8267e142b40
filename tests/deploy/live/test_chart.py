"""The chart, against a real API server."""

import shutil
from dataclasses import fields
from ipaddress import ip_address, ip_network

import pytest
import yaml

from hooklane.agents.egress.addresses import _BLOCKED, is_public
from hooklane.pipeline.director.settings import DirectorSettings
from hooklane.pipeline.settings import PREFIX, Settings
from hooklane.tables.app import HAND_OVER_SECONDS, LAST_REQUESTS_SECONDS
from hooklane.tables.group import LEAVE_SECONDS
from tests.deploy.live.kubernetes import SCENARIOS, only, render, scenario
from tests.deploy.live.programs import Failed
from tests.deploy.test_files import CHART

MINIMAL = scenario("minimal")


@pytest.fixture(scope="module")
def next_version(tmp_path_factory):
    chart = shutil.copytree(CHART, tmp_path_factory.mktemp("next") / "hooklane")
    about = yaml.safe_load((chart / "Chart.yaml").read_text())
    (chart / "Chart.yaml").write_text(yaml.dump(about | {"version": "9.0.0", "appVersion": "9"}))
    return chart


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_installs_upgrades_and_rolls_back_without_a_warning(
    kubernetes, next_version, name
):
    namespace = kubernetes.restricted_namespace(name)
    kubernetes.kubectl(namespace, "create", "secret", "generic", "hooklane", "--from-literal=a=b")
    secrets = kubernetes.get(namespace, "secrets", "--field-selector=type=Opaque")

    def apply(*arguments):
        assert kubernetes.helm(*arguments, namespace).stderr == ""
        sets = kubernetes.get(namespace, "statefulsets")["items"]
        for workload in (*sets, *kubernetes.get(namespace, "deployments")["items"]):
            kubernetes.admit_pod(workload)
        return [stateful_set["spec"] for stateful_set in sets]

    kubernetes.helm("lint", "--strict", CHART, *scenario(name))
    installed = apply("install", "hooklane", CHART, *scenario(name))
    test_pod = yaml.safe_load(kubernetes.helm("get", "hooks", "hooklane", namespace).stdout)
    kubernetes.create(test_pod, "--dry-run=server")
    change = "--set=settings.DRAIN_RATE=50"
    upgraded = apply("upgrade", "hooklane", next_version, *scenario(name), change)
    container = upgraded[0]["template"]["spec"]["containers"][0]
    assert {"name": "HOOKLANE_DRAIN_RATE", "value": "50"} in container["env"]
    assert apply("rollback", "hooklane", "1") == installed
    assert apply("uninstall", "hooklane") == []
    assert kubernetes.get(namespace, "secrets", "--field-selector=type=Opaque") == secrets


def test_a_pod_that_is_not_restricted_does_get_a_warning_and_a_refusal(kubernetes, tmp_path):
    helpers = (chart := shutil.copytree(CHART, tmp_path / "hooklane")) / "templates" / "_pod.tpl"
    helpers.write_text(helpers.read_text().replace("Escalation: false", "Escalation: true"))
    namespace = kubernetes.restricted_namespace("refusing")
    warning = kubernetes.helm("install", "hooklane", chart, namespace, *MINIMAL).stderr
    assert "would violate PodSecurity" in warning
    with pytest.raises(Failed, match="violates PodSecurity"):
        kubernetes.admit_pod(kubernetes.get(namespace, "statefulset", "hooklane"))


def test_the_longest_release_name_gives_valid_names(kubernetes):
    namespace = kubernetes.restricted_namespace("long")
    kubernetes.helm("install", "r" * 53, CHART, namespace, *scenario("director"))
    sets = kubernetes.get(namespace, "statefulsets")["items"]
    # The controller adds 11 characters to make a label's value.
    assert [len(s["metadata"]["name"]) + 11 <= 63 for s in sets] == [True, True]


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_variable_is_a_setting_and_secrets_come_by_reference(programs, name):
    declared = {PREFIX + f.name.upper(): f for f in fields(DirectorSettings)}
    sets = [o for o in render(programs, *scenario(name)) if o["kind"] == "StatefulSet"]
    assert sets
    for stateful_set in sets:
        _, *entries = stateful_set["spec"]["template"]["spec"]["containers"][0]["env"]
        assert len({entry["name"] for entry in entries}) == len(entries)
        assert [e for e in entries if ("value" in e) != declared[e["name"]].repr] == []


@pytest.mark.parametrize("name", [f.name.upper() for f in fields(Settings) if not f.repr])
def test_a_secret_is_refused_in_the_values(programs, name):
    with pytest.raises(Failed, match=name):
        render(programs, *MINIMAL, values={"settings": {name: "x"}})


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {"repository": ""}}, "image.repository is required"),
        ({"kafka": {"brokers": []}}, "kafka.brokers is required"),
        ({"kafka": {"brokers": ["kafka"]}}, "brokers"),
        ({"kafka": {"brokers": ["kafka.example.com:9093"]}}, "networkPolicy.kafka.to is required"),
        ({"kafka": {"sasl": {"username": "hooklane"}}}, "both a mechanism and a username"),
        ({"kafka": {"tls": {"enabled": False, "clientSecret": "a"}}}, "cannot be false"),
        ({"replica": 2}, "replica"),
        ({"replicas": 25}, "may not exceed kafka.partitions"),
        ({"autoscaling": {"enabled": True, "minReplicas": 13}}, "minReplicas may not exceed"),
        ({"ingress": {"enabled": True}}, "needs its host"),
        ({"networkPolicy": {"services": {"smtp": {"to": [], "ports": [{"port": 25}]}}}}, "smtp"),
        ({"podSecurityContext": {"runAsUser": 0}}, "runAsUser"),
        ({"director": {"enabled": True}}, "director.artifacts"),
    ],
)
def test_bad_values_are_refused_by_name(programs, values, named):
    with pytest.raises(Failed, match=named):
        render(programs, *MINIMAL, values=values)


def test_a_setting_reaches_the_pod_as_written(programs):
    values = {"settings": {"LANE_BYTES": 2_000_000_000, "USER_AGENT": 'a: "$(POD_NAME)"'}}
    workers = only(render(programs, *MINIMAL, values=values), "StatefulSet")
    entries = workers["spec"]["template"]["spec"]["containers"][0]["env"]
    assert {"name": "HOOKLANE_LANE_BYTES", "value": "2000000000"} in entries
    assert {"name": "HOOKLANE_USER_AGENT", "value": 'a: "$$(POD_NAME)"'} in entries


def test_workers_scale_to_zero_and_leave_their_count_to_an_autoscaler(programs):
    def spec(values):
        return only(render(programs, *MINIMAL, values=values), "StatefulSet")["spec"]

    assert spec({"replicas": 0})["replicas"] == 0
    assert "replicas" not in spec({"autoscaling": {"enabled": True}})


def test_no_grace_period_cuts_the_hand_over_short(programs):
    pod = only(render(programs, *MINIMAL), "StatefulSet")["spec"]["template"]["spec"]
    _, hook = pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    needed = int(hook) + HAND_OVER_SECONDS + LEAVE_SECONDS + LAST_REQUESTS_SECONDS
    with pytest.raises(Failed, match="terminationGracePeriodSeconds"):
        render(programs, *MINIMAL, values={"terminationGracePeriodSeconds": needed})


def test_the_network_policy_and_the_address_rule_agree_on_what_is_public(programs):
    *_, public = only(render(programs, *MINIMAL), "NetworkPolicy")["spec"]["egress"]

    def passes(address):
        return any(
            address in ip_network(block["cidr"])
            and not any(address in ip_network(part) for part in block["except"])
            for block in (peer["ipBlock"] for peer in public["to"])
        )

    edges = [
        type(block[0])((int(edge) + step) % 2**block.max_prefixlen)
        for block in (*_BLOCKED, ip_network("2000::/3"))
        for edge in (block[0], block[-1])
        for step in (-1, 0, 1)
    ]
    assert [a for a in (*edges, ip_address("fd00::1")) if passes(a) != is_public(a)] == []


def test_the_network_policy_opens_only_what_is_named(programs):
    policy = only(render(programs, *scenario("proxy")), "NetworkPolicy")["spec"]
    peers, dns, kafka, proxy = policy["egress"]
    assert peers["to"] == [{"podSelector": policy["podSelector"]}]
    assert {port["port"] for port in dns["ports"]} == {53}
    assert kafka == {
        "to": [{"ipBlock": {"cidr": "10.2.0.11/32"}}, {"ipBlock": {"cidr": "10.2.0.12/32"}}],
        "ports": [{"port": 9093, "protocol": "TCP"}],
    }
    assert proxy == {"to": [{"ipBlock": {"cidr": "10.3.0.8/32"}}], "ports": [{"port": 3128}]}


def test_the_network_policy_finds_kafka_by_its_namespace(programs):
    _, _, kafka, _ = only(render(programs, *MINIMAL), "NetworkPolicy")["spec"]["egress"]
    selector = {"matchLabels": {"kubernetes.io/metadata.name": "kafka"}}
    assert kafka["to"] == [{"namespaceSelector": selector}]


def test_the_ingress_has_the_public_paths(programs):
    (rule,) = only(render(programs, *scenario("production")), "Ingress")["spec"]["rules"]
    public = yaml.safe_load((CHART / "files" / "public-paths.yaml").read_text())["worker"]
    assert {path["path"]: path["pathType"] for path in rule["http"]["paths"]} == public
