"""Ordinary layers of convolutional networks, and products with many axes: `suite.py --cases convolutions time`."""

import torch
import torch.nn.functional as F
from case import Case, scaled

GROUP = "convolutions"


def to_first(t):
    return t.movedim(-1, 1)


def layer(name, n, h, c, k, r, stride=1, dilation=1, groups=1, rank=2, first=False, pad=None):
    """A convolution with no epilogue. `first` puts the channels of every tensor before the image."""
    pad = dilation * (r // 2) if pad is None else pad
    pixels, taps = list("opq"[-rank:]), list("trs"[-rank:])
    places = [f"{stride}*{p} + {dilation}*{t} - {pad}" for p, t in zip(pixels, taps)]
    convolve = getattr(F, f"conv{rank}d")

    def arrange(outer, image, channel):
        return ",".join([outer, channel, *image] if first else [outer, *image, channel])

    def reference(x, w):
        if first:
            return convolve(x, w, None, stride, pad, dilation, groups)
        return convolve(to_first(x), to_first(w), None, stride, pad, dilation, groups).movedim(1, -1)

    channel = f"k // (K // {groups}) * G + c" if groups > 1 else "c"
    terms = f"pad(x[{arrange('n', places, channel)}], 0) * w[{arrange('k', taps, 'c')}]"
    return Case(
        name,
        GROUP,
        dict(
            N=n, H=h, C=c, K=k, R=r, G=f"C // {groups}", P=f"(H + {2 * pad - dilation * (r - 1) - 1}) // {stride} + 1"
        ),
        f"x:f16[{arrange('N', 'H' * rank, 'C')}] w:f16[{arrange('K', 'R' * rank, 'G')}]"
        f" -> y:f16[{arrange('N', 'P' * rank, 'K')}]",
        [f"y[{arrange('n', pixels, 'k')}] = sum({terms} {' '.join(f'for {t} in R' for t in taps)} for c in G)"],
        reference,
        [dict(N=2, H=max(r, {1: 100, 2: 9, 3: 4}[rank]), K=min(k, 64 * groups), C=min(c, 64 * groups))],
        {"w": scaled(f"R**{rank}*G")},
        flops=f"2*N*(P*R)**{rank}*K*G",
    )


def gradients(name, n, h, c, k, stride):
    """Those of a 3x3 convolution with channels last."""
    axes = dict(N=n, H=h, C=c, K=k, P=f"(H - 1) // {stride} + 1")
    small, flops = [dict(N=2, H=10, C=64, K=64)], "2*N*P*P*K*9*C"

    def differentiate(g, x, w, which):
        mask = [which == 0, which == 1, False]
        arguments = None, [stride] * 2, [1, 1], [1, 1], False, [0, 0], 1, mask
        return torch.ops.aten.convolution_backward(*map(to_first, (g, x, w)), *arguments)[which].movedim(1, -1)

    def empty(like, *shape):
        return like.new_empty(shape)

    yield Case(
        f"{name}_weights",
        GROUP,
        axes,
        "g:f16[N,P,P,K] x:f16[N,H,H,C] -> dw:f16[K,3,3,C]",
        [
            f"dw[k,r,s,c] = sum(g[n,p,q,k] * pad(x[n,{stride}*p+r-1,{stride}*q+s-1,c], 0)"
            " for n in N for p in P for q in P)"
        ],
        lambda g, x: differentiate(g, x, empty(x, g.shape[3], 3, 3, x.shape[3]), 1),
        small,
        {"g": scaled("N*P*P")},
        flops=flops,
    )
    yield Case(
        f"{name}_inputs",
        GROUP,
        axes,
        "g:f16[N,P,P,K] w:f16[K,3,3,C] -> dx:f16[N,H,H,C]",
        [
            f"dx[n,p,q,c] = sum(pad(g[n,(p+1-r)//{stride},(q+1-s)//{stride},k], 0) * w[k,r,s,c]"
            f" for r in 3 for s in 3 for k in K if (p+1-r) % {stride} == 0 and (q+1-s) % {stride} == 0)"
        ],
        lambda g, w: differentiate(g, empty(g, len(g), *[g.shape[1] * stride] * 2, w.shape[3]), w, 0),
        small,
        {"w": scaled("9*K")},
        flops=flops,
    )


def einsum(name, formula, **axes):
    lhs, rhs, result = formula.replace("->", ",").split(",")
    loops = " ".join(f"for {index} in {index.upper()}" for index in lhs if index not in result)
    x, w, y = (",".join(indices) for indices in (lhs, rhs, result))
    return Case(
        name,
        GROUP,
        axes,
        f"x:bf16[{x.upper()}] w:bf16[{w.upper()}] -> y:bf16[{y.upper()}]",
        [f"y[{y}] = sum(x[{x}] * w[{w}] {loops})"],
        lambda x, w: torch.einsum(formula, x, w),
        [{axis: min(size, 8) for axis, size in axes.items()}],
        flops="2*" + "*".join(axes),
    )


CASES = [
    layer("conv_28", 32, 28, 128, 128, 3),
    layer("conv_7", 96, 7, 512, 512, 3),
    layer("conv_strided", 48, 56, 128, 256, 3, stride=2),
    layer("conv_one_image", 1, 200, 128, 128, 3),
    layer("conv_dilated", 8, 65, 256, 256, 3, dilation=6),
    layer("conv_1x1", 64, 56, 64, 256, 1),
    layer("conv_1x1_strided", 64, 28, 512, 1024, 1, stride=2),
    layer("conv_32_channels", 16, 128, 32, 32, 3),
    layer("conv_groups", 64, 14, 512, 512, 3, groups=16),
    layer("conv_1d", 16, 3000, 384, 384, 3, stride=2, rank=1),
    layer("conv_3d", 2, 32, 64, 128, 3, rank=3),
    layer("conv_rgb", 32, 224, 3, 64, 3),
    layer("nchw_56", 64, 56, 64, 64, 3, first=True),
    layer("nchw_14", 128, 14, 256, 256, 3, first=True),
    layer("nchw_1x1", 64, 28, 512, 128, 1, first=True),
    layer("nchw_1x1_7", 128, 7, 512, 2048, 1, first=True),
    layer("nchw_stem", 64, 224, 3, 64, 7, stride=2, first=True),
    layer("nchw_patches", 128, 224, 3, 768, 16, stride=16, first=True, pad=0),
    layer("ncw_1d", 16, 2000, 256, 256, 5, rank=1, first=True),
    *gradients("grad_28", 64, 28, 128, 128, 1),
    *gradients("grad_strided", 64, 28, 256, 512, 2),
    einsum("merged_heads", "bhtd,nhd->btn", B=64, H=12, T=197, D=64, N=768),
    einsum("short_sequences", "btk,nk->btn", B=300, T=20, K=1024, N=1024),
    einsum("four_indices", "aebf,dfce->abcd", A=48, B=48, C=48, D=48, E=48, F=48),
]
