"""A PyTorch tensor as a function from indices to the expression of an element."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch

from .expressions import (
    TRUE,
    ZERO,
    Expr,
    Number,
    Read,
    Reduction,
    Var,
    all_of,
    call,
    flatten,
    is_within,
    select,
    to_expr,
)
from .sizes import Size

Element: TypeAlias = Callable[[Sequence[Expr]], Expr]
Factors: TypeAlias = tuple[tuple[Size, ...], ...]

HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Tensor:
    shape: tuple[Size, ...]
    dtype: torch.dtype
    at: Element
    # The sizes that a reshape merged into each dimension. Each gets an index of its own, so nothing is divided.
    factors: Factors
    # The narrower type that it was widened from.
    source_dtype: torch.dtype | None = None
    # Weights of a softmax. Rounding them would keep the division from moving behind a product.
    is_weights: bool = False
    patch: "Patch | None" = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    def view(
        self, shape: Sequence[Size], locate: Callable[[Sequence[Expr]], Sequence[Expr]], factors: Factors | None = None
    ) -> "Tensor":
        """The tensor whose element at some indices is this one's at `locate(indices)`."""
        factors = keep_factors(self, shape) if factors is None else factors
        return replace(self, shape=tuple(shape), at=lambda at: self.at(locate(at)), factors=factors, patch=None)

    def broadcast_at(self, indices: Sequence[Expr]) -> Expr:
        aligned = indices[len(indices) - self.rank :]
        return self.at([ZERO if size == 1 else index for index, size in zip(aligned, self.shape)])

    def pad_at(self, indices: Sequence[Expr], value: Number) -> Expr:
        """An element, or `value` outside the tensor."""
        element = self.at(indices)
        leaving = [(index, size) for index, size in zip(indices, self.shape) if is_within(index, size) != TRUE]
        if leaving and isinstance(element, Read) and element.pad is None:
            bounded = list(zip(element.subscripts, element.buffer.shape or ()))
            if all(pair in bounded for pair in leaving):
                return replace(element, pad=value)
        return select(all_of(is_within(index, size) for index, size in leaving), element, value)


@dataclass(frozen=True)
class Patch:
    """Says that a tensor is `base` with `values` written at `locate(indices)`, which an update in place makes cheap."""

    base: Tensor
    values: Tensor
    locate: Callable[[Sequence[Expr]], Sequence[Expr]]
    accumulates: bool = False


def whole(shape: Sequence[Size]) -> Factors:
    return tuple((size,) for size in shape)


def keep_factors(tensor: Tensor, shape: Sequence[Size]) -> Factors:
    """The factors of a tensor, for the dimensions of `shape` that are as long as its own."""
    return share_factors(shape, [tensor]) if tensor.rank == len(shape) else whole(shape)


def share_factors(shape: Sequence[Size], operands: Sequence[Any]) -> Factors:
    """For each dimension, the factors of the first operand that has several there once it is broadcast."""
    factors = list(whole(shape))
    for operand in reversed(operands):
        if isinstance(operand, Tensor):
            for dim in range(-operand.rank, 0):
                if len(operand.factors[dim]) > 1 and operand.shape[dim] == shape[dim]:
                    factors[dim] = operand.factors[dim]
    return tuple(factors)


def broadcast_at(operand: Any, indices: Sequence[Expr]) -> Expr:
    """An element of a tensor or a number."""
    return operand.broadcast_at(indices) if isinstance(operand, Tensor) else to_expr(operand)


def put(indices: Sequence[Expr], dim: int, index: Expr) -> list[Expr]:
    changed = list(indices)
    changed[dim] = index
    return changed


class Loops:
    """Collects the indices of a statement or of a reduction."""

    def __init__(self) -> None:
        self.vars: list[Var] = []

    def over(self, *factors: Size, letter: str = "") -> Expr:
        """An index that runs over the product of the factors."""
        long = [Var(size) for size in factors if size != 1]
        if long:
            long[-1].letter = letter
        self.vars += long
        return flatten(long, [var.size for var in long])

    def reduce(self, combiner: str, term: Expr, condition: Expr = TRUE, *, is_product: bool = False) -> Expr:
        if not self.vars and condition == TRUE and combiner in ("sum", "prod", "max", "min"):
            return term
        return Reduction(combiner, term, tuple(self.vars or [Var(1)]), condition, is_product)


def get_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def cast(value: Expr, dtype: torch.dtype) -> Expr:
    return call("!=", value, 0) if dtype == torch.bool else call(get_name(dtype), value)


def make_constant(value: Any, dtype: torch.dtype) -> Expr:
    """A Python number or a size as an element of that type."""
    if not isinstance(value, int | float):
        return cast(to_expr(value), dtype) if dtype.is_floating_point or dtype == torch.bool else to_expr(value)
    if not dtype.is_floating_point:
        return Number(bool(value) if dtype == torch.bool else int(value))
    is_exact = dtype.itemsize >= 4 or value in (0, 1, -1) or abs(value) == float("inf")
    return Number(float(value)) if is_exact else cast(Number(float(value)), dtype)
