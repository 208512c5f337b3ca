import copy
import json

import kgen
import pytest
import torch
import torch.nn.functional as F
from aten_cases import GROUPS, normal, whole
from torch import nn
from torch.utils._pytree import tree_leaves

pytestmark = pytest.mark.usefixtures("full_precision")


def evaluate(lines, names, values):
    scope = {"torch": torch, "F": F, "attend": F.scaled_dot_product_attention, **dict(zip(names, values))}
    return [eval(line, scope) for line in lines]


@pytest.mark.parametrize("name", GROUPS)
def test_operators_match_pytorch(name, device):
    inputs, lines = GROUPS[name]
    values = [tensor.to(device) for tensor in inputs.values()]

    def function(*values):
        with torch.device(device):
            return evaluate(lines, inputs, values)

    results = kgen.from_torch(function, values).compile()(*values)
    for line, got, want in zip(lines, results, function(*values)):
        for number, (a, b) in enumerate(zip(tree_leaves(got), tree_leaves(want), strict=True)):
            tolerance = 2e-3 if b.dtype == torch.float16 else 1e-4
            where = f"result {number} of {line}: "
            torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance, equal_nan=True, msg=where.__add__)


def check(function, *inputs, tolerance=1e-4, **options):
    """Gives the statements, once they have matched PyTorch in results and in what they do to the inputs."""
    definition = kgen.from_torch(function, inputs, **options)
    ours, theirs = ([x.clone() if isinstance(x, torch.Tensor) else x for x in inputs] for _ in range(2))
    got = definition.compile()(*ours)
    with torch.no_grad():
        torch.testing.assert_close((got, ours), (function(*theirs), theirs), rtol=tolerance, atol=tolerance)
    return definition["compute"]


def test_a_definition_is_plain_json_with_the_names_of_the_code():
    def linear_gelu(x, w, b):
        return F.gelu(F.linear(x, w, b), approximate="tanh")

    definition = kgen.from_torch(linear_gelu, [normal(2, 5, 8).half(), normal(6, 8).half(), normal(6).half()])
    assert json.loads(str(definition)) == {
        "name": "linear_gelu",
        "inputs": {
            "x": {"shape": [2, 5, 8], "dtype": "float16"},
            "w": {"shape": [6, 8], "dtype": "float16"},
            "b": {"shape": [6], "dtype": "float16"},
        },
        "outputs": {"y": {"shape": [2, 5, 6], "dtype": "float16"}},
        "compute": ["y[i,m,n] = gelu_tanh(sum(x[i,m,k] * w[n,k] for k in 8) + b[n])"],
    }


def test_reshapes_of_heads_leave_no_division():
    def attend(x, w):
        q, k, v = (part.view(2, 5, 3, 4).transpose(1, 2) for part in (x @ w).chunk(3, -1))
        return ((q @ k.mT).softmax(-1) @ v).transpose(1, 2).flatten(2) @ w

    text = "\n".join(check(attend, normal(2, 5, 12), normal(12, 36) / 3))
    assert "//" not in text
    assert "%" not in text


def test_a_tensor_between_convolutions_has_its_channels_last():
    first, _ = check(lambda x, w: F.conv2d(F.conv2d(x, w).relu(), w), normal(2, 3, 6, 6), normal(3, 3, 2, 2))
    assert first.startswith("relu[n,p,q,k] =")


def test_a_module_takes_its_parameters_and_updates_its_buffers():
    model, x = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)), normal(6, 4)
    twin = copy.deepcopy(model)
    definition = kgen.from_torch(model, x)
    assert list(definition["inputs"])[:3] == ["input", "t0_weight", "t0_bias"]
    y, *_ = kgen.compile(definition)(x, *model.parameters(), *model.buffers())
    torch.testing.assert_close((y, model.state_dict()), (twin(x), twin.state_dict()))


def test_a_write_to_a_cache_is_a_scatter():
    def write(keys, values, new, at):
        keys[:, at] = new
        values[:1, 2:4] = new[:1] * 2
        return keys.sum(1) + values.sum(1)

    keys, values, _ = check(write, normal(2, 6, 4), normal(2, 6, 4), normal(2, 2, 4), torch.tensor([4, -5]))
    assert keys.startswith("keys[i, at[j] + 6 if at[j] < 0 else at[j], k] = new[i,j,k]")
    assert values.startswith("values[0, i + 2, j] =")


def test_a_write_to_the_start_of_a_tensor_leaves_the_rest():
    check(lambda x, new: x[:2].copy_(new).sum(), normal(5, 3), normal(2, 3))


def test_old_values_outlive_an_update():
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old * 2)
        return old, a

    check(swap, normal(5), normal(5))


