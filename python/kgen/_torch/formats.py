"""Others' descriptions of operators. Each holds PyTorch code, which importing it runs."""

import contextlib
import json
import os
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch.utils._pytree import tree_map_only

from .._errors import BadInputError, Error, MissingError
from .export import Imported, from_torch
from .lowering import UnsupportedError

FilePath: TypeAlias = str | os.PathLike[str]
Device: TypeAlias = torch.device | str


def _read(path: FilePath) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read {path}: {error}") from None


@contextlib.contextmanager
def _blaming(culprit: object) -> Iterator[None]:
    """Whatever goes wrong in a user's code or data is bad input."""
    try:
        yield
    except Error:
        raise
    except KeyError as error:
        raise BadInputError(f"{culprit} lacks {error}") from error
    except Exception as error:
        raise BadInputError(f"{culprit}: {type(error).__name__}: {error}") from error


def _run(source: str, name: str, *needed: str) -> types.ModuleType:
    module = types.ModuleType("kgen_imported")
    # Dataclasses look for their module.
    sys.modules[module.__name__] = module
    with _blaming(name):
        exec(compile(source, name, "exec"), module.__dict__)
    if missing := [each for each in needed if not callable(getattr(module, each, None))]:
        raise BadInputError(f"{name} does not define {' or '.join(map(repr, missing))}")
    return module


def from_kernelbench(
    path: FilePath, *, device: Device = "cpu", dtype: torch.dtype | None = None, training: bool = True
) -> Imported:
    """Runs a KernelBench problem's Python, and imports its `Model` for the inputs that `get_inputs` gives.

    On the device "meta" the tensors take no memory. `dtype` replaces the type of all that are floats. KernelBench
    leaves a model in training mode, where a batch norm uses the batch's statistics.
    """
    problem = _run(_read(path), os.fspath(path), "Model", "get_inputs", "get_init_inputs")

    def place(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(device, dtype if dtype and tensor.is_floating_point() else tensor.dtype)

    with _blaming(path), torch.device(device):
        model = problem.Model(*problem.get_init_inputs()).to(device=device, dtype=dtype).train(training)
        inputs = tree_map_only(torch.Tensor, place, tuple(problem.get_inputs()))
    return from_torch(model, inputs, name=Path(path).stem)


def _read_json(source: FilePath | Mapping[str, Any], choice: int | str | None = None) -> Any:
    """A file of JSON lines gives the one that has the number or the `uuid` in `choice`."""
    if isinstance(source, Mapping):
        return source
    with _blaming(source):
        text = _read(source)
        is_lines = Path(source).suffix == ".jsonl"
        entries = [json.loads(line) for line in text.splitlines() if line.strip()] if is_lines else [json.loads(text)]
        for number, entry in enumerate(entries):
            if choice is None or str(choice) in (str(number), entry.get("workload", entry).get("uuid")):
                return entry
    raise BadInputError(f"{source} has {len(entries)} entries, and none is '{choice or 0}'")


def _load_tensor(source: Mapping[str, Any], folder: Path) -> torch.Tensor:
    """A relative path starts at the root of the data set, which is some folder above the workload."""
    try:
        from safetensors import safe_open
    except ImportError:
        raise MissingError("this workload needs the package safetensors") from None
    path = next((each for root in (folder, *folder.parents) if (each := root / source["path"]).is_file()), None)
    if path is None:
        raise BadInputError(f"there is no {source['path']} in {folder} or a folder above it")
    with safe_open(path, "pt") as file:
        tensor: torch.Tensor = file.get_tensor(source["tensor_key"])
        return tensor


def _make_input(
    name: str,
    spec: Mapping[str, Any],
    source: Mapping[str, Any],
    sizes: Mapping[str, int],
    folder: Path,
    device: Device,
) -> Any:
    dtype = getattr(torch, spec["dtype"], None)
    if not isinstance(dtype, torch.dtype):
        raise UnsupportedError(f"KGen cannot take the input '{name}': it has the type {spec['dtype']}")
    shape = [sizes[axis] for axis in spec["shape"] or ()]
    if source["type"] == "scalar":
        return float(source["value"]) if dtype.is_floating_point else source["value"]
    if source["type"] not in ("random", "safetensors"):
        raise BadInputError(f"'{name}' has the unknown source '{source['type']}'")
    place = "cpu" if spec["shape"] is None else device
    if source["type"] == "safetensors" and str(place) != "meta":
        tensor = _load_tensor(source, folder).to(place)
        if (tensor.dtype, list(tensor.shape)) != (dtype, shape):
            raise BadInputError(f"'{name}' must be {dtype}{shape}, but the file has {tensor.dtype}{list(tensor.shape)}")
    elif dtype.is_floating_point:
        tensor = torch.randn(shape, device=place).to(dtype)
    else:
        tensor = torch.randint(0, 2 if dtype == torch.bool else 100, shape, device=place).to(dtype)
    return tensor.item() if spec["shape"] is None else tensor


def from_flashinfer(
    definition: FilePath | Mapping[str, Any],
    workload: FilePath | Mapping[str, Any],
    *,
    choice: int | str | None = None,
    device: Device = "cpu",
) -> Imported:
    """Runs the Python in a FlashInfer-Bench definition's `reference`, and imports it for a workload.

    `choice` is the number or the `uuid` of a line of a `.jsonl` file, by default the first.
    """
    spec, trace = _read_json(definition), _read_json(workload, choice)
    folder = Path.cwd() if isinstance(workload, Mapping) else Path(workload).resolve().parent
    with _blaming("the definition"):
        name, source, tensors, outputs = spec["name"], spec["reference"], spec["inputs"], list(spec["outputs"])
        sizes = {axis: each["value"] for axis, each in spec["axes"].items() if each["type"] == "const"}
        shapes = [each["shape"] or () for each in tensors.values()]
        axes = [{dim: axis for dim, axis in enumerate(shape) if axis not in sizes} for shape in shapes]
    with _blaming("the workload"):
        if trace.get("definition", name) != name:
            raise BadInputError(f"the workload is for '{trace['definition']}', not for '{name}'")
        trace = trace.get("workload", trace)
        sizes = trace["axes"] | sizes
        inputs = [
            _make_input(key, each, trace["inputs"].get(key, {"type": "random"}), sizes, folder, device)
            for key, each in tensors.items()
        ]
    run = _run(source, f"the reference of {name}", "run").run
    try:
        imported = from_torch(run, inputs, name=name, axes=axes, outputs=outputs)
    except UnsupportedError:
        # The code needs some variable axis as a number, or ties two together. The workload's sizes do for that.
        imported = from_torch(run, inputs, name=name, outputs=outputs)
    imported.update({key: spec[key] for key in ("description", "op_type", "tags") if spec.get(key)})
    return imported
