"""Scaled dot-product attention, under each name that PyTorch's choice of kernel gives it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ..expressions import TRUE, Call, Expr, Number, Read, Reduction, all_of, call, select, substitute, walk
from ..lowering import Op, UnsupportedError, lowers
from ..sizes import divide
from ..tensors import Loops, Tensor, share_factors
from .products import multiply
from .reductions import Rows

# What PyTorch gives cuDNN for the keys that a boolean mask rules out.
_CUDNN_INFINITY = -65504.0


def _look_through(op: Op, expr: Expr) -> Expr:
    """The formula of an intermediate's element, so that a mask shows which keys it rules out."""
    while isinstance(expr, Read) and expr.pad is None and (source := op.program.find_statement(expr.buffer)):
        if any(isinstance(node, Reduction) for node in walk(source.body)):
            break
        expr = substitute(source.body, dict(zip(source.vars, expr.subscripts)))
    return expr


def _read_mask(op: Op, mask: Tensor | None, at: Sequence[Expr]) -> tuple[Expr, Expr | None]:
    """The condition for a score to count, and what is added to it."""
    if mask is None:
        return TRUE, None
    value = mask.broadcast_at(at)
    if mask.dtype == torch.bool:
        return value, None
    # PyTorch hands its kernels a boolean mask as zeros and infinities.
    if isinstance(formula := _look_through(op, value), Call) and formula.name == "if":
        condition, *choices = formula.operands
        values = [_look_through(op, choice) for choice in choices]
        if "cudnn" in op.name:
            values = [Number(-math.inf) if Number(_CUDNN_INFINITY) in walk(value) else value for value in values]
        if values == [Number(0), Number(-math.inf)]:
            return condition, None
        if values == [Number(-math.inf), Number(0)]:
            opposite = _look_through(op, condition)
            is_negation = isinstance(opposite, Call) and opposite.name == "not"
            return opposite.operands[0] if isinstance(opposite, Call) and is_negation else call("not", condition), None
    return TRUE, value


def _read_heads(x: Tensor, batch: Sequence[Expr], q: Tensor, *last: Expr) -> Expr:
    """Neighbouring heads of the queries may share one of the keys and values."""
    indices = list(batch)
    if min(x.rank, q.rank) > 2 and 1 not in (x.shape[-3], q.shape[-3]):
        indices[-1] //= divide(q.shape[-3], x.shape[-3])
    return x.broadcast_at([*indices, *last])


def _attend(
    op: Op, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, dropout: float, is_causal: bool, scale: float | None
) -> Tensor:
    if dropout:
        raise UnsupportedError("it has dropout")
    rows = share_factors((*op.shape[:-1], q.shape[-1]), [q])[:-1]
    shape, factors = (*op.shape[:-1], k.shape[-2]), (*rows, k.factors[-2])

    def score(at: Sequence[Expr]) -> Expr:
        *batch, i, j = at
        loops = Loops()
        d = loops.over(*q.factors[-1], letter="d")
        term = multiply(q, k, q.broadcast_at([*batch, i, d]), _read_heads(k, batch, q, j, d), op.tf32.products)
        total = loops.reduce("sum", term, is_product=True)
        total = total / call("sqrt", q.shape[-1]) if scale is None else total * scale
        condition, bias = _read_mask(op, mask, at)
        condition = all_of([condition, call("<=", j, i) if is_causal else TRUE])
        return select(condition, total if bias is None else total + bias, -math.inf)

    options: dict[str, Any] = {"shape": shape, "letters": "bhij"}
    scores = op.define_unrounded(score, factors, name="score", **options)
    keys = Rows(op, scores, -1)
    top = keys.define_step("top", lambda at: keys.reduce("max", at))
    powers = op.define_unrounded(
        lambda at: call("exp", scores.at(at) - top.broadcast_at(at)), factors, name="power", **options
    )
    weights = replace(powers, is_weights=True)

    def element(at: Sequence[Expr]) -> Expr:
        *batch, i, d = at
        loops = Loops()
        j = loops.over(*k.factors[-2], letter="j")
        term = multiply(weights, v, powers.at([*batch, i, j]), _read_heads(v, batch, q, j, d), op.tf32.products)
        mean = loops.reduce("sum", term, is_product=True) / keys.reduce("sum", at, powers.at)
        # A query that sees no key gives zeros.
        return mean if mask is None else select(call("==", top.broadcast_at(at), -math.inf), 0.0, mean)

    return replace(op, name="attention").define(element, (*rows, v.factors[-1]), letters="bhid")


@lowers("scaled_dot_product_attention")
def _attention(
    op: Op,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    return _attend(op, q, k, v, attn_mask, dropout_p, is_causal, scale)


@lowers(
    "_scaled_dot_product_flash_attention.default",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
)
def _fused_attention(op: Op, *arguments: Any, **options: Any) -> list[Tensor | None]:
    """The other results serve PyTorch's own backward pass, so where they are used the operator is left to it."""
    names = [argument.name for argument in op.node.target._schema.arguments]  # type: ignore[union-attr]
    given = dict(zip(names, arguments)) | options
    mask = given.get("attn_mask") or given.get("attn_bias")
    dropout, is_causal = given.get("dropout_p", 0), given.get("is_causal", False)
    q, k, v = arguments[:3]
    # This kernel aligns a causal mask with the last key, where the others take the first.
    if is_causal and op.name == "scaled_dot_product_flash_attention" and q.shape[-2] != k.shape[-2]:
        raise UnsupportedError("it is causal, with unequal counts of queries and keys")
    return [_attend(op, q, k, v, mask, dropout, is_causal, given.get("scale")), *[None] * (len(op.examples) - 1)]
