"""One call's arguments, checked, and described as the C API needs them."""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from . import _arrays, _library
from ._dlpack import Array
from ._errors import BadInputError
from ._library import ALIGNMENT, c_string
from ._signature import Signature, Spec, make_integers, make_shape


def list_outputs(out: Any, signature: Signature) -> Sequence[Any]:
    """Gives an array or None for each output."""
    given = [None] * len(signature.outputs) if out is None else out if isinstance(out, (tuple, list)) else (out,)
    if len(given) != len(signature.outputs):
        names = ", ".join(spec.name for spec in signature.outputs)
        raise TypeError(f"expected {len(signature.outputs)} outputs in 'out' ({names}), but got {len(given)}")
    return given


@contextlib.contextmanager
def _blame(spec: Spec) -> Iterator[None]:
    """An array's library may refuse to share it, with an exception of any kind."""
    try:
        yield
    except Exception as error:
        raise TypeError(f"cannot reach the memory of '{spec.name}': {error}") from error


class Arguments:
    def __init__(self, signature: Signature, inputs: Sequence[Any], out: Any, device: str | None) -> None:
        """`device` is the one that the operator was given."""
        self.signature, self.inputs = signature, inputs
        self._outputs = list_outputs(out, signature)
        given = self._list_arrays()
        self.device = _choose_device(given, "cpu" if device == "emulator" else device)
        self.ordinal = _library.get_ordinal(device if device == "emulator" else self.device)
        self.library = _arrays.choose_library([value for _, value in given], self.device)
        self.stream = None if self.device == "cpu" else self.library.get_stream()
        self.arrays = {spec.name: self.read(spec, value) for spec, value in given}
        for spec in signature.outputs:
            if spec.name in self.arrays and not self.arrays[spec.name].is_writable:
                raise BadInputError(f"'{spec.name}' is written, but is read-only")
        self.is_plain_torch = isinstance(self.library, _arrays.Torch) and all(
            _arrays.is_torch(value) and self.arrays[spec.name].owner is value for spec, value in given
        )

    def read(self, spec: Spec, value: Any) -> Array:
        with _blame(spec):
            array = _arrays.read(value, self.stream)
        spec.check_dtype(array.dtype)
        return array

    def get_key(self) -> Hashable:
        """Equal for arguments that one `kgen_operator` serves."""
        views = ((name, a.shape, a.strides, a.address % ALIGNMENT != 0) for name, a in self.arrays.items())
        return self.ordinal, *views

    def fill(self, options: _library.Options) -> _library.Options:
        """Adds the device, the shapes and the views."""
        names = [spec.name for spec in self.signature.inputs if not spec.is_scalar]
        shapes = [make_shape(name, self.arrays[name].shape) for name in names]
        views = [_make_view(name, array) for name, array in self.arrays.items()]
        options.device = self.ordinal
        options.inputs, options.input_count = (_library.Tensor * len(shapes))(*shapes), len(shapes)
        options.views, options.view_count = (_library.View * len(views))(*views), len(views)
        return options

    def bind(self, sized: Signature) -> tuple[list[Any], list[Any]]:
        """Allocates the outputs that were not given. Gives each `kgen_argument`'s value, and the outputs."""
        results = []
        for spec, given, update in zip(sized.outputs, self._outputs, sized.updates):
            if update is not None:
                given = self.inputs[update]
            elif given is None:
                given = self.library.allocate(spec.shape, spec.dtype)
                self.arrays[spec.name] = self.read(spec, given)
            results.append(given)
        pairs = zip((*sized.inputs, *sized.outputs), (*self.inputs, *results))
        return [value if spec.is_scalar else self.arrays[spec.name].address for spec, value in pairs], results

    def _list_arrays(self) -> list[tuple[Spec, Any]]:
        specs = self.signature.inputs
        if len(self.inputs) != len(specs):
            names = ", ".join(spec.name for spec in specs)
            raise TypeError(f"expected {len(specs)} arguments ({names}), but got {len(self.inputs)}")
        given = list(zip(specs, self.inputs))
        for spec, value, update in zip(self.signature.outputs, self._outputs, self.signature.updates):
            if value is not None and update is None:
                given.append((spec, value))
            elif value is not None and update is not None and value is not self.inputs[update]:
                raise BadInputError(f"'{spec.name}' is updated in place, so 'out' may hold only that argument or None")
        for spec, value in given:
            spec.check_kind(value)
        return [(spec, value) for spec, value in given if not spec.is_scalar]


def _make_view(name: str, array: Array) -> _library.View:
    shape, strides = make_integers(array.shape), make_integers(array.strides)
    return _library.View(c_string(name), shape, strides, len(shape), array.address % ALIGNMENT != 0)


def _choose_device(arrays: Sequence[tuple[Spec, Any]], wanted: str | None) -> str:
    places = {}
    for spec, value in arrays:
        with _blame(spec):
            places[f"'{spec.name}'"] = _arrays.find_device(value)
    if not places:
        places["the operator"] = _arrays.find_default_device(wanted)
    elif wanted is not None and not all(place.startswith(f"{wanted}:") for place in places.values()):
        places["the operator"] = wanted
    device, *others = set(places.values())
    found = ", ".join(f"{name} is on {place}" for name, place in places.items())
    if others:
        raise BadInputError(f"the tensors must share one device, but {found}")
    if device != "cpu" and not device.startswith("cuda:"):
        raise BadInputError(f"KGen runs on cpu and cuda, not on {device}: {found}")
    return device
