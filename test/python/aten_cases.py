"""PyTorch expressions for the importer, in groups that share their inputs and are exported together."""

import torch


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def whole(high, *shape, low=0, dtype=torch.int64):
    return torch.randint(low, high, shape, dtype=dtype)


def group(text, **inputs):
    return inputs, [line.strip() for line in text.strip().splitlines()]


torch.manual_seed(0)

GROUPS = {
    "activations": group(
        """
        F.relu(x) + F.relu6(x * 4) + F.leaky_relu(x, 0.2) + F.hardtanh(x, -0.5, 0.7)
        F.sigmoid(x) + F.tanh(x) + F.silu(x) + F.mish(x) + F.softsign(x)
        F.gelu(x) + 2 * F.gelu(x, approximate="tanh")
        F.elu(x, 0.7) + F.selu(x) + F.celu(x, 1.3)
        F.hardsigmoid(x * 3) + F.hardswish(x * 3) + F.hardshrink(x) + F.softshrink(x) + F.tanhshrink(x)
        F.softplus(x * 15) + F.softplus(x, 2, 1) + F.logsigmoid(x) + F.threshold(x, 0.1, 3)
        F.prelu(x, y[0]) + F.glu(torch.cat([x, y], 1)) + F.dropout(x, 0.5, training=False)
        """,
        x=normal(3, 8),
        y=normal(3, 8),
    ),
    "arithmetic": group(
        """
        torch.add(x, y, alpha=2) - (3 - x) / (y.abs() + 1) + torch.addcmul(x, x, y) + torch.lerp(x, y, 0.3)
        x.exp() + x.expm1() + x.exp2() + x.abs().log() + x.abs().log1p() + x.abs().log2() + x.abs().log10()
        x.abs().sqrt() + x.abs().rsqrt() + x.reciprocal() + x**3 + 2**x + x.abs() ** y + x.square()
        x.sin() + x.cos() + x.tan() + x.atan() + x.atan2(y) + x.sinh() + x.cosh() + x.erf() + x.erfc()
        x.tanh().asin() + 2 * x.tanh().acos() + (x.tanh() / 2).atanh() + x.asinh() + x.logaddexp(y)
        (x * x + 1).acosh()
        (x * 3).floor() + (x * 3).ceil() + (x * 3).round() + (x * 3).trunc() + x.sign() + x.frac() + x.round(decimals=1)
        x % y + x.fmod(y) + x // y + x.div(y, rounding_mode="trunc")
        x.clamp(-0.5, 0.5) + x.clamp(min=0) + x.clamp(max=y) + x.maximum(y) + torch.min(x, torch.tensor(0.5))
        torch.where((x > y) & ~(x < 0) | (y >= 1) ^ (x <= -1), x, 2.0).masked_fill(x == y.clamp(min=x), -3)
        x.log().nan_to_num(7) + x.log().isnan() + (1 / x.relu()).isinf() + x.logical_and(y.relu()) + x.fmax(y.log())
        (i // 3, i % -4, i.fmod(4), i.div(-3, rounding_mode="trunc"), i / 2, i * 0.5, (i << 2) ^ (i >> 1), i.abs() ** 2)
        (i.to(torch.int8) * 50, (x * 9).int(), i.bool() + (x > 0), x.half().float(), x.bfloat16() > 0.1)
        (torch.arange(2, 10) * i, torch.linspace(0, 1, 8) + torch.ones_like(x), torch.eye(3), x.new_full((2,), 1.5))
        """,
        x=normal(3, 8),
        y=normal(3, 8),
        i=whole(9, 3, 8, low=-9),
    ),
    "views": group(
        """
        (x.transpose(0, 2).reshape(6, 12), x.flatten(1).t(), x.view(4, 18)[1:, ::5], x.permute(2, 0, 1).flatten())
        (x.exp().view(3, 4, 2, 3).transpose(1, 2).reshape(6, 12).sum(0), x.exp().view(9, 8).sum(1))
        (x[:, -3:, 1:-1:2] + 1, x[1, :, -1] + 1, x[..., None, :2].expand(3, 4, 5, 2) * 2, x[:, -9:2] + 1)
        (torch.cat([x, x[:, :1] * 2, -x], 1), torch.stack([x[0], x[1]], -1), *[part * 2 for part in x.chunk(4, 2)])
        (x.flip(0, -1), x.roll(2, 2), x.repeat(2, 1, 1, 2), x.repeat_interleave(2, 1), sum(x.unbind(1)))
        (x.tril(1) + x.triu(), x.diagonal(1, 1, 2) + 1, torch.diag(x[0, 0]), x.unfold(2, 3, 2) + 1, x[0].trace())
        (F.pad(x, (1, 2, 0, -1), value=3), *[F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")])
        (F.pixel_shuffle(x[..., None], 2), F.unfold(x[None], 2, padding=1), x.narrow(2, 1, 3) + 1)
        [F.interpolate(x[None], scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]
        """,
        x=normal(3, 4, 6),
    ),
    "indexing": group(
        """
        (x[i], x[:, i - 3], x[i, :, i[0]], x[:, i, i + 1], x[[0, 2]], x.index_select(2, i[0]), F.embedding(i, x[0]))
        (x.gather(1, i[None]), x.take_along_dim(i[None, :1].expand(3, 4, 5), 2), F.one_hot(i, 3))
        (x.index_put((p,), x[:2] * 2), x.index_put((i[0],), x[0], True), x.index_put((x > 0,), torch.tensor(5.0)))
        (x.index_copy(1, p, x[:, :2]), x.index_add(2, i[0], x[..., :5], alpha=2), x.index_fill(0, p, 3))
        (x.scatter(1, p.view(1, 2, 1), x), x.scatter(2, i[None], 4.0), x.scatter_add(2, i[None], x))
        (x.slice_scatter(x[..., :2], 2, 1, 5, 2), x.select_scatter(x[:, 0], 1, -1), x[0].diagonal_scatter(x[1, :, 0]))
        torch.zeros(3, 6).index_add(0, i[0], x.view(12, 6)[:5])
        """,
        x=normal(3, 4, 6),
        i=whole(3, 2, 5),
        p=torch.tensor([2, 0]),
    ),
    "products": group(
        """
        (a[0] @ b, a @ b, a @ a.mT, a[0] @ b[:, 0], b[0] @ b[1], torch.outer(b[0], b[1]), F.linear(a, b.T, b[0]))
        (torch.addmm(b[0], a[0], b, beta=2, alpha=3), torch.baddbmm(a[..., :3], a, a.mT, beta=0))
        (torch.einsum("bik,kn,bjk->bnij", a, b, a), torch.tensordot(a, a, ([0, 2], [0, 2])))
        (torch.addmv(a[0, :, 0], a[0], b[:, 0]), F.bilinear(a[0], a[1], b.T[:, None] * b.T[..., None]))
        (F.cosine_similarity(a, a.flip(0), -1), F.pairwise_distance(a[0], a[1]), torch.kron(a[0], b))
        """,
        a=normal(2, 3, 8),
        b=normal(8, 5),
    ),
    "convolutions": group(
        """
        (F.conv2d(x, w, w[:, 0, 0, 0]), F.conv2d(x, w, None, (2, 1), (1, 2), (1, 2)), F.conv2d(x, w, padding="same"))
        (F.conv2d(x, w[:, :2], padding=1, groups=2), F.conv2d(x, w[:4, :1], groups=4), F.conv2d(x[0], w[..., :1, :1]))
        (F.conv1d(x[:, :, 0], w[:, :, 0], stride=2, padding=2), F.conv3d(x[:, None], w[:, None, :2], padding=1))
        F.conv2d(F.conv2d(x, w, padding=1).relu(), w.transpose(0, 1), padding=1) + x
        """,
        x=normal(2, 4, 7, 6),
        w=normal(6, 4, 3, 3),
    ),
    "transposed_convolutions": group(
        """
        (F.conv_transpose2d(x, w, w[0, :, 0, 0]), F.conv_transpose2d(x, w, None, 2, 1, 1))
        F.conv_transpose2d(x, w, None, (3, 2), (2, 0), (1, 0), 2, (2, 2))
        F.conv_transpose1d(x[:, :, 0], w[:, :, 0], stride=2, dilation=3)
        F.conv_transpose3d(x[..., None], w[..., None, :], stride=2, padding=(1, 0, 0))
        """,
        x=normal(2, 4, 4, 3),
        w=normal(4, 3, 3, 2),
    ),
    "pooling": group(
        """
        (F.max_pool1d(x[0], 3, 2, 1), F.max_pool2d(x, 2), F.max_pool3d(x, 2, 1, 1, 2))
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True)
        (F.avg_pool1d(x[0], 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 2, 1, True, False))
        (F.avg_pool3d(x, 2), F.avg_pool2d(x, 2, divisor_override=3), F.lp_pool2d(x, 2, 2))
        (F.adaptive_avg_pool1d(x[0], 3), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (3, 4)))
        (F.adaptive_avg_pool3d(x, (2, 9, 3)), F.adaptive_max_pool1d(x[0], 5), *F.adaptive_max_pool2d(x, (4, 3), True))
        """,
        x=normal(2, 3, 7, 8),
    ),
    "norms": group(
        """
        (F.layer_norm(x, (5,), w[:5], w[1:]), F.layer_norm(x, (4, 5)), F.rms_norm(x, (5,), w[:5], 1e-5))
        (F.group_norm(x, 3, w, -w), F.group_norm(x[..., 0, 0] @ w.diag(), 2), F.instance_norm(x, weight=w, bias=w))
        (F.batch_norm(x, w, w.abs(), w, -w), F.batch_norm(x, None, None, w, w, training=True))
        (F.normalize(x), F.normalize(x, 1, -1), x / x.norm(), F.local_response_norm(x, 3))
        (x.softmax(1), x.log_softmax(-1), F.softmin(x, 0))
        """,
        x=normal(2, 6, 4, 5) + 3,
        w=normal(6),
    ),
    "reductions": group(
        """
        (x.sum(), x.sum((0, 2), True), x.mean(1), x.prod(-1), x.amax((1, 2)), x.min(), x.logsumexp(1), x.nansum(0))
        (*x.max(1), *x.min(-1, True), x.argmax(), x.argmin(1), (x > 1).any(1), (x > -1).all(), (x > 0).sum(0))
        (x.var(1), x.std((0, 1), correction=0), *torch.var_mean(x, 2, keepdim=True), x.count_nonzero(1))
        [torch.linalg.vector_norm(x, order, 2) for order in (0, 1, 2, 3, float("inf"), -float("inf"))]
        (x[:, :1].mean(1), x[:, :1].argmax(1), x.sum().sum(), x.sum(1, dtype=torch.float16))
        """,
        x=normal(3, 4, 5),
    ),
    "scans": group(
        """
        (x.cumsum(1), x.cumprod(0), x.logcumsumexp(1), x.flip(1).cumsum(1).flip(1), (x > 0).cumsum(1))
        (*x.round().cummax(1), x.cummin(0).values, torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1]], 1).cumsum(1))
        ((x * (x > 0)).cumsum(1).view(3, 2, 5).sum(1), x.view(-1).cumsum(0), x.diff())
        (*x.topk(3), *x.sort(0), x.round().long().argsort(dim=1, descending=True, stable=True), x.log().topk(9)[0])
        """,
        x=normal(3, 10),
    ),
    "losses": group(
        """
        (F.mse_loss(x, y), F.l1_loss(x, y, reduction="sum"), F.smooth_l1_loss(x, y), F.huber_loss(x, y, delta=0.5))
        (F.cross_entropy(x, t), F.cross_entropy(x, t, y[0].abs(), ignore_index=1, label_smoothing=0.1))
        (F.cross_entropy(x, y.softmax(1)), F.nll_loss(x, t, reduction="none"), F.nll_loss(x.T[None], t[None]))
        (F.kl_div(x.log_softmax(1), y.softmax(1), reduction="batchmean"), F.poisson_nll_loss(x, y.abs()))
        (F.binary_cross_entropy(x.sigmoid(), y.sigmoid()), F.binary_cross_entropy_with_logits(x, y.sigmoid()))
        (F.triplet_margin_loss(x, y, y.flip(0)), F.hinge_embedding_loss(x, y.sign()), F.soft_margin_loss(x, y.sign()))
        (F.cosine_embedding_loss(x, y, y[:, 0].sign()), F.margin_ranking_loss(x, y, y.sign()))
        F.multi_margin_loss(x, t)
        """,
        x=normal(6, 5),
        y=normal(6, 5),
        t=torch.tensor([0, 1, 4, 2, 1, 3]),
    ),
    "attention": group(
        """
        (attend(q, q, q, is_causal=True), attend(q, k, -k, enable_gqa=True, scale=0.3))
        attend(q[0], k[0, :1], k[0, 1:])
        (attend(q[:, :2], k, k, mask > 0), attend(q[:, :2], k, k, mask), attend(q[:, :2], k, k, is_causal=True))
        (q @ k.repeat_interleave(2, 1).mT / 3).masked_fill(mask > 1, -1e9).softmax(-1) @ k.repeat_interleave(2, 1)
        """,
        q=normal(2, 4, 5, 8),
        k=normal(2, 2, 7, 8),
        mask=normal(5, 7).index_fill(0, torch.tensor(2), -1),
    ),
}
