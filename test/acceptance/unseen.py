"""Timed workloads that no heuristic was written for: backward passes, statistics, scans and kinds of attention."""

import functools

import torch
import torch.nn.functional as F
from case import Case
from torch.nn.attention import SDPBackend, sdpa_kernel

EPS = 1e-5
ROWS = [dict(T=4, N=1024), dict(T=7, N=1237), dict(T=131, N=24)]
TALL = [*ROWS, dict(T=2111, N=72)]
HEADS = [dict(B=1, H=2, S=130), dict(B=2, H=1, S=5, D=24)]
QKV = "q:bf16[B,H,S,D] k:bf16[B,H,S,D] v:bf16[B,H,S,D]"
SCORE = "sum(q[b,h,i,d] * k[b,h,j,d] for d in D) / sqrt(D)"


def wide(t):
    return t.to(torch.promote_types(t.dtype, torch.float32))


def scores(q, k):
    return q @ k.mT / q.shape[-1] ** 0.5


def distances(q):
    i = torch.arange(q.shape[2], device=q.device)
    return i[:, None] - i


def backends(reference):
    def through(backend):
        def run(*inputs):
            with sdpa_kernel(backend):
                return reference(*inputs)

        return run

    kinds = dict(flash2="FLASH", cudnn="CUDNN", efficient="EFFICIENT")
    return {name: through(getattr(SDPBackend, f"{kind}_ATTENTION")) for name, kind in kinds.items()}


@functools.cache
def flex(causal_length=None):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = causal_length and create_block_mask(lambda b, h, i, j: j <= i, None, None, causal_length, causal_length)
    return functools.partial(torch.compile(flex_attention), block_mask=mask)


def rmsnorm_backward(g, x, w):
    r = (wide(x).square().mean(-1, keepdim=True) + EPS).rsqrt()
    h, u = x * r, wide(g) * w
    return (r * (u - h * (u * h).mean(-1, keepdim=True))).to(x.dtype), (g * h).sum(0).to(x.dtype)


def layernorm_backward(g, x, mu, r, w):
    return torch.ops.aten.native_layer_norm_backward(g, x, w.shape, mu[:, None], r[:, None], w, w, [True] * 3)


def group_norm(x, g, b):
    return F.silu(F.group_norm(x.flatten(1, 2), len(g), g.flatten(), b.flatten(), EPS)).view_as(x)


def batch_norm(x, g, b):
    return torch.native_batch_norm(x, g, b, None, None, True, 0, EPS)


def tokens_first(q, k, v):
    heads_first = (t.transpose(1, 2) for t in (q, k, v))
    return F.scaled_dot_product_attention(*heads_first, is_causal=True, enable_gqa=True).transpose(1, 2)


def alibi(q, k, v, slope):
    back = distances(q)
    s = (scores(q, k) - slope[:, None, None] * back).masked_fill(back < 0, -torch.inf)
    return s.softmax(-1).to(v.dtype) @ v


def flex_alibi(q, k, v, slope):
    return flex(q.shape[2])(q, k, v, score_mod=lambda s, b, h, i, j: s - slope[h] * (i - j))


def biased(q, k, v, bias):
    return F.scaled_dot_product_attention(q, k, v, attn_mask=bias[None])


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


