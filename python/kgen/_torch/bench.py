"""Compares an operator with PyTorch code, in results and in time."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import BadInputError
from .._operator import Operator, compile
from .export import Imported
from .precision import full_precision

# Twice what KGen promises against float64, since PyTorch's results are rounded too.
_TOLERANCES = {
    torch.float64: 2e-11,
    torch.float32: 2e-4,
    torch.float16: 2**-8,
    torch.bfloat16: 2**-5,
    torch.float8_e4m3fn: 2**-3,
    torch.float8_e5m2: 2**-2,
}
_ROUNDS = 7
_SECONDS_A_ROUND = 0.02


@dataclass(frozen=True)
class Comparison:
    #: The largest `|got - want| / (|want| + rms)`. It is infinite if integers, infinities or NaN differ.
    error: float
    tolerance: float
    seconds: float
    torch_seconds: float

    @property
    def matches(self) -> bool:
        return self.error <= self.tolerance

    @property
    def speedup(self) -> float:
        return self.torch_seconds / self.seconds

    def __str__(self) -> str:
        return (
            f"{'right' if self.matches else 'WRONG'}: the error is {self.error:.1e} of at most {self.tolerance:.1e}\n"
            f"KGen {self.seconds * 1e6:.1f} us, PyTorch {self.torch_seconds * 1e6:.1f} us: {self.speedup:.2f}×"
        )


def _find_error(got: torch.Tensor, want: torch.Tensor) -> float:
    if not want.is_floating_point():
        return 0.0 if torch.equal(got, want) else math.inf
    # Pieces keep the copies in float64 small.
    pieces = list(zip(torch.split(got.flatten(), 2**24), torch.split(want.flatten(), 2**24)))
    squares = sum(float(piece.double().nan_to_num(0, 0, 0).square().sum()) for _, piece in pieces)
    rms, worst = math.sqrt(squares / max(want.numel(), 1)), 0.0
    for a, b in ((a.double(), b.double()) for a, b in pieces if b.numel()):
        errors = ((a - b).abs() / (b.abs() + rms)).nan_to_num(math.inf, math.inf)
        worst = max(worst, float(errors.masked_fill((a == b) | (a.isnan() & b.isnan()), 0).max()))
    return worst


def _run_on_copies(function: Callable[..., Any], inputs: Sequence[Any], state: Sequence[Any]) -> list[torch.Tensor]:
    """The new tensors that a call gives, and then its inputs, which it may have updated."""
    copies = tree_map_only(torch.Tensor, torch.clone, inputs)
    given = [leaf for leaf in tree_leaves(copies) if isinstance(leaf, torch.Tensor)]
    results = [leaf for leaf in tree_leaves(function(*copies)) if isinstance(leaf, torch.Tensor)]
    return [result for result in results if not any(result is each for each in (*given, *state))] + given


@contextlib.contextmanager
def _restoring(tensors: Sequence[torch.Tensor]) -> Iterator[None]:
    saved = [tensor.clone() for tensor in tensors]
    try:
        yield
    finally:
        for tensor, old in zip(tensors, saved):
            tensor.copy_(old)


def _time(run: Callable[[], Any], count: int, devices: set[torch.device]) -> float:
    for device in devices:
        torch.cuda.synchronize(device)
    start = time.perf_counter()
    for _ in range(count):
        run()
    for device in devices:
        torch.cuda.synchronize(device)
    return (time.perf_counter() - start) / count


def _time_in_turns(runs: Sequence[Callable[[], Any]], devices: set[torch.device]) -> list[float]:
    counts = [math.ceil(_SECONDS_A_ROUND / min(_time(run, 1, devices) for _ in range(2))) for run in runs]
    rounds = [[_time(run, count, devices) for run, count in zip(runs, counts)] for _ in range(_ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds)]


def bench(
    op: Callable[..., Any] | Mapping[str, Any],
    torch_fn: Callable[..., Any],
    inputs: Sequence[Any],
    *,
    tolerance: float | None = None,
) -> Comparison:
    """Runs an operator or a definition beside PyTorch code, on copies of the inputs.

    Beside a module, an operator gets the module's parameters and buffers as further arguments.
    """
    inputs = (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs)
    module = torch_fn if isinstance(torch_fn, torch.nn.Module) else torch.nn.Module()
    buffers = list(module.buffers())
    state = [*module.parameters(), *buffers]
    function = op.compile() if isinstance(op, Imported) else compile(op) if isinstance(op, Mapping) else op
    further = state if isinstance(function, Operator) else []

    def run(*arguments: Any) -> Any:
        return function(*arguments, *further)

    with torch.no_grad():
        with _restoring(buffers):
            got = _run_on_copies(run, inputs, state) + [buffer.clone() for buffer in buffers]
        with _restoring(buffers), full_precision():
            want = _run_on_copies(torch_fn, inputs, state) + [buffer.clone() for buffer in buffers]
        described = [[f"{each.dtype}{list(each.shape)}" for each in side] for side in (got, want)]
        if described[0] != described[1]:
            given = sum(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(inputs)) + len(buffers)
            ours, theirs = (", ".join(side[: len(side) - given]) or "nothing" for side in described)
            raise BadInputError(f"the operator gives {ours}, but the PyTorch code gives {theirs}")
        error = max(map(_find_error, got, want), default=0.0)
        # Float8 inputs are exact, so only a result of that type loosens the comparison.
        dtypes = [each.dtype for at, each in enumerate(want) if each.itemsize > 1 or at == 0]
        tolerance = (
            max((_TOLERANCES.get(dtype, 0.0) for dtype in dtypes), default=0.0) if tolerance is None else tolerance
        )
        devices = {each.device for each in want if each.is_cuda}
        del got, want
        with _restoring(buffers):
            copies = tree_map_only(torch.Tensor, torch.clone, inputs)
            seconds, torch_seconds = _time_in_turns([partial(run, *copies), partial(torch_fn, *copies)], devices)
    return Comparison(error, tolerance, seconds, torch_seconds)
