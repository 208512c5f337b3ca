"""KGen for PyTorch: compile an operator's definition, and call it on tensors."""

from ._errors import BadInputError, Error, MissingError
from ._operator import Operator, compile

__all__ = ["BadInputError", "Error", "MissingError", "Operator", "compile"]
