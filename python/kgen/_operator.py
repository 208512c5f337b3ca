"""Operators on PyTorch tensors. A first call checks and compiles; later ones only look up and launch."""

import atexit
import ctypes
import functools
import json
import operator
import os
import struct
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from . import _library
from ._errors import BadInputError
from ._library import ALIGNMENT, c_string, check
from ._pending import Pending

Argument = torch.Tensor | float | int | bool


@dataclass(frozen=True, slots=True)
class _Spec:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    is_scalar: bool

    @staticmethod
    def read(tensor: _library.Tensor) -> "_Spec":
        dtype = getattr(torch, tensor.type.decode())
        return _Spec(tensor.name.decode(), dtype, tuple(tensor.shape[: tensor.rank]), bool(tensor.is_scalar))

    @property
    def packing(self) -> str:
        """Its member of `kgen_argument`, as the struct module spells it."""
        if not self.is_scalar:
            return "Q"
        return "d" if self.dtype.is_floating_point else "q"

    def check(self, value: Any) -> None:
        if self.is_scalar:
            try:
                struct.pack(self.packing, value)
            except (struct.error, TypeError):
                raise TypeError(f"'{self.name}' must be a number that fits {self.dtype}, not {value!r}") from None
        elif not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            raise TypeError(f"'{self.name}' must be a dense tensor, not {getattr(value, 'layout', type(value))}")
        elif value.dtype != self.dtype:
            raise TypeError(f"'{self.name}' must have the dtype {self.dtype}, not {value.dtype}")


