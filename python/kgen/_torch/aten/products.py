"""Matrix products and convolutions."""

from collections.abc import Sequence
from typing import Any

import torch

from ..expressions import ZERO, Expr, Number, all_of, call, scale
from ..lowering import Op, UnsupportedError, lowers
from ..sizes import Size, divide
from ..tensors import HALVES, Factors, Loops, Tensor, share_factors, whole
from ..tidy import WIDENED, as_computed
from .pointwise import times, wrap


def _mark_widened(value: Expr, own: Tensor, other: Tensor) -> Expr:
    # Rounded to float16, the other operand could overflow.
    if own.source_dtype == torch.float16 and not other.is_weights:
        return as_computed(value)
    return call(WIDENED, value) if own.source_dtype in HALVES else value


def multiply(a: Tensor, b: Tensor, left: Expr, right: Expr, may_use_tf32: bool) -> Expr:
    """The product of an element of `a` and one of `b`, at the precision that PyTorch would use."""
    if a.dtype != torch.float32 or all(tensor.source_dtype in HALVES for tensor in (a, b)):
        return left * right
    left, right = _mark_widened(left, a, b), _mark_widened(right, b, a)
    return call("tfloat32", left) * call("tfloat32", right) if may_use_tf32 else left * right


def _sum_products(op: Op, a: Tensor, b: Tensor, at: Sequence[Expr]) -> Expr:
    *batch, row, column = at
    loops = Loops()
    inner = loops.over(*max(a.factors[-1], b.factors[-2], key=len), letter="k")
    term = multiply(a, b, a.at([*batch, row, inner]), b.at([*batch, inner, column]), op.tf32.products)
    return loops.reduce("sum", term, is_product=True)


def _find_factors(op: Op, a: Tensor, b: Tensor) -> Factors:
    return (*share_factors(op.shape, [a, b])[:-2], a.factors[-2], b.factors[-1])


@lowers("mm.default", "bmm.default", "mm.dtype", "bmm.dtype", "_int_mm")
def _product(op: Op, a: Tensor, b: Tensor, *_: Any) -> Tensor:
    def element(at: Sequence[Expr]) -> Expr:
        return wrap(_sum_products(op, a, b, at), op.dtype)

    return op.define(element, _find_factors(op, a, b), name="product", letters="bmn")


