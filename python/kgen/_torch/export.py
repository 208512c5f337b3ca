"""PyTorch code as a definition, by way of `torch.export`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree as pytree

from .._errors import BadInputError
from .._operator import compile
from .graphs import UPDATE, update_in_place
from .importer import Importer, get_decomposition_table
from .lowering import UnsupportedError
from .precision import read_tf32_flags
from .printer import lay_out, print_definition
from .sizes import get_hint, get_shape
from .tensors import Tensor, make_constant, whole
from .tidy import tidy


class Imported(dict[str, Any]):
    """A definition, which remembers the PyTorch code that it came from. `str` gives it as JSON."""

    function: Callable[..., Any]
    example_inputs: tuple[Any, ...]
    #: The definition's inputs after the function's own: parameters, buffers, and other tensors that it uses.
    state: list[torch.Tensor]
    # The arguments whose values are built in, by their position once containers are flattened.
    _constants: dict[int, Any]
    # The function's results, with a bool for each that says whether it is a tensor.
    _results: Any

    def __str__(self) -> str:
        return lay_out(self)

    def get_arguments(self, *inputs: Any) -> list[Any]:
        """The definition's arguments for those of the function."""
        leaves = pytree.tree_leaves(inputs)
        for position, value in self._constants.items():
            if position < len(leaves) and leaves[position] != value:
                raise BadInputError(f"argument {position} was imported as {value!r}, but is {leaves[position]!r}")
        return [leaf for position, leaf in enumerate(leaves) if position not in self._constants] + self.state

    def compile(self, **options: Any) -> Callable[..., Any]:
        """Gives a function with the arguments and results of the original. The options are `kgen.compile`'s."""
        op = compile(self, **options)

        def run(*inputs: Any) -> Any:
            results = op(*self.get_arguments(*inputs))
            listed = results if isinstance(results, tuple) else (results,)
            given = iter(listed)
            return pytree.tree_map(lambda is_tensor: next(given) if is_tensor else None, self._results)

        return run


class _KeepNumbers(torch.overrides.TorchFunctionMode):
    """`torch.tensor(0.5, device=x.device)` would lose its value where the examples lie on the device "meta"."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.tensor and args and isinstance(args[0], int | float) and str(kwargs.get("device")) == "meta":
            kwargs = kwargs | {"device": "cpu"}
        return func(*args, **kwargs)


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Any) -> Any:
        with _KeepNumbers():
            return self.function(*inputs)


def from_torch(
    function: Callable[..., Any],
    example_inputs: Sequence[Any] | torch.Tensor,
    *,
    name: str | None = None,
    axes: Sequence[Mapping[int, str] | None] = (),
    outputs: Sequence[str] = (),
) -> Imported:
    """Gives the definition of a PyTorch function or module, for inputs of the examples' types and shapes.

    `axes` names, for each input, the dimensions that may have other sizes: `[{0: "T"}, None]`. `outputs` names
    the results.
    """
    inputs = (example_inputs,) if isinstance(example_inputs, torch.Tensor) else tuple(example_inputs)
    if not callable(function):
        raise TypeError(f"expected a function or a module, not {type(function)}")
    name = name or getattr(function, "__name__", type(function).__name__).strip("<>")
    leaves = pytree.tree_leaves(inputs)
    floats = {position for position, leaf in enumerate(leaves) if isinstance(leaf, float)}
    if floats:
        try:
            return _Export(function, inputs, axes, floats).finish(name, outputs)
        except UnsupportedError:
            pass  # The code needs the values, as for an `if`, so they become part of the definition.
    return _Export(function, inputs, axes, set()).finish(name, outputs)


def _name_arguments(function: Callable[..., Any], inputs: Sequence[Any]) -> list[str]:
    """A name for each of the inputs once containers are flattened."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    except ValueError:
        names = []
    names += ["x"] * len(inputs)
    return [name for name, value in zip(names, inputs) for _ in pytree.tree_leaves(value)]


