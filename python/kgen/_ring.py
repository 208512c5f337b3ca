"""Rings: kernels that stay on the GPU, and answer messages of PyTorch tensors."""

import ctypes
import json
import math
import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from types import EllipsisType
from typing import Any, Literal

import torch

from . import _library, _ring_library
from ._errors import BadInputError
from ._library import c_string, check
from ._ring_library import NO_TICKET, WHEN_FULL, load
from ._signature import Argument, Spec, make_axis, make_shape, read_schedule

# The library waits for this long at a time, so that Ctrl-C is heard.
_SLICE = 0.05


@dataclass(frozen=True, slots=True)
class RingOptions:
    """How a ring queues and waits. docs/rings.md describes the fields; None stands for the default."""

    capacity: int | None = None
    when_full: Literal["block", "reject", "drop"] = "block"
    is_persistent: bool = False
    idle_time: float | None = None
    stay_time: float | None = None
    stall_time: float | None = None
    blocks: int | None = None

    def _convert(self) -> _ring_library.Options:
        if self.when_full not in WHEN_FULL:
            raise BadInputError(f"when_full is {self.when_full!r}, but must be one of {WHEN_FULL}")
        options = _ring_library.Options()
        load().kgen_ring_get_default_options(options)
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                setattr(options, field.name, WHEN_FULL.index(value) if field.name == "when_full" else value)
        return options


@dataclass(frozen=True, slots=True)
class RingStatus:
    """What a ring is doing and has done. Times are in seconds."""

    name: str
    state: Literal["active", "inactive", "terminated", "failed"]
    fault: str
    is_running: bool
    blocks: int
    capacity: int
    launches: int
    pending: int
    processed: int
    received: int
    dropped: int
    rejected: int
    uptime: float
    throughput: float
    p50: float
    p90: float
    p99: float

    @staticmethod
    def _read(status: _ring_library.Status) -> "RingStatus":
        values = {field.name: getattr(status, field.name) for field in fields(RingStatus)}
        values |= {name: value.decode(errors="replace") for name, value in values.items() if isinstance(value, bytes)}
        values["is_running"] = bool(status.is_running)
        return RingStatus(**values)


def _to_host(spec: Spec, value: Any) -> torch.Tensor:
    spec.check_kind(value)
    dtype = getattr(torch, spec.dtype)
    if not spec.is_scalar:
        tensor = torch.as_tensor(value).detach().cpu().resolve_neg().contiguous()
        spec.check_dtype(str(tensor.dtype).removeprefix("torch."))
        return tensor
    if dtype.is_floating_point:
        return torch.tensor(value, dtype=torch.float64).to(dtype)
    scalar = torch.tensor(value, dtype=torch.int64).to(dtype)
    if scalar.item() != value:
        raise BadInputError(f"'{spec.name}' is {value}, which does not fit {spec.dtype}")
    return scalar


class _Message:
    """The layout of a request or a reply."""

    def __init__(self, layout: _ring_library.Message) -> None:
        self.bytes: int = layout.bytes
        self._fields = [(Spec.read(f.tensor), f.offset, f.bytes) for f in layout.fields[: layout.field_count]]

    def allocate(self) -> ctypes.Array[ctypes.c_char]:
        return ctypes.create_string_buffer(self.bytes)

    def pack(self, arguments: Sequence[Argument]) -> ctypes.Array[ctypes.c_char]:
        if len(arguments) != len(self._fields):
            names = ", ".join(spec.name for spec, _, _ in self._fields)
            raise TypeError(f"expected {len(self._fields)} arguments ({names}), but got {len(arguments)}")
        message = self.allocate()
        for (spec, offset, size), argument in zip(self._fields, arguments):
            tensor = _to_host(spec, argument)
            if tensor.shape != spec.shape:
                raise BadInputError(f"'{spec.name}' must have the shape {spec.shape}, not {tuple(tensor.shape)}")
            ctypes.memmove(ctypes.addressof(message) + offset, tensor.data_ptr(), size)
        return message

    def unpack(self, message: ctypes.Array[ctypes.c_char]) -> Any:
        tensors = []
        for spec, offset, size in self._fields:
            tensors.append(torch.empty(spec.shape, dtype=getattr(torch, spec.dtype), device="cpu"))
            ctypes.memmove(tensors[-1].data_ptr(), ctypes.addressof(message) + offset, size)
        return tensors[0] if len(tensors) == 1 else tuple(tensors)


