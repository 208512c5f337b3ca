"""Reductions, softmax, scans and sorts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..expressions import ZERO, Call, Expr, Read, Sum, call, map_children, select, to_expr, walk
from ..lowering import Op, UnsupportedError, lowers
from ..program import Statement
from ..sizes import Size, multiply
from ..tensors import HALVES, Loops, Tensor, cast, keep_factors, put, whole
from ..tidy import as_computed
from .pointwise import wrap
from .views import reshape

Dims = int | Sequence[int] | None


class Rows:
    """A tensor as rows that run along some dimensions. A value for each row has those as dimensions of 1."""

    def __init__(self, op: Op, x: Tensor, dims: Dims) -> None:
        listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
        self.op, self.x = op, x
        self.dims = sorted(dim % x.rank for dim in listed if x.rank)
        self.shape = [1 if dim in self.dims else size for dim, size in enumerate(x.shape)]
        self.factors = keep_factors(x, self.shape)
        self.length: Size = multiply(x.shape[dim] for dim in self.dims)

    def reduce(self, combiner: str, at: Sequence[Expr], term: Callable[[Sequence[Expr]], Expr] | None = None) -> Expr:
        """Combines the row through `at`, or `term` of each of its places."""
        loops = Loops()
        place = [loops.over(*self.x.factors[dim]) if dim in self.dims else index for dim, index in enumerate(at)]
        return loops.reduce(combiner, (term or self.x.at)(place))

    def define_step(self, name: str, element: Callable[[Sequence[Expr]], Expr]) -> Tensor:
        return self.op.define_unrounded(element, self.factors, name=name, shape=self.shape)

    def define_result(self, element: Callable[[Sequence[Expr]], Expr], dtype: torch.dtype | None = None) -> Tensor:
        return reshape(self.op.define(element, self.factors, shape=self.shape, dtype=dtype), self.op.shape)

    def find_mean(self) -> Tensor:
        return self.define_step("mean", lambda at: self.reduce("mean", at))

    def find_variance(self, mean: Tensor, correction: Any, at: Sequence[Expr]) -> Expr:
        def square(place: Sequence[Expr]) -> Expr:
            return (self.x.at(place) - mean.broadcast_at(place)) ** 2

        if correction == 0:
            return self.reduce("mean", at, square)
        return self.reduce("sum", at, square) / call("max", self.length - correction, 0)


def _convert(op: Op, x: Tensor) -> Tensor:
    """Converts elements as a reduction's `dtype` does, where that changes them."""
    if x.dtype == op.dtype or torch.promote_types(x.dtype, op.dtype) == op.dtype != torch.float64:
        is_same_kind = x.dtype.is_floating_point == op.dtype.is_floating_point and x.dtype != torch.bool
        if is_same_kind or x.dtype == op.dtype:
            return x
    return replace(x, at=lambda at: cast(x.at(at), op.dtype))


def _reduce(op: Op, combiner: str, x: Tensor, dims: Dims) -> Tensor:
    rows = Rows(op, x, dims)
    return rows.define_result(lambda at: rows.reduce(combiner, at))


def _find_half_factors(op: Op, element: Expr) -> list[tuple[Statement, Read]]:
    """The 16-bit factors of a float32 product, and the statements that read them."""
    source = op.program.find_statement(element.buffer) if isinstance(element, Read) else None
    if not source or source.target.dtype != torch.float32 or not isinstance(body := source.body, Call):
        return []
    factors = [each for each in body.operands if isinstance(each, Read)] if body.name == "*" else []
    inner = [found for each in dict.fromkeys(factors) for found in _find_half_factors(op, each)]
    return inner + [(source, each) for each in factors if each.buffer.dtype in HALVES]


def _keep_float32(op: Op, x: Tensor) -> None:
    """KGen takes a sum of products as a contraction, whose other factors it would round to a lone 16-bit one."""
    match _find_half_factors(op, x.at([ZERO] * x.rank)):
        case [(statement, half)]:
            statement.body = map_children(statement.body, lambda each: as_computed(each) if each == half else each)


@lowers("sum", "prod", "mean", "prims.sum")
def _accumulate(op: Op, x: Tensor, dims: Dims = None, keepdim: bool = False, **options: Any) -> Tensor:
    _keep_float32(op, x)
    rows = Rows(op, _convert(op, x), dims)
    return rows.define_result(lambda at: wrap(rows.reduce(op.name, at), op.dtype))


