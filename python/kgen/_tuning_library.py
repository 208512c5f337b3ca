"""libKGen's C API for tuning, as include/KGen/CAPI/Tune.h declares it."""

import ctypes
import functools
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int, c_int32, c_uint64, c_void_p
from typing import Any

from . import _library
from ._errors import BadInputError, Error, MissingError

OK, WRONG, BAD_INPUT, MISSING = range(4)

IsInterrupted = CFUNCTYPE(c_int32, c_void_p)
OnProgress = CFUNCTYPE(None, c_void_p, c_char_p)
Propose = CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)
Test = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_void_p)
CallWorker = CFUNCTYPE(c_int, c_void_p, c_int32, c_char_p, c_double, c_void_p)


class Hooks(ctypes.Structure):
    _fields_ = (
        ("context", c_void_p),
        ("is_interrupted", IsInterrupted),
        ("on_progress", OnProgress),
        ("propose", Propose),
        ("test", Test),
        ("call_worker", CallWorker),
        ("worker_count", c_int32),
    )


_Text = POINTER(c_char_p)
_PROTOTYPES: dict[str, tuple[type | None, list[type]]] = {
    "kgen_reply_set": (None, [c_void_p, c_char_p]),
    "kgen_candidate_describe": (c_int, [c_void_p, _Text]),
    "kgen_candidate_check": (c_int, [c_void_p, c_uint64, c_int32, _Text]),
    "kgen_candidate_run": (c_int, [c_void_p, POINTER(c_void_p), _Text]),
    "kgen_tune": (c_int, [c_char_p, c_char_p, c_char_p, POINTER(Hooks), _Text]),
    "kgen_worker_create": (c_void_p, []),
    "kgen_worker_destroy": (None, [c_void_p]),
    "kgen_worker_call": (c_int, [c_void_p, c_char_p, c_double, _Text]),
}


@functools.cache
def load() -> ctypes.CDLL:
    library = _library.load()
    for name, (result, parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def call(name: str, *arguments: Any) -> tuple[int, str]:
    """Calls a function whose last parameter is `text`, and gives its status and that text."""
    text = c_char_p()
    status = getattr(load(), name)(*arguments, text)
    return status, (text.value or b"").decode(errors="replace")


def unwrap(status: int, text: str, wrong: type[Exception] = Error) -> str:
    if status != OK:
        raise {BAD_INPUT: BadInputError, MISSING: MissingError}.get(status, wrong)(text)
    return text
