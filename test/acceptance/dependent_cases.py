"""Updates in place, scatters, recurrences, sorts and bits, which each change what exported code must do."""

import torch
from case import Case, integers, scaled


def recur(x, w):
    steps = [torch.zeros_like(x[:, 0])]
    for t in range(x.shape[1]):
        steps.append(torch.tanh(x[:, t] + steps[-1] @ w.T))
    return torch.stack(steps[1:], 1)


def philox(seed, counter):
    mask = 2**32 - 1
    a, b, c, d, low, high = counter // 4, 0, 0, 0, seed & mask, seed >> 32 & mask
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low, second & mask, first >> 32 ^ d ^ high, first & mask
        low, high = low + 0x9E3779B9 & mask, high + 0xBB67AE85 & mask
    return ([a, b, c, d][counter % 4] >> 8) / 2**24


def add_at(rows):
    return lambda g, ids: g.new_zeros(rows, g.shape[1]).index_add(0, ids, g)


CASES = [
    Case(
        "flip_in_place",
        "dependent",
        dict(N=300),
        "x:f32[N] r:f32[N] -> x:f32[N] y:f32[N]",
        ["y[n] = x[n] * 2", "x[n] = x[N - 1 - n] + r[n]"],
        lambda x, r: (x.flip(0) + r, x * 2),
        small=[dict(N=133)],
    ),
    Case(
        "cache_write",
        "dependent",
        dict(T=7, S=40, D=24),
        "cache:bf16[S,D] k:bf16[T,D] slot:i64[T] -> cache:bf16[S,D]",
        ["cache[slot[t],d] = k[t,d]"],
        lambda cache, k, slot: cache.index_copy(0, slot, k),
        small=[dict(T=5)],
        data=dict(slot=lambda noise, sizes: torch.randperm(sizes["S"])[: sizes["T"]]),
    ),
    *(
        Case(
            f"scatter_add_{dtype}",
            "dependent",
            dict(T=90, V=11, N=20),
            f"g:{dtype}[T,N] ids:i64[T] -> dw:{dtype}[V,N]",
            ["dw[ids[t],n] += g[t,n]"],
            add_at(11),
            small=[dict(T=77)],
            data=dict(ids=integers(0, "V"), g=lambda noise, sizes: noise * 9),
        )
        for dtype in ("f64", "bf16", "i64", "i8")
    ),
    Case(
        "rnn",
        "dependent",
        dict(B=3, T=9, D=20),
        "x:f32[B,T,D] w:f32[D,D] -> h:f32[B,T,D]",
        ["h[b,t,d] = tanh(x[b,t,d] + sum(w[d,k] * pad(h[b,t-1,k], 0) for k in D))"],
        recur,
        small=[dict(T=6), dict(D=150)],
        data=dict(w=scaled("D")),
    ),
    Case(
        "top_k",
        "dependent",
        dict(T=5, E=64, K=4),
        "x:f32[T,E] -> ids:i32[T,K]",
        ["ids[t,k] = argsort(-x[t,e] for e in E)[k]"],
        lambda x: x.topk(4).indices,
        small=[dict(T=3), dict(T=2, E=1500)],
    ),
    Case(
        "random_and_bits",
        "dependent",
        dict(N=50),
        "x:f32[N] seed:i64 -> u:f32[N] bits:i32[N]",
        ["u[n] = uniform(seed, n)", "bits[n] = bitcast(x[n], int32)"],
        lambda x, seed: (torch.tensor([philox(int(seed), n) for n in range(len(x))]), x.float().view(torch.int32)),
        small=[dict(N=37)],
        data=dict(seed=integers(0, 2**62)),
        exact=True,
    ),
]
