"""The portal: a page that runs in the browser, and does everything through the public API."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from hooklane.tables.web.frontend import frontend
from hooklane.tables.web.routes import Routes

CHART_JS = Path(str(files("chartkick")), "django", "static", "chartkick", "Chart.bundle.js")


def portal_routes(embed_origins: Sequence[str]) -> Routes:
    return frontend(
        "/portal",
        "Hooklane",
        Path(__file__).with_name("static"),
        libraries={"libraries/chart.js": CHART_JS},
        embed_origins=embed_origins,
    )
