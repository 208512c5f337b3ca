"""Operators on arrays. A first call checks and compiles; later ones only look up and launch."""

import atexit
import ctypes
import functools
import json
import os
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _library
from ._arguments import Arguments, list_outputs
from ._compiled import Compiled
from ._library import ALIGNMENT, c_string, check
from ._pending import Pending
from ._signature import Argument, Signature, make_axis, read_schedule

if TYPE_CHECKING:
    import torch

    from ._warm import WarmCall

__all__ = ["Argument", "Operator", "compile", "unwrap"]


class Operator:
    """A definition that is compiled for the devices, shapes and strides that it meets. `kgen.compile` makes one."""

    def __init__(
        self, name: str, text: str | None, axes: Mapping[str, int], schedule: str | None, device: str | None
    ) -> None:
        library = _library.load()
        self._axes = (_library.Axis * len(axes))(*map(make_axis, axes.items()))
        self._schedule = None if schedule is None else c_string(schedule)
        self._device = device
        self._source = name, text, dict(axes)
        self._handle = ctypes.c_void_p()
        check(library.kgen_definition_create(c_string(name), None if text is None else c_string(text), self._handle))
        weakref.finalize(self, library.kgen_definition_destroy, self._handle).atexit = False
        self._signature = Signature(library.kgen_definition_get_signature(self._handle).contents)
        self._tensors = [index for index, spec in enumerate(self._signature.inputs) if not spec.is_scalar]
        self._no_outputs = list_outputs(None, self._signature)
        self._compiled: dict[Hashable, Compiled] = {}
        self._warm: dict[Hashable, WarmCall] = {}

    def __call__(self, *arguments: Argument, out: Any = None) -> Any:
        """Gives an array, or a tuple of them. Each is new, unless it is in `out` or was updated in place."""
        values = [*arguments]
        given = self._no_outputs if out is None else list_outputs(out, self._signature)
        key = self._identify(values, arguments, given)
        if warm := self._warm.get(key):
            return warm(arguments, values, given)
        checked = self._check(arguments, out)
        compiled = self._look_up(checked)
        if key is None or not checked.is_plain_torch:
            return unwrap(compiled.run(checked))
        from ._warm import WarmCall

        warm = self._warm[key] = WarmCall(compiled, checked.device)
        return warm(arguments, values, given)

    def prepare(self, *arguments: Argument, out: Any = None) -> "Pending[Operator]":
        """Starts compiling for arguments like these in the background. The result is this operator."""
        options, handle = self._get_options(self._check(arguments, out)), ctypes.c_void_p()
        check(_library.load().kgen_service_submit(_start_service(), self._handle, options, handle))
        return Pending(handle, lambda: self)

    def cache_key(self, *arguments: Argument, out: Any = None) -> str:
        """Names the program that a call with these arguments uses, for `kgen.cache.get`."""
        return self._look_up(self._check(arguments, out)).cache_key

    def schedule(self, *arguments: Argument, out: Any = None) -> str:
        """The schedule that a call with these arguments uses."""
        return self._look_up(self._check(arguments, out)).schedule

    def _identify(self, values: list[Any], arguments: Sequence[Any], given: Sequence[Any]) -> Hashable:
        """Gives all that the checks depend on, or None unless the arrays are PyTorch's.

        It replaces the tensors among `values` by their addresses.
        """
        key: list[Hashable] = [len(values)]
        try:
            for index in self._tensors:
                t = values[index]
                address = values[index] = t.data_ptr()
                key += t.shape, t.stride(), t.dtype, t.device, t.is_neg(), not address % ALIGNMENT, not address
            if given is not self._no_outputs:
                for t, update in zip(given, self._signature.updates):
                    if t is None or (update is not None and t is arguments[update]):
                        key.append(None)
                    else:
                        address = t.data_ptr()
                        key += t.shape, t.stride(), t.dtype, t.device, t.is_neg(), not address % ALIGNMENT, not address
        except (AttributeError, IndexError, RuntimeError):
            return None
        return tuple(key)

    def _check(self, arguments: Sequence[Any], out: Any = None) -> Arguments:
        return Arguments(self._signature, arguments, out, self._device)

    def _look_up(self, arguments: Arguments) -> Compiled:
        key = arguments.get_key()
        compiled = self._compiled.get(key)
        if compiled is None:
            compiled = self._compiled[key] = Compiled(self._handle, self._get_options(arguments))
            if compiled.warnings:
                warnings.warn(compiled.warnings, stacklevel=3)
        return compiled

    def _get_cost(self, arguments: Sequence[Any]) -> _library.Cost:
        cost = _library.Cost()
        check(_library.load().kgen_definition_get_cost(self._handle, self._get_options(self._check(arguments)), cost))
        return cost

    def _get_options(self, arguments: Arguments) -> _library.Options:
        return arguments.fill(_library.Options(axes=self._axes, axis_count=len(self._axes), schedule=self._schedule))


def unwrap(outputs: Sequence[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


@functools.cache
def _start_service() -> int:
    library = _library.load()
    service: int = library.kgen_service_create(0)
    # Its threads must end before LLVM's globals are destroyed.
    atexit.register(library.kgen_service_destroy, service)
    # A forked child has none of those threads.
    os.register_at_fork(after_in_child=_forget_service)
    return service


def _forget_service() -> None:
    atexit.unregister(_library.load().kgen_service_destroy)
    _start_service.cache_clear()


def compile(
    definition: Mapping[str, Any] | str | os.PathLike[str],
    *,
    axes: Mapping[str, int] | None = None,
    schedule: str | os.PathLike[str] | None = None,
    device: "torch.device | str | None" = None,
) -> Operator:
    """Checks a definition, which is a dict or a path, and returns it as a function of arrays.

    `axes` sets axes that no input shows. `schedule` replaces KGen's choice; it is a path, or text, which is told by
    its braces. `device` is for an operator that has no array among its inputs; "emulator" runs a GPU's kernels on
    arrays of the CPU.
    """
    if isinstance(definition, Mapping):
        name, text = "definition", json.dumps(dict(definition), indent=2)
    else:
        name, text = os.fspath(definition), None
    return Operator(
        name,
        text,
        axes or {},
        None if schedule is None else read_schedule(schedule),
        None if device is None else str(device),
    )
