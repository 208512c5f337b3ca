"""libKGen's C API, as include/KGen/CAPI/KGen.h declares it."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p
from pathlib import Path

from ._errors import BadInputError, Error, MissingError

CPU = -1
ALIGNMENT = 16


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


class Options(ctypes.Structure):
    _fields_ = (
        ("device", c_int32),
        ("axis_count", c_int32),
        ("input_count", c_int32),
        ("axes", POINTER(Axis)),
        ("inputs", POINTER(Tensor)),
        ("schedule", c_char_p),
    )


class OperatorInfo(ctypes.Structure):
    _fields_ = (
        ("signature", Signature),
        ("workspace_bytes", c_int64),
        ("schedule", c_char_p),
        ("warnings", c_char_p),
    )


_PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {
    "kgen_get_error": (c_char_p, []),
    "kgen_definition_create": (c_int, [c_char_p, c_char_p, POINTER(c_void_p)]),
    "kgen_definition_destroy": (None, [c_void_p]),
    "kgen_definition_get_signature": (POINTER(Signature), [c_void_p]),
    "kgen_operator_create": (c_int, [c_void_p, POINTER(Options), POINTER(c_void_p)]),
    "kgen_operator_destroy": (None, [c_void_p]),
    "kgen_operator_get_info": (POINTER(OperatorInfo), [c_void_p]),
    "kgen_operator_run": (c_int, [c_void_p, c_char_p, c_void_p, c_void_p]),
}


def _find() -> Path:
    if chosen := os.environ.get("KGEN_LIBRARY"):
        return Path(chosen)
    root = Path(__file__).resolve().parents[2]
    in_bundle = root / "lib/libKGen.so"
    return in_bundle if in_bundle.exists() else root / "build/lib/libKGen.so"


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


def c_string(text: str) -> bytes:
    if "\0" in text:
        raise BadInputError(f"{text[:60]!r} holds a zero byte")
    return os.fsencode(text)