CASES = [
    Case(
        "softmax_backward",
        "unseen",
        dict(T=16384, N=4096),
        "g:bf16[T,N] y:bf16[T,N] -> dx:bf16[T,N]",
        ["dx[t,n] = y[t,n] * (g[t,n] - sum(g[t,j] * y[t,j] for j in N))"],
        lambda g, y: torch._softmax_backward_data(g, y, -1, y.dtype),
        ROWS,
        {"y": lambda y, _: y.softmax(-1)},
    ),
    Case(
        "rmsnorm_backward",
        "unseen",
        dict(T=16384, N=4096),
        "g:bf16[T,N] x:bf16[T,N] w:bf16[N] -> dx:bf16[T,N] dw:bf16[N]",
        [
            f"r[t] = rsqrt(mean(x[t,n] ** 2 for n in N) + {EPS})",
            "h[t,n] = x[t,n] * r[t]",
            "dx[t,n] = r[t] * (g[t,n] * w[n] - h[t,n] * mean(g[t,j] * w[j] * h[t,j] for j in N))",
            "dw[n] = sum(g[t,n] * h[t,n] for t in T)",
        ],
        rmsnorm_backward,
        TALL,
    ),
    Case(
        "layernorm_backward",
        "unseen",
        dict(T=32768, N=1024),
        "g:f16[T,N] x:f16[T,N] mu:f32[T] r:f32[T] w:f16[N] -> dx:f16[T,N] dw:f16[N] db:f16[N]",
        [
            "h[t,n] = (x[t,n] - mu[t]) * r[t]",
            "u[t,n] = g[t,n] * w[n]",
            "dx[t,n] = r[t] * (u[t,n] - mean(u[t,j] for j in N) - h[t,n] * mean(u[t,j] * h[t,j] for j in N))",
            "dw[n] = sum(g[t,n] * h[t,n] for t in T)",
            "db[n] = sum(g[t,n] for t in T)",
        ],
        layernorm_backward,
        TALL,
        {"mu": lambda mu, _: mu / 32, "r": lambda r, _: 1 + r / 32},
    ),
    Case(
        "group_norm_silu",
        "unseen",
        dict(B=32, G=32, C=10, P=4096),
        "x:f16[B,G,C,P] g:f16[G,C] b:f16[G,C] -> y:f16[B,G,C,P]",
        [
            "mu[n,k] = mean(x[n,k,c,p] for c in C for p in P)",
            "var[n,k] = mean((x[n,k,c,p] - mu[n,k]) ** 2 for c in C for p in P)",
            f"y[n,k,c,p] = silu((x[n,k,c,p] - mu[n,k]) * rsqrt(var[n,k] + {EPS}) * g[k,c] + b[k,c])",
        ],
        group_norm,
        [dict(B=2, G=2, P=256), dict(B=1, G=3, C=3, P=49)],
        {"x": lambda x, _: x + 3},
    ),
    Case(
        "batch_norm",
        "unseen",
        dict(T=401408, N=256),
        "x:f16[T,N] g:f32[N] b:f32[N] -> y:f16[T,N] mu:f32[N] r:f32[N]",
        [
            "mu[n] = mean(x[t,n] for t in T)",
            f"r[n] = rsqrt(mean((x[t,n] - mu[n]) ** 2 for t in T) + {EPS})",
            "y[t,n] = (x[t,n] - mu[n]) * r[n] * g[n] + b[n]",
        ],
        batch_norm,
        [dict(T=1237, N=64), dict(T=7, N=131)],
        {"x": lambda x, _: x + 3},
        bytes="6*T*N",
    ),
    Case(
        "reverse_logcumsumexp",
        "unseen",
        dict(T=8192, N=8192),
        "x:f32[T,N] -> y:f32[T,N]",
        ["y[t,n] = logsumexp(x[t,j] for j in N if j >= n)"],
        lambda x: x.flip(-1).logcumsumexp(-1).flip(-1),
        [*ROWS, dict(T=2, N=9001)],
    ),
    Case(
        "column_cumsum",
        "unseen",
        dict(B=16, T=2048, N=2048),
        "x:bf16[B,T,N] -> y:f32[B,T,N]",
        ["y[b,t,n] = sum(x[b,s,n] for s in T if s <= t)"],
        lambda x: x.cumsum(1, dtype=torch.promote_types(x.dtype, torch.float32)),
        [dict(B=2, T=300, N=64), dict(B=1, T=7, N=1237)],
        tolerance=1e-4,
    ),
    Case(
        "tokens_first",
        "unseen",
        dict(B=4, S=2048, H=32, G=8, D=128, R="H // G"),
        "q:bf16[B,S,H,D] k:bf16[B,S,G,D] v:bf16[B,S,G,D] -> o:bf16[B,S,H,D]",
        [
            "s[b,h,i,j] = sum(q[b,i,h,d] * k[b,j,h//R,d] for d in D) / sqrt(D)",
            "z[b,h,i] = logsumexp(s[b,h,i,j] for j in S if j <= i)",
            "o[b,i,h,d] = sum(v[b,j,h//R,d] * exp(s[b,h,i,j] - z[b,h,i]) for j in S if j <= i)",
        ],
        tokens_first,
        [dict(B=1, H=4, G=2, S=130, D=64), dict(B=2, H=1, G=1, S=5, D=24)],
        peers=backends(tokens_first),
        flops="2*B*H*S*S*D",
    ),
    Case(
        "alibi_96",
        "unseen",
        dict(B=2, H=16, S=4096, D=96),
        f"{QKV} slope:f32[H] -> o:bf16[B,H,S,D]",
        [
            f"s[b,h,i,j] = {SCORE} - slope[h] * (i - j) if j <= i else -inf",
            "p[b,h,i,j] = exp(s[b,h,i,j] - max(s[b,h,i,l] for l in S))",
            "o[b,h,i,d] = sum(p[b,h,i,j] * v[b,h,j,d] for j in S) / sum(p[b,h,i,j] for j in S)",
        ],
        alibi,
        HEADS,
        {"slope": lambda _, sizes: 2 ** -torch.linspace(0.5, 8, sizes["H"])},
        {"flex": flex_alibi},
        "2*B*H*S*S*D",
    ),
    Case(
        "pair_bias",
        "unseen",
        dict(B=16, H=16, S=1024, D=64),
        f"{QKV} bias:bf16[H,S,S] -> o:bf16[B,H,S,D]",
        [
            f"s[b,h,i,j] = {SCORE} + bias[h,i,j]",
            "e[b,h,i,j] = exp(s[b,h,i,j] - max(s[b,h,i,l] for l in S))",
            "p[b,h,i,j] = e[b,h,i,j] / sum(e[b,h,i,l] for l in S)",
            "o[b,h,i,d] = sum(p[b,h,i,j] * v[b,h,j,d] for j in S)",
        ],
        biased,
        [dict(B=2, H=2, S=136), *HEADS],
        peers=backends(biased),
        flops="4*B*H*S*S*D",
    ),
    Case(
        "sigmoid_attention",
        "unseen",
        dict(B=2, H=16, S=4096, D=128),
        f"{QKV} -> o:bf16[B,H,S,D]",
        [f"o[b,h,i,e] = sum(sigmoid({SCORE} - 4) * v[b,h,j,e] for j in S)"],
        lambda q, k, v: (scores(q, k) - 4).sigmoid() @ v,
        HEADS,
        flops="4*B*H*S*S*D",
    ),
    Case(
        "causal_256",
        "unseen",
        dict(B=1, H=16, S=4096, D=256),
        f"{QKV} -> o:bf16[B,H,S,D]",
        [
            f"s[b,h,i,j] = {SCORE}",
            "m[b,h,i] = max(s[b,h,i,j] for j in S if j <= i)",
            "p[b,h,i,j] = exp(s[b,h,i,j] - m[b,h,i]) if j <= i else 0",
            "o[b,h,i,d] = sum(p[b,h,i,j] * v[b,h,j,d] for j in S) / sum(p[b,h,i,j] for j in S)",
        ],
        causal,
        HEADS,
        peers=backends(causal) | {"flex": lambda q, k, v: flex(q.shape[2])(q, k, v)},
        flops="2*B*H*S*S*D",
    ),
]
