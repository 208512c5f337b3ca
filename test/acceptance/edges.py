"""Small inputs of the kinds on which other kernel compilers have given wrong results. Checked, never timed."""

import torch
import torch.nn.functional as F
from case import Case, constant, integers

INF, NAN = float("inf"), float("nan")
MATMUL = ["y[m,n] = sum(x[m,k] * w[k,n] for k in K)"]
SOFTMAX = ["m[t] = max(x[t,n] for n in N)", "y[t,n] = exp(x[t,n] - m[t]) / sum(exp(x[t,j] - m[t]) for j in N)"]
NORM = [
    "mu[t] = mean(x[t,n] for n in N)",
    "y[t,n] = (x[t,n] - mu[t]) * rsqrt(mean((x[t,j] - mu[t]) ** 2 for j in N) + 1e-5)",
]


def edge(name, axes, signature, compute, reference, data=None, **rest):
    return Case(name, "edge", axes, signature, compute, reference, data=data or {}, **rest)


CASES = [
    # Padding must be neutral where the values are combined, not where they are loaded.
    edge(
        "negative_row_max",
        dict(T=3, N=100),
        "x:f32[T,N] -> y:f32[T]",
        ["y[t] = max(x[t,n] for n in N)"],
        lambda x: x.amax(-1),
        {"x": lambda x, _: -5 - x.abs()},
        exact=True,
    ),
    edge(
        "norm_off_centre",
        dict(T=2, N=777),
        "x:f32[T,N] -> y:f32[T,N]",
        NORM,
        lambda x: F.layer_norm(x, x.shape[1:]),
        {"x": lambda x, _: x + 10},
    ),
    edge(
        "prologue_not_zero_at_zero",
        dict(M=70, N=72, K=40),
        "x:bf16[M,K] w:bf16[K,N] -> y:bf16[M,N]",
        ["y[m,n] = sum(log(x[m,k]) * w[k,n] for k in K)"],
        lambda x, w: x.log() @ w,
        {"x": lambda x, _: x.abs() + 0.1},
    ),
    edge(
        "empty_axes",
        dict(M=128, N=128, K=0),
        "x:bf16[M,K] w:bf16[K,N] -> y:bf16[M,N]",
        MATMUL,
        torch.matmul,
        small=[{}, dict(M=0, N=9, K=7)],
    ),
    edge(
        "many_batches",
        dict(B=70001, M=2),
        "x:f32[B,M,M] w:f32[B,M,M] -> y:f32[B,M,M]",
        ["y[b,m,n] = sum(x[b,m,k] * w[b,k,n] for k in M)"],
        torch.bmm,
    ),
    # Indices have to survive tiling and splitting.
    edge(
        "index_in_split_sum",
        dict(N=300007),
        "x:i64[N] -> y:i64[]",
        ["y = sum(x[n] * n for n in N)"],
        lambda x: (x * torch.arange(len(x), device=x.device)).sum(),
        {"x": integers(-9, 9)},
    ),
    edge(
        "reversed_and_rolled",
        dict(N=1001),
        "x:f32[N] -> a:f32[N] b:f32[N]",
        ["a[i] = x[N - 1 - i]", "b[i] = x[(i - 3) % N]"],
        lambda x: (x.flip(0), x.roll(3)),
        exact=True,
    ),
    edge(
        "floor_division",
        dict(N=4),
        "a:i32[N] b:i32[N] -> q:i32[N] r:i32[N]",
        ["q[i] = a[i] // b[i]", "r[i] = a[i] % b[i]"],
        lambda a, b: (a // b, a % b),
        {"a": constant([-9, 9, -9, 9]), "b": constant([4, -4, -4, 4])},
    ),
    # Numerics.
    edge(
        "nan_wins",
        dict(T=67),
        "x:f32[T,T] -> top:f32[T] at:i64[T]",
        ["top[t] = max(x[t,n] for n in T)", "at[t] = argmax(x[t,n] for n in T)"],
        lambda x: (x.amax(-1), x.argmax(-1)),
        {"x": lambda x, _: x.fill_diagonal_(NAN)},
    ),
    edge(
        "softmax_masked_prefix",
        dict(T=2, N=70001),
        "x:f32[T,N] -> y:f32[T,N]",
        SOFTMAX,
        lambda x: x.softmax(-1),
        {"x": lambda x, _: x.index_fill(1, torch.arange(69998, device=x.device), -INF)},
    ),
    edge(
        "variance_of_large_values",
        dict(T=1, N=4),
        "x:f32[T,N] -> y:f32[T,N]",
        NORM,
        lambda x: F.layer_norm(x, x.shape[1:]),
        {"x": constant([[90000.0, 90001.0, 90002.0, 90003.0]])},
    ),
    edge(
        "half_accumulator",
        dict(N=200000),
        "x:f16[N] -> y:f16[]",
        ["y = mean(x[n] for n in N)"],
        torch.mean,
        {"x": constant(1.0)},
    ),
    edge(
        "no_silent_tf32",
        dict(M=64, N=64, K=64),
        "x:f32[M,K] w:f32[K,N] -> y:f32[M,N]",
        MATMUL,
        torch.matmul,
        {"x": constant(1 + 2**-10 + 2**-20), "w": lambda w, _: torch.eye(len(w))},
        small=[{}, dict(M=512, N=512, K=512)],
        exact=True,
    ),
    edge(
        "fp8_long_sum",
        dict(M=128, N=128, K=8192),
        "x:f8[M,K] w:f8[N,K] -> y:f32[M,N]",
        ["y[m,n] = sum(x[m,k] * w[n,k] for k in K)"],
        lambda x, w: x @ w.T,
        {"x": lambda x, _: x.abs(), "w": lambda w, _: w.abs()},
        tolerance=1e-3,
    ),
    edge(
        "scores_past_exp_range",
        dict(S=300, D=64),
        "q:bf16[S,D] k:bf16[S,D] v:bf16[S,D] -> o:bf16[S,D]",
        [
            "s[i,j] = sum(q[i,d] * k[j,d] for d in D)",
            "p[i,j] = exp(s[i,j] - max(s[i,l] for l in S))",
            "o[i,d] = sum(p[i,j] * v[j,d] for j in S) / sum(p[i,j] for j in S)",
        ],
        lambda q, k, v: (q @ k.T).softmax(-1) @ v,
        {"q": lambda q, _: 8 * q},
    ),
    edge(
        "cast_is_kept",
        dict(N=3),
        "x:f32[N] -> y:f32[N]",
        ["y[i] = float32(bfloat16(x[i]))"],
        lambda x: x.bfloat16().double(),
        {"x": constant([1.002, 259.0, -3.3])},
        exact=True,
    ),
]
