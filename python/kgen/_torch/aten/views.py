"""Operators that only rearrange elements, and so become subscripts."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..expressions import ZERO, Expr, Number, call, find_reads, flatten, scale, select, to_expr, unflatten
from ..lowering import Op, UnsupportedError, lowers
from ..sizes import Size, divide, get_shape, multiply, to_size
from ..tensors import Factors, Loops, Tensor, keep_factors, make_constant, put, whole


def _group(old: Sequence[Size], new: Sequence[Size]) -> list[tuple[slice, slice]]:
    """The shortest runs of dimensions that have as many elements in both shapes."""
    ends = {multiply(new[:end]): end for end in range(len(new) + 1)}
    cuts = [(0, 0)]
    for end in range(1, len(old)):
        if old[end] != 1 and (other := ends.get(multiply(old[:end]))) is not None:
            cuts.append((end, other))
    cuts.append((len(old), len(new)))
    return [(slice(a[0], b[0]), slice(a[1], b[1])) for a, b in itertools.pairwise(cuts)]


def _deal(factors: Factors, shape: Sequence[Size]) -> Factors:
    """Deals the factors out to new dimensions, cutting one in two where a dimension ends inside it."""
    pending = [size for sizes in factors for size in sizes if size != 1]
    dealt = []
    for size in shape:
        own = []
        while size != 1:
            if (rest := divide(size, pending[0])) is not None:
                own.append(pending.pop(0))
                size = rest
            elif (rest := divide(pending[0], size)) is not None:
                own.append(size)
                pending[0], size = rest, 1
            else:
                return whole(shape)
        dealt.append(tuple(own or [1]))
    return tuple(dealt)


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    groups = _group(x.shape, shape)

    def locate(at: Sequence[Expr]) -> list[Expr]:
        return [index for old, new in groups for index in unflatten(flatten(at[new], shape[new]), x.shape[old])]

    return x.view(shape, locate, tuple(sizes for old, new in groups for sizes in _deal(x.factors[old], shape[new])))


@lowers("view.default", "_unsafe_view", "squeeze", "unsqueeze", "prims.squeeze", "prims.split_dim")
def _reshape(op: Op, x: Tensor, *_: Any) -> Tensor:
    if op.shape == x.shape:
        return x
    result = reshape(x, op.shape)
    indices = [Loops().over(*sizes) for sizes in result.factors]
    is_split = sum(size != 1 for size in sum(result.factors, ())) > sum(size != 1 for size in sum(x.factors, ()))
    if not is_split or not any(op.program.find_statement(read.buffer) for read in find_reads(result.at(indices))):
        return result
    # This statement vanishes again, once it has shown those behind it how to split their dimensions.
    stated = op.define(result.at, result.factors)
    op.program.statements[-1].reshapes = True
    return replace(result, at=stated.at)


@lowers("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy")
def _keep(op: Op, x: Tensor, *, memory_format: Any = None) -> Tensor:
    return x


@lowers("as_strided")
def _restride(op: Op, x: Tensor, *_: Any) -> Tensor:
    """Only what PyTorch does to choose the strides of dimensions of one element."""

    def describe(tensor: torch.Tensor) -> list[Any]:
        strides = [(size, to_size(stride)) for size, stride in zip(get_shape(tensor), tensor.stride()) if size != 1]
        return [strides, to_size(tensor.storage_offset())]

    if describe(op.node.all_input_nodes[0].meta["val"]) != describe(op.examples[0]):
        raise UnsupportedError("it reads memory rather than a tensor")
    return reshape(x, op.shape)


@lowers("permute")
def _permute(op: Op, x: Tensor, dims: Sequence[int]) -> Tensor:
    order = [dim % x.rank for dim in dims]
    factors = tuple(x.factors[dim] for dim in order)
    return x.view(op.shape, lambda at: [at[order.index(dim)] for dim in range(x.rank)], factors)


def expand(x: Tensor, shape: Sequence[Size]) -> Tensor:
    if x.shape == tuple(shape):
        return x
    padded = reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return padded.view(shape, lambda at: [ZERO if size == 1 else index for index, size in zip(at, padded.shape)])


@lowers("expand")
def _expand(op: Op, x: Tensor, *_: Any, implicit: bool = False) -> Tensor:
    return expand(x, op.shape)


@lowers("prims.broadcast_in_dim")
def _broadcast(op: Op, x: Tensor, shape: Sequence[Size], dims: Sequence[int]) -> Tensor:
    return _expand(op, reshape(x, [x.shape[dims.index(dim)] if dim in dims else 1 for dim in range(len(shape))]))


@lowers("repeat")
def _repeat(op: Op, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    padded = reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)

    def locate(at: Sequence[Expr]) -> list[Expr]:
        return [unflatten(index, (count, size))[1] for index, count, size in zip(at, repeats, padded.shape)]

    return padded.view(op.shape, locate)


def find_start(op: Op, start: Size | None, size: Size) -> Size:
    """Where a slice begins. PyTorch has guarded on the comparisons that the hints decide."""
    if start is None or op.get_hint(start + size) < 0:
        return 0
    return to_size(start + size) if op.get_hint(start) < 0 else start


def narrow(x: Tensor, dim: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    shape = list(x.shape)
    shape[dim] = length
    if tuple(shape) == x.shape:
        return x
    return x.view(shape, lambda at: put(at, dim, scale(at[dim], step) + start))


@lowers("slice.Tensor")
def _slice(op: Op, x: Tensor, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1) -> Tensor:
    return narrow(x, dim, find_start(op, start, x.shape[dim]), op.shape[dim], step)


@lowers("select.int")
def _select(op: Op, x: Tensor, dim: int, index: Size) -> Tensor:
    return reshape(narrow(x, dim, find_start(op, index, x.shape[dim]), 1), op.shape)


@lowers("split_with_sizes")
def _split(op: Op, x: Tensor, sizes: Sequence[Size], dim: int = 0) -> list[Tensor]:
    return [narrow(x, dim, to_size(sum(sizes[:number])), size) for number, size in enumerate(sizes)]


@lowers("flip", "prims.rev")
def _flip(op: Op, x: Tensor, dims: Sequence[int]) -> Tensor:
    flipped = {dim % max(x.rank, 1) for dim in dims}
    return x.view(x.shape, lambda at: [-i + (x.shape[dim] - 1) if dim in flipped else i for dim, i in enumerate(at)])


def locate_diagonal(at: Sequence[Expr], offset: int, first: int, second: int) -> list[Expr]:
    rank, others = len(at) + 1, iter(at)
    along = {first % rank: at[-1] + max(-offset, 0), second % rank: at[-1] + max(offset, 0)}
    return [along[dim] if dim in along else next(others) for dim in range(rank)]


@lowers("diagonal.default")
def _diagonal(op: Op, x: Tensor, offset: int = 0, first: int = 0, second: int = 1) -> Tensor:
    return x.view(op.shape, lambda at: locate_diagonal(at, offset, first, second))


@lowers("unfold")
def _unfold(op: Op, x: Tensor, dim: int, size: Size, step: Size) -> Tensor:
    if x.rank == 0:
        return reshape(x, op.shape)
    return x.view(op.shape, lambda at: put(at[:-1], dim, scale(at[:-1][dim], step) + at[-1]))


@lowers("constant_pad_nd")
def _pad(op: Op, x: Tensor, widths: Sequence[Size], value: float = 0) -> Tensor:
    before = [0] * (x.rank - len(widths) // 2) + list(widths[::2])[::-1]
    fill = make_constant(value, torch.float32 if x.dtype.is_floating_point else x.dtype)
    if not isinstance(fill, Number):
        raise UnsupportedError("it pads with a size")
    return op.define(lambda at: x.pad_at([i - width for i, width in zip(at, before)], fill), keep_factors(x, op.shape))


@lowers("cat")
def _concatenate(op: Op, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    pieces = [piece for piece in tensors if 0 not in piece.shape]

    def element(at: Sequence[Expr]) -> Expr:
        end, result = op.shape[dim], None
        for piece in reversed(pieces):
            start = to_size(end - piece.shape[dim])
            value = piece.at(put(at, dim, at[dim] - to_expr(start) if piece.shape[dim] != 1 else ZERO))
            result, end = value if result is None else select(call("<", at[dim], end), value, result), start
        assert result is not None
        return call("float", result) if op.dtype.is_floating_point and not is_float else result

    is_float = all(piece.dtype.is_floating_point for piece in pieces)
    return op.define(element, keep_factors(pieces[0], op.shape))
