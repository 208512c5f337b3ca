"""Pooling over windows of the last dimensions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..expressions import Expr, Number, all_of, call, flatten, is_within, scale, unflatten
from ..lowering import Op, UnsupportedError, lowers
from ..sizes import Size, divide, multiply
from ..tensors import Factors, Loops, Tensor, keep_factors, whole
from .products import per_dimension

# The place that a tap of a window reads along one dimension, and whether it counts.
Tap = Callable[[Expr, Expr], tuple[Expr, Expr]]


class _Windows:
    def __init__(self, op: Op, x: Tensor, sizes: Sequence[Size], taps: Sequence[Tap]) -> None:
        self.op, self.x, self.sizes, self.taps = op, x, sizes, taps
        self.first = x.rank - len(sizes)
        self.factors: Factors = (*keep_factors(x, op.shape)[: self.first], *whole(op.shape[self.first :]))

    def locate(self, at: Sequence[Expr], offsets: Sequence[Expr]) -> tuple[list[Expr], Expr]:
        found = [tap(pixel, offset) for tap, pixel, offset in zip(self.taps, at[self.first :], offsets)]
        return [*at[: self.first], *(index for index, _ in found)], all_of(counts for _, counts in found)

    def reduce(self, combiner: str, at: Sequence[Expr], fill: Number) -> Expr:
        loops = Loops()
        offsets = [loops.over(size, letter=letter) for size, letter in zip(self.sizes, "trs"[-len(self.sizes) :])]
        place, condition = self.locate(at, offsets)
        if combiner == "argmax":
            condition = all_of([condition, *map(is_within, place, self.x.shape)])
        return loops.reduce(combiner, self.x.pad_at(place, fill), condition)

    def define(self, element: Callable[[Sequence[Expr]], Expr], **options: Any) -> Tensor:
        return self.op.define(element, self.factors, letters="nc" + "opq"[-len(self.sizes) :], **options)

    def find_maxima(self) -> list[Tensor]:
        """The values, and their positions in the plane."""
        dtype = self.x.dtype
        least = Number(-math.inf if dtype.is_floating_point else torch.iinfo(dtype).min)
        taps = self.define(lambda at: self.reduce("argmax", at, least), name="tap", dtype=torch.int64)

        def find_position(at: Sequence[Expr]) -> Expr:
            place, _ = self.locate(at, unflatten(taps.at(at), self.sizes))
            return flatten(place[self.first :], self.x.shape[self.first :])

        values = self.define(lambda at: self.reduce("max", at, least), name="pool")
        return [values, self.define(find_position, name="position", dtype=torch.int64)]


def _get_rank(op: Op) -> int:
    return 2 if "2d" in op.name else 3


def _slide(op: Op, x: Tensor, *options: Any) -> tuple[_Windows, list[tuple[Size, ...]]]:
    """Windows of one size, and for each dimension that size, the stride, the padding and the dilation."""
    size, stride, *others = options
    dims = list(zip(*(per_dimension(each, _get_rank(op)) for each in (size, stride or size, *others))))

    def make_tap(_: Size, stride: Size, padding: Size, gap: Size) -> Tap:
        return lambda pixel, offset: (scale(pixel, stride) + scale(offset, gap) - padding, Number(True))

    return _Windows(op, x, [dim[0] for dim in dims], [make_tap(*dim) for dim in dims]), dims


@lowers("max_pool2d_with_indices", "max_pool3d_with_indices")
def _max_pool(
    op: Op, x: Tensor, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> list[Tensor]:
    return _slide(op, x, size, stride, padding, dilation)[0].find_maxima()


@lowers("avg_pool2d", "avg_pool3d")
def _average_pool(
    op: Op,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    if not x.dtype.is_floating_point:
        raise UnsupportedError("it averages integers")
    windows, dims = _slide(op, x, size, stride, padding, 1)

    def count(at: Sequence[Expr]) -> Expr:
        total: Expr = Number(1)
        for pixel, length, (size, stride, padding, _) in zip(at[windows.first :], x.shape[windows.first :], dims):
            start, margin = pixel * stride - padding, padding if counts_padding else 0
            total *= call("min", start + size, length + margin) - call("max", start, -margin)
        return total

    is_even = counts_padding and not ceil_mode
    divisor = divisor or (multiply(windows.sizes) if is_even else None)
    return windows.define(lambda at: windows.reduce("sum", at, Number(0)) / (divisor or count(at)), name="pool")


def _adapt(op: Op, x: Tensor) -> _Windows:
    """Windows from `floor(i * length / count)` to `ceil((i + 1) * length / count)`."""

    def describe(length: Size, count: Size) -> tuple[Size, Tap]:
        if (size := divide(length, count)) is not None:
            return size, lambda pixel, offset: (pixel * size + offset, Number(True))
        if not isinstance(length, int) or not isinstance(count, int):
            raise UnsupportedError("its windows change with the shape")

        def tap(pixel: Expr, offset: Expr) -> tuple[Expr, Expr]:
            index = pixel * length // count + offset
            return index, call("<", index * count, (pixel + 1) * length)

        return max(-(-(i + 1) * length // count) - i * length // count for i in range(count)), tap

    rank = _get_rank(op)
    sizes, taps = zip(*map(describe, x.shape[-rank:], op.shape[-rank:]))
    return _Windows(op, x, sizes, taps)


@lowers("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_average_pool(op: Op, x: Tensor, _: Any) -> Tensor:
    windows = _adapt(op, x)
    return windows.define(lambda at: windows.reduce("mean", at, Number(0)), name="pool")


@lowers("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max_pool(op: Op, x: Tensor, _: Any) -> list[Tensor]:
    return _adapt(op, x).find_maxima()
