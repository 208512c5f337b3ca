"""The timed workloads. Sizes come from Llama-3-8B, GPT-2, ViT-B and ResNet-50 where a name says so."""

import functools

import torch
import torch.nn.functional as F
from case import Case, constant, integers, scaled
from torch.nn.attention import SDPBackend, sdpa_kernel

MNK = [dict(M=128, N=256, K=128), dict(M=67, N=131, K=45), dict(M=1, N=1, K=1)]
ROWS = [dict(T=4, N=1024), dict(T=7, N=1237), dict(T=1, N=1)]
MATMUL = "y[m,n] = sum(x[m,k] * w[n,k] for k in K)"


def linear(name, group, m, n, k, t="bf16"):
    return Case(
        name,
        group,
        dict(M=m, N=n, K=k),
        f"x:{t}[M,K] w:{t}[N,K] -> y:{t}[M,N]",
        [MATMUL],
        lambda x, w: x @ w.T,
        MNK,
        flops="2*M*N*K",
    )


def softmax(name, t, n):
    return Case(
        name,
        "memory",
        dict(T=t, N=n),
        "x:bf16[T,N] -> y:bf16[T,N]",
        ["m[t] = max(x[t,n] for n in N)", "e[t,n] = exp(x[t,n] - m[t])", "y[t,n] = e[t,n] / sum(e[t,j] for j in N)"],
        lambda x: x.softmax(-1),
        ROWS,
    )


def attention(name, axes, causal, flops, small):
    def reference(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)

    def through(backend):
        def run(*qkv):
            with sdpa_kernel(backend):
                return reference(*qkv)

        return run

    mask = " if j <= i else -inf" if causal else ""
    return Case(
        name,
        "attention",
        axes | dict(R="H // G"),
        "q:bf16[B,H,S,D] k:bf16[B,G,L,D] v:bf16[B,G,L,D] -> o:bf16[B,H,S,D]",
        [
            f"s[b,h,i,j] = sum(q[b,h,i,d] * k[b,h//R,j,d] for d in D) / sqrt(D){mask}",
            "m[b,h,i] = max(s[b,h,i,j] for j in L)",
            "p[b,h,i,j] = exp(s[b,h,i,j] - m[b,h,i])",
            "o[b,h,i,d] = sum(p[b,h,i,j] * v[b,h//R,j,d] for j in L) / sum(p[b,h,i,j] for j in L)",
        ],
        reference,
        small,
        flops=flops,
        peers={"flash2": through(SDPBackend.FLASH_ATTENTION), "cudnn": through(SDPBackend.CUDNN_ATTENTION)},
    )


def windowed_reference(q, k, v):
    i = torch.arange(q.shape[2], device=q.device)
    back = i[:, None] - i
    s = 30 * torch.tanh(q @ k.mT / q.shape[-1] ** 0.5 / 30)
    return s.masked_fill((back < 0) | (back >= 1024), -torch.inf).softmax(-1) @ v


@functools.cache
def flex(length):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = create_block_mask(lambda b, h, i, j: (j <= i) & (i - j < 1024), None, None, length, length)
    return functools.partial(
        torch.compile(flex_attention), block_mask=mask, score_mod=lambda s, b, h, i, j: 30 * torch.tanh(s / 30)
    )


def int4_reference(x, q, s):
    w = torch.stack([q & 15, q >> 4], -1).flatten(1).to(x.dtype) - 8
    return x @ (w * s.repeat_interleave(128, 1)).T


@functools.lru_cache(maxsize=16)
def tinygemm_weights(q, s):
    """PyTorch's int4 kernel wants its own layout. The repacking is not timed."""
    return torch._convert_weight_to_int4pack(q << 4 | q >> 4, 8), torch.stack([s.T, torch.zeros_like(s.T)], -1)


def tinygemm(x, q, s):
    packed, scales = tinygemm_weights(q, s)
    return torch._weight_int4pack_mm(x, packed, 128, scales)


