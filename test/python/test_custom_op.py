import kgen
import pytest
import torch


def define(inputs, outputs, *compute, **axes):
    def declare(tensors):
        return {name: {"shape": shape, "dtype": "f32"} for name, shape in tensors.items()}

    return {"name": "op", "axes": axes, "inputs": declare(inputs), "outputs": declare(outputs), "compute": compute}


PAIRS = define(
    {"x": ["T", "N"], "s": None},
    {"y": ["T", "H"]},
    "y[t,h] = exp(s * (x[t,2*h] + x[t,2*h+1]))",
    T=2,
    N=4,
    H="N // 2",
)
PAIRS_BACKWARD = define(
    {"y": ["T", "N // 2"], "grad_y": ["T", "N // 2"], "s": None},
    {"grad_x": ["T", "N"]},
    "grad_x[t,n] = s * y[t,n//2] * grad_y[t,n//2]",
    T=2,
    N=4,
)
ACCUMULATE = define({"x": ["N"], "r": ["N"]}, {"x": ["N"], "y": []}, "x[n] += r[n]", "y = sum(x[n] for n in N)", N=3)

pairs = kgen.custom_op("kgen_test::pairs", kgen.compile(PAIRS), backward=PAIRS_BACKWARD)
accumulate = kgen.custom_op("kgen_test::accumulate", ACCUMULATE)


def test_pytorch_accepts_the_registrations(device):
    x = torch.randn(3, 6, device=device, requires_grad=True)
    torch.library.opcheck(torch.ops.kgen_test.pairs.default, (x, 0.5))
    torch.library.opcheck(torch.ops.kgen_test.accumulate.default, (torch.ones(4).to(device), torch.ones(4).to(device)))


@pytest.mark.parametrize("backend", ["aot_eager", "kgen"])
def test_a_compiled_function_trains_at_changing_shapes(backend, device):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: pairs(x.sin(), 0.5).sum(), backend=backend, fullgraph=True, dynamic=True)
    for rows, columns in (3, 6), (5, 8):
        x = torch.randn(rows, columns, device=device, requires_grad=True)
        got, want = compiled(x), (x.sin().view(rows, -1, 2).sum(-1) / 2).exp().sum()
        torch.testing.assert_close((got, torch.autograd.grad(got, x)), (want, torch.autograd.grad(want, x)))


@pytest.mark.parametrize("backend", ["aot_eager", "kgen"])
def test_a_compiled_function_updates_in_place(backend, device):
    def function(x):
        same, total = accumulate(x, x * 2)
        return same + total

    torch.compiler.reset()
    x = torch.ones(4, device=device)
    assert torch.compile(function, backend=backend, fullgraph=True)(x).tolist() == [15] * 4
    assert x.tolist() == [3] * 4


@pytest.mark.parametrize(
    ("name", "forward", "backward", "message"),
    [
        ("pairs", PAIRS, None, "a name such as 'mylib::scale'"),
        ("kgen_test::a", ACCUMULATE, PAIRS_BACKWARD, "no backward pass for an operator that updates 'x'"),
        ("kgen_test::b", PAIRS, ACCUMULATE, "the backward pass takes 'r'"),
        ("kgen_test::c", PAIRS, PAIRS, "the backward pass gives 'y'"),
    ],
)
def test_a_bad_registration_says_why(name, forward, backward, message):
    with pytest.raises(kgen.BadInputError, match=message):
        kgen.custom_op(name, forward, backward=backward)
