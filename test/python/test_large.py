"""Tensors of more than 2^31 elements, and calls on several GPUs."""

from concurrent.futures import ThreadPoolExecutor

import kgen
import pytest
import torch
from operators import CENTRE, define, tensor
from torch.testing import assert_close

ROWS, COLUMNS = (1 << 19) + 72, 4160


@pytest.fixture(scope="module")
def x():
    if not torch.cuda.is_available() or torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("needs 20 GB on a GPU")
    yield torch.empty(ROWS, COLUMNS, dtype=torch.float16, device="cuda").random_(-2, 3)
    torch.cuda.empty_cache()


def compile_on_x(shape, statement, dynamic, dtype="float16", **inputs):
    inputs = {"x": tensor("M", "N", dtype="float16"), **inputs}
    return kgen.compile(define(inputs, {"y": tensor(*shape, dtype=dtype)}, statement, dynamic=dynamic))


def check_rows(got, x, compute):
    for got_rows, rows in zip(got.split(1 << 15), x.split(1 << 15), strict=True):
        assert torch.equal(got_rows, compute(rows))


static_and_dynamic = pytest.mark.parametrize("dynamic", [[], ["M"]])


@static_and_dynamic
def test_elementwise(x, dynamic):
    op = compile_on_x("MN", "y[m,n] = x[m,n] * 3 + 1", dynamic)
    for view in x, x[:, 1:]:
        check_rows(op(view), view, lambda rows: rows * 3 + 1)


def test_one_dimension(x):
    row = x.view(1, -1)
    check_rows(compile_on_x("MN", "y[m,n] = x[m,n] + 1", [])(row).view_as(x), x, lambda rows: rows + 1)


@static_and_dynamic
def test_reductions(x, dynamic):
    op = compile_on_x("M", "y[m] = sum(x[m,n] for n in N)", dynamic, "float32")
    check_rows(op(x), x, lambda rows: rows.float().sum(1))
    assert torch.equal(op(x.T), sum(rows.float().sum(0) for rows in x.split(1 << 15)))


def test_a_position_past_32_bits(x):
    op = compile_on_x("", "y = argmax(x[m,n] for m in M for n in N)", [], "int64")
    x[-1, -5] = 3
    assert op(x).item() == x.numel() - 5


@static_and_dynamic
def test_transpose(x, dynamic):
    check_rows(compile_on_x("NM", "y[n,m] = x[m,n]", dynamic)(x).T, x, lambda rows: rows)


@static_and_dynamic
def test_product(x, dynamic):
    w = torch.empty(COLUMNS, COLUMNS, dtype=torch.float16, device="cuda").random_(-1, 2)
    op = compile_on_x("MN", "y[m,n] = sum(x[m,k] * w[n,k] for k in N)", dynamic, w=tensor("N", "N", dtype="float16"))
    check_rows(op(x, w), x, lambda rows: rows @ w.T)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_threads_call_on_every_gpu_and_their_own_streams():
    op, count = kgen.compile(CENTRE), torch.cuda.device_count()

    def work(index):
        current, device = torch.cuda.current_device(), torch.device("cuda", index % count)
        stream = torch.cuda.Stream(device)
        with torch.cuda.stream(stream):
            x = torch.randn(3000, 700, device=device) + index
            assert_close(op(x), x - x.mean(), atol=1e-4, rtol=0)
        assert torch.cuda.current_device() == current

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(32)))
