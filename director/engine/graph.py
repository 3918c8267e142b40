"""A definition's graph, and one run of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from hooklane.director.definition.model import Definition, Stage
from hooklane.director.engine.ledger import DEFINITIONS
from hooklane.director.engine.records import OPEN, Node, Run


class Graph:
    """Shared by all runs of one snapshot. A set of nodes is a number, with a bit for each."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.stages = definition.stages
        self.names = list(self.stages)
        self.position = {name: position for position, name in enumerate(self.names)}
        self.dependents: dict[str, list[str]] = {name: [] for name in self.names}
        self.ancestors = dict.fromkeys(self.names, 0)
        for name, stage in self.stages.items():
            for need in stage.needs:
                self.dependents[need].append(name)
                self.ancestors[name] |= self.ancestors[need] | self.bit(need)
        self.descendants = dict.fromkeys(self.names, 0)
        for name in reversed(self.names):
            for need in self.stages[name].needs:
                self.descendants[need] |= self.descendants[name] | self.bit(name)

    @cached_property
    def digest(self) -> bytes:
        return sha256(DEFINITIONS.encode(self.definition)).digest()[:16]

    @cached_property
    def tools(self) -> set[str]:
        return {tool for stage in self.stages.values() for tool in stage.tools}

    def bit(self, name: str) -> int:
        return 1 << self.position[name]

    def members(self, bits: int) -> Iterator[str]:
        """Each after all that it needs."""
        while bits:
            lowest = bits & -bits
            yield self.names[lowest.bit_length() - 1]
            bits ^= lowest


@dataclass(eq=False)
class LiveRun:
    row: Run
    graph: Graph
    nodes: dict[str, Node]
    open: int = field(init=False)
    """How many nodes have not ended."""
    holding: int = field(init=False)
    """How many have an attempt."""
    archived: int = field(init=False)
    """The set of those with artifacts."""
    passed: int = 0
    """The set of those that let their dependents start."""

    def __post_init__(self) -> None:
        self.nodes = {name: self.nodes.get(name) or Node() for name in self.graph.names}
        self.open = sum(node.status in OPEN for node in self.nodes.values())
        self.holding = sum(bool(node.attempt) for node in self.nodes.values())
        self.archived = sum(self.graph.bit(n) for n, node in self.nodes.items() if node.artifacts)

    def unblocked(self, name: str) -> bool:
        return not self.graph.ancestors[name] & ~self.passed

    def having(self, *statuses: str) -> int:
        return sum(self.graph.bit(n) for n, node in self.nodes.items() if node.status in statuses)

    @property
    def held_back(self) -> bool:
        return self.row.status == "paused" or bool(self.row.undo)


@dataclass(frozen=True, slots=True)
class Job:
    """One node of one run."""

    run: LiveRun
    name: str

    @property
    def node(self) -> Node:
        return self.run.nodes[self.name]

    @property
    def stage(self) -> Stage:
        return self.run.graph.stages[self.name]

    @property
    def rank(self) -> tuple[int, int]:
        """Older runs go first."""
        return self.run.row.number, self.run.graph.position[self.name]

    @property
    def undoing(self) -> bool:
        return self.run.row.undo[-1:] == [self.name]
