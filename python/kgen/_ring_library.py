"""libKGen's rings, as include/KGen/CAPI/Ring.h declares them."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p

from . import _library

NO_TICKET = -1
WHEN_FULL = ("block", "reject", "drop")


class Field(ctypes.Structure):
    _fields_ = (("tensor", _library.Tensor), ("offset", c_int64), ("bytes", c_int64))


class Message(ctypes.Structure):
    _fields_ = (("fields", POINTER(Field)), ("field_count", c_int32), ("bytes", c_int64))


class Options(ctypes.Structure):
    _fields_ = (
        ("capacity", c_int64),
        ("when_full", c_int),
        ("is_persistent", c_int32),
        ("idle_time", c_double),
        ("stay_time", c_double),
        ("stall_time", c_double),
        ("blocks", c_int64),
    )


class Value(ctypes.Structure):
    _fields_ = (("tensor", _library.Tensor), ("data", c_void_p), ("bytes", c_int64))


class Status(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "state", "fault")),
        ("is_running", c_int32),
        *((name, c_int64) for name in ("blocks", "capacity", "launches")),
        *((name, c_int64) for name in ("pending", "processed", "received", "dropped", "rejected")),
        *((name, c_double) for name in ("uptime", "throughput", "p50", "p90", "p99")),
    )


_HANDLE, _TICKET = POINTER(c_void_p), POINTER(c_int64)
_PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {
    "compile": (c_int, [c_void_p, POINTER(_library.Options), POINTER(c_char_p), c_int32, _HANDLE]),
    "program_destroy": (None, [c_void_p]),
    "get_request": (POINTER(Message), [c_void_p]),
    "get_reply": (POINTER(Message), [c_void_p]),
    "get_default_options": (None, [POINTER(Options)]),
    "launch": (c_int, [c_void_p, POINTER(Value), c_int32, POINTER(Options), _HANDLE]),
    "activate": (c_int, [c_void_p]),
    "deactivate": (c_int, [c_void_p]),
    "terminate": (None, [c_void_p]),
    "destroy": (None, [c_void_p]),
    "send": (c_int, [c_void_p, c_void_p, c_int64, c_double, _TICKET]),
    "try_send": (c_int, [c_void_p, c_void_p, c_int64, _TICKET]),
    "receive": (c_int, [c_void_p, c_int64, c_void_p, c_int64, c_double, _TICKET]),
    "read_state": (c_int, [c_void_p, c_char_p, c_void_p, c_int64]),
    "get_status": (None, [c_void_p, POINTER(Status)]),
    "registry_create": (c_int, [c_char_p, _HANDLE]),
    "registry_destroy": (None, [c_void_p]),
    "registry_get_name": (c_char_p, [c_void_p, c_int32]),
    "registry_find": (c_int, [c_void_p, c_char_p, _HANDLE]),
    "registry_get_running": (POINTER(Status), [c_void_p, POINTER(c_int32)]),
}


@functools.cache
def load() -> ctypes.CDLL:
    library = _library.load()
    for name, (result, parameters) in _PROTOTYPES.items():
        function = getattr(library, f"kgen_ring_{name}")
        function.restype, function.argtypes = result, parameters
    return library
