"""libKGen's C API, as include/KGen/CAPI declares it."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from ._errors import BadInputError, Error, MissingError

CPU = -1
EMULATOR = -2
ALIGNMENT = 16
BATCH_CONCURRENT = 1
BATCH_STOP_AT_ERROR = 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_int32),
        ("is_scalar", c_int32),
    )


class Signature(ctypes.Structure):
    _fields_ = (
        ("inputs", POINTER(Tensor)),
        ("outputs", POINTER(Tensor)),
        ("input_count", c_int32),
        ("output_count", c_int32),
    )


class Axis(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("size", c_int64))


class View(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("rank", c_int32),
        ("is_unaligned", c_int32),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("device", c_int32),
        ("axis_count", c_int32),
        ("input_count", c_int32),
        ("axes", POINTER(Axis)),
        ("inputs", POINTER(Tensor)),
        ("schedule", c_char_p),
        ("views", POINTER(View)),
        ("view_count", c_int32),
    )


class OperatorInfo(ctypes.Structure):
    _fields_ = (
        ("signature", Signature),
        ("workspace_bytes", c_int64),
        ("schedule", c_char_p),
        ("warnings", c_char_p),
        ("cache_key", c_char_p),
    )


class Cost(ctypes.Structure):
    _fields_ = (("flops", c_double), ("bytes", c_double))


class Profile(ctypes.Structure):
    _fields_ = (
        ("mean", c_double),
        ("min", c_double),
        ("max", c_double),
        ("deviation", c_double),
        ("bytes_per_second", c_double),
        ("flops_per_second", c_double),
    )


class ExecutorStatistics(ctypes.Structure):
    _fields_ = (
        ("succeeded", c_int64),
        ("failed", c_int64),
        ("cancelled", c_int64),
        ("total", c_double),
        ("min", c_double),
        ("max", c_double),
    )


class Task(ctypes.Structure):
    _fields_ = (("call", c_void_p), ("to", c_void_p), ("source", c_void_p), ("bytes", c_int64))


class CachedProgram(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("name", c_char_p),
        ("target", c_char_p),
        ("schedule", c_char_p),
        ("code", c_void_p),
        ("code_bytes", c_int64),
    )


class CacheStatistics(ctypes.Structure):
    _fields_ = (("memory_hits", c_int64), ("disk_hits", c_int64), ("compilations", c_int64))


CacheVisitor = ctypes.CFUNCTYPE(None, POINTER(CachedProgram), c_void_p)


_PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {
    "kgen_get_error": (c_char_p, []),
    "kgen_definition_create": (c_int, [c_char_p, c_char_p, POINTER(c_void_p)]),
    "kgen_definition_destroy": (None, [c_void_p]),
    "kgen_definition_get_signature": (POINTER(Signature), [c_void_p]),
    "kgen_operator_create": (c_int, [c_void_p, POINTER(Options), POINTER(c_void_p)]),
    "kgen_operator_destroy": (None, [c_void_p]),
    "kgen_operator_get_info": (POINTER(OperatorInfo), [c_void_p]),
    "kgen_operator_run": (c_int, [c_void_p, c_char_p, c_void_p, c_void_p]),
    "kgen_stream_wait": (c_int, [c_int32, c_void_p]),
    "kgen_pending_wait": (c_int, [c_void_p, c_double]),
    "kgen_pending_cancel": (c_int32, [c_void_p]),
    "kgen_pending_get": (c_int, [c_void_p, POINTER(c_double)]),
    "kgen_pending_destroy": (None, [c_void_p]),
    "kgen_call_create": (c_int, [c_void_p, c_char_p, POINTER(c_void_p)]),
    "kgen_call_destroy": (None, [c_void_p]),
    "kgen_executor_create": (c_int, [c_int32, c_int64, POINTER(c_void_p)]),
    "kgen_executor_destroy": (None, [c_void_p]),
    "kgen_executor_submit": (c_int, [c_void_p, POINTER(c_void_p), c_int64, c_int32, c_void_p, POINTER(c_void_p)]),
    "kgen_definition_get_cost": (c_int, [c_void_p, POINTER(Options), POINTER(Cost)]),
    "kgen_executor_profile": (c_int, [c_void_p, c_void_p, c_int64, POINTER(Cost), c_void_p, POINTER(Profile)]),
    "kgen_executor_get_statistics": (None, [c_void_p, POINTER(ExecutorStatistics)]),
    "kgen_executor_reset_statistics": (None, [c_void_p]),
    "kgen_graph_create": (c_int, [c_int32, POINTER(c_void_p)]),
    "kgen_graph_destroy": (None, [c_void_p]),
    "kgen_graph_add": (c_int, [c_void_p, POINTER(Task), POINTER(c_uint32), c_int64, POINTER(c_uint32)]),
    "kgen_graph_add_barrier": (c_int, [c_void_p, POINTER(c_uint32)]),
    "kgen_graph_update": (c_int, [c_void_p, c_uint32, POINTER(Task)]),
    "kgen_graph_validate": (c_int, [c_void_p]),
    "kgen_graph_launch": (c_int, [c_void_p, c_void_p]),
    "kgen_service_create": (c_void_p, [c_uint32]),
    "kgen_service_destroy": (None, [c_void_p]),
    "kgen_service_submit": (c_int, [c_void_p, c_void_p, POINTER(Options), POINTER(c_void_p)]),
    "kgen_cache_get": (None, [c_char_p, CacheVisitor, c_void_p]),
    "kgen_cache_list": (None, [CacheVisitor, c_void_p]),
    "kgen_cache_clear": (c_int, []),
    "kgen_cache_get_folder": (c_char_p, []),
    "kgen_cache_get_statistics": (None, [POINTER(CacheStatistics)]),
}


def _find() -> Path:
    if chosen := os.environ.get("KGEN_LIBRARY"):
        return Path(chosen)
    package = Path(__file__).resolve().parent
    # In a wheel, in the bundle, and in a checkout.
    places = [root / "lib/libKGen.so" for root in (package, package.parents[1], package.parents[1] / "build")]
    return next((place for place in places if place.exists()), places[-1])


@functools.cache
def load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(_find()))
    except OSError as error:
        raise MissingError(f"{error}; run scripts/build, or set KGEN_LIBRARY") from None
    for name, (result, parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def check(status: int) -> None:
    if status:
        kind = {2: BadInputError, 3: MissingError}.get(status, Error)
        raise kind(load().kgen_get_error().decode(errors="replace"))


def get_ordinal(device: object) -> int:
    """Takes "cpu", "emulator" or a GPU with its index, as text or as PyTorch's device."""
    kind, _, index = str(device).partition(":")
    return int(index) if kind == "cuda" else EMULATOR if kind == "emulator" else CPU


def read_fields(structure: ctypes.Structure) -> dict[str, Any]:
    return {field[0]: getattr(structure, field[0]) for field in structure._fields_}


def c_string(text: str) -> bytes:
    if "\0" in text:
        raise BadInputError(f"{text[:60]!r} holds a zero byte")
    return os.fsencode(text)
