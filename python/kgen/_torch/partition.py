"""Cuts a graph into regions for KGen, and the operators between them that stay with PyTorch."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .graphs import INDEXED_WRITES, UPDATE, VIEW_WRITES, get_packet, is_view, split_updates, update_in_place
from .importer import Importer, is_assertion
from .lowering import UnsupportedError
from .precision import read_tf32_flags
from .region import Region, add_input, find_sources, get_hints, is_scalar, log
from .sizes import get_hint

# Keeps a region within the limits of a definition.
MOST_NODES = 120
# Without a scatter, each element of the result would compare itself with each index.
_MOST_COMPARED = 8


def partition(module: GraphModule) -> GraphModule:
    split_updates(module.graph)
    update_in_place(module.graph)
    return _Partition(module).build()


def _get_examples(node: Node) -> list[torch.Tensor]:
    value = node.meta.get("val")
    return [each for each in (value if isinstance(value, tuple | list) else [value]) if isinstance(each, torch.Tensor)]


def _count_bytes(node: Node) -> int:
    return sum(math.prod(map(get_hint, each.shape)) * each.itemsize for each in _get_examples(node))


def _is_written_back(node: Node) -> bool:
    return all(
        user.target is UPDATE or (get_packet(user) in VIEW_WRITES and _is_written_back(user)) for user in node.users
    )


def _count_compared(node: Node) -> int:
    """How many of a scatter's indices could lead to one element."""
    arguments: Any = torch.fx.node.map_arg(node.args, lambda operand: operand.meta["val"])
    if isinstance(dim := arguments[1], int):
        return get_hint(arguments[2].shape[dim] if "scatter" in str(node.target) else arguments[2].numel())
    return max(1 if each.dtype == torch.bool else get_hint(each.numel()) for each in arguments[1] if each is not None)


