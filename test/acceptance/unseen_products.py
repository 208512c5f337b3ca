"""Timed workloads that no heuristic was written for: gathered, quantised and fused products, and convolutions."""

import torch
import torch.nn.functional as F
from case import Case, integers, scaled

GROUP = "products"
MNK = [dict(M=128, N=256, K=128), dict(M=67, N=131, K=45)]
BYTES = integers(-128, 128)


def positive(noise, _):
    return (noise.abs() + 0.5) / 64


def column_statistics(x, w):
    y = x @ w.T
    return y, y.to(torch.promote_types(y.dtype, torch.float32)).square().mean(0)


def int8_product(x, w, sx, sw):
    exact = x.double() @ w.double().T if sx.dtype == torch.float64 else torch._int_mm(x, w.T)
    y = exact * sx[:, None] * sw
    return y if sx.dtype == torch.float64 else y.bfloat16()


def block_scaled(x, w, sx, sw):
    narrow = torch.float64 if sx.dtype == torch.float64 else torch.bfloat16
    x = x.to(sx.dtype) * sx.repeat_interleave(128, 1)
    w = w.to(sx.dtype) * sw.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return x.to(narrow) @ w.to(narrow).T


def block_scaled_mm(x, w, sx, sw):
    return torch._scaled_mm(x, w.T, sx.T.contiguous().T, sw.T, out_dtype=torch.bfloat16)


