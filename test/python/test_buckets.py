"""A dynamic axis compiles once for each bucket of sizes."""

import warnings

import kgen
import pytest
import torch
from operators import SCALE, define, tensor
from torch.testing import assert_close

DYNAMIC = SCALE | {"dynamic": ["M"]}
B = torch.arange(8.0)


def test_four_thousand_sizes_take_twelve_programs():
    op, x = kgen.compile(DYNAMIC), torch.randn(4096, 8)
    sizes = sorted({min(base + step, 4096) for base in (*range(0, 256, 16), *range(256, 4097, 256)) for step in (0, 1)})
    for size in sizes[1:]:
        assert_close(op(x[:size], B, 2), x[:size] * 2 + B)
    assert len({op.cache_key(x[:size], B, 2) for size in sizes[1:]}) == 12


def test_the_cache_entry_does_not_depend_on_the_first_size():
    assert len({kgen.compile(DYNAMIC).cache_key(torch.ones(size, 8), B, 2) for size in (65, 128)}) == 1


def test_a_given_schedule_serves_every_size():
    op = kgen.compile(DYNAMIC, schedule=kgen.compile(DYNAMIC).schedule(torch.ones(9, 8), B, 2))
    inputs = [torch.randn(size, 8) for size in (9, 1, 3000)]
    assert_close([op(x, B, 2) for x in inputs], [x * 2 + B for x in inputs])
    assert len({op.cache_key(x, B, 2) for x in inputs}) == 1


def test_the_end_of_a_bucket_may_lie_past_a_table():
    op = kgen.compile(
        define({"x": tensor("M"), "t": tensor(100)}, {"y": tensor("M")}, "y[m] = x[m] + t[m]", dynamic=["M"])
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert op(torch.ones(70), torch.ones(100)).tolist() == [2] * 70


def test_the_end_of_a_bucket_may_be_no_valid_size():
    definition = define({"x": tensor("M")}, {"y": tensor("100 - M")}, "y[i] = pad(x[i], 5)", dynamic=["M"])
    op = kgen.compile(definition)
    assert [op(torch.ones(size)).tolist() for size in (98, 65)] == [[1] * 2, [1] * 35]


@pytest.mark.parametrize("sign", ["=", "+="])
@pytest.mark.parametrize("place", ["emulator", "cuda"])
def test_a_last_tile_counts_its_rows_once(place, sign):
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    x, w, y = (tensor(*shape, dtype="float16") for shape in (("M", 64), (256, 64), ("M", 256)))
    inputs = {"x": x, "w": w} | ({"y": y} if sign == "+=" else {})
    definition = define(inputs, {"y": y}, f"y[m,n] {sign} sum(x[m,k] * w[n,k] for k in 64)", dynamic=["M"])
    op, device = kgen.compile(definition, device=place), "cuda" if place == "cuda" else "cpu"
    for size in 257, 400, 512:
        x, w = (torch.randint(-2, 3, (rows, 64), device=device).half() for rows in (size, 256))
        y = torch.zeros(size, 256, dtype=torch.float16, device=device)
        assert torch.equal(op(*(x, w, y)[: len(inputs)], out=y).float(), x.float() @ w.float().T)
