"""Scans with every combiner, direction and spelling, against the quadratic definition. Checked, never timed."""

import torch
import torch.nn.functional as F
from edges import INF, NAN, edge

# One tile, several with a ragged end, and one element.
SIZES = [dict(T=3, N=200), dict(T=2, N=4500), dict(T=1, N=1)]


def positions(n):
    """Each output's index as a column, and each term's as a row."""
    return torch.arange(n)[:, None], torch.arange(n)


def reduce(combiner, x, live):
    """For each row of `x`, a reduction for each row of `live`."""

    def terms(identity):
        return x[:, None].where(live, identity)

    def first(is_best):
        return (is_best & live).int().argmax(-1).where(live.any(-1), -1)

    return {
        "sum": lambda: terms(0).sum(-1),
        "mean": lambda: terms(0).sum(-1) / live.sum(-1),
        "prod": lambda: terms(1).prod(-1),
        "max": lambda: terms(-INF).amax(-1),
        "min": lambda: terms(INF).amin(-1),
        "argmax": lambda: first(terms(-INF) == terms(-INF).amax(-1, keepdim=True)),
        "argmin": lambda: first(terms(INF) == terms(INF).amin(-1, keepdim=True)),
        "any": lambda: terms(False).any(-1),
        "all": lambda: terms(True).all(-1),
        "logsumexp": lambda: terms(-INF).logsumexp(-1),
    }[combiner]()


def scan(name, combiner, condition, types=("f32", "f32"), data=None, term=None, columns=False):
    """`condition` is an expression that the language and PyTorch read alike."""
    shape, at, result = ("N,T", "j,t", "n,t") if columns else ("T,N", "t,j", "t,n")
    generator = f"{term} for j in N" if term else f"x[{at}] for j in N if {condition}"

    def reference(x):
        n, j = positions(x.shape[0 if columns else 1])
        y = reduce(combiner, x.T if columns else x, eval(condition, dict(n=n, j=j, N=len(j))))
        return y.T if columns else y

    return edge(
        f"scan_{name}",
        SIZES[0],
        f"x:{types[0]}[{shape}] -> y:{types[1]}[{shape}]",
        [f"y[{result}] = {combiner}({generator})"],
        reference,
        {"x": data} if data else None,
        small=[dict(T=36, N=300), dict(T=5, N=7)] if columns else SIZES,
    )


def with_ties(x, _):
    return (x * 3).round()


def with_infinities(x, _):
    return (30 * x).masked_fill(x < 0.3, -INF).masked_fill(x > 3.3, INF)


def with_nan(x, _):
    return x.masked_fill(x > 3, NAN)


def restarted(x):
    """Normalised sums of sums, then a maximum from the other end, less the mean of its row."""
    y = x.softmax(-1).cumsum(-1).cumsum(-1).flip(-1).cummax(-1).values.flip(-1) + x.cumsum(-1)
    return y - y.mean(-1, keepdim=True)


CASES = [
    scan("exclusive", "sum", "j < n", ("i32", "i64"), with_ties),
    scan("reverse", "sum", "n - j <= 0", data=with_nan),
    scan("mean", "mean", "j > n"),
    scan("prod", "prod", "j < n + 1", data=lambda x, _: (x / 50).exp()),
    scan("max", "max", "j >= n", data=with_nan),
    scan("argmax", "argmax", "j > n", ("f32", "i64"), with_ties),
    scan("argmin", "argmin", "(j <= n) & (j % 3 == 1)", ("f32", "i64"), with_ties),
    scan("any", "any", "j < n", ("bool", "bool"), lambda x, _: x > 2.8),
    scan("all", "all", "j >= n", ("bool", "bool"), lambda x, _: x < 2.8),
    scan("logsumexp", "logsumexp", "j < n", data=with_infinities),
    scan("columns", "sum", "j <= n", columns=True),
    scan("columns_argmax", "argmax", "j > n", ("f32", "i64"), with_ties, columns=True),
    scan("selected", "min", "j <= n", term="inf if j > n else x[t,j]"),
    scan("multiplied", "sum", "j >= n", term="x[t,j] * (not j < n)"),
    scan("stretched", "max", "j < 2 * n - 5"),
    scan("mirrored", "mean", "j >= N + 3 - n"),
    edge(
        "scan_of_planes",
        dict(N=300, K=9),
        "x:f32[N,K] -> y:f32[N] z:f32[N]",
        [
            "y[n] = mean(x[j,k] for j in N for k in K if j <= n)",
            "z[n] = logsumexp(x[j,k] for k in K for j in N if j <= n)",
        ],
        lambda x: (x.mean(1).cumsum(0) / torch.arange(1, len(x) + 1), x.logsumexp(1).logcumsumexp(0)),
    ),
    edge(
        "scans_of_few_lines",
        dict(T=2, N=140001),
        "x:f32[T,N] -> y:f32[T,N] z:f32[T,N] w:f32[N,T]",
        [
            "y[t,n] = sum(x[t,j] for j in N if j <= n if x[t,j] > 0)",
            "z[t,n] = logsumexp(x[t,j] for j in N if j > n)",
            "w[n,t] = max(x[t,j] for j in N if j <= n)",
        ],
        lambda x: (
            x.relu().cumsum(-1),
            F.pad(x[:, 1:], (0, 1), value=-INF).flip(-1).logcumsumexp(-1).flip(-1),
            x.cummax(-1).values.T,
        ),
    ),
    edge(
        "scans_among_reductions",
        SIZES[0],
        "x:f32[T,N] -> y:f32[T,N]",
        [
            "p[t,n] = exp(x[t,n]) / sum(exp(x[t,j]) for j in N)",
            "c[t,n] = sum(sum(p[t,l] for l in N if l <= j) for j in N if j <= n) for n in N",
            "a[t,n] = max(c[t,j] for j in N if j >= n) + sum(x[t,j] for j in N if j <= n) for n in N",
            "y[t,n] = a[t,n] - mean(a[t,j] for j in N)",
        ],
        restarted,
        small=SIZES,
    ),
    edge(
        "scans_through_intermediates",
        SIZES[0],
        "x:f32[T,N] -> y:f32[T,N] z:f32[T,N]",
        [
            "lower[n,j] = 1.0 if j <= n else 0.0 for n in N for j in N",
            "y[t,n] = sum(lower[n,j] * x[t,j] * x[t,j] for j in N)",
            "later[t,n,j] = x[t,j] if j > n else -inf for n in N",
            "z[t,n] = max(later[t,n,j] for j in N)",
        ],
        lambda x: (x.square().cumsum(-1), F.pad(x[:, 1:], (0, 1), value=-INF).flip(-1).cummax(-1).values.flip(-1)),
    ),
]
