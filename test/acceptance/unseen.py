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


def documents(total):
    """Where each of some sequences of uneven lengths starts, and the last ends."""
    lengths = torch.tensor([5, 29, 11, 2, 17, 23, 8, 14, 3, 31, 7, 19, 13, 26, 4, 21])
    return F.pad(lengths.cumsum(0) * total // lengths.sum(), (1, 0))


def owners(_, sizes):
    return torch.repeat_interleave(documents(sizes["T"]).diff())


def by_document(q, k, v, *_):
    pieces = zip(*(t.split(documents(len(q)).diff().tolist()) for t in (q, k, v)))
    return torch.cat([tokens_first(*(t[None] for t in piece))[0] for piece in pieces])


def flash_packed(q, k, v, start, _):
    longest = int(documents(len(q)).diff().max())
    return torch.ops.aten._flash_attention_forward(q, k, v, start, start, longest, longest, 0.0, True, False)[0]


@functools.cache
def document_mask(total):
    from torch.nn.attention.flex_attention import create_block_mask

    owner = owners(None, dict(T=total)).cuda()
    return create_block_mask(lambda b, h, i, j: (owner[i] == owner[j]) & (j <= i), None, None, total, total)


def flex_packed(q, k, v, *_):
    """Its mask is made beforehand, and is not timed."""
    heads_first = (t.transpose(0, 1)[None] for t in (q, k, v))
    return flex()(*heads_first, block_mask=document_mask(len(q)), enable_gqa=True)[0].transpose(0, 1)


def packed(name, signature, tokens, data, peers):
    return Case(
        name,
        "unseen",
        dict(T=16384, H=16, G=4, D=128, R="H // G", E=17),
        f"q:bf16[T,H,D] k:bf16[T,G,D] v:bf16[T,G,D] {signature} -> o:bf16[T,H,D]",
        [
            "s[h,i,j] = sum(q[i,h,d] * k[j,h//R,d] for d in D) / sqrt(D)",
            f"p[h,i,j] = exp(s[h,i,j] - max(s[h,i,j] {tokens}))",
            f"o[i,h,d] = sum(p[h,i,j] * v[j,h//R,d] {tokens}) / sum(p[h,i,j] {tokens})",
        ],
        by_document,
        [dict(T=300, H=2, G=1, D=64)],
        {"owner": owners} | data,
        {"flex": flex_packed} | peers,
        "0.171*T*T*H*D",
    )


def cache_lengths(_, sizes):
    return torch.linspace(1, sizes["L"], sizes["B"]).int()


def paged(q, k, v, table, length):
    keys, values = (t[table].flatten(1, 2).transpose(1, 2) for t in (k, v))
    live = torch.arange(keys.shape[2], device=q.device) < length[:, None, None, None]
    grouped = q.unflatten(1, (k.shape[2], -1))
    return F.scaled_dot_product_attention(grouped, keys, values, attn_mask=live).flatten(1, 2)


@functools.cache
def page_mask(batch, pages, page):
    from torch.nn.attention.flex_attention import BlockMask

    length = cache_lengths(None, dict(B=batch, L=pages * page)).cuda()
    table = page_table(None, dict(B=batch, M=pages)).cuda()
    place = (table.flatten().argsort() % pages).int()
    return BlockMask.from_kv_blocks(
        ((length + page - 1) // page).view(batch, 1, 1),
        F.pad(table, (0, (batch - 1) * pages)).view(batch, 1, 1, -1),
        BLOCK_SIZE=page,
        mask_mod=lambda b, h, i, j: place[j // page] * page + j % page < length[b],
        seq_lengths=(1, batch * pages * page),
    )


def flex_paged(q, k, v, table, _):
    """Its mask, which holds the table of pages, is made beforehand and is not timed."""
    keys, values = (t.flatten(0, 1).transpose(0, 1)[None] for t in (k, v))
    mask = page_mask(*table.shape, k.shape[1])
    return flex()(q[:, :, None], keys, values, block_mask=mask, enable_gqa=True)[:, :, 0]


def page_table(_, sizes):
    count = sizes["B"] * sizes["M"]
    return torch.randperm(count, generator=torch.Generator().manual_seed(0)).view(-1, sizes["M"]).int()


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
    packed(
        "packed_by_offsets",
        "start:i32[E] owner:i32[T]",
        "for j in range(start[owner[i]], i + 1)",
        {"start": lambda _, sizes: documents(sizes["T"])},
        {"flash2": flash_packed},
    ),
    packed("packed_by_ids", "owner:i32[T]", "for j in T if j <= i and owner[j] == owner[i]", {}, {}),
    Case(
        "paged_decode",
        "unseen",
        dict(B=32, H=32, G=8, D=128, P=64, M=64, R="H // G", C="B * M", L="M * P"),
        "q:bf16[B,H,D] k:bf16[C,P,G,D] v:bf16[C,P,G,D] table:i32[B,M] length:i32[B] -> o:bf16[B,H,D]",
        [
            "s[b,h,j] = sum(q[b,h,d] * k[table[b,j//P],j%P,h//R,d] for d in D) / sqrt(D) for j in L",
            "p[b,h,j] = exp(s[b,h,j] - max(s[b,h,l] for l in range(length[b])))",
            "total[b,h] = sum(p[b,h,j] for j in range(length[b]))",
            "o[b,h,d] = sum(p[b,h,j] * v[table[b,j//P],j%P,h//R,d] for j in range(length[b])) / total[b,h]",
        ],
        paged,
        [dict(B=3, H=4, G=2, D=64, P=16, M=13)],
        {"table": page_table, "length": cache_lengths},
        {"flex": flex_paged},
        bytes="2*B*L*G*D",
    ),
]