def channels_last(convolve):
    return lambda x, w: convolve(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


CASES = [
    Case(
        "experts",
        GROUP,
        dict(B=48, E=16, M=256, N=2048, K=1024),
        "x:bf16[B,M,K] expert:i32[B] w:bf16[E,N,K] -> y:bf16[B,M,N]",
        ["y[b,m,n] = sum(x[b,m,k] * w[expert[b],n,k] for k in K)"],
        lambda x, expert, w: x @ w[expert].mT,
        [size | dict(B=3, E=2) for size in MNK],
        {"expert": integers(0, "E")},
        flops="2*B*M*N*K",
    ),
    Case(
        "gathered_rows",
        GROUP,
        dict(M=6000, T=16384, N=1536, K=2048),
        "x:bf16[T,K] ids:i64[M] w:bf16[N,K] -> y:bf16[M,N]",
        ["y[m,n] = sum(x[ids[m],k] * w[n,k] for k in K)"],
        lambda x, ids, w: x[ids] @ w.T,
        [size | dict(T=50) for size in MNK],
        {"ids": integers(0, "T")},
        flops="2*M*N*K",
    ),
    Case(
        "triangular",
        GROUP,
        dict(M=4096, N=4096),
        "a:f16[M,M] b:f16[M,N] -> y:f16[M,N]",
        ["y[m,n] = sum(a[m,k] * b[k,n] for k in M if k <= m)"],
        lambda a, b: a.tril() @ b,
        [dict(M=200, N=128), dict(M=67, N=31)],
        flops="M*M*N",
    ),
    Case(
        "column_statistics",
        GROUP,
        dict(M=32768, N=1024, K=512),
        "x:bf16[M,K] w:bf16[N,K] -> y:bf16[M,N] power:f32[N]",
        [
            "h[m,n] = sum(x[m,k] * w[n,k] for k in K)",
            "y[m,n] = h[m,n]",
            "power[n] = mean(h[m,n] ** 2 for m in M)",
        ],
        column_statistics,
        MNK,
        flops="2*M*N*K",
    ),
    Case(
        "min_plus",
        GROUP,
        dict(M=1024, N=1024, K=1024),
        "a:f32[M,K] b:f32[K,N] -> y:f32[M,N]",
        ["y[m,n] = min(a[m,k] + b[k,n] for k in K)"],
        lambda a, b: (a[:, :, None] + b).amin(1),
        MNK,
    ),
    Case(
        "int8_scaled",
        GROUP,
        dict(M=2048, N=8192, K=4096),
        "x:i8[M,K] w:i8[N,K] sx:f32[M] sw:f32[N] -> y:bf16[M,N]",
        ["y[m,n] = sum(x[m,k] * w[n,k] for k in K) * sx[m] * sw[n]"],
        int8_product,
        MNK,
        {"x": BYTES, "w": BYTES, "sx": positive, "sw": positive},
        flops="2*M*N*K",
    ),
    Case(
        "fp8_blocks",
        GROUP,
        dict(M=4096, N=2048, K=7168, G="K // 128", J="N // 128"),
        "x:f8[M,K] w:f8[N,K] sx:f32[M,G] sw:f32[J,G] -> y:bf16[M,N]",
        ["y[m,n] = sum(x[m,k] * sx[m,k//128] * w[n,k] * sw[n//128,k//128] for k in K)"],
        block_scaled,
        [dict(M=67, N=256, K=384)],
        {"sx": positive, "sw": positive},
        {"scaled_mm": block_scaled_mm},
        "2*M*N*K",
    ),
    Case(
        "f32_batched_relu",
        GROUP,
        dict(B=12, M=1000, N=768, K=1200),
        "x:f32[B,M,K] w:f32[B,K,N] c:f32[N] -> y:f32[B,M,N]",
        ["y[b,m,n] = relu(sum(x[b,m,k] * w[b,k,n] for k in K) + c[n])"],
        lambda x, w, c: (x @ w + c).relu(),
        [size | dict(B=2) for size in MNK],
        flops="2*B*M*N*K",
    ),
    Case(
        "int8_weights",
        GROUP,
        dict(M=8, N=11008, K=4096),
        "x:f16[M,K] w:i8[N,K] s:f16[N] -> y:f16[M,N]",
        ["y[m,n] = sum(x[m,k] * w[n,k] for k in K) * s[n]"],
        lambda x, w, s: x @ w.to(x.dtype).T * s,
        [dict(M=8, N=256, K=128), dict(M=3, N=37, K=45)],
        {"w": BYTES, "s": positive},
        flops="2*M*N*K",
    ),
    Case(
        "strided_nchw",
        GROUP,
        dict(N=64, C=128, K=256, H=56, P="(H - 1) // 2 + 1"),
        "x:f16[N,C,H,H] w:f16[K,C,3,3] -> y:f16[N,K,P,P]",
        ["y[n,k,p,q] = sum(pad(x[n,c,2*p+r-1,2*q+s-1], 0) * w[k,c,r,s] for c in C for r in 3 for s in 3)"],
        lambda x, w: F.conv2d(x, w, stride=2, padding=1),
        [dict(N=2, C=64, K=64, H=10), dict(N=1, C=5, K=7, H=9)],
        {"w": scaled("9*C")},
        flops="2*N*P*P*K*9*C",
    ),
    Case(
        "upsampling",
        GROUP,
        dict(N=32, C=256, K=128, H=32, P="2 * H"),
        "x:bf16[N,H,H,C] w:bf16[C,4,4,K] -> y:bf16[N,P,P,K]",
        [
            "y[n,p,q,k] = sum(pad(x[n,(p+1-r)//2,(q+1-s)//2,c], 0) * w[c,r,s,k] for r in 4 for s in 4 for c in C"
            " if (p+1-r) % 2 == 0 and (q+1-s) % 2 == 0)"
        ],
        channels_last(lambda x, w: F.conv_transpose2d(x, w, stride=2, padding=1)),
        [dict(N=2, C=64, K=64, H=5), dict(N=1, C=5, K=7, H=3)],
        {"w": scaled("4*C")},
        flops="2*N*P*P*K*4*C",
    ),
    Case(
        "depthwise_7x7",
        GROUP,
        dict(N=64, C=192, H=28),
        "x:f16[N,H,H,C] w:f16[C,7,7,1] -> y:f16[N,H,H,C]",
        ["y[n,p,q,c] = sum(pad(x[n,p+r-3,q+s-3,c], 0) * w[c,r,s,0] for r in 7 for s in 7)"],
        channels_last(lambda x, w: F.conv2d(x, w, padding=3, groups=len(w))),
        [dict(N=2, C=16, H=9), dict(N=1, C=5, H=4)],
        {"w": scaled("49")},
    ),
]
