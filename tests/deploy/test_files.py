"""The chart's lists follow the code."""

import re
import tomllib
from pathlib import Path

import yaml

from hooklane.pipeline.api import ROUTES
from hooklane.pipeline.api.access import ADMIN, PUBLISHER

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "hooklane"


def is_routed(path):
    """As an ingress controller matches: a prefix is whole segments."""
    paths = yaml.safe_load((CHART / "files" / "public-paths.yaml").read_text())["worker"]
    return any(
        path == public or (kind == "Prefix" and path.startswith(f"{public}/"))
        for public, kind in paths.items()
    )


def test_the_ingress_routes_all_that_customers_call_and_nothing_else():
    wrong = [r.path for r in ROUTES if is_routed(r.path) == (r.access in (ADMIN, PUBLISHER))]
    assert wrong == []
    assert is_routed("/portal")
    assert not any(map(is_routed, ("/", "/metrics", "/healthz", "/readyz", "/openapi.json")))


def test_every_alert_has_a_runbook():
    alerts = re.findall(r"- name: (\w+)", (CHART / "files" / "alerts.yaml").read_text())
    runbooks = re.findall(
        r"^## (Hooklane\w+)", (ROOT / "docs" / "runbooks.md").read_text(), re.MULTILINE
    )
    assert alerts == runbooks != []


def test_the_chart_deploys_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
