"""Norms that PyTorch's decompositions would spell badly. The others come from those."""

from collections.abc import Sequence
from typing import Any

import torch

from ..expressions import Expr, call
from ..lowering import Op, lowers
from ..sizes import Size, divide, get_shape
from ..tensors import Loops, Tensor, keep_factors
from .reductions import Rows
from .views import reshape


def _apply_affine(value: Expr, weight: Tensor | None, bias: Tensor | None, at: Sequence[Expr]) -> Expr:
    value = value if weight is None else value * weight.broadcast_at(at)
    return value if bias is None else value + bias.broadcast_at(at)


def _finish(op: Op, result: Tensor, *statistics: Tensor) -> list[Tensor]:
    """Gives the statistics the shapes and types that PyTorch keeps them in."""
    kept = [
        op.define(each.at, each.factors, shape=each.shape, dtype=example.dtype)
        for each, example in zip(statistics, op.examples[1:])
    ]
    return [result, *(reshape(each, get_shape(example)) for each, example in zip(kept, op.examples[1:]))]


@lowers("native_layer_norm")
def _layer_norm(
    op: Op, x: Tensor, shape: Sequence[Size], weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    rows = Rows(op, x, range(-len(shape), 0))
    mean = rows.find_mean()
    scale = rows.define_step("rstd", lambda at: call("rsqrt", rows.find_variance(mean, 0, at) + eps))

    def element(at: Sequence[Expr]) -> Expr:
        return _apply_affine((x.at(at) - mean.broadcast_at(at)) * scale.broadcast_at(at), weight, bias, at)

    return _finish(op, op.define(element, x.factors), mean, scale)


@lowers("_fused_rms_norm")
def _rms_norm(op: Op, x: Tensor, shape: Sequence[Size], weight: Tensor | None, eps: float | None) -> list[Tensor]:
    rows = Rows(op, x, range(-len(shape), 0))
    offset = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps if eps is None else eps
    scale = rows.define_step("rstd", lambda at: call("rsqrt", rows.reduce("mean", at, lambda i: x.at(i) ** 2) + offset))
    result = op.define(
        lambda at: _apply_affine(x.at(at) * scale.broadcast_at(at), weight, None, at), x.factors, name="norm"
    )
    return _finish(op, result, scale)


@lowers("_native_batch_norm_legit_no_training")
def _batch_norm(
    op: Op, x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, variance: Tensor, _: float, eps: float
) -> list[Tensor | None]:
    def element(at: Sequence[Expr]) -> Expr:
        scale = _apply_affine(call("rsqrt", variance.at(at[1:2]) + eps), weight, None, at[1:2])
        return _apply_affine((x.at(at) - mean.at(at[1:2])) * scale, None, bias, at[1:2])

    return [op.define(element, x.factors, name="norm"), None, None]


@lowers("native_group_norm")
def _group_norm(op: Op, x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes: Any) -> list[Tensor]:
    *_, groups, eps = sizes
    width = divide(x.shape[1], groups)
    shape, factors = (x.shape[0], groups), (x.factors[0], (groups,))

    def average(at: Sequence[Expr], centre: Tensor | None = None) -> Expr:
        loops = Loops()
        channel = at[1] * width + loops.over(width, letter="c")
        value = x.at([at[0], channel, *(loops.over(*sizes) for sizes in x.factors[2:])])
        return loops.reduce("mean", value if centre is None else (value - centre.at(at)) ** 2)

    options: dict[str, Any] = {"shape": shape, "letters": "ng"}
    mean = op.define_unrounded(average, factors, name="mean", **options)
    scale = op.define_unrounded(lambda at: call("rsqrt", average(at, mean) + eps), factors, name="rstd", **options)

    def element(at: Sequence[Expr]) -> Expr:
        group = [at[0], at[1] // width]
        return _apply_affine((x.at(at) - mean.at(group)) * scale.at(group), weight, bias, at[1:2])

    return _finish(op, op.define(element, keep_factors(x, op.shape)), mean, scale)
