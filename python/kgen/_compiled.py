"""An operator's code for one device and one set of shapes and strides."""

import ctypes
import struct
import weakref
from typing import Any

from . import _arrays, _library
from ._arguments import Arguments
from ._library import check
from ._signature import Signature, Spec

_WORKSPACE = Spec("the workspace", "uint8", (), is_scalar=False)


class Compiled:
    def __init__(self, definition: ctypes.c_void_p, options: _library.Options) -> None:
        library = _library.load()
        self.handle = ctypes.c_void_p()
        check(library.kgen_operator_create(definition, options, self.handle))
        # GPU code stays loaded, since a CUDA graph may hold it for longer than the operator lives.
        if options.device < 0:
            weakref.finalize(self, library.kgen_operator_destroy, self.handle).atexit = False
        info = library.kgen_operator_get_info(self.handle).contents
        self.signature = Signature(info.signature)
        self.schedule: str = info.schedule.decode()
        self.cache_key: str = info.cache_key.decode()
        self.warnings: str = info.warnings.decode(errors="replace").rstrip()
        self.workspace_bytes: int = info.workspace_bytes
        specs = *self.signature.inputs, *self.signature.outputs
        self.pack = struct.Struct("".join(spec.packing for spec in specs)).pack

    def run(self, arguments: Arguments) -> list[Any]:
        """Works on the arrays of any library."""
        library, written = _library.load(), set(arguments.arrays)
        values, results = arguments.bind(self.signature)
        workspace = None
        if self.workspace_bytes:
            workspace = arguments.read(_WORKSPACE, arguments.library.allocate((self.workspace_bytes,), "uint8"))
        address = workspace.address if workspace else 0
        check(library.kgen_operator_run(self.handle, self.pack(*values), address, arguments.stream))
        # A library with streams reuses freed memory in their order, so the workspace need outlive only the launch.
        if arguments.stream is not None and not arguments.library.has_streams:
            check(library.kgen_stream_wait(arguments.ordinal, arguments.stream))
        _arrays.announce([result for spec, result in zip(self.signature.outputs, results) if spec.name in written])
        return results
