"""Operators as custom ops of `torch.library`, which `torch.compile`, `torch.export` and autograd understand."""

import ast
import json
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch

from .._errors import BadInputError
from .._operator import Operator, compile, unwrap

Definition: TypeAlias = Operator | Mapping[str, Any] | str | os.PathLike[str]

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: lambda size, count: size * 2**count,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


class _Shapes:
    """Works out the sizes of a definition's tensors in Python, where they may be symbols."""

    def __init__(self, op: Operator) -> None:
        name, text, axes = op._source
        try:
            self.definition = json.loads(Path(name).read_text(encoding="utf-8-sig") if text is None else text)
        except ValueError:
            raise BadInputError(f"a custom op needs a definition in JSON, which {name} is not") from None
        self.axes = self.definition.get("axes", {}) | axes
        shapes = [spec["shape"] or () for spec in self.definition["inputs"].values()]
        # For each axis that an input shows, that input and its dimension.
        self.shown = {
            size.strip(): (position, dim)
            for position, shape in enumerate(shapes)
            for dim, size in enumerate(shape)
            if isinstance(size, str) and size.strip() in self.axes
        }

    def find_size(self, size: int | str, arguments: Sequence[Any]) -> Any:
        return size if isinstance(size, int) else self._evaluate(ast.parse(size.strip(), mode="eval").body, arguments)

    def _evaluate(self, node: ast.expr, arguments: Sequence[Any]) -> Any:
        match node:
            case ast.Name(axis) if axis in self.shown:
                position, dim = self.shown[axis]
                return arguments[position].shape[dim]
            case ast.Name(axis):
                return self.find_size(self.axes[axis], arguments)
            case ast.BinOp(left, op, right):
                return _ARITHMETIC[type(op)](self._evaluate(left, arguments), self._evaluate(right, arguments))
            case ast.UnaryOp(op, operand):
                return _ARITHMETIC[type(op)](self._evaluate(operand, arguments))
            case ast.Call(ast.Name(name), operands):
                choose = torch.sym_min if name == "min" else torch.sym_max
                return choose(*(self._evaluate(each, arguments) for each in operands))
        return ast.literal_eval(node)


def _get_dtype(spec: Any) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, spec.dtype)
    return dtype


class _Registered:
    def __init__(self, name: str, definition: Definition) -> None:
        self.op = op = definition if isinstance(definition, Operator) else compile(definition)
        self.shapes = _Shapes(op)
        self.inputs = [spec.name for spec in op._signature.inputs]
        self.outputs = [spec.name for spec in op._signature.outputs]
        # A custom op may not return its arguments, so it gives only the outputs that are new.
        self._fresh = [spec for spec in op._signature.outputs if spec.name not in self.inputs]
        self.updated = [name for name in self.outputs if name in self.inputs]
        parameters = [f"{self._spell_type(at, spec)} {spec.name}" for at, spec in enumerate(op._signature.inputs)]
        results = "Tensor" if len(self._fresh) == 1 else f"({', '.join(['Tensor'] * len(self._fresh))})"
        self.custom_op = torch.library.custom_op(
            name, self._run, mutates_args=self.updated, schema=f"({', '.join(parameters)}) -> {results}"
        )
        self.custom_op.register_fake(self._make_results)
        namespace, own = name.split("::")
        self.call = getattr(getattr(torch.ops, namespace), own)

    def _spell_type(self, position: int, spec: Any) -> str:
        if spec.is_scalar:
            return "float" if _get_dtype(spec).is_floating_point else "bool" if spec.dtype == "bool" else "SymInt"
        return f"Tensor(a{position}!)" if spec.name in self.updated else "Tensor"

    def _run(self, *arguments: Any) -> Any:
        results = self.op(*arguments)
        if not self.updated:
            return results
        listed = results if isinstance(results, tuple) else (results,)
        fresh = [result for name, result in zip(self.outputs, listed) if name not in self.updated]
        return unwrap(fresh) if fresh else None

    def _make_results(self, *arguments: Any) -> Any:
        device = next((each.device for each in arguments if isinstance(each, torch.Tensor)), self.op._device)
        results = []
        for spec in self._fresh:
            sizes = self.shapes.definition["outputs"][spec.name]["shape"]
            shape = [self.shapes.find_size(size, arguments) for size in sizes]
            results.append(torch.empty(shape, dtype=_get_dtype(spec), device=device))
        return unwrap(results) if results else None


