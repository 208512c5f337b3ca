"""Timed workloads for a GPU's ordinary cores: products that tensor cores cannot take, and overlapping windows."""

import torch
import torch.nn.functional as F
from case import Case, scaled

GROUP = "ordinary"
MNK = [dict(M=128, N=96, K=64), dict(M=67, N=131, K=45)]
IMAGES = [dict(N=2, C=8, H=16), dict(N=1, C=5, H=7)]


def gravity(p, mass):
    offset = p - p[:, None]
    return (offset * (mass * (offset.square().sum(-1) + 0.1).rsqrt() ** 3)[..., None]).sum(1)


def heat(x):
    y = F.pad(x, (1, 1, 1, 1))
    return x + 0.1 * (y[:-2, 1:-1] + y[2:, 1:-1] + y[1:-1, :-2] + y[1:-1, 2:] - 4 * x)


def depthwise(x, w):
    return F.conv2d(x, w[:, None], padding=1, groups=len(w))


CASES = [
    Case(
        "manhattan",
        GROUP,
        dict(M=1024, N=1024, K=1024),
        "a:f32[M,K] b:f32[N,K] -> y:f32[M,N]",
        ["y[m,n] = sum(abs(a[m,k] - b[n,k]) for k in K)"],
        lambda a, b: (a[:, None] - b).abs().sum(-1),
        MNK,
    ),
    Case(
        "nearest_distance",
        GROUP,
        dict(M=65536, N=256, K=64),
        "a:f32[M,K] b:f32[N,K] -> y:f32[M]",
        ["y[m] = min(sum((a[m,k] - b[n,k]) ** 2 for k in K) for n in N)"],
        lambda a, b: torch.cdist(a, b).amin(1).square(),
        MNK,
    ),
    Case(
        "n_body",
        GROUP,
        dict(N=4096),
        "p:f32[N,3] mass:f32[N] -> a:f32[N,3]",
        [
            "pull[i,j] = mass[j] * rsqrt(sum((p[j,c] - p[i,c]) ** 2 for c in 3) + 0.1) ** 3",
            "a[i,c] = sum((p[j,c] - p[i,c]) * pull[i,j] for j in N)",
        ],
        gravity,
        [dict(N=300), dict(N=5)],
    ),
    Case(
        "small_f32",
        GROUP,
        dict(B=256, M=64, N=64, K=64),
        "a:f32[B,M,K] b:f32[B,K,N] -> y:f32[B,M,N]",
        ["y[z,m,n] = sum(a[z,m,k] * b[z,k,n] for k in K)"],
        torch.bmm,
        [size | dict(B=2) for size in MNK],
    ),
    Case(
        "depthwise_nchw",
        GROUP,
        dict(N=64, C=144, H=56),
        "x:f16[N,C,H,H] w:f16[C,3,3] -> y:f16[N,C,H,H]",
        ["y[n,c,p,q] = sum(pad(x[n,c,p+r-1,q+s-1], 0) * w[c,r,s] for r in 3 for s in 3)"],
        depthwise,
        IMAGES,
        {"w": scaled("9")},
    ),
    Case(
        "depthwise_nhwc",
        GROUP,
        dict(N=64, C=144, H=56),
        "x:f16[N,H,H,C] w:f16[C,3,3] -> y:f16[N,H,H,C]",
        ["y[n,p,q,c] = sum(pad(x[n,p+r-1,q+s-1,c], 0) * w[c,r,s] for r in 3 for s in 3)"],
        lambda x, w: depthwise(x.permute(0, 3, 1, 2), w).permute(0, 2, 3, 1),
        IMAGES,
        {"w": scaled("9")},
    ),
    Case(
        "maxpool_nchw",
        GROUP,
        dict(N=64, C=64, H=112, P="(H - 1) // 2 + 1"),
        "x:f16[N,C,H,H] -> y:f16[N,C,P,P]",
        ["y[n,c,p,q] = max(pad(x[n,c,2*p+r-1,2*q+s-1], -inf) for r in 3 for s in 3)"],
        lambda x: F.max_pool2d(x, 3, 2, 1),
        IMAGES,
        exact=True,
    ),
    Case(
        "heat_stencil",
        GROUP,
        dict(H=4096),
        "x:f32[H,H] -> y:f32[H,H]",
        [
            "around[i,j] = pad(x[i-1,j], 0) + pad(x[i+1,j], 0) + pad(x[i,j-1], 0) + pad(x[i,j+1], 0) - 4 * x[i,j]",
            "y[i,j] = x[i,j] + 0.1 * around[i,j]",
        ],
        heat,
        [dict(H=72), dict(H=13)],
    ),
]
