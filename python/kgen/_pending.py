"""Handles on runs and compilations that go on in the background."""

import ctypes
import math
import time
import weakref
from collections.abc import Callable
from typing import Generic, Literal, TypeVar

from . import _library
from ._errors import CancelledError
from ._library import check

T = TypeVar("T")
Status = Literal["queued", "running", "done", "failed", "cancelled"]

_STATUSES: tuple[Status, ...] = ("queued", "running", "done", "failed", "cancelled")
# Python sees Ctrl-C only between two waits.
_LONGEST_WAIT = 0.1


class Pending(Generic[T]):
    """Work that may not have ended yet. Dropping the handle does not stop it."""

    def __init__(self, handle: ctypes.c_void_p, finish: Callable[[], T], refusal: Exception | None = None) -> None:
        self._library = _library.load()
        self._handle, self._finish, self._refusal = handle, finish, refusal
        weakref.finalize(self, self._library.kgen_pending_destroy, handle).atexit = False

    @property
    def status(self) -> Status:
        return self._wait_once(0)

    def done(self) -> bool:
        """Whether it has ended, in any way."""
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for the end, and says whether it came within `timeout` seconds."""
        end = math.inf if timeout is None else time.monotonic() + timeout
        while self._wait_once(min(end - time.monotonic(), _LONGEST_WAIT)) in ("queued", "running"):
            if not time.monotonic() < end:
                return False
        return True

    def cancel(self) -> bool:
        """Whether it is cancelled now. A run can be until it starts, and a compilation until it ends."""
        return bool(self._library.kgen_pending_cancel(self._handle))

    def result(self, timeout: float | None = None) -> T:
        """Waits for the result, or raises what went wrong."""
        self._get(timeout)
        return self._finish()

    def _wait_once(self, seconds: float) -> Status:
        progress: int = self._library.kgen_pending_wait(self._handle, seconds)
        return _STATUSES[progress]

    def _get(self, timeout: float | None) -> float:
        if not self.wait(timeout):
            raise TimeoutError(f"the work is still {self.status} after {timeout} s")
        if self.status == "cancelled":
            raise CancelledError("the work was cancelled")
        if self._refusal:
            raise self._refusal
        seconds = ctypes.c_double()
        check(self._library.kgen_pending_get(self._handle, seconds))
        return seconds.value
