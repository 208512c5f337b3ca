import copy
import importlib.util
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import kgen
import pytest
import torch
import torch.nn.functional as F
from kgen._torch import partition
from torch import nn

pytestmark = [pytest.mark.usefixtures("full_precision"), pytest.mark.filterwarnings("error:KGen leaves")]

spec = importlib.util.spec_from_file_location("models", Path(__file__).parents[1] / "acceptance/models.py")
models = importlib.util.module_from_spec(spec)
spec.loader.exec_module(models)


class Log:
    def __init__(self, caplog):
        self._caplog = caplog

    def _find(self, level):
        return [each.getMessage() for each in self._caplog.records if (each.name, each.levelno) == ("kgen", level)]

    @property
    def definitions(self):
        return self._find(logging.DEBUG)

    @property
    def left(self):
        return "\n".join(self._find(logging.INFO))


@pytest.fixture(autouse=True)
def log(caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.DEBUG, "kgen")
    return Log(caplog)


def close(got, want, tolerance=1e-4):
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("tokens", [1, 6])
@torch.no_grad()
def test_a_decoder_layer_is_one_call(tokens, device, log):
    model, inputs = models.llama(2, tokens, 8, width=64, heads=4, groups=2, hidden=48)
    model, inputs = model.to(device), [each.to(device) for each in inputs]
    twin = copy.deepcopy(model)
    close(torch.compile(model, backend="kgen")(*inputs), twin(*inputs), 2**-5)
    close(model.state_dict(), twin.state_dict(), 2**-5)
    assert (len(log.definitions), log.left) == (1, "")


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@torch.no_grad()
def test_a_residual_block_keeps_its_layout(layout, device, log):
    model, (x,) = models.resnet(2, 8, 5, layout=layout)
    model, x = model.to(device).eval(), x.to(device)
    got, want = torch.compile(model, backend="kgen")(x), model(x)
    close(got, want, 2**-7)
    assert got.stride() == want.stride()
    assert (len(log.definitions), log.left) == (1, "")


def test_pytorch_runs_what_kgen_cannot_express(device, log):
    def function(x):
        y = (x.exp() + 1).t()
        return y.lgamma().sum(0) * torch.rand(4, device=x.device), y, y[1:]

    x = torch.randn(4, 3, device=device)
    results = []
    for each in torch.compile(function, backend="kgen"), function:
        torch.manual_seed(1)
        results.append(each(x))
    close(*results)
    _, whole, part = results[0]
    assert part.data_ptr() == whole[1:].data_ptr()
    assert "aten.lgamma" in log.left
    assert len(log.definitions) == 2


def test_changing_shapes_share_one_definition(device, log):
    linear = nn.Linear(8, 12).to(device).requires_grad_(False)

    def function(x):
        heads = linear(x).view(*x.shape[:2], 3, 4).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True).flatten(1)[:, 1:] / x.shape[1]

    compiled = torch.compile(function, backend="kgen")
    for batch, tokens in (2, 5), (3, 6), (5, 7), (6, 5):
        x = torch.randn(batch, tokens, 8, device=device)
        close(compiled(x), function(x))
    assert (len(log.definitions), log.left) == (2, "")


def test_numbers_that_change_reach_the_kernels(device, log):
    def step(cache, new, position, scale):
        cache[:, position : position + 1] = new * scale
        return cache[:, : position + 1].mean(1)

    compiled = torch.compile(step, backend="kgen")
    ours, theirs = torch.zeros(2, 2, 9, 4, device=device)
    ours, theirs = ours.clone(), theirs.clone()
    for position in range(2, 7):
        new = torch.randn(2, 1, 4, device=device)
        close(compiled(ours, new, position, position / 3), step(theirs, new, position, position / 3))
    close(ours, theirs)
    assert len(log.definitions) <= 3


def test_each_write_to_a_shared_cache_is_a_scatter(device, log):
    def function(cache, x, at):
        for layer in cache[0], cache[1]:
            layer[at] = x
            x = x + layer.sum(0)
        cache[0, 3:] = cache[1, :2]
        return x

    ours, x, at = torch.randn(2, 5, 4, device=device), torch.randn(2, 4, device=device), torch.tensor([3, 0]).to(device)
    theirs = ours.clone()
    close((torch.compile(function, backend="kgen")(ours, x, at), ours), (function(theirs, x, at), theirs))
    written = [re.search(r"x\[(\d), [^=]*\] = ", each)[1] for each in log.definitions]
    assert written == ["0", "1", "0"]


@pytest.mark.parametrize("overlaps", [False, True])
def test_inputs_are_updated_and_results_stay_apart(overlaps, device):
    def function(a, b):
        before = a.lgamma()
        a.add_(b * 2)
        return before, a * 1, b.sum()

    ours = torch.rand(8, device=device) + 1
    theirs = ours.clone()
    got, want = (
        each(whole[:4], whole[2:6] if overlaps else whole[4:])
        for each, whole in ((torch.compile(function, backend="kgen"), ours), (function, theirs))
    )
    close(ours, theirs)
    ours.zero_()
    close(got, want)


def test_training_gives_the_same_gradients_and_statistics(device, log):
    model = nn.Sequential(
        *(nn.Conv2d(2, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.LayerNorm(16), nn.Linear(16, 5), nn.GELU()),
    ).to(device)
    twin = copy.deepcopy(model)
    x, labels = torch.randn(3, 2, 8, 8, device=device), torch.tensor([0, 4, 2], device=device)
    results = []
    for own, wrap in (model, torch.compile(backend="kgen")), (twin, lambda function: function):
        given = x.clone().requires_grad_()
        loss = wrap(lambda x, own=own: F.cross_entropy(own(x), labels))(given)
        loss.backward()
        results.append([loss, given.grad, [each.grad for each in own.parameters()], own.state_dict()])
    close(*results)
    assert len(log.definitions) >= 2


def test_a_compiled_convolution_follows_the_flag_of_cudnn(log):
    compiled, x = torch.compile(lambda x: F.conv1d(x, x), backend="kgen"), torch.randn(2, 2, 2)
    compiled(x)
    torch.backends.cudnn.allow_tf32 = True
    compiled(x)
    assert ["tfloat32" in each for each in log.definitions] == [False, True]


@torch.no_grad()
def test_a_long_graph_is_cut_into_equal_definitions(monkeypatch, log):
    monkeypatch.setattr(partition, "MOST_NODES", 5)
    model = nn.Sequential(*(nn.Sequential(nn.Linear(2, 9), nn.Tanh(), nn.Linear(9, 2), nn.Tanh()) for _ in range(4)))
    x = torch.randn(3, 2)
    close(torch.compile(model, backend="kgen")(x), model(x))
    assert len(log.definitions) == 4
    assert len(set(log.definitions)) == 1


def test_pytorch_takes_over_a_definition_that_kgen_refuses():
    x = torch.randn([2] * 9)
    with pytest.warns(UserWarning, match="KGen leaves part of a graph to PyTorch.*too many dimensions"):
        close(torch.compile(torch.exp, backend="kgen")(x), x.exp())


def test_importing_kgen_first_registers_the_backend():
    code = "import sys, kgen; assert 'torch' not in sys.modules; import torch; print(torch.compiler.list_backends())"
    environment = os.environ | {"PYTHONPATH": str(Path(kgen.__file__).parents[1])}
    assert (
        "'kgen'" in subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout
    )