def add_rmsnorm_reference(x, r, w):
    h = x + r
    return F.rms_norm(h, h.shape[-1:], w, 1e-5), h


def rope_reference(x, c, s):
    a, b = x.chunk(2, -1)
    return torch.cat([a * c[:, None] - b * s[:, None], b * c[:, None] + a * s[:, None]], -1)


def nchw(t):
    return t.permute(0, 3, 1, 2)


def nhwc(t):
    return t.permute(0, 2, 3, 1)


def conv(name, n, h, c, k, r, stride):
    out = f"(H + {2 * (r // 2)} - R) // {stride} + 1"
    at = f"n, {stride}*p + r - {r // 2}, {stride}*q + s - {r // 2}, c"
    return Case(
        name,
        "conv",
        dict(N=n, H=h, C=c, K=k, R=r, P=out),
        "x:f16[N,H,H,C] w:f16[K,R,R,C] b:f16[K] -> y:f16[N,P,P,K]",
        [f"y[n,p,q,k] = relu(sum(pad(x[{at}], 0) * w[k,r,s,c] for r in R for s in R for c in C) + b[k])"],
        lambda x, w, b: nhwc(F.conv2d(nchw(x), nchw(w), b, stride, r // 2).relu()),
        [dict(N=2, H=9, C=3, K=10), dict(N=1, H=8, C=64, K=64)],
        {"w": scaled("R*R*C")},
        {
            "cudnn_fused": lambda x, w, b: nhwc(
                torch.cudnn_convolution_relu(nchw(x), nchw(w), b, (stride,) * 2, (r // 2,) * 2, (1, 1), 1)
            )
        },
        "2*N*P*P*K*R*R*C",
    )


HEADS = [dict(B=1, H=4, G=2, S=130, L=130, D=64), dict(B=2, H=1, G=1, S=5, L=5, D=24)]

CASES = [
    linear("gemm_4096", "gemm", 4096, 4096, 4096),
    linear("gemm_8192", "gemm", 8192, 8192, 8192),
    linear("llama_qkv", "gemm", 2048, 6144, 4096),
    linear("llama_down", "gemm", 4096, 4096, 14336),
    Case(
        "gemm_nn_f16",
        "gemm",
        dict(M=4096, N=4096, K=4096),
        "x:f16[M,K] w:f16[K,N] -> y:f16[M,N]",
        ["y[m,n] = sum(x[m,k] * w[k,n] for k in K)"],
        torch.matmul,
        MNK,
        flops="2*M*N*K",
    ),
    Case(
        "weight_grad",
        "gemm",
        dict(M=4096, N=4096, K=8192),
        "g:bf16[K,M] x:bf16[K,N] -> y:bf16[M,N]",
        ["y[m,n] = sum(g[k,m] * x[k,n] for k in K)"],
        lambda g, x: g.T @ x,
        MNK,
        flops="2*M*N*K",
    ),
    Case(
        "batched",
        "gemm",
        dict(B=64, M=1024, N=1024, K=512),
        "x:bf16[B,M,K] w:bf16[B,K,N] -> y:bf16[B,M,N]",
        ["y[b,m,n] = sum(x[b,m,k] * w[b,k,n] for k in K)"],
        torch.bmm,
        [s | dict(B=3) for s in MNK],
        flops="2*B*M*N*K",
    ),
    linear("gemm_f32", "gemm", 4096, 4096, 4096, "f32"),
    linear("ragged_rows", "ragged", 1237, 4096, 4096),
    linear("ragged_all", "ragged", 4095, 4097, 4093),
    linear("gpt2_head", "ragged", 4096, 50257, 768),
    linear("decode_1", "ragged", 1, 14336, 4096),
    linear("decode_16", "ragged", 16, 4096, 14336),
    linear("long_k", "ragged", 256, 256, 131072),
    Case(
        "mlp_784",
        "ragged",
        dict(M=1, K=784, N=512),
        "x:f32[M,K] w1:f32[K,N] b1:f32[N] w2:f32[N,N] b2:f32[N] -> y:f32[M,N]",
        ["h[m,n] = sum(x[m,k] * w1[k,n] for k in K) + b1[n]", "y[m,n] = sum(h[m,j] * w2[j,n] for j in N) + b2[n]"],
        lambda x, w1, b1, w2, b2: torch.addmm(b2, torch.addmm(b1, x, w1), w2),
        [{}, dict(M=3, K=45, N=67)],
        {"w1": scaled("K"), "w2": scaled("N")},
        flops="2*M*N*(K+N)",
    ),
    Case(
        "vit_linear_gelu",
        "fused",
        dict(M=12608, N=3072, K=768),
        "x:f16[M,K] w:f16[N,K] b:f16[N] -> y:f16[M,N]",
        ["y[m,n] = gelu_tanh(sum(x[m,k] * w[n,k] for k in K) + b[n])"],
        lambda x, w, b: F.gelu(F.linear(x, w, b), approximate="tanh"),
        MNK,
        {"w": scaled("K")},
        {"cublaslt": lambda x, w, b: torch._addmm_activation(b, x, w.T, use_gelu=True)},
        "2*M*N*K",
    ),
    Case(
        "llama_swiglu",
        "fused",
        dict(M=4096, N=14336, K=4096),
        "x:bf16[M,K] g:bf16[N,K] u:bf16[N,K] -> y:bf16[M,N]",
        ["y[m,n] = silu(sum(x[m,k] * g[n,k] for k in K)) * sum(x[m,k] * u[n,k] for k in K)"],
        lambda x, g, u: F.silu(x @ g.T) * (x @ u.T),
        MNK,
        {"g": scaled("K"), "u": scaled("K")},
        flops="4*M*N*K",
    ),
    Case(
        "linear_gate_residual",
        "fused",
        dict(M=16384, N=1024, K=1024),
        "x:bf16[M,K] w:bf16[N,K] b:bf16[N] r:bf16[M,N] -> y:bf16[M,N]",
        ["h[m,n] = sum(x[m,k] * w[n,k] for k in K) + b[n]", "y[m,n] = r[m,n] + h[m,n] * sigmoid(h[m,n])"],
        lambda x, w, b, r: r + F.silu(F.linear(x, w, b)),
        MNK,
        {"w": scaled("K")},
        flops="2*M*N*K",
    ),
    Case(
        "linear_logsumexp",
        "fused",
        dict(M=8192, N=32768, K=1024),
        "x:bf16[M,K] w:bf16[N,K] -> y:f32[M]",
        [
            "s[m,n] = sum(x[m,k] * w[n,k] for k in K)",
            "top[m] = max(s[m,n] for n in N)",
            "y[m] = top[m] + log(sum(exp(s[m,n] - top[m]) for n in N))",
        ],
        lambda x, w: (x @ w.T).to(torch.promote_types(x.dtype, torch.float32)).logsumexp(-1),
        MNK,
        {"w": scaled("K / 9")},
        flops="2*M*N*K",
        tolerance=1e-4,
    ),
    Case(
        "fp8_scaled",
        "quantized",
        dict(M=4096, N=7168, K=4096),
        "x:f8[M,K] w:f8[N,K] sx:f32[M] sw:f32[N] -> y:bf16[M,N]",
        ["y[m,n] = sum(x[m,k] * w[n,k] for k in K) * sx[m] * sw[n]"],
        lambda x, w, sx, sw: (x.to(sx.dtype) @ w.to(sx.dtype).T) * sx[:, None] * sw,
        MNK,
        peers={
            "scaled_mm": lambda x, w, sx, sw: torch._scaled_mm(x, w.T, sx[:, None], sw[None], out_dtype=torch.bfloat16)
        },
        flops="2*M*N*K",
    ),
    Case(
        "int4_decode",
        "quantized",
        dict(M=16, N=14336, K=4096, P="K // 2", G="K // 128"),
        "x:bf16[M,K] q:u8[N,P] s:bf16[N,G] -> y:bf16[M,N]",
        ["w[n,k] = (((q[n,k//2] >> 4 * (k % 2)) & 15) - 8) * s[n,k//128] for k in K", MATMUL],
        int4_reference,
        [dict(M=3, N=37, K=256)],
        {"q": integers(0, 256)},
        {"tinygemm": tinygemm},
        flops="2*M*N*K",
    ),
    Case(
        "silu_mul",
        "memory",
        dict(T=8192, N=14336),
        "a:bf16[T,N] b:bf16[T,N] -> y:bf16[T,N]",
        ["y[t,n] = silu(a[t,n]) * b[t,n]"],
        lambda a, b: F.silu(a) * b,
        ROWS,
    ),
    Case(
        "add_rmsnorm",
        "memory",
        dict(T=16384, N=4096),
        "x:bf16[T,N] r:bf16[T,N] w:bf16[N] -> y:bf16[T,N] h:bf16[T,N]",
        [
            "a[t,n] = x[t,n] + r[t,n]",
            "h[t,n] = a[t,n]",
            "y[t,n] = a[t,n] * rsqrt(mean(a[t,j] ** 2 for j in N) + 1e-5) * w[n]",
        ],
        add_rmsnorm_reference,
        ROWS,
    ),
    Case(
        "vit_layernorm",
        "memory",
        dict(T=50432, N=768),
        "x:f16[T,N] g:f16[N] b:f16[N] eps:f32 -> y:f16[T,N]",
        [
            "mu[t] = mean(x[t,n] for n in N)",
            "var[t] = mean((x[t,n] - mu[t]) ** 2 for n in N)",
            "y[t,n] = (x[t,n] - mu[t]) * rsqrt(var[t] + eps) * g[n] + b[n]",
        ],
        lambda x, g, b, eps: F.layer_norm(x, g.shape, g, b, float(eps)),
        ROWS,
        {"x": lambda x, _: x + 10, "eps": constant(1e-5)},
    ),
    softmax("softmax_4096", 16384, 4096),
    softmax("softmax_vocab", 2048, 128256),
    Case(
        "cross_entropy",
        "memory",
        dict(T=4096, N=50257),
        "x:bf16[T,N] label:i64[T] -> loss:f32[T]",
        [
            "m[t] = max(x[t,n] for n in N)",
            "loss[t] = m[t] + log(sum(exp(x[t,n] - m[t]) for n in N)) - x[t,label[t]] if label[t] != -100 else 0",
        ],
        lambda x, label: F.cross_entropy(x.to(torch.promote_types(x.dtype, torch.float32)), label, reduction="none"),
        [*ROWS[:2], dict(T=1, N=2)],
        {"label": lambda noise, sizes: integers(0, "N")(noise, sizes).masked_fill(noise > 1, -100)},
        tolerance=1e-4,
    ),
    Case(
        "rope",
        "memory",
        dict(T=16384, H=32, D=128, E="D // 2"),
        "x:bf16[T,H,D] c:bf16[T,E] s:bf16[T,E] -> y:bf16[T,H,D]",
        ["y[t,h,d] = x[t,h,d] * c[t,d%E] + (-x[t,h,d+E] if d < E else x[t,h,d-E]) * s[t,d%E]"],
        rope_reference,
        [dict(T=5, H=3, D=128), dict(T=3, H=1, D=6)],
    ),
    Case(
        "transpose",
        "memory",
        dict(T=8192, N=8200),
        "x:bf16[T,N] -> y:bf16[N,T]",
        ["y[n,t] = x[t,n]"],
        lambda x: x.T.contiguous(),
        ROWS,
        exact=True,
    ),
    Case(
        "column_sum",
        "memory",
        dict(T=32768, N=4096),
        "x:bf16[T,N] -> y:bf16[N]",
        ["y[n] = sum(x[t,n] for t in T)"],
        lambda x: x.sum(0),
        ROWS,
    ),
    Case(
        "mse",
        "memory",
        dict(T=8192, N=8192),
        "a:f32[T,N] b:f32[T,N] -> y:f32[]",
        ["y = mean((a[t,n] - b[t,n]) ** 2 for t in T for n in N)"],
        F.mse_loss,
        ROWS,
        {"a": lambda a, _: a * torch.randn_like(a[:, :1]).exp() * torch.randn_like(a[:1]).exp()},
    ),
    Case(
        "greedy_token",
        "memory",
        dict(T=64, N=128256),
        "x:f32[T,N] -> y:i64[T]",
        ["y[t] = argmax(x[t,n] for n in N)"],
        lambda x: x.argmax(-1),
        ROWS,
    ),
    Case(
        "cumsum",
        "memory",
        dict(T=4096, N=16384),
        "x:f32[T,N] -> y:f32[T,N]",
        ["y[t,n] = sum(x[t,j] for j in N if j <= n)"],
        lambda x: x.cumsum(-1),
        ROWS,
    ),
    Case(
        "embedding",
        "memory",
        dict(T=16384, N=4096, V=32000),
        "ids:i64[T] table:bf16[V,N] -> y:bf16[T,N]",
        ["y[t,n] = table[ids[t],n]"],
        F.embedding,
        [s | dict(V=11) for s in ROWS],
        {"ids": integers(0, "V")},
        bytes="4*T*N",
        exact=True,
    ),
    attention("attention", dict(B=2, H=16, G=16, S=4096, L=4096, D=128), False, "4*B*H*S*L*D", HEADS),
    attention("llama_causal", dict(B=1, H=32, G=8, S=4096, L=4096, D=128), True, "2*B*H*S*L*D", HEADS),
    attention("vit_attention", dict(B=256, H=12, G=12, S=197, L=197, D=64), False, "4*B*H*S*L*D", HEADS),
    attention(
        "llama_decode", dict(B=16, H=32, G=8, S=1, L=8192, D=128), False, "4*B*H*S*L*D", [dict(B=2, H=8, G=2, L=301)]
    ),
    Case(
        "window_softcap",
        "attention",
        dict(B=1, H=16, S=4096, D=128),
        "q:bf16[B,H,S,D] k:bf16[B,H,S,D] v:bf16[B,H,S,D] -> o:bf16[B,H,S,D]",
        [
            "a[b,h,i,j] = sum(q[b,h,i,d] * k[b,h,j,d] for d in D) / sqrt(D)",
            "s[b,h,i,j] = 30 * tanh(a[b,h,i,j] / 30) if 0 <= i - j < 1024 else -inf",
            "p[b,h,i,j] = exp(s[b,h,i,j] - max(s[b,h,i,l] for l in S))",
            "w[b,h,i,j] = p[b,h,i,j] / sum(p[b,h,i,l] for l in S)",
            "o[b,h,i,d] = sum(w[b,h,i,j] * v[b,h,j,d] for j in S)",
        ],
        windowed_reference,
        [dict(H=2, S=70, D=16)],
        {"q": lambda q, _: 3 * q},
        peers={"flex": lambda q, k, v: flex(q.shape[2])(q, k, v)},
        flops="4*B*H*D*(S*1024 - 1024*1024//2)",
    ),
    conv("resnet_3x3_56", 128, 56, 64, 64, 3, 1),
    conv("resnet_3x3_14", 256, 14, 256, 256, 3, 1),
    conv("resnet_stem", 128, 224, 3, 64, 7, 2),
    Case(
        "resnet_maxpool",
        "conv",
        dict(N=128, H=112, C=64, P="(H - 1) // 2 + 1"),
        "x:f16[N,H,H,C] -> y:f16[N,P,P,C]",
        ["y[n,p,q,c] = max(pad(x[n, 2*p + r - 1, 2*q + s - 1, c], -inf) for r in 3 for s in 3)"],
        lambda x: nhwc(F.max_pool2d(nchw(x), 3, 2, 1)),
        [dict(N=2, H=9, C=5)],
        exact=True,
    ),
]