class _Export:
    def __init__(
        self,
        function: Callable[..., Any],
        inputs: tuple[Any, ...],
        axes: Sequence[Mapping[int, str] | None],
        scalars: set[int],
    ) -> None:
        """The floats at the positions `scalars` are traced as tensors of rank 0, so that they stay inputs."""
        self._function, self._inputs, self._scalars = function, inputs, scalars
        self._leaves, structure = pytree.tree_flatten(inputs)
        is_double = any(getattr(leaf, "dtype", None) == torch.float64 for leaf in self._leaves)
        self._scalar_dtype = torch.float64 if is_double else torch.float32
        self._axes = [*(dims or {} for dims in axes), *[{}] * (len(self._leaves) - len(axes))]
        traced = [self._prepare(position, leaf) for position, leaf in enumerate(self._leaves)]
        dims = {name: torch.export.Dim(name) for each in self._axes for name in each.values()}
        shapes = [{dim: dims[name] for dim, name in each.items()} or None for each in self._axes]
        try:
            with torch.no_grad():
                self._program = torch.export.export(
                    _Function(function),
                    pytree.tree_unflatten(traced, structure),
                    dynamic_shapes=(pytree.tree_unflatten(shapes, structure),) if dims else None,
                    strict=False,
                ).run_decompositions(get_decomposition_table())
        except Exception as error:
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise UnsupportedError(f"torch.export cannot trace the code: {reason}") from error

    def _prepare(self, position: int, leaf: Any) -> Any:
        if position in self._scalars:
            return torch.tensor(leaf, dtype=self._scalar_dtype)
        if not isinstance(leaf, torch.Tensor):
            return leaf
        # Tracing would take a size of 1 for granted, and one tensor given twice.
        shape = [max(size, 2) if dim in self._axes[position] else size for dim, size in enumerate(leaf.shape)]
        return torch.empty_like(leaf) if tuple(shape) == leaf.shape else leaf.new_empty(shape)

    def finish(self, name: str, outputs: Sequence[str]) -> Imported:
        graph, signature = self._program.graph, self._program.graph_signature
        placeholders = dict(zip(graph.find_nodes(op="placeholder"), signature.input_specs))
        given = [node for node, spec in placeholders.items() if spec.kind == InputKind.USER_INPUT]
        axes = {
            get_shape(node.meta["val"])[dim]: (axis, leaf.shape[dim])
            for node, leaf, dims in zip(given, self._leaves, self._axes)
            for dim, axis in dims.items()
        }
        symbols = [size for node in given for size in getattr(node.meta["val"], "shape", ()) if type(size) is not int]
        importer = Importer({size.node.expr: get_hint(size) for size in symbols}, read_tf32_flags())

        imported = Imported()
        imported.function, imported.example_inputs = self._function, self._inputs
        imported._constants = self._add_arguments(importer, given)
        imported.state = self._add_state(importer, placeholders)
        results = self._write_back(placeholders)
        for node in graph.nodes:
            # A definition does not check the values of its inputs.
            if node.op == "call_function" and str(node.target) != "aten._assert_async.msg":
                importer.add(node)
        self._add_results(importer, results, outputs)
        imported._results = pytree.tree_unflatten(
            [node is not None for node in results], self._program.call_spec.out_spec
        )
        tidy(importer.program)
        imported.update(print_definition(importer.program, name, axes))
        if not axes:
            del imported["axes"]
        return imported

    def _add_arguments(self, importer: Importer, given: Sequence[Node]) -> dict[int, Any]:
        constants = {}
        for position, (node, name) in enumerate(zip(given, _name_arguments(self._function, self._inputs))):
            if position in self._scalars:
                importer.values[node] = importer.program.add_scalar(name, self._scalar_dtype)
            elif isinstance(self._leaves[position], torch.Tensor):
                _add_input(importer, node, name)
            else:
                constants[position] = self._leaves[position]
        return constants

    def _add_state(self, importer: Importer, placeholders: Mapping[Node, Any]) -> list[torch.Tensor]:
        tensors = self._program.state_dict | self._program.constants
        state: dict[int, tuple[Node, torch.Tensor]] = {}
        kinds = InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR
        for node, spec in ((node, spec) for kind in kinds for node, spec in placeholders.items() if spec.kind == kind):
            tensor, name = tensors[spec.target], spec.target.removeprefix("function.")
            if name.startswith("lifted_tensor") and tensor.numel() == 1 and not tensor.is_meta:
                importer.values[node] = _make_number(tensor)
            elif id(tensor) in state:
                importer.values[node] = importer.values[state[id(tensor)][0]]
            else:
                _add_input(importer, node, name.replace("lifted_tensor", "constant"))
                state[id(tensor)] = node, tensor
        return [tensor for _, tensor in state.values()]

    def _write_back(self, placeholders: Mapping[Node, Any]) -> list[Node | None]:
        """Spells out the updates that the signature lists, and gives the function's own results."""
        graph = self._program.graph
        output = graph.find_nodes(op="output")[0]
        targets = {spec.target or node.name: node for node, spec in placeholders.items()}
        updates: dict[Node, Node] = {}
        results = []
        for node, spec in zip(output.args[0], self._program.graph_signature.output_specs):
            if spec.kind == OutputKind.USER_OUTPUT:
                results.append(updates.get(node, node))
            elif spec.target in targets:
                with graph.inserting_before(output):
                    updates[node] = graph.call_function(UPDATE, (targets[spec.target], node))
                updates[node].meta["val"] = targets[spec.target].meta["val"]
        if not all(node is None or isinstance(node, Node) for node in results):
            raise UnsupportedError("a definition gives only tensors, but the code returns a number")
        output.args = (results,)
        update_in_place(graph)
        return results

    @staticmethod
    def _add_results(importer: Importer, results: Sequence[Node | None], names: Sequence[str]) -> None:
        """The function's results come first among the outputs, and then the other inputs that it updates."""
        program, listed = importer.program, []
        nodes = [node for node in results if node is not None]
        for number, node in enumerate(nodes):
            tensor = importer.get_value(node)
            if not isinstance(tensor, Tensor):
                raise UnsupportedError("a definition gives only tensors, but the code returns a number")
            if node.target is UPDATE and nodes.index(node) == number:
                listed.append(program.find_buffer(tensor))
            else:
                name = names[number] if number < len(names) else "y" if len(nodes) == 1 else f"y{number}"
                listed.append(program.add_output(name, tensor, range(tensor.rank), whole(tensor.shape)))
        program.outputs = listed + [buffer for buffer in program.outputs if buffer not in listed]
        if not program.outputs:
            raise UnsupportedError("the code neither returns a tensor nor updates one")


def _make_number(tensor: torch.Tensor) -> Tensor:
    value = make_constant(tensor.item(), tensor.dtype)
    return Tensor(tuple(tensor.shape), tensor.dtype, lambda _: value, whole(tensor.shape))


def _add_input(importer: Importer, node: Node, name: str) -> None:
    example = node.meta["val"]
    try:
        importer.check_tensor(example)
    except UnsupportedError as error:
        raise UnsupportedError(f"KGen cannot take the input '{name}': {error}") from None
    importer.values[node] = importer.program.add_input(name, example.dtype, get_shape(example), range(example.dim()))
