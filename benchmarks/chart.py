"""`python -m benchmarks.chart FIGURES CHART`: draw what `--save` wrote."""

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

BARS = {
    "http": "Hooklane",
    "bare": "Bare ClientSession loop",
    "plain-faust": "Plain Faust",
    "celery": "Celery",
}


def draw(figures, path):
    rates = [figures[name]["count"] / figures[name]["cpu_seconds"] for name in BARS]
    axes = Figure(figsize=(7, 2.2), layout="constrained").subplots()
    bars = axes.barh(list(BARS.values()), rates, color=["#2f5fd0", *["#9aa3b2"] * 3])
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    axes.set(xticks=[], title="Deliveries for each CPU-second: 2 KB, 1,000 endpoints, HTTP")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
