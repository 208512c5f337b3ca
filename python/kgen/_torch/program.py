"""A definition while it is being built."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch

from .expressions import ZERO, Buffer, Expr, Number, Read, Var, find_reads, flatten, unflatten, walk
from .sizes import Size
from .tensors import Element, Factors, Loops, Patch, Tensor, whole


@dataclass(eq=False)
class Statement:
    target: Buffer
    vars: list[Var]
    body: Expr
    # Where a scatter writes.
    subscripts: tuple[Expr, ...] | None = None
    accumulates: bool = False
    # It reads through a reshape, which the statements behind it should take on.
    reshapes: bool = False

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (self.body, *(self.subscripts or ()))

    def find_reads(self) -> list[Read]:
        return [read for expr in self.expressions for read in find_reads(expr)]


@dataclass
class Program:
    inputs: list[Buffer] = field(default_factory=list)
    outputs: list[Buffer] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    # From the new values of each input that is updated in place to its old ones.
    updates: dict[Buffer, Buffer] = field(default_factory=dict)

    def add_input(self, name: str, dtype: torch.dtype, shape: Sequence[Size], order: Sequence[int]) -> Tensor:
        """Declares an input with its dimensions in `order`."""
        buffer = Buffer(name, dtype, tuple(shape[dim] for dim in order))
        self.inputs.append(buffer)
        return Tensor(tuple(shape), dtype, lambda at: Read(buffer, tuple(at[dim] for dim in order)), whole(shape))

    def add_scalar(self, name: str, dtype: torch.dtype) -> Tensor:
        buffer = Buffer(name, dtype, None)
        self.inputs.append(buffer)
        return Tensor((), dtype, lambda _: Read(buffer, ()), ())

    def define(
        self,
        name: str,
        shape: Sequence[Size],
        dtype: torch.dtype,
        element: Element,
        factors: Factors,
        order: Sequence[int],
        letters: str = "",
    ) -> Tensor:
        """Adds a statement. It leaves out the indices that its elements do not vary with."""
        loops = [Loops() for _ in shape]
        letters = letters[max(len(letters) - len(shape), 0) :].rjust(len(shape))
        body = element([own.over(*sizes, letter=each.strip()) for own, sizes, each in zip(loops, factors, letters)])
        used = set(walk(body))
        indices = [var for dim in order for var in loops[dim].vars if var in used]
        buffer = Buffer(name, dtype, tuple(var.size for var in indices))
        self.statements.append(Statement(buffer, indices, body))

        def read(at: Sequence[Expr]) -> Expr:
            digits: dict[Var, Expr] = {}
            for own, index in zip(loops, at):
                digits.update(zip(own.vars, unflatten(index, [var.size for var in own.vars])))
            return Read(buffer, tuple(digits[var] for var in indices))

        return Tensor(tuple(shape), dtype, read, factors)

    def add_output(self, name: str, tensor: Tensor, order: Sequence[int], factors: Factors) -> Buffer:
        """Declares an output with its dimensions in `order`, and one for each factor."""
        digits = [[Var(size) for size in sizes] for sizes in factors]
        indices = [var for dim in order for var in digits[dim]]
        buffer = Buffer(name, tensor.dtype, tuple(var.size for var in indices))
        self.outputs.append(buffer)
        at = list(map(flatten, digits, factors))
        if tensor.patch and factors == whole(tensor.shape) and self._is_zero(tensor.patch.base.at(at)):
            self._scatter(buffer, tensor.patch, order)
        else:
            self.statements.append(Statement(buffer, indices, tensor.at(at)))
        return buffer

    def update(self, given: Tensor, values: Tensor) -> Tensor:
        """Writes `values` over an input, and gives the input as it is afterwards."""
        indices = [Var(size) for size in given.shape]
        read = given.at(indices)
        assert isinstance(read, Read)
        order = [indices.index(var) for var in read.subscripts if isinstance(var, Var)]
        buffer = replace(read.buffer)
        self.outputs.append(buffer)
        self.updates[buffer] = read.buffer
        if values.patch and is_same(values.patch.base, given):
            self._scatter(buffer, values.patch, order)
        else:
            body = values.broadcast_at([ZERO if var.size == 1 else var for var in indices])
            self.statements.append(Statement(buffer, [indices[dim] for dim in order], body))
        return replace(given, at=lambda at: Read(buffer, tuple(at[dim] for dim in order)))

    def _scatter(self, target: Buffer, patch: Patch, order: Sequence[int]) -> None:
        loops = Loops()
        at = [loops.over(*sizes) for sizes in patch.values.factors]
        place = patch.locate(at)
        subscripts = tuple(place[dim] for dim in order)
        self.statements.append(Statement(target, loops.vars, patch.values.at(at), subscripts, patch.accumulates))

    @staticmethod
    def find_buffer(tensor: Tensor) -> Buffer:
        """The buffer of an input, before or after its update."""
        read = tensor.at([ZERO] * tensor.rank)
        assert isinstance(read, Read)
        return read.buffer

    def find_statement(self, buffer: Buffer) -> Statement | None:
        """The statement of an intermediate."""
        if buffer in self.outputs or buffer in self.updates:
            return None
        return next((statement for statement in self.statements if statement.target is buffer), None)

    def _is_zero(self, element: Expr) -> bool:
        statement = self.find_statement(element.buffer) if isinstance(element, Read) else None
        return (statement.body if statement else element) == Number(0)


def is_same(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors are the same view of the same values."""
    indices = [Loops().over(size) for size in a.shape]
    return a.shape == b.shape and a.dtype == b.dtype and a.at(indices) == b.at(indices)
