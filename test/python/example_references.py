"""What each definition in examples/ computes, said again in PyTorch.

A function gets the inputs in order, with floats as float64, and any axes that it names as keyword-only parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch.nn.functional import scaled_dot_product_attention as attend


@dataclass
class Case:
    function: Callable
    axes: dict = field(default_factory=dict)
    """The sizes that must not be arbitrary."""
    draw: dict = field(default_factory=dict)
    """For inputs that must not be, a function of the shape and the axes."""


def below(axis):
    return lambda shape, axes: torch.randint(axes[axis], shape)


def up_to(axis):
    return lambda shape, axes: 1 + torch.randint(axes[axis], shape)


def offsets(axis):
    def draw(shape, axes):
        inner = torch.randint(axes[axis], (shape[0] - 2,)).sort().values
        return torch.cat([torch.tensor([0]), inner, torch.tensor([axes[axis]])])

    return draw


def positive(shape, axes):
    return 0.1 + 0.8 * torch.rand(shape)


def boxes(shape, axes):
    corners = torch.rand(shape[0], 2)
    return torch.cat([corners, corners + positive(corners.shape, axes)], 1)


def labels_or_ignored(shape, axes):
    return torch.randint(axes["V"], shape).index_fill(0, torch.tensor([1]), -100)


def gradients(function, dy, *inputs):
    return torch.func.vjp(function, *inputs)[1](dy)


def rms_norm(x, gain):
    return F.rms_norm(x, gain.shape, gain, 1e-5)


def layer_norm(x, gain, bias, eps=1e-5):
    return F.layer_norm(x, gain.shape, gain, bias, eps)


def channels_last(function, *tensors):
    return function(*(each.movedim(-1, 1) for each in tensors)).movedim(1, -1)


def adamw(p, m, v, grad, lr, beta1, beta2, decay, step):
    optimizer = torch.optim.AdamW([p], lr, (beta1, beta2), weight_decay=decay)
    optimizer.state[p] = dict(step=torch.tensor(step - 1.0), exp_avg=m, exp_avg_sq=v)
    p.grad = grad
    optimizer.step()
    return p, m, v


def sgd_momentum(p, velocity, grad, lr, momentum):
    optimizer = torch.optim.SGD([p], lr, momentum)
    optimizer.state[p] = dict(momentum_buffer=velocity)
    p.grad = grad
    optimizer.step()
    return p, velocity


def clip_by_norm(grad, limit):
    p = torch.zeros_like(grad)
    p.grad = grad
    torch.nn.utils.clip_grad_norm_(p, limit)
    return p.grad


def black_scholes(spot, strike, years, rate, volatility):
    d1 = ((spot / strike).log() + (rate + volatility**2 / 2) * years) / (volatility * years.sqrt())
    d2 = d1 - volatility * years.sqrt()
    cdf, owed = torch.special.ndtr, strike * (-rate * years).exp()
    return spot * cdf(d1) - owed * cdf(d2), owed * cdf(-d2) - spot * cdf(-d1)


def batch_norm(x, gain, bias):
    y = channels_last(lambda x: F.batch_norm(x, None, None, gain, bias, training=True), x)
    return y, x.mean((0, 1, 2)), x.var((0, 1, 2), correction=0)


def int4_linear(x, packed, scale):
    w = torch.stack([packed % 16, packed // 16], -1).flatten(1) - 8.0
    return F.linear(x, w * scale.repeat_interleave(128, 1))


def quantize(x, largest):
    """In float32, since the quotient is then rounded to a few bits."""
    scale = x.float().abs().amax(-1, keepdim=True) / largest
    return x.float() / scale, scale.squeeze(-1)


def quantize_int8(x):
    q, scale = quantize(x, 127)
    return q.round(), scale


def quantize_fp8(x):
    q, scale = quantize(x.unflatten(1, (-1, 128)), 448)
    return q.flatten(1), scale


def distances(q):
    """How far each key lies before each query."""
    positions = torch.arange(q.shape[-2])
    return positions[:, None] - positions


def alibi_attention(q, k, v, slope):
    return attend(q, k, v, (-slope[:, None, None] * distances(q)).masked_fill(distances(q) < 0, -torch.inf))


def decode_attention(q, k, v, length):
    return torch.stack([attend(q[b, :, None], k[b, :, :n], v[b, :, :n])[:, 0] for b, n in enumerate(length)])


def paged_attention(q, k, v, pages, length):
    return decode_attention(q, *(cache[pages].flatten(1, 2).transpose(1, 2) for cache in (k, v)), length)


def rope(x, c, s):
    turned = torch.complex(*x.chunk(2, -1)) * torch.complex(c, s)[:, None]
    return torch.cat([turned.real, turned.imag], -1)


def sinusoidal_embedding(position, *, E):
    angle = position[:, None] / 10000 ** (torch.arange(E) / E)
    return torch.cat([angle.sin(), angle.cos()], 1)


def causal_conv1d(x, w, bias, *, R, C):
    return channels_last(lambda x: F.silu(F.conv1d(F.pad(x, (R - 1, 0)), w[:, None], bias, groups=C)), x)


def sobel(x):
    across = torch.tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], dtype=x.dtype)
    return F.conv2d(x[None], torch.stack([across, across.T])[:, None]).norm(dim=0)


def box_iou(a, b):
    overlap = (torch.min(a[:, None, 2:], b[:, 2:]) - torch.max(a[:, None, :2], b[:, :2])).clamp(min=0).prod(-1)
    area_a, area_b = ((each[:, 2:] - each[:, :2]).prod(-1) for each in (a, b))
    return overlap / (area_a[:, None] + area_b - overlap)


def lstm_cell(gates, c, *, N):
    return torch.lstm_cell(gates.flatten(1), (c, c), torch.eye(4 * N).double(), torch.zeros(4 * N, N).double())


def stencil_2d(u):
    cross = torch.tensor([[0, 1, 0], [1, 0, 1], [0, 1, 0]], dtype=u.dtype) / 4
    u[1:-1, 1:-1] = F.conv2d(u[None], cross[None, None])[0]
    return u


def segments(x, start):
    return x.split(start.diff().tolist())


def spmv_csr(start, column, value, x, *, M, N):
    rows = torch.arange(M).repeat_interleave(start.diff())
    return x.new_zeros(M, N).index_put((rows, column), value, accumulate=True) @ x


def graph_aggregate(start, neighbor, x):
    return F.embedding_bag(neighbor, x, start, include_last_offset=True)


def nbody(position, mass, softening):
    """Each body is pulled down the gradient of the potential."""

    def potential(at):
        return (mass * (((position - at) ** 2).sum(1) + softening**2).rsqrt()).sum()

    return torch.func.vmap(torch.func.grad(potential))(position)


def recur(step, like):
    states = [torch.zeros_like(like[:, 0])]
    for t in range(like.shape[1]):
        states.append(step(states[-1], t))
    return torch.stack(states[1:], 1)


def philox(counter, key):
    """Philox4x32-10 of four words and two."""
    for _ in range(10):
        first, second = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
        words = second >> 32 ^ counter[1] ^ key[0], second, first >> 32 ^ counter[3] ^ key[1], first
        counter, key = [word % 2**32 for word in words], (key[0] + 0x9E3779B9, key[1] + 0xBB67AE85)
    return counter


def uniform(seed, counter):
    block, word = divmod(counter % 2**64, 4)
    return (philox((block % 2**32, block >> 32, 0, 0), (seed % 2**32, seed >> 32))[word] >> 8) / 2**24


def dropout(x, seed, p):
    drawn = torch.tensor([uniform(seed, counter) for counter in range(x.numel())]).view_as(x)
    return x * (drawn >= p) / (1 - p)


CASES = {
    "adamw": Case(adamw, draw=dict(v=positive)),
    "adaptive_layer_norm": Case(
        lambda x, scale, shift, *, N: F.layer_norm(x, [N], eps=1e-6) * (1 + scale[:, None]) + shift[:, None]
    ),
    "add_rms_norm": Case(lambda x, residual, gain: (rms_norm(x + residual, gain), x + residual)),
    "alibi_attention": Case(alibi_attention, draw=dict(slope=positive)),
    "argmax": Case(lambda x: x.argmax(1)),
    "attention": Case(attend),
    "avg_pool": Case(lambda x: F.avg_pool2d(x, 2)),
    "axpy": Case(lambda alpha, x, y: y.add(x, alpha=alpha)),
    "batch_norm": Case(batch_norm),
    "batch_norm_inference": Case(F.batch_norm, draw=dict(var=positive)),
    "batched_matmul": Case(torch.bmm),
    "bias_gelu": Case(lambda x, bias: F.gelu(x + bias)),
    "binary_cross_entropy": Case(F.binary_cross_entropy_with_logits, draw=dict(target=positive)),
    "black_scholes": Case(black_scholes, draw=dict(spot=positive, strike=positive, years=positive)),
    "box_iou": Case(box_iou, draw=dict(a=boxes, b=boxes)),
    "causal_attention": Case(lambda q, k, v: attend(q, k, v, is_causal=True, enable_gqa=True), dict(H=4)),
    "causal_conv1d": Case(causal_conv1d),
    "clip_by_norm": Case(clip_by_norm),
    "column_sum": Case(lambda x: x.sum(0)),
    "complex_multiply": Case(lambda a, b: torch.view_as_real(torch.view_as_complex(a) * torch.view_as_complex(b))),
    "concatenate": Case(lambda a, b: torch.cat([a, b], 1)),
    "conv2d": Case(lambda x, w, b: F.conv2d(x, w, b, stride=2, padding=1)),
    "conv3d": Case(lambda x, w: channels_last(F.conv3d, x, w)),
    "conv_relu": Case(lambda x, w, b: channels_last(lambda x, w: F.conv2d(x, w, b, padding=1).relu(), x, w)),
    "conv_transpose": Case(
        lambda x, w: channels_last(lambda x: F.conv_transpose2d(x, w.permute(3, 2, 0, 1), stride=2), x)
    ),
    "cosine_similarity": Case(F.cosine_similarity),
    "cross_entropy": Case(
        lambda x, label: F.cross_entropy(x, label, reduction="none"), draw=dict(label=labels_or_ignored)
    ),
    "cross_entropy_backward": Case(
        lambda dloss, x, label: gradients(lambda x: F.cross_entropy(x, label, reduction="none"), dloss, x),
        draw=dict(label=below("V")),
    ),
    "cumsum": Case(lambda x: x.cumsum(1)),
    "decode_attention": Case(decode_attention, draw=dict(length=up_to("S"))),
    "depthwise_conv": Case(
        lambda x, w, *, C: channels_last(lambda x: F.conv2d(x, w.movedim(2, 0)[:, None], padding=1, groups=C), x),
        dict(R=3),
    ),
    "dequantize_int8": Case(lambda q, scale, zero: (q - zero[:, None]) * scale[:, None]),
    "dft": Case(lambda x: torch.view_as_real(torch.fft.rfft(x)).unbind(-1)),
    "dot": Case(torch.dot),
    "dropout": Case(dropout),
    "embedding": Case(F.embedding, draw=dict(ids=below("V"))),
    "embedding_backward": Case(
        lambda g, ids, *, V: g.new_zeros(V, g.shape[1]).index_add(0, ids, g), dict(T=20), dict(ids=below("V"))
    ),
    "embedding_bag": Case(F.embedding_bag, draw=dict(ids=below("V"))),
    "fp8_matmul": Case(lambda a, b, a_scale, b_scale: F.linear(a * a_scale, b * b_scale)),
    "gelu_backward": Case(lambda dy, x: gradients(F.gelu, dy, x)),
    "gemm": Case(lambda alpha, a, b, beta, c: torch.addmm(c, a, b, alpha=alpha, beta=beta)),
    "global_avg_pool": Case(lambda x: F.adaptive_avg_pool2d(x, 1).flatten(1)),
    "graph_aggregate": Case(graph_aggregate, draw=dict(start=offsets("E"), neighbor=below("N"))),
    "group_norm": Case(lambda x, gain, bias, *, G: F.group_norm(x, G, gain, bias), dict(C=6, G=2)),
    "heat_3d": Case(lambda u, alpha: u + alpha * sum(u.roll(1, d) - 2 * u + u.roll(-1, d) for d in range(3))),
    "histogram": Case(lambda x, *, B: x.bincount(minlength=B), dict(N=100), dict(x=below("B"))),
    "huber_loss": Case(lambda x, target, delta: F.huber_loss(x, target, delta=delta), dict(N=100)),
    "im2col": Case(lambda x: F.unfold(x, 3)),
    "instance_norm": Case(F.instance_norm),
    "int4_linear": Case(int4_linear, dict(K=256)),
    "int8_matmul": Case(lambda a, b, row, column: F.linear(a * row[:, None], b * column[:, None])),
    "kl_divergence": Case(lambda p, q: F.kl_div(q.log_softmax(1), p.softmax(1), reduction="none").sum(1)),
    "kv_cache_write": Case(
        lambda keys, values, k, v, slot: (keys.index_copy(0, slot, k), values.index_copy(0, slot, v)),
        draw=dict(slot=lambda shape, axes: torch.randperm(axes["S"])[: axes["T"]]),
    ),
    "l2_normalize": Case(F.normalize),
    "layer_norm": Case(layer_norm),
    "layer_norm_backward": Case(lambda dy, x, gain: gradients(layer_norm, dy, x, gain, torch.zeros_like(gain))),
    "leaky_relu": Case(F.leaky_relu, dict(N=100)),
    "linear": Case(F.linear),
    "linear_backward": Case(lambda dy, x, w, *, N: gradients(F.linear, dy, x, w, w.new_zeros(N))),
    "linear_gelu": Case(lambda x, w, b: F.gelu(F.linear(x, w, b), approximate="tanh")),
    "linear_recurrence": Case(lambda a, x: recur(lambda h, t: a[:, t] * h + x[:, t], x)),
    "log_softmax": Case(lambda x: x.log_softmax(1)),
    "logsumexp": Case(lambda x: x.logsumexp(1)),
    "lora_linear": Case(lambda x, w, down, up, scale: F.linear(x, w + scale * up @ down)),
    "lstm_cell": Case(lstm_cell),
    "masked_fill": Case(torch.masked_fill),
    "masked_softmax": Case(
        lambda x, length, scale, *, N: torch.stack(
            [F.pad((scale * r[:n]).softmax(0), (0, N - n)) for r, n in zip(x, length)]
        ),
        draw=dict(length=up_to("N")),
    ),
    "matmul": Case(torch.mm),
    "matvec": Case(torch.mv),
    "max_pool": Case(lambda x: channels_last(lambda x: F.max_pool2d(x, 3, 2, 1), x)),
    "mean_variance": Case(lambda x: torch.var_mean(x, 1)[::-1]),
    "min_max": Case(torch.aminmax),
    "min_plus": Case(lambda a, b: (a[:, :, None] + b).amin(1)),
    "mlp": Case(lambda x, w1, b1, w2, b2: (x @ w1 + b1) @ w2 + b2),
    "moe_linear": Case(lambda x, w, expert: x @ w[expert].mT, draw=dict(expert=below("E"))),
    "moe_router": Case(lambda x, *, K: (x.topk(K).indices, x.topk(K).values.softmax(1)), dict(K=3)),
    "mse_loss": Case(F.mse_loss),
    "nbody": Case(nbody, draw=dict(mass=positive)),
    "nearest_centroid": Case(lambda x, centers: torch.cdist(x, centers).argmin(1)),
    "normalize_image": Case(lambda x, mu, sigma: ((x / 255 - mu) / sigma).movedim(-1, 1), draw=dict(sigma=positive)),
    "one_hot": Case(lambda label, *, C: F.one_hot(label, C), draw=dict(label=below("C"))),
    "outer_product": Case(torch.outer),
    "packed_attention": Case(
        lambda q, k, v, owner: attend(q, k, v, (distances(q) >= 0) & (owner[:, None] == owner)),
        draw=dict(owner=lambda shape, axes: torch.arange(shape[0]) // 3),
    ),
    "paged_attention": Case(paged_attention, dict(P=4, L=3), dict(pages=below("N"), length=up_to("S"))),
    "pairwise_distance": Case(torch.cdist),
    "pixel_shuffle": Case(lambda x: F.pixel_shuffle(x, 2)),
    "quantize_fp8": Case(quantize_fp8, dict(N=256)),
    "quantize_int8": Case(quantize_int8),
    "rms_norm": Case(rms_norm),
    "rms_norm_backward": Case(lambda dy, x, gain: gradients(rms_norm, dy, x, gain)),
    "rnn": Case(lambda x, w: recur(lambda h, t: (x[:, t] + h @ w.T).tanh(), x)),
    "rope": Case(rope, dict(D=8)),
    "row_sum": Case(lambda x: x.sum(1)),
    "scale": Case(lambda x: x + x),
    "segment_sum": Case(
        lambda x, start: torch.stack([run.sum(0) for run in segments(x, start)]), dict(T=20), dict(start=offsets("T"))
    ),
    "sgd_momentum": Case(sgd_momentum),
    "silu_mul": Case(lambda x, *, N: F.silu(x[:, :N]) * x[:, N:]),
    "sinusoidal_embedding": Case(sinusoidal_embedding),
    "sliding_window_attention": Case(
        lambda q, k, v, *, W: attend(q, k, v, (distances(q) >= 0) & (distances(q) < W)), dict(W=3)
    ),
    "sobel": Case(sobel),
    "softmax": Case(lambda x: x.softmax(1)),
    "softmax_backward": Case(lambda dy, y: torch._softmax_backward_data(dy, y, 1, y.dtype)),
    "split_heads": Case(lambda x, *, H: x.unflatten(2, (H, -1)).transpose(1, 2)),
    "spmv_csr": Case(spmv_csr, dict(Z=20), dict(start=offsets("Z"), column=below("N"))),
    "stencil_2d": Case(stencil_2d),
    "swiglu": Case(lambda x, gate, up: F.silu(F.linear(x, gate)) * F.linear(x, up)),
    "top_k": Case(lambda x, *, K: x.topk(K)[::-1], dict(V=40, K=10)),
    "transpose": Case(torch.t),
    "upsample_bilinear": Case(lambda x, *, P, Q: F.interpolate(x, (P, Q), mode="bilinear"), dict(H=5, W=9, P=12, Q=7)),
    "upsample_nearest": Case(lambda x: F.interpolate(x, scale_factor=2)),
    "vector_add": Case(torch.add),
}
