"""Limits on the requests that slow lanes have in flight, for each customer and for the worker."""

from collections import Counter
from collections.abc import Callable

Waiter = Callable[[float], None]
_WORKER = ""
"""No customer has this id."""


class Budgets:
    """A lane's first request may overdraw a budget up to twice, so that the busy starve nobody."""

    def __init__(self, customer_slots: int, worker_slots: int) -> None:
        self._customer_slots = customer_slots
        self._worker_slots = worker_slots
        self._used: Counter[str] = Counter()
        self._waiting: dict[str, dict[Waiter, None]] = {}

    @property
    def used(self) -> int:
        return self._used[_WORKER]

    def admits(self, customer_id: str, first: bool, waiter: Waiter) -> bool:
        """If not, the waiter is called in its turn, with the time."""
        for budget in (customer_id, _WORKER):
            if self._used[budget] >= self._limit(budget) * (2 if first else 1):
                self._waiting.setdefault(budget, {})[waiter] = None
                return False
        return True

    def charge(self, customer_id: str) -> None:
        self._used[customer_id] += 1
        self._used[_WORKER] += 1

    def release(self, customer_id: str, now: float) -> None:
        self._used[_WORKER] -= 1
        self._used[customer_id] -= 1
        if not self._used[customer_id]:
            del self._used[customer_id]
        for budget in (customer_id, _WORKER):
            while waiting := self._waiting.get(budget):
                waiter = next(iter(waiting))
                del waiting[waiter]
                waiter(now)
                if self._used[budget] >= self._limit(budget):
                    break
            else:
                self._waiting.pop(budget, None)

    def _limit(self, budget: str) -> int:
        return self._worker_slots if budget == _WORKER else self._customer_slots
