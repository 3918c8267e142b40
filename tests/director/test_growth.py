"""Work is counted in function calls, which no load on the machine changes."""

import cProfile

import pytest

from hooklane.director.definition.loader import load
from hooklane.director.engine.graph import Graph
from tests.director.bench import Bench


def one_graph(needs):
    def play(bench, size):
        stages = (f"  n{n}: {{run: x, needs: [{needs(n)}], mutex: m{n}}}" for n in range(size))
        return [bench.start("\n".join(["stages:", *stages]))]

    return play


def queued_runs(bench, size):
    graph = Graph(load(b"stages: {a: {run: x, mutex: m}}"))
    return [bench.start(graph) for _ in range(size)]


def calls(play, size):
    bench = Bench()
    bench.join(cpu=1)
    with cProfile.Profile() as profile:
        runs = play(bench, size)
        while bench.beat().start:
            for run, node in list(bench.tasks):
                bench.end(run, node)
    assert bench.status(runs[-1]) == "succeeded"
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    "play",
    [one_graph(lambda n: f"n{n - 1}" if n else ""), one_graph(lambda _: ""), queued_runs],
    ids=["chain", "side by side", "queued runs"],
)
def test_ten_times_the_nodes_or_runs_is_about_ten_times_the_work(play):
    assert calls(play, 1000) < 11 * calls(play, 100)
