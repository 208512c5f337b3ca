"""KGen for PyTorch: compile an operator's definition, and call it on tensors."""

from . import tuning
from ._errors import BadInputError, Error, MissingError
from ._operator import Operator, compile
from ._ring import Ring, RingOptions, RingRegistry, RingStatus, launch_ring
from ._tune import tune

__all__ = [
    "BadInputError",
    "Error",
    "MissingError",
    "Operator",
    "Ring",
    "RingOptions",
    "RingRegistry",
    "RingStatus",
    "compile",
    "launch_ring",
    "tune",
    "tuning",
]
