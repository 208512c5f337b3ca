"""KGen for Python: compile an operator's definition, and call it on arrays."""

import importlib
from typing import TYPE_CHECKING

from . import _backend, cache
from ._errors import BadInputError, CancelledError, Error, MissingError
from ._operator import Operator, compile
from ._pending import Pending

if TYPE_CHECKING:
    from . import tuning
    from ._executor import Execution, Executor, Profile, Statistics
    from ._graph import Graph, Node
    from ._ring import Ring, RingOptions, RingRegistry, RingStatus, launch_ring
    from ._torch.bench import bench
    from ._torch.export import from_torch
    from ._torch.formats import from_flashinfer, from_kernelbench
    from ._torch.library import custom_op
    from ._torch.lowering import UnsupportedError
    from ._tune import tune

# These modules are imported on first use, so that the rest works without PyTorch.
_NEED_TORCH = {
    "_executor": ["Execution", "Executor", "Profile", "Statistics"],
    "_graph": ["Graph", "Node"],
    "_ring": ["Ring", "RingOptions", "RingRegistry", "RingStatus", "launch_ring"],
    "_torch.bench": ["bench"],
    "_torch.export": ["from_torch"],
    "_torch.formats": ["from_flashinfer", "from_kernelbench"],
    "_torch.library": ["custom_op"],
    "_torch.lowering": ["UnsupportedError"],
    "_tune": ["tune"],
    "tuning": ["tuning"],
}

__all__ = [
    "BadInputError",
    "CancelledError",
    "Error",
    "Execution",
    "Executor",
    "Graph",
    "MissingError",
    "Node",
    "Operator",
    "Pending",
    "Profile",
    "Ring",
    "RingOptions",
    "RingRegistry",
    "RingStatus",
    "Statistics",
    "UnsupportedError",
    "bench",
    "cache",
    "compile",
    "custom_op",
    "from_flashinfer",
    "from_kernelbench",
    "from_torch",
    "launch_ring",
    "tune",
    "tuning",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NEED_TORCH.items():
            if name in names:
                imported = importlib.import_module(f".{module}", __name__)
                return globals().setdefault(name, imported if name == module else getattr(imported, name))
        raise AttributeError(f"module 'kgen' has no attribute '{name}'")


_backend.register()