class _Partition:
    def __init__(self, module: GraphModule) -> None:
        self._module, self._nodes = module, list(module.graph.nodes)
        self._sources = find_sources(module.graph.find_nodes(op="placeholder"))
        self._hints, self._tf32 = get_hints(self._sources), read_tf32_flags()
        devices = [example.device for node in self._nodes for example in _get_examples(node)]
        self._device = next((device for device in devices if device.type == "cuda"), torch.device("cpu"))
        self._supported: set[Node] = set()
        # Views and sizes cost nothing, so they are repeated wherever they are needed. A view of a region's result
        # then shares its memory, as it must.
        self._free: set[Node] = set()
        for node in self._nodes:
            if node.op == "call_function" and self._is_supported(node):
                is_free = is_view(node) or isinstance(node.meta.get("val"), torch.SymInt) or is_assertion(node)
                (self._free if is_free else self._supported).add(node)

    def _is_supported(self, node: Node) -> bool:
        if node.target is operator.getitem:
            parent = node.all_input_nodes[0]
            return parent in self._supported or parent in self._free
        try:
            self._try_alone(node)
        except UnsupportedError as error:
            log.info("Left to PyTorch. %s", error)
            return False
        return True

    def _try_alone(self, node: Node) -> None:
        importer = Importer(self._hints, self._tf32)
        operands = {each: each.meta.get("val") for each in node.all_input_nodes}
        for operand, example in operands.items():
            if isinstance(example, torch.Tensor):
                importer.check_tensor(example)
                importer.values[operand] = add_input(importer.program, example, self._device, is_double=True)
            elif not isinstance(example, int | float | torch.SymInt):
                raise UnsupportedError(f"{node.target} takes a {type(example).__name__}")
        importer.add(node)
        if isinstance(node.meta.get("val"), torch.SymInt):
            return
        given = [each for each in operands.values() if isinstance(each, torch.Tensor)]
        tensors = [each for each in given if not is_scalar(each, self._device)] + _get_examples(node)[:1]
        if any(each.device != self._device or is_scalar(each, self._device) for each in tensors):
            raise UnsupportedError(f"{node.target} has a tensor that is not on {self._device}, or is a number")
        is_scatter = get_packet(node) in INDEXED_WRITES
        if is_scatter and not _is_written_back(node) and _count_compared(node) > _MOST_COMPARED:
            raise UnsupportedError(f"{node.target} scatters into a tensor that is no input")

    def _find_operands(self, nodes: Iterable[Node]) -> dict[Node, None]:
        """What nodes read, looking through free nodes, and those too."""
        found: dict[Node, None] = {}
        pending = [operand for node in nodes for operand in node.all_input_nodes]
        while pending:
            if (node := pending.pop()) not in found:
                found[node] = None
                pending += node.all_input_nodes if node in self._free else []
        return found

    def _plan(self) -> list[Node | list[Node]]:
        """An operator of PyTorch's goes ahead of the region that is being gathered, unless it needs that."""
        steps: list[Node | list[Node]] = []
        pending: dict[Node, None] = {}
        for node in self._nodes:
            if node in self._supported and node.target is not operator.getitem:
                pending |= dict.fromkeys([node, *(user for user in node.users if user.target is operator.getitem)])
                # A definition updates each input only once.
                if node.target is UPDATE and any(user.target is UPDATE for user in node.users):
                    steps += self._cut(list(pending))
                    pending = {}
            elif node not in self._supported and node not in self._free:
                mutates = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
                if mutates or node.op == "output" or any(each in pending for each in self._find_operands([node])):
                    steps += self._cut(list(pending))
                    pending = {}
                steps.append(node)
        return steps

    def _cut(self, nodes: list[Node]) -> list[list[Node]]:
        """Cuts a long run where the least data crosses. Repeated layers then give equal definitions, compiled once."""
        regions = []
        while len(nodes) > MOST_NODES:
            last_use = {each: at for at, node in enumerate(nodes) for each in self._find_operands([node])}
            sizes = [(last_use.get(node, 0), _count_bytes(node)) for node in nodes[:MOST_NODES]]
            ends = [end for end in range(MOST_NODES, MOST_NODES // 2, -1) if nodes[end].target is not operator.getitem]
            end = min(ends or [len(nodes)], key=lambda end: sum(size for last, size in sizes[:end] if last >= end))
            regions.append(nodes[:end])
            nodes = nodes[end:]
        return [*regions, nodes] if nodes else regions

    def build(self) -> GraphModule:
        graph = Graph()
        copies: dict[Node, Any] = {}

        def get_copy(node: Node) -> Any:
            if node not in copies:
                copies[node] = graph.node_copy(node, get_copy)
            return copies[node]

        steps = self._plan()
        groups = [step if isinstance(step, list) else [step] for step in steps]
        shared = {node for group in groups for node in self._find_operands(group).keys() - set(group)}
        for step in steps:
            if isinstance(step, Node):
                get_copy(step)
                continue
            results = [node for node in step if node in shared and node.target is not UPDATE]
            updates = [node for node in step if node.target is UPDATE]
            if results or updates:
                inputs, module = self._extract(step, results)
                call = graph.call_function(_wrap(Region(module, self._device)), tuple(map(get_copy, inputs)))
                copies |= {node: graph.call_function(operator.getitem, (call, at)) for at, node in enumerate(results)}
                copies |= {node: copies[node.all_input_nodes[0]] for node in updates}
        return GraphModule(self._module, graph)

    def _extract(self, members: Sequence[Node], results: Sequence[Node]) -> tuple[list[Node], GraphModule]:
        """A region as a graph of its own, whose inputs come in the order of their first use."""
        operands = self._find_operands(members)
        inside = set(members) | (operands.keys() & self._free)
        nodes = [node for node in self._nodes if node in inside]
        inputs = [operand for node in nodes for operand in node.all_input_nodes if operand not in inside]
        inputs = list(dict.fromkeys([*inputs, *(node for node, _ in self._sources.values())]))
        graph = Graph()
        copies = {node: graph.placeholder(node.name) for node in inputs}
        for node, copy in copies.items():
            copy.meta["val"] = node.meta["val"]
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in results])
        return inputs, GraphModule(torch.nn.Module(), graph)


def _wrap(region: Region) -> Any:
    """FX calls only plain functions."""

    def run_region(*arguments: Any) -> Sequence[torch.Tensor]:
        return region.run(*arguments)

    return run_region
