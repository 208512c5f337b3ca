"""Runs operators without blocking, in batches, and under a stopwatch."""

import copy
import ctypes
import operator
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from . import _library
from ._call import Call, choose_device, get_stream
from ._errors import BadInputError, Error
from ._library import check, read_fields
from ._operator import Argument, Operator
from ._pending import Pending


@dataclass(frozen=True)
class Profile:
    """The seconds of one run, and the rates at the mean."""

    mean: float
    min: float
    max: float
    deviation: float
    bytes_per_second: float
    flops_per_second: float


@dataclass(frozen=True)
class Statistics:
    """Counts of calls, and the seconds of those that succeeded."""

    succeeded: int
    failed: int
    cancelled: int
    total: float
    min: float
    max: float


class Execution(Pending[Any]):
    """One run, whose result is what a call of its operator would give."""

    def __init__(self, handle: ctypes.c_void_p, call: Call | Exception) -> None:
        if isinstance(call, Call):
            super().__init__(handle, lambda: call.result)
        else:
            super().__init__(handle, lambda: None, call)
        self._owners: tuple[Executor, Execution] | None = None

    def _hand_out(self, executor: "Executor") -> "Execution":
        """A handle that keeps the executor open. The executor's own must not, or it would never be collected."""
        handle = copy.copy(self)
        handle._owners = executor, self
        return handle

    @property
    def seconds(self) -> float:
        """Waits for the run, and gives its time by the device's clock."""
        return self._get(None)


class Executor:
    """Does its work in the order of submission, each piece after what is on PyTorch's current stream by then."""

    def __init__(self, device: torch.device | str | None = None, *, streams: int = 4) -> None:
        self.device = choose_device(device)
        self._library = _library.load()
        self._open = ctypes.c_void_p()
        check(self._library.kgen_executor_create(_library.get_ordinal(self.device), _clamp(streams), self._open))
        # Holds the tensors of runs whose handles have been dropped.
        self._under_way: deque[Execution] = deque()
        self._lock = threading.RLock()
        self._finalizer = weakref.finalize(self, _destroy, self._open, self._under_way)

    def execute(self, op: Operator, *arguments: Argument, out: Any = None) -> Any:
        """Like a call of `op`, but waits for it, and so reports a fault."""
        return self.submit(op, *arguments, out=out).result()

    def submit(self, op: Operator, *arguments: Argument, out: Any = None) -> Execution:
        """Does not wait for the run. It does compile, if the shapes are new."""
        return self._submit([Call(self.device, op, arguments, out)], 0)[0]

    def batch(
        self,
        calls: Iterable[tuple[Operator, Sequence[Argument]]],
        *,
        concurrent: bool = False,
        stop_at_error: bool = True,
    ) -> list[Execution]:
        """Submits pairs of an operator and its arguments. An item's error, of any kind, is that item's result."""

        def prepare(op: Operator, arguments: Sequence[Argument]) -> Call | Exception:
            try:
                return Call(self.device, op, arguments)
            except (Error, TypeError) as error:
                return error

        flags = _library.BATCH_CONCURRENT * bool(concurrent) + _library.BATCH_STOP_AT_ERROR * bool(stop_at_error)
        return self._submit([prepare(op, arguments) for op, arguments in calls], flags)

    def profile(self, op: Operator, *arguments: Argument, iterations: int = 100) -> Profile:
        """Runs once to warm up, and then times each of `iterations` runs."""
        call, cost, profile = Call(self.device, op, arguments), op._get_cost(arguments), _library.Profile()
        call.announce()
        with self._lock:
            stream = get_stream(self.device)
            check(
                self._library.kgen_executor_profile(
                    self._handle, call.handle, _clamp(iterations), cost, stream, profile
                )
            )
        return Profile(**read_fields(profile))

    def statistics(self) -> Statistics:
        statistics = _library.ExecutorStatistics()
        with self._lock:
            self._library.kgen_executor_get_statistics(self._handle, statistics)
        return Statistics(**read_fields(statistics))

    def reset_statistics(self) -> None:
        with self._lock:
            self._library.kgen_executor_reset_statistics(self._handle)

    def close(self) -> None:
        """Cancels what has not started, and waits for the rest. So do garbage collection and the process's exit."""
        with self._lock:
            self._finalizer()

    def __enter__(self) -> "Executor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _handle(self) -> ctypes.c_void_p:
        if not self._finalizer.alive:
            raise BadInputError("the executor is closed")
        return self._open

    def _submit(self, calls: Sequence[Call | Exception], flags: int) -> list[Execution]:
        array = ctypes.c_void_p * len(calls)
        given, handles = array(), array()
        for position, call in enumerate(calls):
            if isinstance(call, Call):
                given[position] = call.handle
                call.announce()
        with self._lock:
            stream = get_stream(self.device)
            check(self._library.kgen_executor_submit(self._handle, given, len(calls), flags, stream, handles))
            executions = [Execution(ctypes.c_void_p(handle), call) for handle, call in zip(handles, calls)]
            while self._under_way and self._under_way[0].done():
                self._under_way.popleft()
            self._under_way.extend(executions)
        return [execution._hand_out(self) for execution in executions]


def _destroy(handle: ctypes.c_void_p, under_way: deque[Execution]) -> None:
    _library.load().kgen_executor_destroy(handle)
    under_way.clear()


def _clamp(count: int) -> int:
    """ctypes would wrap a huge count around, perhaps to a valid one."""
    return max(-(2**63), min(operator.index(count), 2**63 - 1))
