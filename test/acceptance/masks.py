"""Rows that are wholly masked, all -inf or huge, and caches with garbage past their lengths. Checked, never timed."""

import torch
from case import constant
from edges import INF, NAN, SOFTMAX, edge

QKV = "q:bf16[B,S,D] k:bf16[B,L,D] v:bf16[B,L,D]"
SIZES = dict(B=3, S=130, L=300, D=64)
SCORE = "sum(q[b,i,d] * k[b,j,d] for d in D) / 8"
LENGTHS = [0, 131, 300]
ROWS = [dict(N=7), dict(N=1024), dict(N=40001)]


def attend(q, k, v, allowed):
    """Softmax over what is allowed. A row that allows nothing gives NaN."""
    return (q @ k.mT / 8).masked_fill(~allowed, -INF).softmax(-1) @ v


def behind(q, k):
    """Keys at least 70 places before the query, which the first 70 queries lack."""
    return torch.arange(k.shape[1]) <= torch.arange(q.shape[1])[:, None] - 70


def attend_to_cache(q, k, v, length):
    live = torch.arange(k.shape[1]) < length[:, None, None]
    return attend(q, k, v.where(live.mT, 0), live).nan_to_num(0)


def garbage_past_length(noise, _):
    return noise.masked_fill(torch.arange(noise.shape[1])[:, None] >= torch.tensor(LENGTHS)[:, None, None], NAN)


def filtered_attention(condition):
    return [
        f"s[b,i,j] = {SCORE}",
        f"p[b,i,j] = exp(s[b,i,j] - max(s[b,i,l] for l in L if {condition.format('l')}))",
        f"z[b,i] = sum(p[b,i,j] for j in L if {condition.format('j')})",
        f"o[b,i,d] = sum(p[b,i,j] / z[b,i] * v[b,j,d] for j in L if {condition.format('j')})",
    ]


def extreme_rows(x, _):
    """One row each: all -inf, huge, hugely negative, and with one infinity."""
    x[0], x[1], x[2], x[3, -1] = -INF, 3e38 * x[1].tanh(), -1e30 * (1 + x[2].abs()), INF
    return x


CASES = [
    # An empty sum is zero, whereas -inf minus -inf is NaN.
    edge(
        "rows_masked_by_filter",
        SIZES,
        f"{QKV} -> o:bf16[B,S,D]",
        filtered_attention("{} <= i - 70"),
        lambda q, k, v: attend(q, k, v, behind(q, k)).nan_to_num(0),
    ),
    edge(
        "rows_masked_by_inf",
        SIZES,
        f"{QKV} -> o:bf16[B,S,D]",
        [
            f"s[b,i,j] = {SCORE} if j <= i - 70 else -inf",
            "p[b,i,j] = exp(s[b,i,j] - max(s[b,i,l] for l in L))",
            "o[b,i,d] = sum(p[b,i,j] * v[b,j,d] for j in L) / sum(p[b,i,j] for j in L)",
        ],
        lambda q, k, v: attend(q, k, v, behind(q, k)),
    ),
    edge(
        "nan_past_cache_length",
        SIZES,
        f"{QKV} length:i32[B] -> o:bf16[B,S,D]",
        filtered_attention("{} < length[b]"),
        attend_to_cache,
        {"k": garbage_past_length, "v": garbage_past_length, "length": constant(LENGTHS)},
        small=[{}, dict(S=1)],
    ),
    edge(
        "softmax_of_extreme_rows",
        dict(T=5, N=7),
        "x:f32[T,N] -> y:f32[T,N]",
        SOFTMAX,
        lambda x: x.softmax(-1),
        {"x": extreme_rows},
        small=ROWS,
    ),
    edge(
        "logsumexp_of_extreme_rows",
        dict(T=5, N=7),
        "x:f32[T,N] -> y:f32[T]",
        ["y[t] = logsumexp(x[t,n] for n in N)"],
        lambda x: x.logsumexp(-1),
        {"x": extreme_rows},
        small=ROWS,
    ),
]
