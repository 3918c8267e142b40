"""The checkpoint: the one order in which work becomes durable."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

from hooklane.tables.chores import Turn
from hooklane.tables.disk import Change
from hooklane.tables.log import Item, Outputs, Partition
from hooklane.tables.store import Store


@dataclass
class Cut:
    """What the agents have to show at one instant."""

    final: bool = False
    """Partitions may be about to move, so nothing is to stay in memory alone."""
    outputs: defaultdict[Partition, list[Item]] = field(default_factory=lambda: defaultdict(list))
    offsets: dict[Partition, int] = field(default_factory=dict)
    """Every source record before these is finished, or is among the outputs or the rows."""
    changes: dict[Store, list[Change]] = field(default_factory=dict)
    """Of the stores that were cut ahead of the rest, each in one step with its outputs."""


async def checkpoint(
    cut: Cut,
    stores: Iterable[Store],
    write: Callable[[Outputs], Awaitable[dict[Partition, int]]],
    commit: Callable[[dict[Partition, int]], Awaitable[None]],
    turn: Turn,
    now: float,
) -> None:
    """Await this in the same step that took the cut. A crash anywhere costs only duplicates.

    1. Output records are acknowledged.
    2. Changelog records are acknowledged.
    3. The rows and their changelog position reach the disk, in one batch.
    4. Source offsets are committed.
    """
    cuts = cut.changes | {store: store.cut() for store in stores if store not in cut.changes}
    changed = {store: changes for store, changes in cuts.items() if changes}
    await write(cut.outputs)
    positions = await write({store.partition: changes for store, changes in changed.items()})
    for store, changes in changed.items():
        await turn()
        await store.apply_own(changes, positions[store.partition], now)
    await commit(cut.offsets)
