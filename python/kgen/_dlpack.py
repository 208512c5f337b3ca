"""Reads what a DLPack capsule says of an array. The capsule is not consumed, so it keeps the memory alive."""

import ctypes
import math
from ctypes import (
    POINTER,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from dataclasses import dataclass
from typing import Any, Protocol


class SupportsDLPack(Protocol):
    def __dlpack__(self, *arguments: Any, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


@dataclass(frozen=True, slots=True)
class Array:
    """Where an array's elements are, for as long as `owner` lives. Strides count elements."""

    owner: object
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    is_writable: bool = True


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_READ_ONLY, _COPIED = 1, 2
_LEGACY_STREAM = 1
# DLDeviceType: the CPU, pinned memory; a GPU, managed memory.
_HOSTS, _GPUS = (1, 3), (2, 13)
# DLDataTypeCode.
_TYPES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2"}

_is_named = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def find_device(array: SupportsDLPack) -> str:
    kind, index = array.__dlpack_device__()
    return "cpu" if kind in _HOSTS else f"cuda:{index}" if kind in _GPUS else f"a DLPack device of type {int(kind)}"


def read(array: SupportsDLPack, stream: int | None) -> Array:
    """Makes the array ready for work on a GPU's `stream`, or with None for the host."""
    consumer = None if stream is None else stream or _LEGACY_STREAM
    try:
        capsule = array.__dlpack__(stream=consumer, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=consumer)
    flags = 0
    if _is_named(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(_get_pointer(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise BufferError(f"it has version {versioned.major} of DLPack")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor = _Tensor.from_address(_get_pointer(capsule, b"dltensor"))
    shape = tuple(tensor.shape[: tensor.rank])
    dense = (math.prod(shape[dim + 1 :]) for dim in range(tensor.rank))
    given, width = tensor.strides[: tensor.rank] if tensor.strides else dense, max(tensor.bits // 8, 1)
    # CuPy divides a negative stride's bytes as an unsigned number.
    strides = tuple(c_int64(stride * width).value // width for stride in given)
    dtype = _TYPES.get(tensor.code, f"DLPack's code {tensor.code}").format(tensor.bits)
    if tensor.lanes != 1:
        dtype += f"x{tensor.lanes}"
    return Array(capsule, tensor.data + tensor.byte_offset, shape, strides, dtype, not flags & (_READ_ONLY | _COPIED))
