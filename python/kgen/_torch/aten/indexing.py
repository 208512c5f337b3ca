"""Operators that read at subscripts from a tensor."""

from collections.abc import Sequence
from typing import Any

import torch

from ..expressions import Expr, call, select
from ..lowering import Op, UnsupportedError, lowers
from ..sizes import Size
from ..tensors import Factors, Tensor, put, share_factors
from .views import reshape


class Indexing:
    """NumPy's `x[:, a, b]`: from the indices of the selection to those of `x`."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None], *, may_wrap: bool = True) -> None:
        self._x, self._may_wrap = x, may_wrap
        self._indices = {dim: index for dim, index in enumerate(indices) if index is not None}
        if any(index.dtype in (torch.bool, torch.uint8) for index in self._indices.values()):
            raise UnsupportedError("its size depends on the values of a mask")
        dims, tensors = list(self._indices), list(self._indices.values())
        rank = max(index.rank for index in tensors)
        shape = [
            next((index.shape[dim] for index in tensors if index.rank >= -dim and index.shape[dim] != 1), 1)
            for dim in range(-rank, 0)
        ]
        # The dimensions of the index tensors come first, unless the dimensions that they replace are neighbours.
        first = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
        self._selected = slice(first, first + rank)
        kept = [dim for dim in range(x.rank) if dim not in dims]
        self.shape: list[Size] = [x.shape[dim] for dim in kept]
        self.shape[first:first] = shape
        factors = [x.factors[dim] for dim in kept]
        factors[first:first] = share_factors(shape, tensors)
        self.factors: Factors = tuple(factors)

    def locate(self, at: Sequence[Expr]) -> list[Expr]:
        others = iter([*at[: self._selected.start], *at[self._selected.stop :]])
        return [
            self._wrap(self._indices[dim].broadcast_at(at[self._selected]), size)
            if dim in self._indices
            else next(others)
            for dim, size in enumerate(self._x.shape)
        ]

    def _wrap(self, index: Expr, size: Size) -> Expr:
        return select(call("<", index, 0), index + size, index) if self._may_wrap else index


def _take(op: Op, x: Tensor, indexing: Indexing) -> Tensor:
    return op.define(lambda at: x.at(indexing.locate(at)), indexing.factors, shape=indexing.shape)


@lowers("index.Tensor", "_unsafe_index")
def _index(op: Op, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _take(op, x, Indexing(x, indices))


@lowers("embedding")
def _embedding(op: Op, table: Tensor, ids: Tensor, *_: Any) -> Tensor:
    return _take(op, table, Indexing(table, [ids], may_wrap=False))


def select_along(x: Tensor, dim: int, index: Tensor) -> Indexing:
    return Indexing(x, [None] * (dim % x.rank) + [reshape(index, index.shape or (1,))], may_wrap=False)


@lowers("index_select")
def _index_select(op: Op, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return _take(op, x, select_along(x, dim, index)) if x.rank else x


@lowers("gather")
def _gather(op: Op, x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    if x.rank != index.rank or not x.rank:
        raise UnsupportedError("it has a tensor of rank 0")
    return op.define(lambda at: x.at(put(at, dim, index.at(at))), index.factors)
