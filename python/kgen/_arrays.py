"""The libraries whose arrays an operator takes and gives. None is imported before its caller has done so."""

import dataclasses
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from typing import Any

from . import _dlpack
from ._dlpack import Array
from ._library import get_ordinal


def _is_a(value: object, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def is_torch(value: object) -> bool:
    return _is_a(value, "torch", "Tensor")


def is_array(value: Any) -> bool:
    if is_torch(value):
        return bool(value.layout == sys.modules["torch"].strided and not value.is_nested)
    return hasattr(value, "__dlpack__")


def find_device(array: Any) -> str:
    return str(array.device) if is_torch(array) else _dlpack.find_device(array)


def read(array: Any, stream: int | None) -> Array:
    if is_torch(array):
        # A lazily negated tensor does not hold its values.
        held = array.resolve_neg()
        if not held.data_ptr() and held.numel():
            raise BufferError("it has none, as with a fake or distributed tensor, or one whose storage was freed")
        dtype = str(held.dtype).removeprefix("torch.")
        return Array(held, held.data_ptr(), tuple(held.shape), held.stride(), dtype, held is array)
    # NumPy's DLPack lacks bfloat16 and float8.
    if _is_a(array, "numpy", "ndarray") and array.dtype.isnative and array.flags.aligned:
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return Array(array, array.ctypes.data, array.shape, strides, array.dtype.name, array.flags.writeable)
    described = _dlpack.read(array, stream)
    # JAX does not mark its arrays as read-only.
    return dataclasses.replace(described, is_writable=False) if _is_a(array, "jax", "Array") else described


class Library:
    """One that follows the array API standard. That has no streams, so a call waits for its kernels."""

    has_streams = False

    def __init__(self, module: Any, device: Any) -> None:
        self._module, self._device = module, device

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self._module.empty(shape, dtype=getattr(self._module, dtype), device=self._device)

    def get_stream(self) -> int:
        return 0


class _NumPy(Library):
    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self._module.empty(shape, dtype)


class Torch(Library):
    has_streams = True

    def get_stream(self) -> int:
        return int(self._module.cuda.current_stream(self._device).cuda_stream)


class _CuPy(Library):
    has_streams = True

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        with self._device:
            return self._module.empty(shape, dtype)

    def get_stream(self) -> int:
        with self._device:
            return int(self._module.cuda.get_current_stream().ptr)


def choose_library(arrays: Sequence[Any], device: str) -> Library:
    """PyTorch if any of the arrays is its, and else the library of the first that has one."""
    if not any(map(is_torch, arrays)):
        for array in arrays:
            if _is_a(array, "numpy", "ndarray"):
                return _NumPy(sys.modules["numpy"], device)
            if _is_a(array, "cupy", "ndarray"):
                return _CuPy(sys.modules["cupy"], sys.modules["cupy"].cuda.Device(get_ordinal(device)))
            if hasattr(array, "__array_namespace__"):
                return Library(array.__array_namespace__(), array.device)
    if device == "cpu" and not importlib.util.find_spec("torch"):
        return _NumPy(importlib.import_module("numpy"), device)
    return Torch(importlib.import_module("torch"), device)


def find_default_device(wanted: str | None) -> str:
    """Where an operator with no arrays runs."""
    if not importlib.util.find_spec("torch"):
        return wanted or "cpu"
    # An allocation fills in the current GPU's index.
    return str(importlib.import_module("torch").empty(0, device=wanted).device)


def announce(written: Sequence[Any]) -> None:
    """Tells autograd, which may have saved the old values."""
    for tensor in filter(is_torch, written):
        sys.modules["torch"].autograd.graph.increment_version(tensor)
