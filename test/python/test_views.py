"""Views are read and written in place. The memory around each holds NaN, which must neither spread nor change."""

import math
import re

import kgen
import pytest
import torch
from operators import SCALE, define, tensor
from torch.nn import functional
from torch.testing import assert_close


@pytest.fixture(params=["cpu", "emulator", "cuda"])
def place(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


def view(place, shape, strides, offset=0, dtype=torch.float32):
    """Random values, in the least memory that holds them."""
    reach = sum((size - 1) * stride for size, stride in zip(shape, strides))
    memory = torch.full((offset + reach + 1,), math.nan, dtype=dtype, device="cuda" if place == "cuda" else "cpu")
    result = memory.as_strided(shape, strides, offset)
    places = torch.arange(len(memory), device=memory.device).as_strided(shape, strides, offset)
    memory[places.flatten()] = torch.randn(places.numel(), device=memory.device).to(dtype)
    return result


def count_gaps(result):
    return result.as_strided((result.untyped_storage().nbytes() // result.itemsize,), (1,), 0).isnan().sum()


def check_close(got, want):
    assert_close(got.double(), want, rtol=2**-8, atol=2**-8 * want.square().mean().sqrt().item())


def half(*shape):
    return tensor(*shape, dtype="float16")


LINEAR = define(
    {"x": half("M", "K"), "w": half("N", "K")}, {"y": half("M", "N")}, "y[m,n] = sum(x[m,k] * w[n,k] for k in K)"
)
LINEAR["axes"] = {"M": 1, "N": 1, "K": 1}

ATTENTION = define(
    {"q": half("H", "T", "D"), "k": half("H", "S", "D"), "v": half("H", "S", "D")},
    {"o": half("H", "T", "D")},
    "s[h,t,j] = sum(q[h,t,d] * k[h,j,d] for d in D) / 8",
    "e[h,t,j] = exp(s[h,t,j] - max(s[h,t,i] for i in S))",
    "o[h,t,d] = sum(e[h,t,j] * v[h,j,d] for j in S) / sum(e[h,t,j] for j in S)",
    axes={"H": 1, "T": 1, "S": 1, "D": 1},
)

# Strides and an offset, for a shape of 5 by 300.
MATRICES = {
    "transposed": ((1, 5), 0),
    "rows with gaps": ((320, 1), 0),
    "odd rows, unaligned": ((301, 1), 3),
    "every other element": ((600, 2), 0),
}


@pytest.mark.parametrize("layout", MATRICES.values(), ids=MATRICES)
def test_views_are_read_and_written_in_place(place, layout):
    definition = define(
        {"x": tensor("M", "N")},
        {"y": tensor("M", "N")},
        "y[m,n] = pad(x[m,n+1], 2) + pad(x[m-1,n], 0) - max(x[m,j] for j in N)",
    )
    x, y = view(place, (5, 300), *layout), view(place, (5, 300), *layout)
    gaps = count_gaps(y)
    assert kgen.compile(definition, device=place)(x, out=y) is y
    want = functional.pad(x[:, 1:], (0, 1), value=2) + functional.pad(x[:-1], (0, 0, 1, 0)) - x.amax(1, keepdim=True)
    assert_close(y, want)
    assert count_gaps(y) == gaps


@pytest.mark.parametrize("strides", [(0, 1), (1, 0), (1, 1)])
def test_elements_may_repeat_and_the_border_stays(place, strides):
    definition = define({"x": tensor("M", "N")}, {"y": tensor("M", "N")}, "y[m,n] = x[m,n] + pad(x[m+1,n-1], 0)")
    x = view(place, (5, 12), strides)
    assert_close(kgen.compile(definition, device=place)(x), x + functional.pad(x[1:, :-1], (1, 0, 0, 1)))


def test_an_update_of_a_view_may_go_through_workspace(place):
    x = view(place, (300, 300), (1, 304), 1)
    want, gaps = x + x.T, count_gaps(x)
    kgen.compile(define({"x": tensor("N", "N")}, {"x": tensor("N", "N")}, "x[m,n] += x[n,m]"), device=place)(x)
    assert_close(x, want)
    assert count_gaps(x) == gaps


def needs_hopper(place):
    if place == "cpu" or (place == "cuda" and torch.cuda.get_device_capability() != (9, 0)):
        pytest.skip("needs TMA")


def list_steps(schedule):
    return set(re.findall(r"transform\.kgen\.(\w+)", schedule))


@pytest.mark.parametrize(("offset", "copies"), [(64, False), (1, True)])
def test_a_sliced_and_a_transposed_operand_reach_tensor_cores(place, offset, copies):
    needs_hopper(place)
    x = view(place, (200, 100), (304, 1), offset, torch.float16)
    w = view(place, (136, 100), (1, 136), 0, torch.float16)
    y = view(place, (200, 136), (400, 1), offset, torch.float16)
    op, gaps = kgen.compile(LINEAR, device=place), count_gaps(y)
    check_close(op(x, w, out=y), x.double() @ w.double().T)
    assert count_gaps(y) == gaps
    assert "use_tensor_cores" in list_steps(op.schedule(x, w, out=y))
    assert ("repack" in list_steps(op.schedule(x, w, out=y))) == copies


def test_permuted_heads_attend_to_a_growing_cache_with_one_program(place):
    op, keys = kgen.compile(ATTENTION | {"dynamic": ["S"]}, device=place), set()
    q = view(place, (2, 64, 64), (64, 384, 1), 0, torch.float16)
    for length, room in (70, 256), (127, 256), (100, 101):
        k, v = (view(place, (2, length, 64), (room * 64, 64, 1), 0, torch.float16) for _ in "kv")
        check_close(op(q, k, v), functional.scaled_dot_product_attention(q.double(), k.double(), v.double()))
        keys.add(op.cache_key(q, k, v))
    assert len(keys) == 1
    assert place == "cpu" or "use_tensor_cores" in list_steps(op.schedule(q, k, v))


def test_channels_last_images_need_no_copy(place):
    needs_hopper(place)
    definition = define(
        {"x": half("B", "C", "H", "H"), "w": half("C", "C", 3, 3)},
        {"y": half("B", "C", "H", "H")},
        "y[b,f,i,j] = sum(pad(x[b,c,i+r-1,j+s-1], 0) * w[f,c,r,s] for c in C for r in 3 for s in 3)",
        axes={"B": 1, "C": 1, "H": 1},
    )
    # The images are cut out of larger ones, whose pixels the border must not see.
    x = view(place, (2, 64, 8, 8), (6400, 1, 640, 64), 704, torch.float16)
    w = view(place, (64, 64, 3, 3), (576, 1, 192, 64), 0, torch.float16)
    y, op = torch.empty_like(x, memory_format=torch.channels_last), kgen.compile(definition, device=place)
    check_close(op(x, w, out=y), functional.conv2d(x.double(), w.double(), padding=1))
    assert list_steps(op.schedule(x, w, out=y)) & {"use_tensor_cores", "repack"} == {"use_tensor_cores"}


def test_a_stride_that_grows_with_a_dynamic_axis_needs_no_compilation(place):
    op, keys = kgen.compile(SCALE | {"dynamic": ["N"]}, device=place), set()
    for length in 70, 74, 101:
        x, b = view(place, (3, length), (length + 1, 1)), view(place, (length,), (1,))
        assert_close(op(x, b, 2), x * 2 + b)
        keys.add(op.cache_key(x, b, 2))
    assert len(keys) == 1


def test_interleaved_views_do_not_overlap(device):
    both = {"a": tensor("M", "N"), "b": tensor("M", "N")}
    fused = torch.zeros(4, 24, device=device)
    kgen.compile(define(both, both, "a[m,n] += 1", "b[m,n] += 2"))(fused[:, :8], fused[:, 8:16])
    assert fused.tolist() == [[1] * 8 + [2] * 8 + [0] * 8] * 4


def test_out_may_give_some_of_the_outputs(device):
    outputs = {"low": tensor("N"), "high": tensor("N")}
    op = kgen.compile(define({"x": tensor("N")}, outputs, "low[n] = x[n] - 1", "high[n] = x[n] + 1"))
    x, given = torch.randn(8, device=device), torch.empty(8, device=device)
    for out in (None, given), [given, None], (None, given):
        results = op(x, out=out)
        assert_close(results, (x - 1, x + 1))
        assert [result is given for result in results] == [each is given for each in out]


def test_a_lazily_negated_tensor_is_read_right():
    op, z, b = kgen.compile(SCALE), torch.randn(4, 8, dtype=torch.complex64), torch.zeros(8)
    assert_close((op(z.imag, b, 1), op(z.conj().imag, b, 1)), (z.imag, -z.imag))


MEMORY = torch.ones(4, 24)
X, B = MEMORY[:, :8], torch.ones(8)


@pytest.mark.parametrize(
    ("out", "kind", "cause"),
    [
        (X, kgen.BadInputError, "'y' is an output, but shares memory with 'x'"),
        (MEMORY[:, 4:12], kgen.BadInputError, "'y' is an output, but shares memory with 'x'"),
        (torch.ones(8).expand(4, 8), kgen.BadInputError, "'y' is written, but its elements may share"),
        (torch.ones(4, 9), kgen.BadInputError, r"'y' has the shape \[4, 9\], but needs \[4, 8\]"),
        (torch.ones(32), kgen.BadInputError, "'y' has the shape"),
        (torch.ones(4, 8).double(), TypeError, "'y' must have the dtype float32"),
        (torch.ones(4, 8, device="meta"), kgen.BadInputError, "'y' is on meta"),
        (3, TypeError, "'y' must be a dense tensor"),
        ((None, None), TypeError, r"1 outputs in 'out' \(y\)"),
    ],
)
def test_a_bad_output_is_named_after_a_good_call(out, kind, cause):
    op = kgen.compile(SCALE)
    op(X, B, 1, out=MEMORY[:, 8:16])
    with pytest.raises(kind, match=cause):
        op(X, B, 1, out=out)


def test_an_update_may_overlap_no_other_argument():
    op = kgen.compile(define({"x": tensor("N"), "r": tensor("N")}, {"x": tensor("N")}, "x[n] += r[N - 1 - n]"))
    x = torch.zeros(12)
    with pytest.raises(kgen.BadInputError, match="'x' is updated in place, but shares memory with 'r'"):
        op(x[:8], x[4:])
    with pytest.raises(kgen.BadInputError, match="'x' is updated in place, so 'out'"):
        op(x[:8], torch.ones(8), out=torch.ones(8))


def test_overlap_is_told_exactly():
    """The views differ only in where they start, which takes just two compilations."""
    op = kgen.compile(define({"x": tensor("M", "N")}, {"y": tensor("M", "N")}, "y[m,n] = x[m,n]"))
    memory, places = torch.zeros(200), torch.arange(200)
    for offset in range(1, 130):
        x, y = ((3, 4), (20, 3), 61), ((3, 4), (17, 2), offset)
        if torch.isin(places.as_strided(*x).flatten(), places.as_strided(*y).flatten()).any():
            with pytest.raises(kgen.BadInputError, match="shares memory"):
                op(memory.as_strided(*x), out=memory.as_strided(*y))
        else:
            op(memory.as_strided(*x), out=memory.as_strided(*y))


def test_scatters_and_recurrences_take_views(place):
    cache = tensor("M", "N")
    inputs = {"cache": cache, "slots": tensor(3, dtype="int64"), "x": tensor(3, "N")}
    statements = "h[t,n] = x[t,n] + pad(h[t-1,n], 0) * pad(h[t-2,n], 1) for t in 3", "cache[slots[t],n] += h[t,n]"
    memory, x = view(place, (6, 10), (1, 7), 1), view(place, (3, 10), (1, 0))
    slots, want, gaps = torch.tensor([4, 0, 9], device=x.device), memory.clone(), count_gaps(memory)
    want[4] += x[0]
    want[0] += x[1] + x[0]
    kgen.compile(define(inputs, {"cache": cache}, *statements), device=place)(memory, slots, x)
    assert_close(memory, want)
    assert count_gaps(memory) == gaps


def test_a_tensor_without_memory_is_refused(scale):
    op, x, freed = kgen.compile(scale), torch.ones(4, 4), torch.ones(4, 4)
    freed.untyped_storage().resize_(0)
    op(x, out=op(x))
    with pytest.raises(TypeError, match="cannot reach the memory of 'x': it has none"):
        op(freed)
    with pytest.raises(TypeError, match="cannot reach the memory of 'y': it has none"):
        op(x, out=freed)
