"""Back-off for faults of the machine: a pull, a download, an install."""

from collections.abc import Callable
from typing import TypeVar

Outcome = TypeVar("Outcome")


class Passing(Exception):
    """A fault that may be gone in a moment."""


def patiently(action: Callable[[], Outcome]) -> Outcome:
    """Try up to three times while the action raises `Passing`."""
    import tenacity

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Passing),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(multiplier=0.5),
        reraise=True,
    )
    return retrying(action)
