"""What an operator takes and gives, and the options that settle its sizes."""

import ctypes
import operator
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _arrays, _library
from ._dlpack import SupportsDLPack
from ._errors import BadInputError
from ._library import c_string

Argument = SupportsDLPack | float | int | bool


@dataclass(frozen=True, slots=True)
class Spec:
    name: str
    dtype: str
    shape: tuple[int, ...]
    is_scalar: bool

    @staticmethod
    def read(tensor: _library.Tensor) -> "Spec":
        shape = tuple(tensor.shape[: tensor.rank])
        return Spec(tensor.name.decode(), tensor.type.decode(), shape, bool(tensor.is_scalar))

    @property
    def packing(self) -> str:
        """Its member of `kgen_argument`, as the struct module spells it."""
        if not self.is_scalar:
            return "Q"
        return "d" if "float" in self.dtype else "q"

    def check_kind(self, value: Any) -> None:
        if self.is_scalar:
            try:
                struct.pack(self.packing, value)
            except (struct.error, TypeError):
                raise TypeError(f"'{self.name}' must be a number that fits {self.dtype}, not {value!r}") from None
        elif not _arrays.is_array(value):
            raise TypeError(f"'{self.name}' must be a dense tensor, not {getattr(value, 'layout', type(value))}")

    def check_dtype(self, dtype: str) -> None:
        if dtype != self.dtype:
            raise TypeError(f"'{self.name}' must have the dtype {self.dtype}, not {dtype}")


class Signature:
    def __init__(self, signature: _library.Signature) -> None:
        self.inputs = [Spec.read(tensor) for tensor in signature.inputs[: signature.input_count]]
        self.outputs = [Spec.read(tensor) for tensor in signature.outputs[: signature.output_count]]
        positions = {spec.name: index for index, spec in enumerate(self.inputs)}
        self.updates = [positions.get(spec.name) for spec in self.outputs]
        """For each output, the position of the input that it updates in place, or None."""


def make_axis(item: tuple[str, int]) -> _library.Axis:
    name, size = item
    if not 0 <= operator.index(size) < 2**63:
        raise BadInputError(f"axis '{name}' is {size}, which is negative or too large")
    return _library.Axis(c_string(name), size)


def make_integers(numbers: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(numbers))(*numbers)


def make_shape(name: str, shape: Sequence[int]) -> _library.Tensor:
    return _library.Tensor(name=c_string(name), shape=make_integers(shape), rank=len(shape))


def read_schedule(schedule: str | os.PathLike[str]) -> str:
    if isinstance(schedule, str) and "{" in schedule:
        return schedule
    try:
        return Path(schedule).read_text(encoding="utf-8")
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the schedule: {error}") from None
