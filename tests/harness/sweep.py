"""Fails the first call of a kind, then the second, and so on until a run meets no fault."""

import re
import time
from collections.abc import Callable, Iterator
from http.client import HTTPException
from typing import TypeVar

from harness.client import ApiError
from harness.faults import ALLOCATION, Faults
from harness.server import StartError

Result = TypeVar("Result")

_NO_MEMORY = "(?s)exit status [12]:.*memory"  # It is 2 while the flags are read.
_DISK_FAILURE = "(?s)exit status 1:.*Input/output error"


class Sweep:
    """Iterating gives a name for each run, in which `attempt` is called once."""

    def __init__(self, faults: Faults, kind: int, least: int, step: int = 1) -> None:
        self.faults, self.kind, self.least, self.step = faults, kind, least, step
        self.nth = self.failure_count = 0
        self.has_fired = True
        self.last_refusal = ""

    def __iter__(self) -> Iterator[str]:
        while self.has_fired:
            self.nth += self.step
            yield f"run-{self.nth}"
        assert self.failure_count >= self.least, f"only {self.failure_count} faults reached kiln"

    def attempt(self, action: Callable[..., Result], *arguments: object) -> list[Result]:
        """Returns the result in a list, or an empty one after a failure that clients retry."""
        self.faults.arm(self.kind, self.nth)
        try:
            return [action(*arguments)]
        except ApiError as refusal:
            assert refusal.status == 503, f"fault {self.nth}: {refusal}"
            self.last_refusal = str(refusal)
        except (ConnectionError, HTTPException):
            assert self.kind == ALLOCATION
        except StartError as refusal:
            cause = _NO_MEMORY if self.kind == ALLOCATION else _DISK_FAILURE
            assert re.match(cause, str(refusal)), f"fault {self.nth}: {refusal}"
        finally:
            self.has_fired = self.faults.disarm(self.kind)
        assert self.has_fired, "it failed by itself"
        self.failure_count += 1
        return []


def until_taken(action: Callable[..., Result], *arguments: object) -> Result:
    """After a failed commit, writes are refused for a second."""
    for _ in range(10_000):
        try:
            return action(*arguments)
        except ApiError as refusal:
            assert refusal.status == 503
            time.sleep(0.005)
    raise AssertionError("kiln did not recover")
