"""Graphs of kernels, copies and barriers, which are CUDA graphs on a GPU."""

import ctypes
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from . import _library
from ._call import Call, choose_device, get_stream
from ._errors import BadInputError
from ._library import check
from ._operator import Argument, Operator


@dataclass(eq=False)
class Node:
    """A kernel, a copy or a barrier. Errors name it by its `number`."""

    number: int
    _op: Operator | None = field(default=None, repr=False)
    _call: Call | None = field(default=None, repr=False)
    _copied: tuple[torch.Tensor, ...] = field(default=(), repr=False)

    @property
    def result(self) -> Any:
        """The tensor, or tuple of them, that each launch fills; None unless it is a kernel."""
        return self._call.result if self._call else None


class Graph:
    """Nodes with no order between them may run at once. The graph keeps their tensors alive."""

    def __init__(self, device: torch.device | str | None = None) -> None:
        self.device = choose_device(device)
        self._library = _library.load()
        self._handle = ctypes.c_void_p()
        check(self._library.kgen_graph_create(_library.get_ordinal(self.device), self._handle))
        weakref.finalize(self, self._library.kgen_graph_destroy, self._handle).atexit = False
        self._nodes: dict[int, Node] = {}

    def kernel(self, op: Operator, *arguments: Argument, out: Any = None, after: Iterable[Node] = ()) -> Node:
        """Adds a call of `op`, whose outputs are the node's `result`."""
        call = Call(self.device, op, arguments, out)
        return self._keep(Node(self._add(_library.Task(call=call.handle), after), op, call))

    def copy(self, destination: torch.Tensor, source: torch.Tensor, *, after: Iterable[Node] = ()) -> Node:
        """Adds a copy between contiguous tensors of one shape and dtype. On a GPU, either may be pinned memory."""
        number = self._add(self._describe_copy(destination, source), after)
        return self._keep(Node(number, _copied=(destination, source)))

    def barrier(self) -> Node:
        """Makes every later node follow every earlier one."""
        number = ctypes.c_uint32()
        check(self._library.kgen_graph_add_barrier(self._handle, number))
        return self._keep(Node(number.value))

    def update(self, node: Node, *arguments: Any) -> None:
        """Gives a kernel new arguments, or a copy a new destination and source. A kernel keeps its outputs."""
        number = self._get_number(node)
        if node._op and node._call:
            call = Call(self.device, node._op, arguments, node._call.own_outputs)
            check(self._library.kgen_graph_update(self._handle, number, _library.Task(call=call.handle)))
            node._call = call
        elif node._copied:
            check(self._library.kgen_graph_update(self._handle, number, self._describe_copy(*arguments)))
            node._copied = arguments
        else:
            raise BadInputError(f"node {number} is a barrier, which has nothing to update")

    def validate(self) -> None:
        """Refuses nodes with no order between them, of which one writes memory that the other uses."""
        check(self._library.kgen_graph_validate(self._handle))

    def launch(self) -> None:
        """Validates any change, and then queues the graph on PyTorch's current stream, or runs it on the CPU."""
        check(self._library.kgen_graph_launch(self._handle, get_stream(self.device)))
        # Autograd may have saved what the launch overwrites.
        for node in self._nodes.values():
            for written in node._call.outputs if node._call else node._copied[:1]:
                torch.autograd.graph.increment_version(written)

    def _get_number(self, node: Node) -> int:
        if not isinstance(node, Node) or self._nodes.get(node.number) is not node:
            raise BadInputError(f"{node!r} is not a node of this graph")
        return node.number

    def _add(self, task: _library.Task, after: Iterable[Node]) -> int:
        numbers, number = [self._get_number(node) for node in after], ctypes.c_uint32()
        earlier = (ctypes.c_uint32 * len(numbers))(*numbers)
        check(self._library.kgen_graph_add(self._handle, task, earlier, len(numbers), number))
        return number.value

    def _keep(self, node: Node) -> Node:
        self._nodes[node.number] = node
        return node

    def _describe_copy(self, destination: torch.Tensor, source: torch.Tensor) -> _library.Task:
        for name, tensor in ("destination", destination), ("source", source):
            if not isinstance(tensor, torch.Tensor):
                raise TypeError(f"a copy's {name} must be a tensor, not {type(tensor)}")
            if tensor.layout != torch.strided or not tensor.is_contiguous() or tensor.is_neg() or tensor.is_conj():
                raise BadInputError(f"a copy's {name} must be contiguous")
            if tensor.device != self.device and not (self.device.type == "cuda" and tensor.is_pinned()):
                raise BadInputError(f"a copy's {name} is on {tensor.device}, but must be on {self.device} or pinned")
        if (destination.shape, destination.dtype) != (source.shape, source.dtype):
            raise BadInputError(
                f"cannot copy {source.dtype} {list(source.shape)} to {destination.dtype} {list(destination.shape)}"
            )
        return _library.Task(to=destination.data_ptr(), source=source.data_ptr(), bytes=source.nbytes)
