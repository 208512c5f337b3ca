"""Operators that work element by element, casts and constants."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ..expressions import Expr, call, scale, select, to_expr
from ..lowering import Op, UnsupportedError, lowers
from ..tensors import HALVES, Tensor, cast, make_constant
from .views import expand

# Operators that the language has by the same name.
_FUNCTIONS = """
    exp exp2 expm1 log log2 log1p sqrt rsqrt sin cos tan atan2 tanh erf floor ceil trunc isnan isinf relu sigmoid silu
    sign
"""


def _lower(function: Callable[..., Expr], *names: str, may_wrap: bool = False) -> None:
    """Registers a function of elements. Its keywords are those of the operator."""

    @lowers(*names)
    def lower(op: Op, *operands: Any, **options: Any) -> Tensor:
        def element(*values: Expr) -> Expr:
            result = function(*values, **options)
            return wrap(result, op.dtype) if may_wrap else result

        return op.map(element, *operands)


def wrap(value: Expr, dtype: torch.dtype) -> Expr:
    """KGen computes all integers in 64 bits."""
    return value if dtype.is_floating_point or dtype == torch.int64 else cast(value, dtype)


def _is_positive(x: Expr) -> Expr:
    return call(">", x, 0)


def _elu(x: Expr, alpha: Any = 1, factor: Any = 1, inner: Any = 1) -> Expr:
    return times(select(_is_positive(x), x, times(call("expm1", times(x, inner)), alpha)), factor)


def times(x: Expr, factor: Any) -> Expr:
    return x if to_expr(factor) == to_expr(1) else x * factor


def _softplus(x: Expr, beta: Any = 1, threshold: Any = 20) -> Expr:
    if (to_expr(beta), to_expr(threshold)) == (to_expr(1), to_expr(20)):
        return call("softplus", x)
    return select(call(">", x * beta, threshold), x, call("log1p", call("exp", x * beta)) / beta)


def _truncate_remainder(a: Expr, b: Expr) -> Expr:
    return call("sign", a) * (call("abs", a) % call("abs", b))


def _asinh(x: Expr) -> Expr:
    """Its square would overflow where the result is still small."""
    size = call("abs", x)
    near = call("log1p", size + size * size / (1 + call("sqrt", 1 + size * size)))
    return call("sign", x) * select(call("<", size, 1e9), near, call("log", size) + math.log(2))


for _name in _FUNCTIONS.split():
    _lower(partial(call, _name), _name)
for _name, _operator in {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "remainder": "%"}.items():
    _lower(partial(call, _operator), _name)
for _name, _operator in {"logical_and": "and", "logical_or": "or", "logical_xor": "!="}.items():
    _lower(partial(lambda name, a, b: call(name, call("!=", a, 0), call("!=", b, 0)), _operator), _name)

_lower(lambda a, b, alpha=1: a + times(b, alpha), "add", may_wrap=True)
_lower(lambda a, b, alpha=1: a - times(b, alpha), "sub", may_wrap=True)
_lower(lambda a, b: a * b, "mul", "prims.mul", may_wrap=True)
_lower(lambda a, b: a**b, "pow", may_wrap=True)
_lower(lambda x: -x, "neg", may_wrap=True)
_lower(partial(call, "abs"), "abs", may_wrap=True)
_lower(partial(call, "<<"), "bitwise_left_shift", "__lshift__", may_wrap=True)
_lower(partial(call, ">>"), "bitwise_right_shift", "__rshift__")
_lower(partial(call, "round"), "round.default", "prims.round")
_lower(partial(call, "max"), "maximum")
_lower(partial(call, "min"), "minimum")
_lower(partial(call, "not"), "logical_not")
_lower(lambda a, b: select(call("isnan", a), b, select(call("isnan", b), a, call("max", a, b))), "fmax")
_lower(lambda a, b: select(call("isnan", a), b, select(call("isnan", b), a, call("min", a, b))), "fmin")
_lower(select, "where.self")
_lower(_truncate_remainder, "fmod")
_lower(lambda x: 1 / x, "reciprocal")
_lower(lambda x: call("log", x) / math.log(10), "log10")
_lower(lambda x: 1 - call("erf", x), "erfc")
_lower(lambda x: (call("expm1", x) - call("expm1", -x)) / 2, "sinh")
_lower(lambda x: (call("exp", x) + call("exp", -x)) / 2, "cosh")
_lower(lambda x: call("atan2", x, 1), "atan")
_lower(lambda x: call("atan2", x, call("sqrt", (1 - x) * (1 + x))), "asin")
_lower(lambda x: call("atan2", call("sqrt", (1 - x) * (1 + x)), x), "acos")
_lower(lambda x: (call("log1p", x) - call("log1p", -x)) / 2, "atanh")
_lower(lambda x: _asinh(call("sqrt", x - 1) * call("sqrt", x + 1)), "acosh")
_lower(_asinh, "asinh")
_lower(lambda x, approximate="none": call("gelu" if approximate == "none" else "gelu_tanh", x), "gelu")
_lower(lambda x, slope=0.01: select(_is_positive(x), x, x * slope), "leaky_relu")
_lower(lambda x, low=-1, high=1: call("clamp", x, low, high), "hardtanh")
_lower(lambda x: call("clamp", x + 3, 0, 6) / 6, "hardsigmoid")
_lower(lambda x: x * call("clamp", x + 3, 0, 6) / 6, "hardswish")
_lower(lambda x: x * call("tanh", call("softplus", x)), "mish")
_lower(_elu, "elu")
_lower(_softplus, "softplus")


@lowers("bitwise_not")
def _invert(op: Op, x: Tensor) -> Tensor:
    """`~` would go by the type of the operand's formula, which need not be the tensor's."""
    return op.map(lambda value: call("not", value) if op.dtype == torch.bool else wrap(-1 - value, op.dtype), x)


@lowers("eq", "ne", "lt", "le", "gt", "ge")
def _compare(op: Op, a: Tensor, b: Any) -> Tensor:
    operator = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}[op.name]
    # PyTorch first rounds a number to the tensor's type.
    is_rounded = a.dtype in HALVES and not isinstance(b, Tensor)
    return op.map(partial(call, operator), a, make_constant(b, a.dtype) if is_rounded else b)


@lowers("div", "true_divide", "prims.div")
def _divide(op: Op, a: Any, b: Any, *, rounding_mode: str | None = None) -> Tensor:
    def element(a: Expr, b: Expr) -> Expr:
        if rounding_mode == "floor":
            return a // b
        if op.dtype.is_floating_point:
            return call("trunc", a / b) if rounding_mode else a / b
        return (a - _truncate_remainder(a, b)) // b

    return op.map(element, a, b)


@lowers("floor_divide")
def _floor_divide(op: Op, a: Any, b: Any) -> Tensor:
    return _divide(op, a, b, rounding_mode="floor")


@lowers("clamp")
def _clamp(op: Op, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    name = "min" if low is None else "max" if high is None else "clamp"
    return op.map(partial(call, name), x, *(bound for bound in (low, high) if bound is not None))


def convert(op: Op, x: Tensor) -> Tensor:
    """Casts a tensor of the result's shape to the result's type."""
    source, dtype = x.source_dtype or x.dtype, op.dtype
    if dtype == x.dtype:
        return x
    if source.is_floating_point and dtype in (source, torch.float32) and source != torch.float64:
        return replace(x, dtype=dtype, source_dtype=None if dtype == source else source, patch=None)
    if x.is_weights and dtype in HALVES:
        return replace(x, dtype=dtype)
    if dtype == torch.int64 and not source.is_floating_point and source != torch.bool:
        return replace(x, dtype=dtype, patch=None)
    return op.map(lambda value: cast(value, dtype), x)


@lowers("_to_copy", "prims.convert_element_type")
def _to(op: Op, x: Tensor, *_: Any, **options: Any) -> Tensor:
    return convert(op, x)


@lowers("copy")
def _copy(op: Op, _: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return convert(op, expand(source, op.shape))


@lowers("native_dropout")
def _drop_out(op: Op, *_: Any) -> Tensor:
    raise UnsupportedError("it draws from PyTorch's random numbers; put the model in eval mode")


@lowers("full", "full_like")
def _full(op: Op, _: Any, value: Any, **options: Any) -> Tensor:
    return _constant(op, value)


@lowers("scalar_tensor")
def _constant(op: Op, value: Any, **options: Any) -> Tensor:
    if isinstance(value, complex):
        raise UnsupportedError("it has a complex number")
    return op.define(lambda _: make_constant(value, op.dtype))


@lowers("empty", "empty_strided", "empty_permuted")
def _empty(op: Op, *_: Any, **options: Any) -> Tensor:
    return _constant(op, 0)


@lowers("arange.start_step")
def _arange(op: Op, start: Any, end: Any, step: Any = 1, **options: Any) -> Tensor:
    if op.dtype == torch.int64:
        start, step = (int(each) if isinstance(each, float) else each for each in (start, step))

    def element(index: Expr) -> Expr:
        value = scale(index, step) + start
        return value if op.dtype == torch.int64 else cast(value, op.dtype)

    return op.define(lambda at: element(at[0]))


@lowers("prims.iota")
def _iota(op: Op, length: Any, *, start: Any, step: Any, **options: Any) -> Tensor:
    return _arange(op, start, None, step)