def test_a_float_stays_an_input_unless_the_code_needs_its_value():
    scale = kgen.from_torch(lambda x, s: x * s, (normal(3), 2.0))
    assert scale["inputs"]["s"] == {"shape": None, "dtype": "float32"}
    assert kgen.compile(scale)(torch.ones(3), 5.0).tolist() == [5, 5, 5]
    choose = kgen.from_torch(lambda x, s: x * s if s > 1 else x, (normal(3), 2.0)).compile()
    assert choose(torch.ones(3), 2.0).tolist() == [2, 2, 2]
    with pytest.raises(kgen.BadInputError, match=r"argument 1 was imported as 2\.0, but is 0\.5"):
        choose(torch.ones(3), 0.5)


def test_named_axes_take_other_sizes():
    def function(x, w):
        return F.linear(x, w).mean(1) / x.shape[0], x.flatten(0, 1).exp()

    w = normal(3, 4)
    definition = kgen.from_torch(function, (normal(1, 5, 4), w), axes=[{0: "B", 1: "T"}])
    assert definition["axes"] == {"B": 1, "T": 5}
    for x in normal(1, 5, 4), normal(3, 7, 4):
        torch.testing.assert_close(kgen.compile(definition)(x, w), function(x, w))


@pytest.mark.parametrize("products", [False, True])
def test_each_tf32_flag_governs_its_own_operators(products):
    torch.backends.cuda.matmul.allow_tf32 = products
    torch.backends.cudnn.allow_tf32 = not products
    statements = kgen.from_torch(lambda x: (x @ x, F.conv1d(x, x)), normal(2, 2, 2))["compute"]
    assert ["tfloat32" in each for each in statements] == [products, not products]


@pytest.mark.parametrize(
    "product", [lambda a, b: (a @ b / 1e5).half(), lambda a, b: (a[:, None] * b * 2).sum(-1)], ids=["matmul", "sum"]
)
def test_a_float32_operand_may_exceed_the_range_of_a_widened_one(product):
    def function(x, w):
        return product(w.float(), x.exp())

    x, w = normal(64, 64) + 10, normal(64, 64).abs().half()
    got = kgen.from_torch(function, (x, w)).compile(device="emulator")(x, w)
    torch.testing.assert_close(got, function(x, w), rtol=2e-3, atol=0)


def test_a_tensor_has_its_own_type_whatever_its_formula():
    def function(x, i, mask):
        inverted = ~mask.maximum(x > 0), ~(mask + 0), ~i
        written = x.slice_scatter(i), i.slice_scatter(x * 3) * 2, i.select_scatter(x[0] * 3, 0, 1) * 2
        return inverted, written, torch.arange(0.0, 4.0, 1.0, dtype=torch.int64) + (i << 40)

    check(function, normal(3, 4), whole(9, 3, 4), normal(3, 4) > 0, tolerance=0)


def test_the_least_integer_can_be_spelled():
    check(lambda i: (i.masked_fill(i > 4, -(2**63)), F.max_pool2d(i, 3, 1, 1)), whole(9, 1, 3, 4), tolerance=0)


def test_a_float32_product_does_not_round_to_a_widened_operand():
    x, w = normal(64, 64), normal(64, 64).bfloat16()
    definition = kgen.from_torch(lambda x, w: x.tanh() @ w.float(), (x, w))
    got = definition.compile(device="emulator")(x, w)
    torch.testing.assert_close(got, x.tanh() @ w.float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (torch.lgamma, "cannot express aten.lgamma.default"),
        (torch.nonzero, "cannot express aten.nonzero.default"),
        (lambda x: torch.fft.fft(x).abs(), "cannot express aten._"),
        (lambda x: x if x.sum() > 0 else -x, "torch.export cannot trace the code"),
        (lambda x: x.shape[0], "returns a number"),
    ],
)
def test_what_cannot_be_expressed_is_named(function, message):
    with pytest.raises(kgen.UnsupportedError, match=message):
        kgen.from_torch(function, normal(4))


def test_bench_compares_results_updates_and_times(device):
    x = normal(64, 32).to(device)
    op = kgen.compile("examples/softmax.json")
    right = kgen.bench(op, lambda x: x.softmax(-1), [x.bfloat16()])
    assert right.matches
    assert right.speedup == right.torch_seconds / right.seconds
    assert "WRONG" in str(kgen.bench(op, lambda x: x.softmax(0), [x.bfloat16()]))
    with pytest.raises(kgen.BadInputError, match=r"but the PyTorch code gives torch.bfloat16\[64\]"):
        kgen.bench(op, lambda x: x.sum(1), [x.bfloat16()])

    double, before = kgen.from_torch(lambda x: x.mul_(2), x), x.clone()
    assert kgen.bench(double, lambda x: x.add_(x), [x]).matches
    assert not kgen.bench(double, lambda x: x.mul_(3), [x]).matches
    assert torch.equal(x, before)
