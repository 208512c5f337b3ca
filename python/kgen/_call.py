"""An operator's run as a value, for the executor and for graphs."""

import ctypes
import weakref
from collections.abc import Sequence

import torch

from . import _library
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
    """Keeps the tensors of one run alive. They are read later than they are given, so none can be copied."""

    def __init__(
        self,
        device: torch.device,
        op: Operator,
        arguments: Sequence[Argument],
        outputs: Sequence[torch.Tensor] | None = None,
    ) -> None:
        if not isinstance(op, Operator):
            raise TypeError(f"expected an operator from kgen.compile, not {type(op)}")
        compiled = op._look_up(arguments)
        if compiled.device != device:
            raise BadInputError(f"a call on {compiled.device} cannot run on {device}")
        packed, self.outputs, self._inputs = compiled.bind(arguments, outputs)
        for spec, given, used in zip(compiled.inputs, arguments, self._inputs):
            if used is not given:
                raise BadInputError(
                    f"'{spec.name}' must be contiguous, aligned to {_library.ALIGNMENT} bytes, and apart from any "
                    "tensor that is updated in place"
                )
        self._updated = [self.outputs[position] for position in compiled.updates]
        self.result = unwrap(self.outputs)
        library = _library.load()
        self.handle = ctypes.c_void_p()
        check(library.kgen_call_create(compiled.handle, packed, self.handle))
        weakref.finalize(self, library.kgen_call_destroy, self.handle).atexit = False

    def announce(self) -> None:
        """Tells autograd of the updates in place that are about to happen."""
        for tensor in self._updated:
            torch.autograd.graph.increment_version(tensor)
