"""A part of a compiled graph that runs as one operator."""

import logging
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._errors import Error, MissingError
from .._operator import compile
from .importer import Importer
from .precision import TensorFloat32, read_tf32_flags
from .printer import find_symbols, lay_out, print_definition
from .program import Program
from .sizes import get_hint, get_order, get_shape, to_size
from .tensors import Tensor
from .tidy import tidy

log = logging.getLogger("kgen")

Source = tuple[Node, int | None]


def find_sources(placeholders: Sequence[Node]) -> dict[Any, Source]:
    """For each symbol, an input that is that size, or one and its dimension of that size."""
    sources: dict[Any, Source] = {}
    for node in placeholders:
        example = node.meta.get("val")
        for dim, size in enumerate(example.shape) if isinstance(example, torch.Tensor) else [(None, example)]:
            if (
                isinstance(size, torch.SymInt)
                and size.node.expr.is_Symbol
                and size.node.has_hint()
                and get_hint(size) >= 0
            ):
                sources.setdefault(to_size(size), (node, dim))
    return sources


def get_hints(sources: dict[Any, Source]) -> dict[Any, int]:
    return {
        symbol: get_hint(node.meta["val"] if dim is None else node.meta["val"].shape[dim])
        for symbol, (node, dim) in sources.items()
    }


def is_scalar(example: torch.Tensor, device: torch.device) -> bool:
    """Whether a tensor is really a number: PyTorch passes a float that changes as a float64 on the CPU."""
    return (
        example.dim() == 0 and example.device.type == "cpu" and (device.type != "cpu" or example.dtype == torch.float64)
    )


def add_input(program: Program, example: torch.Tensor, device: torch.device, is_double: bool) -> Tensor:
    if not is_scalar(example, device):
        return program.add_input("x", example.dtype, get_shape(example), get_order(example))
    is_narrowed = example.dtype == torch.float64 and not is_double
    return program.add_scalar("x", torch.float32 if is_narrowed else example.dtype)


class Call:
    """A region's definition, and how its tensors map to PyTorch's.

    Each tensor is declared with its dimensions in the order of memory, so that the definition sees only dense ones.
    """

    def __init__(self, module: GraphModule, device: torch.device, tf32: TensorFloat32) -> None:
        self._placeholders = module.graph.find_nodes(op="placeholder")
        sources = find_sources(self._placeholders)
        hints = get_hints(sources)
        importer = Importer(hints, tf32)
        program = importer.program
        examples = {node: node.meta["val"] for node in module.graph.nodes if "val" in node.meta}
        tensors = {node: example for node, example in examples.items() if isinstance(example, torch.Tensor)}
        is_double = any(each.dtype == torch.float64 and not is_scalar(each, device) for each in tensors.values())
        given = [node for node in self._placeholders if node in tensors]
        for node in given:
            importer.values[node] = add_input(program, tensors[node], device, is_double)
        for node in module.graph.nodes:
            if node.op == "call_function":
                importer.add(node)

        self._restores = []
        updated, program.outputs = program.outputs, []
        for node in module.graph.find_nodes(op="output")[0].args[0]:
            tensor, order = importer.values[node], get_order(tensors[node])
            program.add_output("y", tensor, order, tensor.factors)
            self._restores.append(_make_restore(tensor, order))
        program.outputs += updated
        tidy(program)

        used = {read.buffer for each in program.statements for read in each.find_reads()} | {*program.updates.values()}
        self._getters = [
            self._make_getter(node, buffer.shape is None)
            for node, buffer in zip(given, program.inputs)
            if buffer in used
        ]
        program.inputs = [buffer for buffer in program.inputs if buffer in used]
        shown = {size for buffer in program.inputs for size in buffer.shape or ()}
        symbols = [symbol for symbol in sources if symbol in find_symbols(program)]
        for symbol in symbols:
            if symbol not in shown:
                program.add_input("size", torch.bool, (symbol, 0), (0, 1))
                self._getters.append(self._make_witness(sources[symbol], device))
        self.definition = print_definition(program, "graph", {symbol: ("N", hints[symbol]) for symbol in symbols})
        self.definition["dynamic"] = list(self.definition["axes"])
        log.debug("%s", lay_out(self.definition))
        self._op = compile(self.definition, device=device)

    def _make_getter(self, node: Node, is_number: bool) -> Callable[[Sequence[Any]], Any] | int:
        position, order = self._placeholders.index(node), get_order(node.meta["val"])
        if is_number:
            return lambda arguments: arguments[position].item()
        return position if order == tuple(sorted(order)) else lambda arguments: arguments[position].permute(order)

    def _make_witness(self, source: Source, device: torch.device) -> Callable[[Sequence[Any]], Any]:
        """An axis takes its size from a tensor, for which an empty one will do."""
        position, dim = self._placeholders.index(source[0]), source[1]

        def make(arguments: Sequence[Any]) -> torch.Tensor:
            size = arguments[position] if dim is None else arguments[position].shape[dim]
            if size < 0:
                raise Error("a number that stood for a size has become negative")
            return torch.empty((size, 0), dtype=torch.bool, device=device)

        return make

    def __call__(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        results = self._op(*[arguments[get] if isinstance(get, int) else get(arguments) for get in self._getters])
        listed = results if isinstance(results, tuple) else (results,)
        return [restore(result) if restore else result for restore, result in zip(self._restores, listed)]


def _make_restore(tensor: Tensor, order: Sequence[int]) -> Callable[[torch.Tensor], torch.Tensor] | None:
    """From an output as it is declared to the tensor that PyTorch expects."""
    merges = [(at, at + len(tensor.factors[dim]) - 1) for at, dim in enumerate(order) if len(tensor.factors[dim]) > 1]
    inverse = [order.index(dim) for dim in range(tensor.rank)]
    is_permuted = inverse != sorted(inverse)

    def restore(result: torch.Tensor) -> torch.Tensor:
        for first, last in merges:
            result = result.flatten(first, last)
        return result.permute(inverse) if is_permuted else result

    return restore if merges or is_permuted else None


class Region:
    """Runs a graph through KGen, or through PyTorch once KGen has refused it."""

    def __init__(self, module: GraphModule, device: torch.device) -> None:
        self._module, self._device = module, device
        self._is_refused = False
        self._flags = read_tf32_flags()
        self._calls: dict[TensorFloat32, Call] = {}
        # `torch.compile` does not notice every change of the flags, so each call reads them, if they can matter.
        self._follows_flags = any(
            operand.meta["val"].dtype == torch.float32
            for node in module.graph.nodes
            if re.search("mm|convolution|attention", str(node.target)) and node.op == "call_function"
            for operand in node.all_input_nodes[:1]
        )

    def run(self, *arguments: Any) -> Sequence[torch.Tensor]:
        if not self._is_refused:
            try:
                flags = read_tf32_flags() if self._follows_flags else self._flags
                if flags not in self._calls:
                    self._calls[flags] = Call(self._module, self._device, flags)
                return self._calls[flags](arguments)
            except MissingError:
                raise
            except Error as error:
                warnings.warn(f"KGen leaves part of a graph to PyTorch: {error}", stacklevel=2)
                self._is_refused = True
        results: Sequence[torch.Tensor] = self._module(*arguments)
        return results
