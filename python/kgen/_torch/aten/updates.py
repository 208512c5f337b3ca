"""Operators that replace part of a tensor.

Each gives a formula for the whole new tensor, and beside it a `Patch`. Where the result is written back over an
input, the patch becomes a scatter, and the formula is never used.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..expressions import (
    Expr,
    Var,
    all_of,
    call,
    flatten,
    get_terms,
    is_index,
    is_within,
    scale,
    select,
    substitute,
    unflatten,
)
from ..lowering import Op, UnsupportedError, lowers
from ..program import is_same
from ..sizes import Size
from ..tensors import Loops, Patch, Tensor, cast, make_constant, put, whole
from .indexing import Indexing, select_along
from .pointwise import convert, times, wrap
from .views import expand, find_start, locate_diagonal, reshape


def _find_writers(patch: Patch, at: Sequence[Expr]) -> tuple[Loops, list[Expr], Expr]:
    """The indices of the values that may land on an element, the loops among those, and the condition that they do."""
    loops = Loops()
    indices = [loops.over(size) for size in patch.values.shape]
    solved: dict[Var, Expr] = {}
    equations = []
    for subscript, index in zip(patch.locate(indices), at):
        terms, offset = get_terms(subscript) if is_index(subscript) else ({}, 0)
        var = next(iter(terms)) if len(terms) == 1 else None
        if isinstance(var, Var) and var not in solved and isinstance(step := terms[var], int) and step > 0:
            solved[var] = (index - offset) // step
            equations += [is_within(solved[var], var.size), call("==", (index - offset) % step, 0)]
        else:
            equations.append(call("==", subscript, index))
    loops.vars = [var for var in loops.vars if var not in solved]
    return loops, [substitute(index, solved) for index in indices], substitute(all_of(equations), solved)


def _apply(op: Op, patch: Patch) -> Tensor:
    base, values = patch.base, patch.values

    def find_last_writer(at: Sequence[Expr]) -> Expr:
        loops, _, condition = _find_writers(patch, at)
        return loops.reduce("max", flatten(loops.vars, [var.size for var in loops.vars]), condition)

    last = op.define(find_last_writer, name="writer", dtype=torch.int64)

    def element(at: Sequence[Expr]) -> Expr:
        loops, indices, condition = _find_writers(patch, at)
        if patch.accumulates:
            return wrap(base.at(at) + loops.reduce("sum", values.at(indices), condition), op.dtype)
        if loops.vars:
            writer = dict(zip(loops.vars, unflatten(last.at(at), [var.size for var in loops.vars])))
            indices, condition = [substitute(index, writer) for index in indices], call(">=", last.at(at), 0)
        return select(condition, values.at(indices), base.at(at))

    return replace(op.define(element), patch=patch)


def _write_view(op: Op, base: Tensor, values: Tensor, locate: Any) -> Tensor:
    """Writes over a view. Values that are a patch of that same view make a smaller patch of the base."""
    if values.dtype != base.dtype:
        given = values
        values = Tensor(given.shape, base.dtype, lambda at: cast(given.at(at), base.dtype), given.factors)
    inner = values.patch
    if inner and is_same(inner.base, base.view(values.shape, locate)):
        return _apply(op, replace(inner, base=base, locate=lambda at: locate(inner.locate(at))))
    return _apply(op, Patch(base, values, locate))


@lowers("slice_scatter")
def _write_slice(
    op: Op, base: Tensor, values: Tensor, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1
) -> Tensor:
    if values.shape == base.shape:
        return convert(op, values)
    first = find_start(op, start, base.shape[dim])
    return _write_view(op, base, values, lambda at: put(at, dim, scale(at[dim], step) + first))


@lowers("select_scatter")
def _write_row(op: Op, base: Tensor, values: Tensor, dim: int, index: Size) -> Tensor:
    dim %= base.rank
    row = call("+", find_start(op, index, base.shape[dim]), 0)
    return _write_view(op, base, values, lambda at: [*at[:dim], row, *at[dim:]])


@lowers("diagonal_scatter")
def _write_diagonal(op: Op, base: Tensor, values: Tensor, offset: int = 0, first: int = 0, second: int = 1) -> Tensor:
    return _write_view(op, base, values, lambda at: locate_diagonal(at, offset, first, second))


def _write_indexed(op: Op, base: Tensor, indexing: Indexing, values: Tensor, accumulates: bool) -> Tensor:
    values = reshape(values, values.shape[max(values.rank - len(indexing.shape), 0) :])
    return _apply(op, Patch(base, expand(values, indexing.shape), indexing.locate, accumulates))


@lowers("index_put", "_unsafe_index_put")
def _index_put(
    op: Op, base: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulates: bool = False
) -> Tensor:
    *skipped, mask = indices
    if mask and mask.dtype == torch.bool and not any(skipped) and all(size == 1 for size in values.shape):
        mask = reshape(mask, mask.shape + (1,) * (base.rank - len(skipped) - mask.rank))
        return op.map(
            lambda old, new, chosen: select(chosen, old + new if accumulates else new, old),
            base,
            reshape(values, ()),
            mask,
        )
    return _write_indexed(op, base, Indexing(base, indices), values, accumulates)


@lowers("index_copy.default", "index_add.default")
def _write_along(op: Op, base: Tensor, dim: int, index: Tensor, values: Tensor, *, alpha: Any = 1) -> Tensor:
    if not base.rank or not values.rank:
        raise UnsupportedError("it has a tensor of rank 0")
    scaled = replace(values, at=lambda at: times(values.at(at), alpha), patch=None)
    return _write_indexed(op, base, select_along(base, dim, index), scaled, op.name == "index_add")


@lowers("scatter.src", "scatter.value", "scatter_add")
def _scatter(op: Op, base: Tensor, dim: int, index: Tensor, source: Any) -> Tensor:
    if base.rank != index.rank or not base.rank:
        raise UnsupportedError("it has a tensor of rank 0")
    element = source.at if isinstance(source, Tensor) else lambda _: make_constant(source, op.dtype)
    values = Tensor(index.shape, op.dtype, element, whole(index.shape))
    return _apply(op, Patch(base, values, lambda at: put(at, dim, index.at(at)), op.name == "scatter_add"))


@lowers("copy_")
def _update(op: Op, given: Tensor, values: Tensor, non_blocking: bool = False) -> Tensor:
    target = op.node.all_input_nodes[0]
    if target.op != "placeholder" and target.target is not op.node.target:
        raise UnsupportedError("it writes to a view")
    return op.program.update(given, values)
