import json

import kgen
import pytest
import torch
from kgen.importer import main
from safetensors.torch import load_file, save_file

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, channels, limit):
        super().__init__()
        self.up = nn.ConvTranspose1d(channels, 4, 3, stride=2)
        self.norm = nn.BatchNorm1d(4)
        self.limit = limit

    def forward(self, x, gain):
        print("a problem may print")
        return torch.min(self.norm(self.up(x)) * gain, torch.tensor(self.limit, device=x.device))

def get_inputs():
    return [torch.rand(3, 2, 5), 1.5]

def get_init_inputs():
    return [2, 0.5]
"""

DEFINITION = {
    "name": "scaled_norm",
    "op_type": "rmsnorm",
    "axes": {"tokens": {"type": "var"}, "width": {"type": "const", "value": 8}},
    "inputs": {
        "hidden": {"shape": ["tokens", "width"], "dtype": "bfloat16"},
        "gain": {"shape": ["width"], "dtype": "bfloat16"},
        "eps": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"normed": {"shape": ["tokens", "width"], "dtype": "bfloat16"}},
    "reference": """
import torch

@torch.no_grad()
def run(hidden, gain, eps):
    assert hidden.shape[1] == 8
    wide = hidden.float()
    return (wide / (wide.square().mean(1, keepdim=True) + eps).sqrt() * gain).to(hidden.dtype)
""",
}


@pytest.fixture
def problem(tmp_path):
    (tmp_path / "7_up.py").write_text(PROBLEM)
    return tmp_path / "7_up.py"


@pytest.fixture
def trace(tmp_path):
    """A data set whose workloads lie some folders below its tensors."""
    inputs = {
        "hidden": {"type": "random"},
        "gain": {"type": "safetensors", "path": "./gain.safetensors", "tensor_key": "g"},
        "eps": {"type": "scalar", "value": 0.25},
    }
    lines = [
        {"definition": "scaled_norm", "workload": {"uuid": f"u{n}", "axes": {"tokens": n}, "inputs": inputs}}
        for n in (1, 5)
    ]
    save_file({"g": torch.arange(8).bfloat16()}, tmp_path / "gain.safetensors")
    (tmp_path / "definition.json").write_text(json.dumps(DEFINITION))
    (tmp_path / "workloads").mkdir()
    (tmp_path / "workloads/all.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "definition.json", tmp_path / "workloads/all.jsonl"


def test_the_command_prints_only_the_definition_and_warns(problem, capsys):
    assert main([str(problem), "--dtype", "float16", "--eval"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["outputs"] == {"y": {"shape": [3, 4, 11], "dtype": "float16"}}
    assert "0.5" in json.loads(printed.out)["compute"][-1]
    assert "running the Python" in printed.err


def test_the_command_checks_a_problem_and_saves_its_inputs(problem, tmp_path, device, capsys):
    files = ["-o", str(tmp_path / "op.json"), "--save-inputs", str(tmp_path / "inputs")]
    assert main([str(problem), "--bench", "--device", "gpu" if device == "cuda" else "cpu", *files]) == 0
    assert "right" in capsys.readouterr().out
    definition = json.loads((tmp_path / "op.json").read_text())
    assert "norm_running_var" in definition["outputs"]
    assert load_file(tmp_path / "inputs").keys() == definition["inputs"].keys()


def test_a_workload_sets_axes_that_stay_axes(trace, device):
    imported = kgen.from_flashinfer(*trace, device=device)
    assert (imported["axes"], list(imported["outputs"])) == ({"tokens": 1}, ["normed"])
    inputs = kgen.from_flashinfer(*trace, choice="u5", device=device).example_inputs
    assert (inputs[0].shape, inputs[1].tolist(), inputs[2]) == ((5, 8), list(range(8)), 0.25)
    torch.testing.assert_close(kgen.compile(imported)(*inputs), imported.function(*inputs))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", "SyntaxError"),
        ("Model = dict", "does not define 'get_inputs' or"),
        (PROBLEM + "del torch", "NameError"),
    ],
)
def test_a_bad_problem_is_bad_input(problem, text, message, capsys):
    problem.write_text(text)
    assert main([str(problem)]) == 2
    assert message in capsys.readouterr().err


def test_a_bad_workload_says_why(trace):
    definition, workloads = trace
    for workload, choice, message in [
        (workloads, 2, "has 2 entries, and none is '2'"),
        ({"axes": {}, "inputs": {}}, None, "the workload lacks 'tokens'"),
        ({"definition": "other"}, None, "is for 'other'"),
    ]:
        with pytest.raises(kgen.BadInputError, match=message):
            kgen.from_flashinfer(definition, workload, choice=choice)