class _Compiled:
    """An operator's code for one device and one set of shapes."""

    def __init__(self, handle: ctypes.c_void_p, device: torch.device, inputs: Sequence[_Spec]) -> None:
        library = _library.load()
        info = library.kgen_operator_get_info(handle).contents
        self.schedule: str = info.schedule.decode()
        self.cache_key: str = info.cache_key.decode()
        self.warnings: str = info.warnings.decode(errors="replace").rstrip()
        self.handle, self.device, self.inputs = handle, device, inputs
        self._gpu = device.index if device.type == "cuda" else None
        self._outputs = [_Spec.read(tensor) for tensor in info.signature.outputs[: info.signature.output_count]]
        positions = {spec.name: index for index, spec in enumerate(inputs)}
        # From the position of each output that is updated in place to its input's.
        self.updates = {at: positions[spec.name] for at, spec in enumerate(self._outputs) if spec.name in positions}
        self._workspace_bytes: int = info.workspace_bytes
        self._pack = struct.Struct("".join(spec.packing for spec in (*inputs, *self._outputs))).pack
        self._run = library.kgen_operator_run
        # GPU code stays loaded, since a CUDA graph may hold it for longer than the operator lives.
        if self._gpu is None:
            weakref.finalize(self, library.kgen_operator_destroy, handle).atexit = False

    def bind(
        self, arguments: Sequence[Any], outputs: Sequence[torch.Tensor] | None = None
    ) -> tuple[bytes, list[torch.Tensor], list[Any]]:
        """Gives the `kgen_argument`s of one run, its outputs, and the inputs or copies of them that it works on."""
        inputs = self._separate(arguments) if self.updates else list(arguments)
        values = []
        for index, (spec, value) in enumerate(zip(self.inputs, inputs)):
            if spec.is_scalar:
                values.append(value)
            elif value.is_contiguous() and not value.is_neg() and (address := value.data_ptr()) % ALIGNMENT == 0:
                values.append(address)
            else:
                inputs[index] = _copy(value)
                values.append(inputs[index].data_ptr())
        results = []
        for index, spec in enumerate(self._outputs):
            if index in self.updates:
                results.append(inputs[self.updates[index]])
            elif outputs is None:
                results.append(torch.empty(spec.shape, dtype=spec.dtype, device=self.device))
            elif outputs[index].shape == spec.shape:
                results.append(outputs[index])
            else:
                raise BadInputError(f"'{spec.name}' must keep the shape {list(outputs[index].shape)}")
        try:
            return self._pack(*values, *[result.data_ptr() for result in results]), results, inputs
        except (struct.error, TypeError):
            for spec, value in zip(self.inputs, arguments):
                spec.check(value)
            raise

    def _separate(self, arguments: Sequence[Any]) -> list[Any]:
        """Copies each input that may share memory with an updated one, so that it keeps its old values."""
        inputs, updated = list(arguments), self.updates.values()
        for index in updated:
            for other, spec in enumerate(self.inputs):
                if other == index or spec.is_scalar or not _may_overlap(inputs[index], inputs[other]):
                    continue
                if other not in updated:
                    inputs[other] = _copy(inputs[other])
                elif inputs[index].is_contiguous() and inputs[other].is_contiguous():
                    names = f"'{self.inputs[index].name}' and '{spec.name}'"
                    raise BadInputError(f"{names} are both updated in place, but share memory")
        return inputs

    def __call__(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        packed, outputs, _inputs = self.bind(arguments)
        # PyTorch reuses freed memory in stream order, so the copies and the workspace need outlive only the launch.
        workspace_address = 0
        if self._workspace_bytes:
            workspace = torch.empty(self._workspace_bytes, dtype=torch.uint8, device=self.device)
            workspace_address = workspace.data_ptr()
        # The public torch.cuda.current_stream takes longer than a launch.
        stream = 0 if self._gpu is None else torch._C._cuda_getCurrentRawStream(self._gpu)
        check(self._run(self.handle, packed, workspace_address, stream))
        for output, index in self.updates.items():
            given = arguments[index]
            if outputs[output] is not given:
                given.detach().copy_(outputs[output])
            torch.autograd.graph.increment_version(given)
            outputs[output] = given
        return outputs


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _may_overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    def find_end(tensor: torch.Tensor) -> int:
        if tensor.is_contiguous():
            return tensor.data_ptr() + tensor.nbytes
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
        return tensor.data_ptr() + (last + 1) * tensor.itemsize

    return max(a.data_ptr(), b.data_ptr()) < min(find_end(a), find_end(b))


class Operator:
    """A definition that is compiled for each device and set of shapes that it meets. `kgen.compile` makes one."""

    def __init__(
        self, name: str, text: str | None, axes: Mapping[str, int], schedule: str | None, device: torch.device | None
    ) -> None:
        library = _library.load()
        self._axes = (_library.Axis * len(axes))(*map(_make_axis, axes.items()))
        self._schedule = None if schedule is None else c_string(schedule)
        self._device = device
        self._handle = ctypes.c_void_p()
        check(library.kgen_definition_create(c_string(name), None if text is None else c_string(text), self._handle))
        weakref.finalize(self, library.kgen_definition_destroy, self._handle).atexit = False
        signature = library.kgen_definition_get_signature(self._handle).contents
        self._inputs = [_Spec.read(tensor) for tensor in signature.inputs[: signature.input_count]]
        self._compiled: dict[Hashable, _Compiled] = {}

    def __call__(self, *arguments: Argument) -> Any:
        """Gives a tensor, or a tuple of them. Each is new, unless it is an argument that was updated in place."""
        return unwrap(self._look_up(arguments)(arguments))

    def prepare(self, *arguments: Argument) -> "Pending[Operator]":
        """Starts compiling for arguments like these in the background. The result is this operator."""
        options, _ = self._describe(arguments)
        handle = ctypes.c_void_p()
        check(_library.load().kgen_service_submit(_start_service(), self._handle, options, handle))
        return Pending(handle, lambda: self)

    def cache_key(self, *arguments: Argument) -> str:
        """Names the program that a call with these arguments uses, for `kgen.cache.get`."""
        return self._look_up(arguments).cache_key

    def schedule(self, *arguments: Argument) -> str:
        """The schedule that a call with these arguments uses."""
        return self._look_up(arguments).schedule

    def _look_up(self, arguments: Sequence[Argument]) -> _Compiled:
        key = tuple(
            [(a.shape, a.dtype, a.device, a.layout) if isinstance(a, torch.Tensor) else None for a in arguments]
        )
        compiled = self._compiled.get(key)
        if compiled is None:
            compiled = self._compiled[key] = self._compile(arguments)
            if compiled.warnings:
                warnings.warn(compiled.warnings, stacklevel=3)
        return compiled

    def _compile(self, arguments: Sequence[Any]) -> _Compiled:
        options, device = self._describe(arguments)
        handle = ctypes.c_void_p()
        check(_library.load().kgen_operator_create(self._handle, options, handle))
        return _Compiled(handle, device, self._inputs)

    def _get_cost(self, arguments: Sequence[Any]) -> _library.Cost:
        cost = _library.Cost()
        check(_library.load().kgen_definition_get_cost(self._handle, self._describe(arguments)[0], cost))
        return cost

    def _describe(self, arguments: Sequence[Any]) -> tuple[_library.Options, torch.device]:
        if len(arguments) != len(self._inputs):
            names = ", ".join(spec.name for spec in self._inputs)
            raise TypeError(f"expected {len(self._inputs)} arguments ({names}), but got {len(arguments)}")
        for spec, value in zip(self._inputs, arguments):
            spec.check(value)
        tensors = {spec.name: value for spec, value in zip(self._inputs, arguments) if not spec.is_scalar}
        device = self._choose_device(tensors)
        options = _library.Options(
            device=_library.get_ordinal(device),
            axes=self._axes,
            axis_count=len(self._axes),
            inputs=(_library.Tensor * len(tensors))(*map(_make_shape, tensors.items())),
            input_count=len(tensors),
            schedule=self._schedule,
        )
        return options, device

    def _choose_device(self, tensors: Mapping[str, torch.Tensor]) -> torch.device:
        places = {f"'{name}'": tensor.device for name, tensor in tensors.items()}
        if self._device is not None or not places:
            # An allocation fills in the current GPU's index.
            places["the operator"] = torch.empty(0, device=self._device).device
        device, *others = set(places.values())
        if others:
            found = ", ".join(f"{name} is on {place}" for name, place in places.items())
            raise BadInputError(f"the tensors must share one device, but {found}")
        if device.type not in ("cpu", "cuda"):
            raise BadInputError(f"KGen runs on cpu and cuda, not on {device}")
        return device


def unwrap(outputs: Sequence[torch.Tensor]) -> Any:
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


def _make_axis(item: tuple[str, int]) -> _library.Axis:
    name, size = item
    if not 0 <= operator.index(size) < 2**63:
        raise BadInputError(f"axis '{name}' is {size}, which is negative or too large")
    return _library.Axis(c_string(name), size)


def _make_shape(item: tuple[str, torch.Tensor]) -> _library.Tensor:
    name, tensor = item
    return _library.Tensor(name=c_string(name), shape=(ctypes.c_int64 * tensor.ndim)(*tensor.shape), rank=tensor.ndim)


def _read_schedule(schedule: str | os.PathLike[str]) -> str:
    if isinstance(schedule, str) and "{" in schedule:
        return schedule
    try:
        return Path(schedule).read_text(encoding="utf-8")
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the schedule: {error}") from None


def compile(
    definition: Mapping[str, Any] | str | os.PathLike[str],
    *,
    axes: Mapping[str, int] | None = None,
    schedule: str | os.PathLike[str] | None = None,
    device: torch.device | str | None = None,
) -> Operator:
    """Checks a definition, which is a dict or a path, and returns it as a function of tensors.

    `axes` sets axes that no input shows. `schedule` replaces KGen's choice; it is a path, or text, which is told by
    its braces. `device` is for an operator that has no tensor among its inputs.
    """
    if isinstance(definition, Mapping):
        name, text = "definition", json.dumps(dict(definition), indent=2)
    else:
        name, text = os.fspath(definition), None
    return Operator(
        name,
        text,
        axes or {},
        None if schedule is None else _read_schedule(schedule),
        None if device is None else torch.device(device),
    )
