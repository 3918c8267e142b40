"""Stand-ins for time and I/O. They decide nothing."""

import heapq
from itertools import count

from sortedcontainers import SortedDict

START = 1_800_000_000.0


class Call:
    __slots__ = ("arguments", "function")

    def __init__(self, function, arguments):
        self.function, self.arguments = function, arguments

    def cancel(self):
        self.function = None

    def __call__(self):
        if self.function:
            self.function(*self.arguments)


class Clock:
    def __init__(self):
        self.now = START
        self._calls = []
        self._order = count()

    def later(self, seconds, function, *arguments):
        heapq.heappush(
            self._calls, (self.now + max(seconds, 0), next(self._order), function, arguments)
        )

    def run(self, seconds):
        end, calls = self.now + seconds, self._calls
        while calls and calls[0][0] <= end:
            self.now, _, function, arguments = heapq.heappop(calls)
            function(*arguments)
        self.now = end


class Wait:
    """Await it in a worker's task. The worker may crash or freeze here."""

    def __init__(self, seconds=0.002):
        self.seconds = seconds

    def __await__(self):
        yield self.seconds


class MemoryDisk:
    """The interface of `Disk`."""

    def __init__(self):
        self.rows = SortedDict()
        self.get, self.put = self.rows.get, self.rows.__setitem__

    def get_many(self, keys):
        return [self.rows.get(key) for key in keys]

    def scan(self, start, stop, *, reverse=False):
        return ((k, self.rows[k]) for k in self.rows.irange(start, stop, (True, False), reverse))

    def delete(self, key):
        self.rows.pop(key, None)

    def delete_range(self, start, stop):
        for key in list(self.rows.irange(start, stop, (True, False))):
            del self.rows[key]

    async def write(self, changes, prefix=b""):
        await Wait()
        for key, value in changes:
            if value is None:
                self.delete(prefix + key)
            else:
                self.put(prefix + key, value)