@lowers("addmm.default", "baddbmm.default")
def _product_and_bias(op: Op, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    def element(at: Sequence[Expr]) -> Expr:
        total = times(_sum_products(op, a, b, at), alpha)
        return wrap(total if beta == 0 else total + times(bias.broadcast_at(at), beta), op.dtype)

    return op.define(element, _find_factors(op, a, b), name="linear", letters="bmn")


@lowers("_scaled_mm")
def _scaled_product(
    op: Op, a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Tensor | None = None, *others: Any
) -> Tensor:
    scales_fit = a_scale.shape in ((), (1,), (1, 1), (op.shape[0], 1))
    if not scales_fit or b_scale.shape not in ((), (1,), (1, 1), (1, op.shape[1])) or any(others[:1]):
        raise UnsupportedError("it has scales of blocks, or of its result")

    def element(at: Sequence[Expr]) -> Expr:
        total = _sum_products(op, a, b, at) * a_scale.broadcast_at(at) * b_scale.broadcast_at(at)
        return total if bias is None else total + bias.broadcast_at(at)

    return op.define(element, _find_factors(op, a, b), name="product", letters="mn")


@lowers("_trilinear")
def _trilinear(op: Op, a: Tensor, b: Tensor, c: Tensor, *options: Any) -> Tensor:
    """Behind `bilinear`. Its lists give the dimensions that each operand lacks, and then those to sum over."""
    *lacking, summed = options[:4]
    dims = range(a.rank + len(lacking[0]))
    operands = [(each, [dim for dim in dims if dim not in own]) for each, own in zip((a, b, c), lacking)]
    sizes = {dim: size for each, own in operands for dim, size in zip(own, each.shape) if size != 1}

    def element(at: Sequence[Expr]) -> Expr:
        loops, kept = Loops(), iter(at)
        place = [loops.over(sizes.get(dim, 1)) if dim in summed else next(kept) for dim in dims]
        x, y, z = (each.broadcast_at([place[dim] for dim in own]) for each, own in operands)
        return loops.reduce("sum", x * y * z, is_product=True)

    return op.define(element, name="product")


def per_dimension(values: Size | Sequence[Size], rank: int) -> list[Size]:
    """One number may stand for all the dimensions."""
    listed = list(values) if isinstance(values, Sequence) else [values]
    return listed * rank if len(listed) == 1 else listed


class _Convolution:
    def __init__(self, op: Op, rank: int, stride: Any, padding: Any, dilation: Any, groups: int) -> None:
        self.op, self.groups = op, groups
        self.windows = list(zip(*(per_dimension(each, rank - 2) for each in (stride, padding, dilation))))

    def _start(self, loops: Loops, x: Tensor, channel: Expr, count: Size) -> tuple[Expr, Expr]:
        """Loops over the channels of `x` that an output's channel takes: within their group, and among all."""
        width = divide(x.shape[1], self.groups)
        inner = loops.over(*(x.factors[1] if self.groups == 1 else [width]), letter="c")
        for var in loops.vars:
            var.is_minor = True
        return inner, channel // divide(count, self.groups) * width + inner

    def _add_taps(self, loops: Loops, weight: Tensor) -> list[Expr]:
        return [loops.over(size, letter=letter) for size, letter in zip(weight.shape[2:], "trs"[5 - weight.rank :])]

    def _multiply(self, x: Tensor, place: Sequence[Expr], other: Tensor, other_place: Sequence[Expr]) -> Expr:
        return multiply(x, other, x.pad_at(place, Number(0)), other.at(other_place), self.op.tf32.convolutions)

    def _slide(self, pixels: Sequence[Expr], taps: Sequence[Expr]) -> list[Expr]:
        steps = zip(pixels, taps, self.windows)
        return [scale(pixel, stride) + scale(tap, gap) - padding for pixel, tap, (stride, padding, gap) in steps]

    def gather(self, x: Tensor, weight: Tensor, at: Sequence[Expr]) -> Expr:
        loops = Loops()
        inner, channel = self._start(loops, x, at[1], weight.shape[0])
        taps = self._add_taps(loops, weight)
        term = self._multiply(x, [at[0], channel, *self._slide(at[2:], taps)], weight, [at[1], inner, *taps])
        return loops.reduce("sum", term, is_product=True)

    def spread(self, x: Tensor, weight: Tensor, at: Sequence[Expr]) -> Expr:
        """The transposed convolution, in which only some taps fall on a pixel."""
        loops = Loops()
        _, channel = self._start(loops, x, at[1], weight.shape[1] * self.groups)
        taps = self._add_taps(loops, weight)
        steps = [
            (p + padding - scale(r, gap), stride) for p, r, (stride, padding, gap) in zip(at[2:], taps, self.windows)
        ]
        place = [at[0], channel, *(position // stride for position, stride in steps)]
        term = self._multiply(x, place, weight, [channel, at[1] % weight.shape[1], *taps])
        condition = all_of(call("==", position % stride, ZERO) for position, stride in steps)
        return loops.reduce("sum", term, condition, is_product=True)


@lowers("convolution")
def _convolve(
    op: Op,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
) -> Tensor:
    convolution = _Convolution(op, weight.rank, stride, padding, dilation, groups)

    def element(at: Sequence[Expr]) -> Expr:
        total = (convolution.spread if transposed else convolution.gather)(x, weight, at)
        return wrap(total if bias is None else total + bias.at(at[1:2]), op.dtype)

    letters = "nk" + "opq"[5 - x.rank :]
    return op.define(element, (x.factors[0], *whole(op.shape[1:])), name="conv", letters=letters)
