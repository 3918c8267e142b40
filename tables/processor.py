"""What an agent is given, and what it may do, between taking a partition and losing it."""

from dataclasses import dataclass, field

from hooklane.schemas.topics import Topic
from hooklane.tables.checkpoint import Cut
from hooklane.tables.log import Batch, Partition
from hooklane.tables.reader import Reader


@dataclass(eq=False)
class Claim:
    """This worker's hold on a source partition. One that is lost never comes back."""

    partition: Partition
    done: int
    """The next checkpoint commits this. Move it past a record once the record's effects are
    acknowledged, or will be in that checkpoint's cut."""
    reader: Reader
    live: bool = True
    ready: bool = False
    committed: int | None = field(default=None, repr=False)

    def pause(self) -> None:
        self.reader.leave(self.partition)

    def resume(self, offset: int) -> None:
        if self.live:
            self.reader.follow(self.partition, offset)


Fetched = list[tuple[Claim, Batch]]


class Processor:
    """The body of a Faust agent that takes whole fetches. An error in it ends the process."""

    topic: Topic
    gather_seconds = 0.0
    skips_gaps = False
    """Whether records that passed retention unread can be done without."""
    witness: Topic | None = None
    """A topic that has records only if this one was read before, so that a missing offset can be
    told from a first start."""
    waiting = False
    """True while another service keeps it waiting, which is no sign of a stuck worker."""

    async def open(self, claim: Claim) -> None:
        """Prepare for a partition. Only that partition waits. Cancelled if it is lost meanwhile."""

    async def process(self, fetched: Fetched) -> None:
        raise NotImplementedError

    async def cut_ahead(self, cut: Cut) -> None:
        """Like `cut`, but a partition at a time, each with its store's changes."""

    def cut(self, cut: Cut) -> None:
        """Add this agent's outputs, write its rows and move its claims."""

    async def hold(self) -> None:
        """Start nothing new: partitions may be about to move."""

    def resume(self) -> None:
        """Go on with the partitions that stayed."""

    def close(self, claim: Claim) -> None:
        """Forget a partition, which may not have finished opening."""

    async def stop(self) -> None:
        """Release what is shared by all partitions."""
