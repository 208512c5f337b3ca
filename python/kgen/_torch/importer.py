"""Walks a functional graph of ATen operators, and adds each to a program."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.fx import Node

from . import aten
from .lowering import Op, UnsupportedError, find_lowering
from .precision import TensorFloat32
from .printer import check_size
from .program import Program
from .sizes import Size, get_shape, get_symbols, to_size
from .tensors import get_name

__all__ = ["Importer", "aten", "get_decomposition_table"]

_DTYPES = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 uint8 bool"

# Beyond those that PyTorch applies to reach its core operators.
_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit native_batch_norm
    _native_batch_norm_legit_functional batch_norm_backward addmv dist round.decimals grid_sampler_2d
    narrow_copy permute_copy
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
"""

# These only check at run time what tracing has seen already.
_ASSERTIONS = {"aten._assert_tensor_metadata.default"}


@functools.cache
def get_decomposition_table() -> dict[Any, Callable[..., Any]]:
    """PyTorch's rewrites of operators into simpler ones, but for the operators that have a lowering."""
    extra = [operator.attrgetter(name)(torch.ops.aten) for name in _DECOMPOSED.split()]
    table = core_aten_decompositions().materialize() | get_decompositions(extra)
    return {key: rewrite for key, rewrite in table.items() if not find_lowering(key) or _is_alias(key)}


def _is_alias(overload: Any) -> bool:
    """Whether it is another spelling of some overload of a lowered operator, which PyTorch always replaces."""
    return bool(overload._can_decompose()) and str(overload) != "aten.scaled_dot_product_attention.default"


def is_assertion(node: Node) -> bool:
    return str(node.target) in _ASSERTIONS


class Importer:
    def __init__(self, hints: Mapping[Any, int], tf32: TensorFloat32) -> None:
        """`hints` has the size of each symbol that an input shows."""
        self.program = Program()
        self.values: dict[Node, Any] = {}
        self._hints, self._tf32 = hints, tf32

    def check_tensor(self, example: Any) -> None:
        if not isinstance(example, torch.Tensor) or example.layout != torch.strided or example.is_nested:
            raise UnsupportedError("it has something other than a dense tensor")
        if get_name(example.dtype) not in _DTYPES.split():
            raise UnsupportedError(f"it has a tensor of {example.dtype}")
        for size in get_shape(example):
            self._check_size(size)

    def _check_size(self, size: Size) -> Size:
        if not get_symbols(size) <= self._hints.keys():
            raise UnsupportedError("it has a size that depends on the values of a tensor")
        check_size(size)
        return size

    def get_value(self, node: Node) -> Any:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt):
            return self._check_size(to_size(example))
        if isinstance(example, int | float):
            return example
        if isinstance(example, torch.SymFloat | torch.SymBool):
            raise UnsupportedError("it takes a number that changes between calls")
        return self.values[node]

    def add(self, node: Node) -> None:
        """Lowers a call whose operands have their `values`. Arithmetic on sizes needs none of its own."""
        if isinstance(example := node.meta.get("val"), torch.SymInt) and not self._is_data(example):
            return
        if is_assertion(node):
            return
        if node.target is operator.getitem:
            self.values[node] = operator.getitem(*self._get_operands(node)[0])
            return
        try:
            self.values[node] = self._lower(node)
        except UnsupportedError as error:
            name = node.target if hasattr(node.target, "overloadpacket") else getattr(node.target, "__name__", "")
            raise UnsupportedError(f"KGen cannot express {name or node.target}: {error}") from None

    def _get_operands(self, node: Node) -> tuple[Any, Any]:
        return torch.fx.node.map_arg((node.args, node.kwargs), self.get_value)

    def _is_data(self, size: torch.SymInt) -> bool:
        return not get_symbols(to_size(size)) <= self._hints.keys()

    def _lower(self, node: Node) -> Any:
        lowering = find_lowering(node.target)
        if lowering is None:
            raise UnsupportedError("it has no formula for that operator")
        name = str(node.target).split(".")[1].strip("_").removeprefix("native_")
        op = Op(self.program, node, name, self._tf32, self._hints)
        self._check_types(op)
        arguments, options = self._get_operands(node)
        try:
            inspect.signature(lowering).bind(op, *arguments, **options)
        except TypeError:
            raise UnsupportedError("it has no formula for that overload") from None
        result = lowering(op, *arguments, **options)
        missing = [at for at, each in enumerate(result) if each is None] if isinstance(result, list) else []
        if any(user.users and user.args[1] in missing for user in node.users if user.target is operator.getitem):
            raise UnsupportedError("it has no formula for one of its results")
        return result

    def _check_types(self, op: Op) -> None:
        self.check_tensor(op.examples[0])
        operands = [each.meta.get("val") for each in op.node.all_input_nodes]
        tensors = [each for each in operands if isinstance(each, torch.Tensor)]
        # Pieces that are empty simply play no part in a concatenation.
        if 0 in op.shape or (op.name != "cat" and any(0 in get_shape(tensor) for tensor in tensors)):
            raise UnsupportedError("it has an empty tensor")
