"""An operator's run as a value, for the executor and for graphs."""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from . import _arrays, _library
from ._errors import BadInputError
from ._library import check
from ._operator import Argument, Operator, unwrap


def choose_device(device: torch.device | str | None) -> torch.device:
    """The given device, with its index; by default the current GPU, or else the CPU."""
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type not in ("cpu", "cuda"):
        raise BadInputError(f"KGen runs on cpu and cuda, not on {chosen}")
    return torch.empty(0, device=chosen).device


def get_stream(device: torch.device) -> int:
    return torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0


class Call:
    """Keeps the tensors of one run alive."""

    def __init__(self, device: torch.device, op: Operator, arguments: Sequence[Argument], out: Any = None) -> None:
        if not isinstance(op, Operator):
            raise TypeError(f"expected an operator from kgen.compile, not {type(op)}")
        self._arguments = op._check(arguments, out)
        if not self._arguments.is_plain_torch:
            raise TypeError("an executor and a graph take only PyTorch's tensors, and none that is lazily negated")
        if self._arguments.device != str(device):
            raise BadInputError(f"a call on {self._arguments.device} cannot run on {device}")
        compiled = op._look_up(self._arguments)
        values, self.outputs = self._arguments.bind(compiled.signature)
        self.own_outputs = [
            t if update is None else None for t, update in zip(self.outputs, compiled.signature.updates)
        ]
        """Those that are no input, as `out` takes them."""
        self.result = unwrap(self.outputs)
        library = _library.load()
        self.handle = ctypes.c_void_p()
        check(library.kgen_call_create(compiled.handle, compiled.pack(*values), self.handle))
        weakref.finalize(self, library.kgen_call_destroy, self.handle).atexit = False

    def announce(self) -> None:
        """Tells autograd of the writes that are about to happen."""
        _arrays.announce(self.outputs)
