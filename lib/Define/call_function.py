"""Calls a user's PyTorch function for kgen-define, into which this file is built.

    FILE.py:NAME                                         prints the function's source
    FILE.py:NAME INPUTS INPUT_SPECS OUTPUTS OUTPUT_SPECS  calls it, from one safetensors file into another

On failure it prints why, and exits with one of KGen's statuses.
"""

import ctypes
import importlib.util
import inspect
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Spec = dict[str, Any]
Function = Callable[..., Any]

CODES = dict(
    float64="F64",
    float32="F32",
    float16="F16",
    bfloat16="BF16",
    float8_e4m3fn="F8_E4M3",
    float8_e5m2="F8_E5M2",
    int64="I64",
    int32="I32",
    int16="I16",
    int8="I8",
    uint8="U8",
    bool="BOOL",
)

try:
    import torch
except ImportError:
    print(f"{sys.executable} has no PyTorch; name another Python with --python")
    sys.exit(3)


class Refusal(Exception):
    pass


def exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def load(place: str) -> Function:
    file, _, name = place.rpartition(":")
    spec = importlib.util.spec_from_file_location("kgen_user_module", file)
    if not (spec and spec.loader):
        raise Refusal(f"expected a function as FILE.py:NAME, but found '{place}'")
    sys.path.insert(0, str(Path(file).resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise Refusal(f"cannot load {file}: {type(error).__name__}: {error}") from error
    function: Function | None = getattr(module, name, None)
    if not callable(function):
        raise Refusal(f"{file} has no function '{name}'")
    if not isinstance(function, type):
        return function
    try:
        instance: Function = function()
    except Exception as error:
        raise Refusal(f"'{name}' is a class, and {name}() fails: {error}; name an instance of it") from error
    return instance


def get_source(function: Function) -> str:
    try:
        return inspect.getsource(getattr(function, "forward", function))
    except (OSError, TypeError):
        return repr(function)


def read_inputs(path: str, specs: list[Spec]) -> dict[str, Any]:
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    inputs = {}
    for spec in specs:
        entry = header[spec["name"]]
        begin, end = entry["data_offsets"]
        tensor = torch.empty(entry["shape"], dtype=getattr(torch, spec["dtype"]))
        ctypes.memmove(tensor.data_ptr(), data[start + begin : start + end], end - begin)
        inputs[spec["name"]] = tensor.item() if spec["is_scalar"] else tensor
    return inputs


def write_outputs(path: str, specs: list[Spec], results: list[Any]) -> None:
    header, data = {}, b""
    for spec, result in zip(specs, results):
        try:
            tensor, dtype = torch.as_tensor(result).detach().cpu(), getattr(torch, spec["dtype"])
        except (TypeError, ValueError, RuntimeError) as error:
            raise Refusal(f"the function gives a {type(result).__name__} for '{spec['name']}', not a tensor") from error
        if tensor.is_complex() or tensor.is_floating_point() != dtype.is_floating_point:
            raise Refusal(f"the function gives {tensor.dtype} for '{spec['name']}', but the definition says {dtype}")
        tensor = tensor.to(dtype).contiguous()
        begin, data = len(data), data + ctypes.string_at(tensor.data_ptr(), tensor.nbytes)
        header[spec["name"]] = dict(dtype=CODES[spec["dtype"]], shape=tensor.shape, data_offsets=[begin, len(data)])
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def takes_names(function: Function, inputs: dict[str, Any]) -> bool:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters
    except (TypeError, ValueError):
        return False
    return all(name in parameters and parameters[name].kind != inspect.Parameter.POSITIONAL_ONLY for name in inputs)


def call(function: Function, inputs: dict[str, Any], names: list[str]) -> list[Any]:
    """Gives a result for each of the names. One that is an input too need not be returned."""
    try:
        results = function(**inputs) if takes_names(function, inputs) else function(*inputs.values())
    except (Exception, SystemExit) as error:
        shown = ", ".join(f"{name} {list(torch.as_tensor(value).shape)}" for name, value in inputs.items())
        raise Refusal(f"the function fails on {shown}: {type(error).__name__}: {error}") from error
    if isinstance(results, Mapping):
        results = [results[name] for name in names if name in results]
    elif not isinstance(results, tuple | list):
        results = [] if results is None else [results]
    if len(results) == len(names):
        return list(results)
    if len(results) != sum(name not in inputs for name in names):
        raise Refusal(f"the function gives {len(results)} results, but the definition has {', '.join(names)}")
    returned = iter(results)
    return [inputs[name] if name in inputs else next(returned) for name in names]


def run(place: str, *files: str) -> str:
    function = load(place)
    if not files:
        return get_source(function)
    inputs, input_specs, outputs, output_specs = files
    specs = json.loads(output_specs)
    results = call(function, read_inputs(inputs, json.loads(input_specs)), [spec["name"] for spec in specs])
    write_outputs(outputs, specs, results)
    return ""


def main() -> None:
    threading.Thread(target=exit_with_parent, args=(os.getppid(),), daemon=True).start()
    # What the user's code prints is no part of the answer.
    answer, sys.stdout = sys.stdout, sys.stderr
    sys.dont_write_bytecode = True
    try:
        print(run(*sys.argv[1:]), file=answer, flush=True)
    except Refusal as refusal:
        print(refusal, file=answer, flush=True)
        sys.exit(2)


main()
