"""Sizes: whole numbers, or where shapes may change, PyTorch's SymPy expressions."""

import functools
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import sympy
import torch

Size: TypeAlias = Any


def to_size(value: Any) -> Size:
    """The one spelling of a size, so that equal sizes compare equal."""
    if isinstance(value, torch.SymInt):
        value = value.node.expr
    if isinstance(value, int):
        return value
    return int(value) if value.is_Integer else sympy.expand(value)


def get_shape(tensor: torch.Tensor) -> tuple[Size, ...]:
    return tuple(map(to_size, tensor.shape))


def get_hint(value: int | torch.SymInt) -> int:
    """What a size was while it was traced. Unlike `int`, this adds no guard."""
    return value if isinstance(value, int) else int(value.node.hint or 0)


def get_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """The dimensions from the slowest in memory to the fastest. One without a say stays in its place."""
    strides = [get_hint(stride) if size != 1 else 0 for size, stride in zip(get_shape(tensor), tensor.stride())]
    moved = iter(sorted((dim for dim, stride in enumerate(strides) if stride), key=lambda dim: -strides[dim]))
    return tuple(next(moved) if stride else dim for dim, stride in enumerate(strides))


def get_symbols(size: Size) -> set[Any]:
    return set() if isinstance(size, int) else set(size.free_symbols)


def multiply(sizes: Iterable[Size]) -> Size:
    return to_size(math.prod(sizes))


def divide(size: Size, divisor: Size) -> Size | None:
    """The quotient, if it is sure to be whole."""
    if isinstance(size, int) and isinstance(divisor, int):
        return None if size % divisor else size // divisor
    return _divide_symbols(size, divisor)


@functools.lru_cache(maxsize=4096)
def _divide_symbols(size: Size, divisor: Size) -> Size | None:
    quotient = sympy.cancel(sympy.sympify(size) / divisor)
    return to_size(quotient) if quotient.is_integer and sympy.fraction(quotient)[1] == 1 else None


def is_at_most(size: Size, limit: Size) -> bool:
    """Whether that is sure."""
    gap = to_size(limit - size)
    return gap >= 0 if isinstance(gap, int) else bool(gap.is_nonnegative)