def _find_gradient_of(name: str, candidates: Sequence[str]) -> int | None:
    return next((at for at, each in enumerate(candidates) if name in (f"grad_{each}", f"d{each}")), None)


class _Backward:
    """Matches a second definition's tensors to the first's by their names."""

    def __init__(self, name: str, forward: _Registered, definition: Definition) -> None:
        if forward.updated:
            raise BadInputError(f"PyTorch takes no backward pass for an operator that updates '{forward.updated[0]}'")
        op = definition if isinstance(definition, Operator) else compile(definition)
        shapes, self._forward = _Shapes(op), forward
        self._names = list(shapes.definition["inputs"])
        known = forward.inputs + forward.outputs
        for each in self._names:
            if each not in known and _find_gradient_of(each, forward.outputs) is None:
                raise BadInputError(
                    f"the backward pass takes '{each}', which is no input or output of the forward pass, nor an "
                    f"output's gradient such as 'grad_{forward.outputs[0]}'"
                )
        self._positions = [_find_gradient_of(each, forward.inputs) for each in shapes.definition["outputs"]]
        for each, position in zip(shapes.definition["outputs"], self._positions):
            if position is None:
                raise BadInputError(
                    f"the backward pass gives '{each}', which is no input's gradient such as 'grad_{forward.inputs[0]}'"
                )
        # The gradient of a sum does not show how long the sum was. An empty tensor for each such axis does.
        self._axes = [axis for axis in shapes.axes if axis not in shapes.shown and axis in forward.shapes.shown]
        if self._axes:
            empty = {f"size_of_{axis}": {"shape": [axis, 0], "dtype": "bool"} for axis in self._axes}
            op = compile(shapes.definition | {"inputs": shapes.definition["inputs"] | empty}, axes=op._source[2])
        self._registered = _Registered(f"{name}_backward", op)

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        values = dict(zip(self._forward.inputs + self._forward.outputs, [*inputs, *outputs]))
        needed = {name: values[name] for name in self._names if name in values}
        ctx.numbers = {name: value for name, value in needed.items() if not isinstance(value, torch.Tensor)}
        ctx.names = [name for name in needed if name not in ctx.numbers]
        ctx.sizes = [self._forward.shapes.find_size(axis, inputs) for axis in self._axes]
        ctx.save_for_backward(*(needed[name] for name in ctx.names))

    def run(self, ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        values = ctx.numbers | dict(zip(ctx.names, ctx.saved_tensors))
        for name, gradient in zip(self._forward.outputs, gradients):
            values = {f"grad_{name}": gradient, f"d{name}": gradient} | values
        empty = [gradients[0].new_empty((size, 0), dtype=torch.bool) for size in ctx.sizes]
        results = self._registered.call(*(values[name] for name in self._names), *empty)
        found = dict(zip(self._positions, results if isinstance(results, tuple) else (results,)))
        return tuple(found.get(position) for position in range(len(self._forward.inputs)))


def custom_op(name: str, definition: Definition, *, backward: Definition | None = None) -> Callable[..., Any]:
    """Registers an operator or a definition as `torch.ops.NAMESPACE.NAME`, for the name `NAMESPACE::NAME`.

    It gives a function with the arguments and results of the operator, which `torch.compile` can trace. `backward`
    takes any of the operator's inputs and outputs and `grad_y` for an output `y`, and gives `grad_x` for an input `x`.
    """
    if len(parts := name.split("::")) != 2 or not all(part.isidentifier() for part in parts):
        raise BadInputError(f"a custom op needs a name such as 'mylib::scale', not {name!r}")
    forward = _Registered(name, definition)
    if backward is not None:
        gradients = _Backward(name, forward, backward)
        forward.custom_op.register_autograd(gradients.run, setup_context=gradients.save)
    call = forward.call
    positions = [forward.inputs.index(each) if each in forward.updated else None for each in forward.outputs]

    def call_and_return_updated(*arguments: Any) -> Any:
        results = call(*arguments)
        fresh = iter(results if isinstance(results, tuple) else (results,))
        return unwrap([next(fresh) if position is None else arguments[position] for position in positions])

    result: Callable[..., Any] = call_and_return_updated if forward.updated else call
    return result
