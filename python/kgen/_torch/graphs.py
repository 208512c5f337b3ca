"""Facts about FX graphs, and the one rewrite that importing needs."""

import operator
from collections.abc import Iterator

import torch
from torch.fx import Graph, Node

from .sizes import get_shape, to_size

UPDATE = torch.ops.aten.copy_.default


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False) or node.target is torch.ops.aten._unsafe_view.default


def find_readers(node: Node) -> Iterator[Node]:
    """The nodes that use a tensor's memory, be it through views."""
    for user in node.users:
        yield from find_readers(user) if is_view(user) else [user]


def _describe(node: Node) -> object:
    example = node.meta["val"]
    strides = [to_size(stride) for size, stride in zip(get_shape(example), example.stride()) if size != 1]
    return example.dtype, get_shape(example), strides


def update_in_place(graph: Graph) -> None:
    """Moves each write to an input from the end of a functional graph to where its old values are last read.

    What follows reads the input in place of the new values, so that those need never exist as a whole.
    """
    for update in [node for node in graph.nodes if node.target is UPDATE]:
        given, values = update.args[:2]
        positions = {node: position for position, node in enumerate(graph.nodes)}
        readers = [reader for reader in find_readers(given) if reader is not update]
        last = max([values, *readers], key=positions.__getitem__)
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