def _wait(attempt: Callable[[float, ctypes.c_int64], int], timeout: float, what: str) -> int:
    """Repeats `attempt`, which waits for a given time, until it gives a ticket."""
    if not timeout >= 0:
        raise BadInputError(f"the timeout is {timeout}, but must not be negative")
    ticket, left, start = ctypes.c_int64(), timeout, time.monotonic()
    while left >= 0:
        check(attempt(min(left, _SLICE), ticket))
        if ticket.value != NO_TICKET:
            return ticket.value
        left = timeout - (time.monotonic() - start)
    raise TimeoutError(f"{what} after {timeout} s")


def _get_device(device: torch.device | str) -> int:
    if device == "emulator":
        return _library.EMULATOR
    device = torch.device(device)
    if device.type != "cuda":
        raise BadInputError(f"a ring runs on cuda or on the emulator, not on {device}")
    if device.index is not None:
        return device.index
    return torch.cuda.current_device() if torch.cuda.is_available() else 0


def _compile(
    definition: ctypes.c_void_p,
    resident: Mapping[str, Argument],
    axes: Mapping[str, int],
    schedule: str | os.PathLike[str] | None,
    device: torch.device | str,
) -> ctypes.c_void_p:
    signature = load().kgen_definition_get_signature(definition).contents
    inputs = {tensor.name.decode() for tensor in signature.inputs[: signature.input_count] if not tensor.is_scalar}
    tensors = [(name, value) for name, value in resident.items() if name in inputs and isinstance(value, torch.Tensor)]
    options = _library.Options(
        device=_get_device(device),
        axes=(_library.Axis * len(axes))(*map(make_axis, axes.items())),
        axis_count=len(axes),
        inputs=(_library.Tensor * len(tensors))(*(make_shape(name, value.shape) for name, value in tensors)),
        input_count=len(tensors),
        schedule=None if schedule is None else c_string(read_schedule(schedule)),
    )
    names = (ctypes.c_char_p * len(resident))(*map(c_string, resident))
    program = ctypes.c_void_p()
    check(load().kgen_ring_compile(definition, options, names, len(names), program))
    return program


def _make_value(item: tuple[str, torch.Tensor]) -> _ring_library.Value:
    name, tensor = item
    description = make_shape(name, tensor.shape)
    description.type = str(tensor.dtype).removeprefix("torch.").encode()
    return _ring_library.Value(description, tensor.data_ptr(), tensor.nbytes)


class Ring:
    """A running ring, which `kgen.launch_ring` makes. Any thread may use it.

    Leaving a `with` block terminates it, and so do its destruction and the end of the process.
    """

    def __init__(self, program: ctypes.c_void_p, resident: Mapping[str, torch.Tensor], options: RingOptions) -> None:
        self._library = library = load()
        self._request = _Message(library.kgen_ring_get_request(program).contents)
        self._reply = _Message(library.kgen_ring_get_reply(program).contents)
        self._drops = options.when_full == "drop"
        self._resident = {name: (tensor.shape, tensor.dtype) for name, tensor in resident.items()}
        self._handle = ctypes.c_void_p()
        values = (_ring_library.Value * len(resident))(*map(_make_value, resident.items()))
        check(library.kgen_ring_launch(program, values, len(values), options._convert(), self._handle))
        # At exit another thread may still be using it, and the library stops it anyway.
        weakref.finalize(self, library.kgen_ring_destroy, self._handle).atexit = False

    def __enter__(self) -> "Ring":
        return self

    def __exit__(self, *_: object) -> None:
        self.terminate()

    def __call__(self, *request: Argument, timeout: float = math.inf) -> Any:
        """Sends a request, and gives its reply."""
        ticket = self.send(*request, timeout=timeout)
        if ticket is None:
            raise BadInputError("the queue is full, so the request was dropped")
        return self.receive(ticket, timeout=timeout)

    def send(self, *request: Argument, timeout: float = math.inf) -> int | None:
        """Takes the inputs that are not resident. Gives the message's ticket, or None if it was dropped."""
        message = self._request.pack(request)

        def attempt(seconds: float, ticket: ctypes.c_int64) -> int:
            return int(self._library.kgen_ring_send(self._handle, message, len(message), seconds, ticket))

        if not self._drops:
            return _wait(attempt, timeout, "the queue is still full")
        ticket = ctypes.c_int64()
        check(attempt(0, ticket))
        return None if ticket.value == NO_TICKET else ticket.value

    def try_send(self, *request: Argument) -> int | None:
        """Like `send`, but gives None at once if the queue is full."""
        message, ticket = self._request.pack(request), ctypes.c_int64()
        check(self._library.kgen_ring_try_send(self._handle, message, len(message), ticket))
        return None if ticket.value == NO_TICKET else ticket.value

    def receive(self, ticket: int | EllipsisType | None = ..., *, timeout: float = math.inf) -> Any:
        """Gives the reply to `ticket`, or else the oldest: a tensor on the CPU, or a tuple of them."""
        if ticket is None or (ticket is not ... and not 0 <= ticket < 2**63):
            raise BadInputError(f"{ticket} is no ticket; a message that was dropped or not sent has no reply")
        message, wanted = self._reply.allocate(), NO_TICKET if ticket is ... else ticket

        def attempt(seconds: float, taken: ctypes.c_int64) -> int:
            return int(self._library.kgen_ring_receive(self._handle, wanted, message, len(message), seconds, taken))

        _wait(attempt, timeout, "there is no reply")
        return self._reply.unpack(message)

    def read_state(self, name: str) -> torch.Tensor:
        """Copies a tensor that is updated in place, between two messages."""
        shape, dtype = self._resident.get(name, (torch.Size(), torch.uint8))
        tensor = torch.empty(shape, dtype=dtype, device="cpu")
        check(self._library.kgen_ring_read_state(self._handle, c_string(name), tensor.data_ptr(), tensor.nbytes))
        return tensor

    def activate(self) -> None:
        check(self._library.kgen_ring_activate(self._handle))

    def deactivate(self) -> None:
        """Takes the kernel off the GPU. Messages can still be sent, and wait."""
        check(self._library.kgen_ring_deactivate(self._handle))

    def terminate(self) -> None:
        """Abandons the pending messages. After this, only `status` may be used."""
        self._library.kgen_ring_terminate(self._handle)

    @property
    def status(self) -> RingStatus:
        status = _ring_library.Status()
        self._library.kgen_ring_get_status(self._handle, status)
        return RingStatus._read(status)