@lowers("amax", "amin", "max.default", "min.default")
def _extreme(op: Op, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    combiner = op.name[-3:]
    return _reduce(op, {"max": "any", "min": "all"}[combiner] if x.dtype == torch.bool else combiner, x, dims)


@lowers("argmax", "argmin", "logsumexp")
def _reduce_by_name(op: Op, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return _reduce(op, op.name, x, dims)


@lowers("any", "all")
def _test(op: Op, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    if dims == []:
        return op.map(lambda value: cast(value, torch.bool), x)
    return _reduce(op, op.name, x, dims)


@lowers("max.dim", "min.dim")
def _extreme_and_position(op: Op, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    rows = Rows(op, x, dim)
    return [_extreme(op, x, dim), rows.define_result(lambda at: rows.reduce(f"arg{op.name}", at), torch.int64)]


@lowers("var_mean.correction")
def _variance_and_mean(
    op: Op, x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> list[Tensor]:
    rows = Rows(replace(op, name="variance"), x, dim)
    mean = rows.find_mean()
    variance = rows.define_result(lambda at: rows.find_variance(mean, 1 if correction is None else correction, at))
    return [variance, reshape(mean, op.shape)]


@lowers("var.correction")
def _variance(op: Op, x: Tensor, dim: Dims = None, **options: Any) -> Tensor:
    return _variance_and_mean(op, x, dim, **options)[0]


@lowers("linalg_vector_norm")
def _norm(op: Op, x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, **options: Any) -> Tensor:
    rows = Rows(replace(op, name="norm"), _convert(op, x), dim)

    def combine(combiner: str, term: Callable[[Expr], Expr], at: Sequence[Expr]) -> Expr:
        return rows.reduce(combiner, at, lambda place: term(rows.x.at(place)))

    def element(at: Sequence[Expr]) -> Expr:
        if order == 0:
            return combine("sum", lambda value: call("float", call("!=", value, 0)), at)
        if order == 2:
            return call("sqrt", combine("sum", lambda value: value**2, at))
        if combiner := {1: "sum", math.inf: "max", -math.inf: "min"}.get(order):
            return combine(combiner, lambda value: call("abs", value), at)
        return combine("sum", lambda value: call("abs", value) ** order, at) ** (1 / order)

    return rows.define_result(element)


@lowers("_softmax", "_safe_softmax", "_log_softmax")
def _softmax(op: Op, x: Tensor, dim: int, *_: Any) -> Tensor:
    x = _convert(op, x)
    rows = Rows(op, x, dim)
    top = rows.define_step("top", lambda at: rows.reduce("max", at))
    powers = op.define_unrounded(lambda at: call("exp", x.at(at) - top.broadcast_at(at)), x.factors, name="power")
    total = rows.define_step("total", lambda at: rows.reduce("sum", at, powers.at))
    if op.name == "log_softmax":
        return op.map(lambda value, top, total: value - top - call("log", total), x, top, total)

    def element(at: Sequence[Expr]) -> Expr:
        divisor = total.broadcast_at(at)
        if op.name == "softmax":
            return powers.at(at) / divisor
        return select(call("==", top.broadcast_at(at), -math.inf), 0.0, powers.at(at) / divisor)

    return replace(op.define_unrounded(element, x.factors), is_weights=True)


def _scan(op: Op, combiner: str, x: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    if x.rank == 0:
        return op.map(lambda value: value, x)

    def element(at: Sequence[Expr]) -> Expr:
        loops = Loops()
        index = loops.over(x.shape[dim])
        # A scan of a flipped tensor reads better, and faster, as one from the other end.
        sums = [node for node in walk(x.at(put(at, dim, index))) if isinstance(node, Sum)]
        if any((index, -1) in each.terms for each in sums):
            index = to_expr(x.shape[dim] - 1) - index
        total = loops.reduce(combiner, x.at(put(at, dim, index)), call("<=", index, at[dim]))
        return wrap(total, dtype)

    factors = list(x.factors)
    factors[dim] = whole(x.shape)[dim]
    return op.define(element, tuple(factors), dtype=dtype)


@lowers("cumsum", "cumprod", "logcumsumexp", "_logcumsumexp")
def _cumulate(op: Op, x: Tensor, dim: int, **options: Any) -> Tensor:
    return _scan(op, op.name.replace("cum", ""), _convert(op, x), dim, op.dtype)


@lowers("cummax", "cummin")
def _cumulate_extreme(op: Op, x: Tensor, dim: int) -> list[Tensor]:
    values = _scan(op, op.name[-3:], x, dim, op.dtype)
    if x.rank == 0:
        raise UnsupportedError("it has a tensor of rank 0")

    # PyTorch gives the last of equal elements, which is the last one that set the running value.
    def find_record(at: Sequence[Expr]) -> Expr:
        return select(call("or", call("==", x.at(at), values.at(at)), call("isnan", x.at(at))), at[dim], 0)

    records = op.define(find_record, values.factors, name="record", dtype=torch.int64)
    return [values, _scan(op, "max", records, dim, torch.int64)]


def _sort(op: Op, x: Tensor, dim: int, is_descending: bool) -> list[Tensor]:
    """The first elements in order, as many as the result has, and their positions."""
    if x.rank == 0:
        raise UnsupportedError("it has a tensor of rank 0")

    def find_position(at: Sequence[Expr]) -> Expr:
        loops = Loops()
        key = x.at(put(at, dim, loops.over(x.shape[dim])))
        # NaN sorts last either way, where PyTorch takes it as the largest value.
        if is_descending:
            key = select(call("isnan", key), -math.inf, -key) if x.dtype.is_floating_point else call("~", key)
        return call("[]", loops.reduce("argsort", key), at[dim])

    factors = list(x.factors)
    factors[dim] = (op.shape[dim],)
    positions = op.define(find_position, tuple(factors), name="order", dtype=torch.int64)
    return [op.define(lambda at: x.at(put(at, dim, positions.at(at))), positions.factors), positions]


@lowers("topk")
def _top(op: Op, x: Tensor, count: Size, dim: int = -1, largest: bool = True, is_sorted: bool = True) -> list[Tensor]:
    return _sort(op, x, dim, largest)


@lowers("sort.default")
def _sort_all(op: Op, x: Tensor, dim: int = -1, descending: bool = False) -> list[Tensor]:
    return _sort(op, x, dim, descending)


@lowers("sort.stable")
def _sort_stably(op: Op, x: Tensor, *, stable: Any, dim: int = -1, descending: bool = False) -> list[Tensor]:
    return _sort(op, x, dim, descending)
