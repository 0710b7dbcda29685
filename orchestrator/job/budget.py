"""How much more a job may try."""

import time

from orchestrator.recipe import Budget

# A fast converter gets a fixed time, and a slow one a multiple of what it takes.
_DEFAULT_SECONDS = 600
_DEFAULT_FIRST_ATTEMPTS = 6


class OutOfBudget(Exception):
    """The message names the budget's key."""


class Spending:
    def __init__(self, budget: Budget) -> None:
        self._budget, self._started = budget, time.monotonic()
        self._seconds = budget.seconds
        self.attempts = self.probes = 0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def require_attempt(self) -> None:
        if self.attempts >= self._budget.attempts:
            raise OutOfBudget("attempts")
        if self.attempts:
            self._seconds = self._seconds or max(_DEFAULT_SECONDS, _DEFAULT_FIRST_ATTEMPTS * self.elapsed)
            if self.elapsed > self._seconds:
                raise OutOfBudget("seconds")

    @property
    def has_probes(self) -> bool:
        return self.probes < self._budget.probes

    def start_probe(self) -> None:
        self.require_attempt()  # or what it finds would be of no use
        if not self.has_probes:
            raise OutOfBudget("probes")
        self.probes += 1
