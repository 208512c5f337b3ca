"""Turns a KernelBench problem, or a FlashInfer-Bench definition with a workload, into a KGen definition.

Importing either RUNS THE PYTHON in it, with your rights. Import only files that you trust.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import BadInputError, Error, MissingError

if TYPE_CHECKING:
    from ._torch.export import Imported


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("kgen-import", description=__doc__)
    parser.add_argument("file", type=Path, help="a problem's .py, or a definition's .json")
    parser.add_argument("-o", dest="output", type=Path, metavar="FILE", help="for the definition; default: stdout")
    parser.add_argument("--save-inputs", type=Path, metavar="FILE", help="safetensors, for kgen-run --inputs")
    parser.add_argument("--bench", action="store_true", help="compare results and times with PyTorch")
    parser.add_argument("--device", choices=["gpu", "cpu"], help="default: the GPU if there is one")
    problem = parser.add_argument_group("KernelBench")
    problem.add_argument("--dtype", choices=["float16", "bfloat16", "float32", "float64"], help="for all floats")
    problem.add_argument("--eval", action="store_true", help="leave training mode")
    trace = parser.add_argument_group("FlashInfer-Bench")
    trace.add_argument("--workload", type=Path, metavar="FILE", help=".json or .jsonl")
    trace.add_argument("--choice", metavar="N|UUID", help="the workload's line, from 0; default: the first")
    options = parser.parse_args(arguments)
    if options.file.suffix == ".py" and (options.workload or options.choice):
        parser.error("--workload and --choice are for a FlashInfer-Bench definition")
    if options.file.suffix != ".py" and (not options.workload or options.dtype or options.eval):
        parser.error("a FlashInfer-Bench definition needs --workload, and takes no --dtype or --eval")
    return options


def _replace(path: Path, write: Callable[[Path], Any]) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write(Path(folder) / "new")
            os.replace(Path(folder) / "new", path)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None


def _import(options: argparse.Namespace) -> "Imported":
    import torch

    from ._torch.formats import from_flashinfer, from_kernelbench

    if options.device == "gpu" and not torch.cuda.is_available():
        raise MissingError("PyTorch finds no GPU")
    device = "cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu"
    # Inputs often take gigabytes, and a definition needs only their shapes.
    device = device if options.bench or options.save_inputs else "meta"
    torch.manual_seed(0)
    print(f"kgen-import: running the Python in {options.file}", file=sys.stderr)
    with contextlib.redirect_stdout(sys.stderr):
        if options.workload:
            return from_flashinfer(options.file, options.workload, choice=options.choice, device=device)
        dtype = options.dtype and getattr(torch, options.dtype)
        return from_kernelbench(options.file, device=device, dtype=dtype, training=not options.eval)


def _save_inputs(imported: "Imported", path: Path) -> None:
    import torch
    from safetensors.torch import save

    arguments = imported.get_arguments(*imported.example_inputs)
    tensors = {
        name: torch.as_tensor(value, dtype=getattr(torch, spec["dtype"])).detach().contiguous().clone()
        for (name, spec), value in zip(imported["inputs"].items(), arguments)
    }
    _replace(path, lambda new: new.write_bytes(save(tensors)))


def _run(options: argparse.Namespace) -> int:
    imported = _import(options)
    if options.save_inputs:
        _save_inputs(imported, options.save_inputs)
    if options.output:
        _replace(options.output, lambda new: new.write_text(f"{imported}\n", encoding="utf-8"))
    else:
        print(imported)
    if not options.bench:
        return 0
    from ._torch.bench import bench

    comparison = bench(imported, imported.function, imported.example_inputs)
    print(comparison, file=sys.stdout if options.output else sys.stderr)
    return 0 if comparison.matches else 1


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(_parse(arguments))
    except (Error, ModuleNotFoundError) as error:
        print(f"kgen-import: {error}", file=sys.stderr)
        return 3 if isinstance(error, MissingError | ModuleNotFoundError) else 2


if __name__ == "__main__":
    sys.exit(main())
