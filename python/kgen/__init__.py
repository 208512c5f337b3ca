"""KGen for PyTorch: compile an operator's definition, and call it on tensors."""

from . import _backend, cache, tuning
from ._errors import BadInputError, CancelledError, Error, MissingError
from ._executor import Execution, Executor, Profile, Statistics
from ._graph import Graph, Node
from ._operator import Operator, compile
from ._pending import Pending
from ._ring import Ring, RingOptions, RingRegistry, RingStatus, launch_ring
from ._torch.bench import bench
from ._torch.export import from_torch
from ._torch.formats import from_flashinfer, from_kernelbench
from ._torch.lowering import UnsupportedError
from ._tune import tune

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
    "from_flashinfer",
    "from_kernelbench",
    "from_torch",
    "launch_ring",
    "tune",
    "tuning",
]

_backend.register()
