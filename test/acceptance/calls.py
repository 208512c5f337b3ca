#!/usr/bin/env python3
"""Measures on a GPU what calls from Python cost. The tables of docs/python.md and docs/tensors.md come from here.

calls.py launch    the host's time for a warm call, beside a warm Triton launch
calls.py tokens    a linear layer with a dynamic token count, beside kernels compiled for each count
calls.py views     views read in place, beside dense tensors and beside a copy that makes them dense
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import kgen
import torch
import triton
import triton.language as tl
from suite import ROTATED_BYTES, captured


def define(inputs, output, *compute, **rest):
    """Each tensor is the letters of its axes."""
    tensors = {name: {"shape": list(shape), "dtype": "bfloat16"} for name, shape in {**inputs, "y": output}.items()}
    axes = {axis: 3 for tensor in tensors.values() for axis in tensor["shape"]}
    return dict(name="op", axes=axes, outputs={"y": tensors.pop("y")}, inputs=tensors, compute=compute, **rest)


ADD = define({"a": "MN", "b": "MN"}, "MN", "y[m,n] = a[m,n] + b[m,n]")
LINEAR = define({"x": "MK", "w": "NK", "b": "N"}, "MN", "y[m,n] = sum(x[m,k] * w[n,k] for k in K) + b[n]")
NORM = define({"x": "MN"}, "MN", "y[m,n] = x[m,n] * rsqrt(mean(x[m,j] ** 2 for j in N) + 1e-6)")
ATTENTION = define(
    {"q": "BHTD", "k": "BHSD", "v": "BHSD"},
    "BHTD",
    "s[b,h,t,j] = sum(q[b,h,t,d] * k[b,h,j,d] for d in D) / sqrt(D)",
    "e[b,h,t,j] = exp(s[b,h,t,j] - max(s[b,h,t,i] for i in S))",
    "y[b,h,t,d] = sum(e[b,h,t,j] * v[b,h,j,d] for j in S) / sum(e[b,h,t,j] for j in S)",
)
CONVOLUTION = define(
    {"x": "BCHW", "w": "FCRS"},
    "BFHW",
    "y[b,f,i,j] = sum(pad(x[b,c,i+r-1,j+s-1], 0) * w[f,c,r,s] for c in C for r in R for s in S)",
)


def randn(*shape):
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def compare(timers, rounds=5):
    """Takes turns, so that a drifting clock treats all alike."""
    times = [[timer() for timer in timers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def rotate(make):
    """So many sets of arguments that none is still in the cache at its next turn."""
    first = make()
    return [first, *(make() for _ in range(min(int(ROTATED_BYTES / sum(t.nbytes for t in first)) + 1, 31)))]


def require_close(got, want):
    torch.testing.assert_close(got, want, rtol=2**-6, atol=2**-6 * want.float().square().mean().sqrt().item())


@triton.jit
def add_kernel(a, b, y, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    tl.store(y + places, tl.load(a + places, inside) + tl.load(b + places, inside), inside)


def launch():
    a, b, y, bias = randn(256, 256), randn(256, 256), randn(256, 256), randn(256)
    add, linear = kgen.compile(ADD), kgen.compile(LINEAR)

    def allocate_and_launch():
        add_kernel[(64,)](a, b, torch.empty_like(a), a.numel(), block=1024)

    calls = {
        "KGen, `add(a, b, out=y)`": lambda: add(a, b, out=y),
        "Triton, the launch alone": lambda: add_kernel[(64,)](a, b, y, 65536, block=1024),
        "KGen, `add(a, b)`": lambda: add(a, b),
        "Triton, `empty_like` and the launch": allocate_and_launch,
        "KGen, `linear(x, w, b)`": lambda: linear(a, b, bias),
        "PyTorch, `torch.nn.functional.linear`": lambda: torch.nn.functional.linear(a, b, bias),
    }

    def make_timer(call, count=200):
        def microseconds():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                call()
            return (time.perf_counter() - start) / count * 1e6

        return microseconds

    print("| Call | Host µs |\n| --- | --- |")
    for name, took in zip(calls, compare([make_timer(call) for call in calls.values()], rounds=51)):
        print(f"| {name} | {took:.1f} |")


LAYERS = (4096, 4096), (11008, 4096), (3072, 768)
# Just past the end of a bucket, the next one's schedule fits worst.
TOKENS = (
    1,
    2,
    7,
    9,
    17,
    33,
    50,
    65,
    100,
    129,
    200,
    257,
    333,
    450,
    513,
    700,
    769,
    900,
    1025,
    1500,
    1537,
    2049,
    3000,
    4096,
)


def tokens():
    for n, k in LAYERS:
        sets = rotate(lambda: (randn(n, k), randn(n)))  # noqa: B023
        x, op = randn(max(TOKENS), k), kgen.compile(LINEAR | {"dynamic": ["M"]})
        fixed = [kgen.compile(LINEAR).prepare(x[:m], *sets[0]) for m in TOKENS]
        programs = {op.cache_key(x[:m], *sets[0]) for m in range(1, max(TOKENS) + 1)}
        print(f"N = {n}, K = {k}: {len(programs)} programs\n| Tokens | Dynamic µs | Specialised µs | Ratio |")
        ratios = []
        for m, pending in zip(TOKENS, fixed):
            pair = [captured(each, [(x[:m], *rest) for rest in sets]) for each in (op, pending.result())]
            dynamic, specialised = compare([timer for timer, _ in pair])
            require_close(pair[0][1][0], pair[1][1][0])
            ratios.append(dynamic / specialised)
            print(f"| {m} | {dynamic:.1f} | {specialised:.1f} | {ratios[-1]:.2f} |")
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def unaligned(*shape):
    return randn(torch.Size(shape).numel() + 1)[1:].view(shape)


def channels_last(*shape):
    return randn(*shape).contiguous(memory_format=torch.channels_last)


VIEWS = {
    "Linear 4096³, transposed weight": (LINEAR, lambda: (randn(4096, 4096), randn(4096, 4096).T, randn(4096))),
    "Linear 4096³, a third of wider rows": (
        LINEAR,
        lambda: (randn(4096, 12288)[:, 4096:8192], randn(4096, 4096), randn(4096)),
    ),
    "Linear 4096³, unaligned input": (LINEAR, lambda: (unaligned(4096, 4096), randn(4096, 4096), randn(4096))),
    "Linear, 8 tokens, unaligned weight": (LINEAR, lambda: (randn(8, 4096), unaligned(4096, 4096), randn(4096))),
    "Attention, heads of a fused QKV": (ATTENTION, lambda: randn(2, 2048, 3, 16, 128).permute(2, 0, 3, 1, 4).unbind()),
    "Attention, cache cut to 3,000, dynamic": (
        ATTENTION | {"dynamic": ["S"]},
        lambda: (randn(8, 8, 4, 128), *randn(2, 8, 8, 4096, 128)[:, :, :, :3000]),
    ),
    "Convolution 3×3, channels last": (
        CONVOLUTION,
        lambda: (channels_last(32, 128, 56, 56), channels_last(128, 128, 3, 3)),
    ),
    "RMS norm, half of wider rows": (NORM, lambda: (randn(8192, 8192)[:, :4096],)),
    "RMS norm, unaligned": (NORM, lambda: (unaligned(8192, 4096),)),
    "Add, one broadcast row": (ADD, lambda: (randn(8192, 4096), randn(4096).expand(8192, 4096))),
    "Add, one transposed": (ADD, lambda: (randn(8192, 4096), randn(4096, 8192).T)),
    "Add, both unaligned": (ADD, lambda: (unaligned(8192, 4096), unaligned(8192, 4096))),
}


def make_dense(tensors):
    return [t if t.is_contiguous() and t.data_ptr() % 16 == 0 else t.new_empty(t.shape).copy_(t) for t in tensors]


def views():
    def compile_both(case):
        definition, make = case
        op, fixed, arguments = kgen.compile(definition), kgen.compile(definition | {"dynamic": []}), make()
        require_close(op(*arguments), fixed(*make_dense(arguments)))
        return op, fixed

    print("| Case | In place µs | Dense µs | Copy and dense µs |\n| --- | --- | --- | --- |")
    with ThreadPoolExecutor(8) as pool:
        operators = list(pool.map(compile_both, VIEWS.values()))
    for (name, (_, make)), (op, fixed) in zip(VIEWS.items(), operators):
        sets = rotate(make)
        dense = list(map(make_dense, sets))
        runs = (op, sets), (fixed, dense), (lambda *tensors, fixed=fixed: fixed(*make_dense(tensors)), sets)
        print(f"| {name} |", *(f"{took:.1f} |" for took in compare([captured(*run)[0] for run in runs])))


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (launch, tokens, views)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="+", choices=measures)
    for name in parser.parse_args().measures:
        measures[name]()
