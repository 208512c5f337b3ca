"""Times whole layers through `torch.compile`'s `kgen` backend, beside its default backend and eager PyTorch.

    models.py [--cold] [--profile] [CASE...]

A time is the wall time of a call in a run of calls, so it is that of the host or of the GPU, whichever is slower.
"""

import argparse
import copy
import itertools
import json
import os
import statistics
import sys
import time
from functools import partial

import kgen  # noqa: F401, for its backend
import torch
import torch.nn.functional as F
from torch import nn


class RMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(1 + torch.randn(width) / 10)

    def forward(self, x):
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype) * self.weight


def rotate(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-second, first], dim=-1) * sin


class DecoderLayer(nn.Module):
    """Its sizes are those of Llama 3 8B."""

    def __init__(self, batch, capacity, width=4096, heads=32, groups=8, hidden=14336):
        super().__init__()
        self.head = head = width // heads
        self.attention_norm, self.mlp_norm = RMSNorm(width), RMSNorm(width)
        self.q, self.k, self.v, self.o = (
            nn.Linear(width, n * head, bias=False) for n in (heads, groups, groups, heads)
        )
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)
        angles = torch.outer(torch.arange(capacity), 500000 ** -(torch.arange(0, head, 2) / head)).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())
        self.register_buffer("keys", torch.randn(batch, groups, capacity, head))
        self.register_buffer("values", torch.randn(batch, groups, capacity, head))

    def attend(self, x, positions):
        batch, tokens, _ = x.shape
        q, k, v = (linear(x).view(batch, tokens, -1, self.head).transpose(1, 2) for linear in (self.q, self.k, self.v))
        cos, sin = self.cos[positions], self.sin[positions]
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        self.keys[:, :, positions] = k
        self.values[:, :, positions] = v
        if tokens > 1:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            mask = torch.arange(self.keys.shape[2], device=x.device) <= positions[:, None]
            mixed = F.scaled_dot_product_attention(q, self.keys, self.values, mask, enable_gqa=True)
        return self.o(mixed.transpose(1, 2).reshape(batch, tokens, -1))

    def forward(self, x, positions):
        x = x + self.attend(self.attention_norm(x), positions)
        normed = self.mlp_norm(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


def convolve(inputs, outputs, size):
    norm = nn.BatchNorm2d(outputs)
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), norm)


class ResidualBlock(nn.Module):
    """ResNet-18's block, or with a `neck` ResNet-50's."""

    def __init__(self, channels, neck=None):
        super().__init__()
        shapes = [(channels, neck, 1), (neck, neck, 3), (neck, channels, 1)] if neck else [(channels, channels, 3)] * 2
        self.layers = nn.ModuleList(convolve(*shape) for shape in shapes)

    def forward(self, x):
        y = x
        for layer in self.layers[:-1]:
            y = F.relu(layer(y))
        return F.relu(x + self.layers[-1](y))


def llama(batch, tokens, capacity, **sizes):
    """A prefill starts the cache, and a decode writes its last position."""
    model = DecoderLayer(batch, capacity, **sizes).bfloat16()
    positions = torch.arange(tokens) + (0 if tokens > 1 else capacity - 1)
    return model, (torch.randn(batch, tokens, model.q.in_features).bfloat16(), positions)


def resnet(batch, channels, side, neck=None, layout=torch.channels_last):
    model = ResidualBlock(channels, neck).half().to(memory_format=layout)
    return model, (torch.randn(batch, channels, side, side).half().to(memory_format=layout),)


CASES = {
    "prefill_2048": partial(llama, 1, 2048, 4096),
    "prefill_512": partial(llama, 1, 512, 4096),
    "decode_1": partial(llama, 1, 1, 2048),
    "decode_16": partial(llama, 16, 1, 2048),
    "basic_56": partial(resnet, 64, 64, 56),
    "basic_56_nchw": partial(resnet, 64, 64, 56, layout=torch.contiguous_format),
    "bottleneck_28": partial(resnet, 64, 512, 28, 128),
}


def find_error(model, inputs, got, reference, want):
    """The largest error in the result or a buffer, as a share of `|want| + rms`."""
    pairs = [(got, want), *zip(model.buffers(), reference.buffers())]
    pairs = [(a.float(), b.float()) for a, b in pairs if b.is_floating_point()]
    return max(((a - b).abs() / (b.abs() + b.square().mean().sqrt())).max().item() for a, b in pairs)


def time_calls(run, count):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        run()
    queued = time.perf_counter()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count, (queued - start) / count


def print_profile(name, run):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        time_calls(run, 5)
    kernels = sorted((e for e in profile.events() if e.device_type.name == "CUDA"), key=lambda e: e.time_range.start)
    # A kernel may start while the one before it drains, so each is charged the time from that one's end.
    kernels = kernels[-len(kernels) // 5 - 1 :]
    times = [b.time_range.end - max(a.time_range.end, b.time_range.start) for a, b in itertools.pairwise(kernels)]
    for took, label in [*zip(times, (kernel.name[:90] for kernel in kernels[1:])), (sum(times), "ALL")]:
        print(f"    {name:8} {took:8.1f} us  {label}")


def measure(name, backends, options):
    with torch.device("cuda"):
        model, inputs = CASES[name]()
    models = {backend: copy.deepcopy(model.eval()) for backend in backends}
    runs, row = {"eager": partial(model, *inputs)}, {"case": name}
    want = runs["eager"]()
    for backend, own in models.items():
        runs[backend] = partial(torch.compile(own, backend=backend, dynamic=False), *inputs)
        start = time.perf_counter()
        got = runs[backend]()
        row[f"{backend}_compile_s"] = time.perf_counter() - start
        row[f"{backend}_error"] = find_error(own, inputs, got, model, want)
    rounds = [{key: time_calls(run, 20) for key, run in runs.items()} for _ in range(options.rounds + 1)][1:]
    for key in runs if rounds else ():
        row[f"{key}_us"], row[f"{key}_host_us"] = (1e6 * statistics.median(r[key][at] for r in rounds) for at in (0, 1))
    return row, runs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--backends", default="inductor,kgen")
    parser.add_argument("--rounds", type=int, default=15, help="0 only compiles and checks")
    parser.add_argument("--profile", action="store_true", help="list each backend's kernels")
    parser.add_argument("--cold", action="store_true", help="let neither compiler use its cache on disk")
    options = parser.parse_args()
    if options.cold:
        os.environ["KGEN_CACHE_DIR"] = ""
        torch.compiler.config.force_disable_caches = True
    torch._dynamo.config.recompile_limit = 2 * len(CASES)
    is_right, kept = True, {}
    for name in options.cases or CASES:
        with torch.no_grad():
            row, kept[name] = measure(name, options.backends.split(","), options)
        if "inductor_us" in row and "kgen_us" in row:
            row["speedup"] = row["inductor_us"] / row["kgen_us"]
        print(json.dumps({key: float(f"{value:.4g}") if key != "case" else value for key, value in row.items()}))
        # Eager PyTorch rounds after each operator, so it is itself a few units off.
        is_right &= row.get("kgen_error", 0) <= (2**-4 if CASES[name].func is llama else 2**-7)
    # The profiler slows down every later launch.
    for name, runs in kept.items() if options.profile else ():
        print(name)
        for key in options.backends.split(","):
            with torch.no_grad():
                print_profile(key, runs[key])
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
