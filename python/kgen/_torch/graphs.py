"""Facts about FX graphs, and rewrites of their updates."""

import operator
from collections.abc import Iterator

import torch
from torch.fx import Graph, Node

from .sizes import get_shape, to_size

aten = torch.ops.aten

UPDATE = aten.copy_.default
# These give their first operand with a part replaced: some view of it, or the elements at some indices.
VIEW_WRITES = {aten.slice_scatter, aten.select_scatter, aten.diagonal_scatter}
INDEXED_WRITES = {
    aten.index_put,
    aten._unsafe_index_put,
    aten.index_copy,
    aten.index_add,
    aten.scatter,
    aten.scatter_add,
}


def get_packet(node: Node) -> object:
    return getattr(node.target, "overloadpacket", None)


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def find_readers(node: Node) -> Iterator[Node]:
    """The nodes that use a tensor's memory, be it through views."""
    for user in node.users:
        yield from find_readers(user) if is_view(user) else [user]


def _describe(node: Node) -> object:
    example = node.meta["val"]
    strides = [to_size(stride) for size, stride in zip(get_shape(example), example.stride()) if size != 1]
    return example.dtype, get_shape(example), strides


def split_updates(graph: Graph) -> None:
    """Where an input is written part by part, as a cache for all layers is, writes each part back by itself."""
    for update in [node for node in graph.nodes if node.target is UPDATE]:
        given, base = update.args[:2]
        steps = []
        while get_packet(base) in VIEW_WRITES | INDEXED_WRITES:
            steps.append(base)
            base = base.args[0]
        for step in reversed(steps[1:]) if base is given else ():
            with graph.inserting_before(update):
                earlier = graph.call_function(UPDATE, (update.args[0], step))
            earlier.meta["val"] = given.meta["val"]
            update.update_arg(0, earlier)


def update_in_place(graph: Graph) -> None:
    """Moves each write to an input from the end of a functional graph to where its old values are last read.

    What follows reads the input in place of the new values, so that those need never exist as a whole.
    """
    for update in [node for node in graph.nodes if node.target is UPDATE]:
        given, values = update.args[:2]
        positions = {node: position for position, node in enumerate(graph.nodes)}
        readers = [reader for reader in find_readers(given) if reader is not update]
        last = max([given, values, *readers], key=positions.__getitem__)
        if last.op != "call_function" or positions[last] > positions[update]:
            continue
        while last.next.target is operator.getitem:
            last = last.next
        if last.next is not update:
            last.append(update)
        if _describe(values) != _describe(given):
            continue
        for user in list(values.users):
            # A result must not change along with the input.
            escapes = any(each.op == "output" for each in (find_readers(user) if is_view(user) else [user]))
            if user is not update and positions[user] > positions[last] and not escapes:
                user.replace_input_with(values, update)