def _launch(
    definition: ctypes.c_void_p,
    resident: Mapping[str, Argument] | None,
    axes: Mapping[str, int] | None,
    schedule: str | os.PathLike[str] | None,
    device: torch.device | str,
    options: RingOptions | None,
) -> Ring:
    """Takes over `definition`."""
    library, resident, program = load(), resident or {}, None
    try:
        program = _compile(definition, resident, axes or {}, schedule, device)
        signature = library.kgen_definition_get_signature(definition).contents
        specs = map(Spec.read, signature.inputs[: signature.input_count])
        values = {spec.name: _to_host(spec, resident[spec.name]) for spec in specs if spec.name in resident}
        return Ring(program, values, options or RingOptions())
    finally:
        library.kgen_ring_program_destroy(program)
        library.kgen_definition_destroy(definition)


def launch_ring(
    definition: Mapping[str, Any] | str | os.PathLike[str],
    resident: Mapping[str, Argument] | None = None,
    *,
    axes: Mapping[str, int] | None = None,
    schedule: str | os.PathLike[str] | None = None,
    device: torch.device | str = "cuda",
    options: RingOptions | None = None,
) -> Ring:
    """Compiles a definition, which is a dict or a path, and starts it as a ring on a GPU or on "emulator".

    `resident` holds the inputs that are copied once, and the first value of each that is updated in place. Their
    shapes and `axes` replace the default sizes.
    """
    if isinstance(definition, Mapping):
        name, text = b"definition", c_string(json.dumps(dict(definition), indent=2))
    else:
        name, text = c_string(os.fspath(definition)), None
    handle = ctypes.c_void_p()
    check(load().kgen_definition_create(name, text, handle))
    return _launch(handle, resident, axes, schedule, device, options)


class RingRegistry:
    """The definitions in a folder, by the names that they give themselves."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        library = load()
        self._handle = ctypes.c_void_p()
        check(library.kgen_ring_registry_create(c_string(os.fspath(folder)), self._handle))
        weakref.finalize(self, library.kgen_ring_registry_destroy, self._handle).atexit = False
        self.names: list[str] = []
        while (name := library.kgen_ring_registry_get_name(self._handle, len(self.names))) is not None:
            self.names.append(os.fsdecode(name))

    def launch(
        self,
        name: str,
        resident: Mapping[str, Argument] | None = None,
        *,
        axes: Mapping[str, int] | None = None,
        schedule: str | os.PathLike[str] | None = None,
        device: torch.device | str = "cuda",
        options: RingOptions | None = None,
    ) -> Ring:
        """Like `kgen.launch_ring`, for the definition of that name."""
        handle = ctypes.c_void_p()
        check(load().kgen_ring_registry_find(self._handle, c_string(name), handle))
        return _launch(handle, resident, axes, schedule, device, options)

    def running(self) -> list[RingStatus]:
        """This process's rings of those names that have not been terminated."""
        count = ctypes.c_int32()
        statuses = load().kgen_ring_registry_get_running(self._handle, count)
        return [RingStatus._read(statuses[index]) for index in range(count.value)]
