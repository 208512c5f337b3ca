"""What a strategy or a tester of your own meets, and what `kgen.tune` returns."""

import ctypes
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import torch

from ._operator import Argument
from ._tuning_library import call, unwrap


@dataclass(frozen=True)
class Proposal:
    """New values for some of the best schedule's choices, or else a whole schedule."""

    changes: Mapping[str, int | str] = field(default_factory=dict)
    schedule: str = ""
    description: str = ""


@dataclass(frozen=True)
class Trial:
    description: str
    schedule: str
    outcome: Literal["refused", "duplicate", "wrong", "measured"]
    fault: str
    """Why it is refused or wrong."""
    seconds: float
    share: float
    """Of the device's limit; 0 if that is unknown."""
    kernels: list[dict[str, Any]]
    """Each kernel's blocks, threads, registers, shared memory and waves."""


@dataclass(frozen=True)
class Choice:
    value: str
    alternatives: list[str]


@dataclass(frozen=True)
class Progress:
    kernels: str
    """Their Linalg, abridged."""
    target: str
    trials: list[Trial]
    """The heuristic's comes first."""
    best: Trial
    choices: dict[str, Choice]
    """Those of the best schedule."""
    trials_left: int


class Strategy(Protocol):
    def propose(self, progress: Progress) -> Iterable[Proposal]:
        """One round. Proposing nothing ends the tuning."""


class Candidate:
    """A schedule's kernels, which run in a child process. It lasts only until the tester returns.

    A wrong result, a fault and a hang all raise `AssertionError`.
    """

    def __init__(self, handle: int) -> None:
        self._handle: int | None = handle
        facts = json.loads(self._call("kgen_candidate_describe"))
        self.schedule: str = facts["schedule"]
        self.inputs: dict[str, tuple[list[int], torch.dtype]] = _read_tensors(facts["inputs"])
        """Each input's shape and dtype, in the order of the arguments."""
        self._outputs = _read_tensors(facts["outputs"])

    def check(self, seed: int, values: Literal["ordinary", "extreme", "non-finite"] = "ordinary") -> None:
        """Draws inputs, and judges the outputs by the float64 reference."""
        self._call("kgen_candidate_check", seed, ["ordinary", "extreme", "non-finite"].index(values))

    def __call__(self, *arguments: Argument) -> Any:
        """Runs it as `kgen.compile`'s result would. The outputs are new tensors on the CPU."""
        tensors = []
        for value, (name, (shape, dtype)) in zip(arguments, self.inputs.items(), strict=True):
            tensor = value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=dtype)
            if (list(tensor.shape), tensor.dtype) != (shape, dtype):
                raise TypeError(f"'{name}' must have the shape {shape} and the dtype {dtype}")
            tensors.append(tensor.detach().cpu().resolve_neg().contiguous())
        outputs = [torch.empty(shape, dtype=dtype, device="cpu") for shape, dtype in self._outputs.values()]
        addresses = [tensor.data_ptr() for tensor in tensors + outputs]
        self._call("kgen_candidate_run", (ctypes.c_void_p * len(addresses))(*addresses))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def __enter__(self) -> "Candidate":
        return self

    def __exit__(self, *_: object) -> None:
        self._handle = None

    def _call(self, name: str, *arguments: Any) -> str:
        if self._handle is None:
            raise RuntimeError("a candidate lasts only until the tester returns")
        return unwrap(*call(name, self._handle, *arguments), wrong=AssertionError)


def _read_tensors(specs: Sequence[Mapping[str, Any]]) -> dict[str, tuple[list[int], torch.dtype]]:
    return {spec["name"]: (spec["shape"], getattr(torch, spec["dtype"])) for spec in specs}


class Tester(Protocol):
    def test(self, candidate: Candidate, heuristic: Candidate) -> None:
        """Rejects the candidate by raising `AssertionError`. Any other exception ends the tuning."""


@dataclass(frozen=True)
class Step:
    """One schedule's win over the best before it."""

    description: str
    schedule: str
    old_seconds: float
    new_seconds: float
    gain: float


@dataclass(frozen=True)
class Result:
    schedule: str
    parameters: dict[str, int | str]
    heuristic_seconds: float
    seconds: float
    speedup: float
    steps: list[Step]
    trials: list[Trial]
    device: str
    ending: str
    """Why the tuning ended, such as "out of trials" or "interrupted"."""

    origin: Literal["lifted", "model", "source"] | None = None
    """This and the rest are for a CUDA kernel, whose `speedup` is over `original_seconds`."""
    definition: str | None = None
    """As JSON, unless the kernel was tuned as source."""
    source: str | None = None
    """The tuned CUDA, if it was."""
    original_seconds: float | None = None
    notes: list[str] = field(default_factory=list)
