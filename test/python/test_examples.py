"""Each definition in examples/ is described, and agrees with PyTorch at small sizes."""

import inspect
import json

import kgen
import pytest
import torch
from example_references import CASES
from tuning_support import ROOT

EXAMPLES = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "examples").glob("*.json"))}
TOLERANCES = {"float64": 1e-11, "float32": 1e-4, "float16": 2**-9, "bfloat16": 2**-6, "float8_e4m3fn": 2**-4}


def choose_axes(definition, case):
    """Long axes get short sizes that all differ, so that a swap of two shows."""
    axes = {}
    for position, (name, size) in enumerate(definition["axes"].items()):
        small = eval(size, {}, axes) if isinstance(size, str) else min(size, 5 + position)
        axes[name] = case.axes.get(name, small)
    return axes


def draw(spec, drawer, axes):
    dtype = getattr(torch, spec["dtype"])
    if spec["shape"] is None:
        return 0.1 + 0.8 * torch.rand(()).item() if dtype.is_floating_point else 3
    shape = [eval(str(size), {}, axes) for size in spec["shape"]]
    if drawer:
        return drawer(shape, axes).to(dtype)
    if dtype.is_floating_point:
        return torch.randn(shape).to(dtype)
    return torch.randint(2 if dtype == torch.bool else 256, shape).to(dtype)


def widen(value):
    if not torch.is_tensor(value) or value.dtype == torch.bool:
        return value
    return value.to(torch.float64 if value.is_floating_point() else torch.int64, copy=True)


def as_tuple(results):
    return (results,) if torch.is_tensor(results) else results


def get_keywords(function, axes):
    parameters = inspect.getfullargspec(function).kwonlyargs if inspect.isfunction(function) else []
    return {name: axes[name] for name in parameters if name in axes}


def test_examples_are_described():
    assert EXAMPLES.keys() == CASES.keys()
    for name, definition in EXAMPLES.items():
        assert definition["name"] == name
        assert all(definition.get(key) for key in ("description", "op_type", "tags")), name


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, device):
    definition, case = EXAMPLES[name], CASES[name]
    axes = choose_axes(definition, case)
    torch.manual_seed(0)
    inputs = [draw(spec, case.draw.get(each), axes) for each, spec in definition["inputs"].items()]
    wanted = as_tuple(case.function(*map(widen, inputs), **get_keywords(case.function, axes)))
    op = kgen.compile(definition, axes=axes)
    results = as_tuple(op(*(each.to(device) if torch.is_tensor(each) else each for each in inputs)))

    for got, want, spec in zip(results, wanted, definition["outputs"].values(), strict=True):
        want, tolerance = want.double(), TOLERANCES.get(spec["dtype"], 0)
        rms = want.square().mean().sqrt().item()
        assert rms > 0
        torch.testing.assert_close(got.cpu().double(), want, rtol=tolerance, atol=tolerance * rms)
