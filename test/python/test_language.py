"""Scatters, recurrences, sorts, random numbers and bits, against evaluations that share nothing with KGen's."""

import math

import kgen
import pytest
import torch
from example_references import philox, uniform


@pytest.fixture
def run(device):
    """Runs statements on named inputs. Each output is given as a tensor of its shape and type."""

    def declare(value):
        if not torch.is_tensor(value):
            return {"shape": None, "dtype": "int64"}
        return {"shape": list(value.shape), "dtype": str(value.dtype)}

    def run(compute, outputs, **inputs):
        definition = {
            "name": "test",
            "inputs": {name: declare(value) for name, value in inputs.items()},
            "outputs": {name: declare(value) for name, value in outputs.items()},
            "compute": compute,
        }
        arguments = [each.to(device, copy=True) if torch.is_tensor(each) else each for each in inputs.values()]
        return kgen.compile(definition, device=device)(*arguments).cpu()

    torch.manual_seed(0)
    return run


def test_scatter_skips_what_is_out_of_range_and_leaves_the_rest(run):
    cache, k = torch.full((4, 3), math.nan), torch.arange(18.0).view(6, 3)
    got = run("c[slot[t],d] = k[t,d]", {"c": cache}, c=cache, k=k, slot=torch.tensor([2, -1, 4, 2**40, 0, 0]))
    assert got[[1, 3]].isnan().all()
    assert got[2].equal(k[0])
    assert ((got[0] == k[4]) | (got[0] == k[5])).all()


@pytest.mark.parametrize("width", [1, 64])
def test_narrow_sums_round_once(run, width):
    ids = torch.tensor([0] * 601 + [3, -1, 500])
    want = torch.zeros(500, width, dtype=torch.bfloat16)
    want[0], want[3] = 601, 1
    assert run("y[ids[t],n] += g[t,n]", {"y": want}, g=torch.ones(604, width).bfloat16(), ids=ids).equal(want)


def test_integer_recurrences_are_exact(run):
    numbers = [1, 1]
    while len(numbers) < 200:
        numbers.append((numbers[-1] + numbers[-2] + 2**63) % 2**64 - 2**63)
    want = torch.tensor(numbers)
    assert run("f[t] = 1 if t < 2 else f[t-1] + f[t-2]", {"f": want}).equal(want)


def test_nan_keeps_to_its_own_lag(run):
    x = torch.ones(100)
    x[3] = math.nan
    got = run("h[t] = pad(h[t-2], 0) + x[t]", {"h": x}, x=x)
    assert got[::2].equal(torch.arange(1.0, 51))
    assert got[3::2].isnan().all()


def test_recurrence_reads_its_output_rounded(run):
    got = run("h[t] = pad(h[t-1], 0) + 1", {"h": torch.empty(300, dtype=torch.bfloat16)})
    assert got[255] == got[-1] == 256


@pytest.mark.parametrize(
    ("dtype", "length", "count"),
    [(torch.float32, 300, 300), (torch.float32, 33_001, 33_001), (torch.float64, 9000, 20), (torch.float16, 5000, 4)],
)
def test_argsort_is_stable_and_puts_nan_last(run, dtype, length, count):
    x = (torch.randn(2, length) * 20).round().to(dtype)
    x[0, :6] = torch.tensor([math.nan, math.inf, -0.0, 0.0, -math.nan, -math.inf])
    x[1, 2:] = math.nan
    want = x.argsort(stable=True)[:, :count]
    assert run(f"y[b,k] = argsort(x[b,j] for j in {length})[k]", {"y": want}, x=x).equal(want)


def test_argsort_fills_up_after_its_filter(run):
    want = torch.tensor([3, 0, 2, -1, -1, -1])
    x = torch.tensor([5, -7, 2**63 - 1, 1])
    assert run("y[k] = argsort(x[j] for j in 4 if j != 1)[k]", {"y": want}, x=x).equal(want)


def test_uniform_is_philox(run):
    # A known answer of the generator's authors, in Random123.
    assert philox((0, 0, 0, 0), (0, 0)) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    seed, start = -(2**50) - 3, 2**34 - 5
    want = torch.tensor([uniform(seed % 2**64, start + n) for n in range(37)])
    assert run("y[n] = uniform(seed, start + n)", {"y": want}, seed=seed, start=start).equal(want)


def test_bitcast_keeps_every_bit(run):
    bits = torch.arange(-(2**15), 2**15, 7).to(torch.int16)
    assert run("y[n] = bitcast(x[n], int16)", {"y": bits}, x=bits.view(torch.float16)).equal(bits)
    codes = torch.arange(256).to(torch.uint8)
    assert run("y[n] = bitcast(x[n], uint8)", {"y": codes}, x=codes.view(torch.float8_e5m2)).equal(codes)


def test_scatter_writes_through_a_view(device):
    declare = {"shape": ["S", "N"], "dtype": "bfloat16"}
    definition = {
        "name": "test",
        "axes": {"S": 1, "T": 1, "N": 1},
        "dynamic": ["T"],
        "inputs": {"y": declare, "g": declare | {"shape": ["T", "N"]}, "ids": {"shape": ["T"], "dtype": "int64"}},
        "outputs": {"y": declare},
        "compute": "y[ids[t],n] += g[t,n]",
    }
    whole = torch.ones(70, 9, dtype=torch.bfloat16, device=device)
    g, ids = torch.ones(5, 64, dtype=torch.bfloat16, device=device), torch.tensor([7, 0, 7, 2, 7], device=device)
    want = whole.clone()
    want[3:67, 1:].T.index_add_(0, ids, g)
    kgen.compile(definition)(whole[3:67, 1:].T, g, ids)
    assert whole.equal(want)


def test_plain_recurrence_reads_views(device):
    matrix = {"shape": ["T", "D"], "dtype": "float32"}
    definition = {
        "name": "test",
        "axes": {"T": 1, "D": 1},
        "dynamic": ["T", "D"],
        "inputs": {"x": matrix},
        "outputs": {"h": matrix},
        "compute": "h[t,d] = x[t,d] + pad(h[t-1,d-1], 0)",
    }
    x = torch.arange(60.0, device=device).view(6, 10).T[::2]
    want = x.clone()
    for t in range(1, 5):
        want[t, 1:] += want[t - 1, :-1]
    assert kgen.compile(definition)(x).equal(want)
