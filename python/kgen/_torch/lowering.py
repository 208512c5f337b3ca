"""What a lowering of an ATen operator is given, and the table of them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch

from .._errors import BadInputError
from .expressions import Expr
from .precision import TensorFloat32
from .program import Program
from .sizes import Size, get_order, get_shape
from .tensors import Element, Factors, Tensor, broadcast_at, share_factors, whole


class UnsupportedError(BadInputError):
    """PyTorch code that no definition can express."""


@dataclass
class Op:
    """One call of an ATen operator."""

    program: Program
    node: torch.fx.Node
    name: str
    tf32: TensorFloat32
    # The size of each symbol while it was traced.
    hints: Mapping[Any, int]

    @property
    def examples(self) -> Sequence[torch.Tensor]:
        """Its results, without their values."""
        value = self.node.meta["val"]
        return value if isinstance(value, tuple | list) else [value]

    @property
    def shape(self) -> tuple[Size, ...]:
        return get_shape(self.examples[0])

    @property
    def dtype(self) -> torch.dtype:
        return self.examples[0].dtype

    def get_hint(self, size: Size) -> int:
        return size if isinstance(size, int) else int(size.subs(self.hints))

    def define(
        self,
        element: Element,
        factors: Factors | None = None,
        *,
        name: str | None = None,
        shape: Sequence[Size] | None = None,
        dtype: torch.dtype | None = None,
        letters: str = "",
    ) -> Tensor:
        """Adds a statement, by default for the first result. Its dimensions come in PyTorch's order in memory."""
        shape = self.shape if shape is None else shape
        examples = [self.examples[0], *(operand.meta["val"] for operand in self.node.all_input_nodes)]
        orders = (get_order(each) for each in examples if isinstance(each, torch.Tensor) and each.dim() == len(shape))
        order = next(orders, range(len(shape)))
        factors = whole(shape) if factors is None else factors
        return self.program.define(name or self.name, shape, dtype or self.dtype, element, factors, order, letters)

    def define_unrounded(self, element: Element, factors: Factors, **options: Any) -> Tensor:
        """Adds a statement for a step on the way, which keeps the precision that it is computed in."""
        dtype = torch.float64 if self.dtype == torch.float64 else torch.float32
        return replace(self.define(element, factors, dtype=dtype, **options), dtype=self.dtype)

    def map(self, function: Callable[..., Expr], *operands: Any) -> Tensor:
        """Applies a function to the elements of tensors and numbers, which are broadcast."""
        return self.define(
            lambda at: function(*(broadcast_at(operand, at) for operand in operands)),
            share_factors(self.shape, operands),
        )


Lowering = TypeVar("Lowering", bound=Callable[..., Any])

# By names such as `aten.max.dim`, or `aten.add` for all overloads, since versions of PyTorch differ in what exists.
LOWERINGS: dict[str, Callable[..., Any]] = {}


def lowers(*names: str) -> Callable[[Lowering], Lowering]:
    """Registers a function of an `Op` and its arguments. It gives a tensor, or a list with None for what it cannot."""

    def register(function: Lowering) -> Lowering:
        for name in names:
            LOWERINGS[name if name.startswith("prims.") else f"aten.{name}"] = function
        return function

    return register


def find_lowering(operator: Any) -> Callable[..., Any] | None:
    if not isinstance(operator, torch._ops.OpOverload):
        return None
    return LOWERINGS.get(str(operator)) or LOWERINGS.get(str(operator.overloadpacket))
