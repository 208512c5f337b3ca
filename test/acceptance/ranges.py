"""Reductions over `range(a, b)`, against Python's own. Checked, never timed."""

import itertools
import math

import torch
import torch.nn.functional as F
from case import constant
from edges import INF, NAN, edge

# An empty range, an inverted one, and one that ends where its tensor does.
STARTS = [0, 7, 7, 300, 170, 171, 700]
SEQUENCES = [0, 130, 131, 131, 400]
PAGE = 16
# Odd ids are gaps, and one id comes back.
HOLDERS = torch.tensor([0, 1, 2, 3, 4, 0, 6, 7]).repeat_interleave(torch.tensor([200, 9, 300, 70, 1, 20, 490, 10]))
OVERHANG = "range(first[b], last[b])"


def softmax_over(keys, tokens):
    """Attention to the range `tokens`, whose keys and values have the subscripts `keys`."""
    return [
        f"s[t,h,j] = sum(q[t,h,d] * k{keys} for d in D) / 8 for j in L",
        f"p[t,h,j] = exp(s[t,h,j] - max(s[t,h,j] for j in {tokens}))",
        f"o[t,h,d] = sum(p[t,h,j] * v{keys} for j in {tokens}) / sum(p[t,h,j] for j in {tokens})",
    ]


def attend(q, k, v):
    return torch.einsum("hj,jhd->hd", (torch.einsum("hd,jhd->hj", q, k) / 8).softmax(-1), v)


def packed(q, k, v, start, owner):
    return torch.stack([attend(q[t], k[start[b] : t + 1], v[start[b] : t + 1]) for t, b in enumerate(owner)])


def paged(q, k, v, table, length):
    return torch.stack(
        [attend(row, *(x[pages].flatten(0, 1)[:n] for x in (k, v))) for row, pages, n in zip(q, table, length)]
    )


def garbage_at_start(x, _):
    return x.index_fill(0, torch.tensor([0]), NAN)


def garbage_in_gaps(x, _):
    return x.where((HOLDERS % 2 == 0)[:, None, None], NAN)


def page_table(lengths):
    def make(noise, _):
        pages = 1 + torch.randperm(noise.numel()).view(noise.shape)
        return pages * (PAGE * torch.arange(noise.shape[1]) < torch.tensor(lengths)[:, None])

    return make


def segments(x, start):
    return [x[a:b] for a, b in itertools.pairwise(start)]


def listed(name, term, expected, result="f32"):
    """`expected` gives element `n` from `x`, which reads 0 outside, and the bounds `a` and `b`."""

    def reference(x, a, b):
        values = x.tolist()
        read = dict(enumerate(values))
        elements = [expected(lambda j: read.get(j, 0), n, *ends) for n, ends in enumerate(zip(a.tolist(), b.tolist()))]
        return torch.tensor(elements, dtype=torch.float64)

    def bounds(noise, sizes):
        return torch.randint(-sizes["N"] // 4, sizes["N"] * 5 // 4, noise.shape)

    signature = f"x:f32[N] a:i32[N] b:i64[N] -> y:{result}[N]"
    return edge(f"range_{name}", dict(N=150), signature, [f"y[n] = {term}"], reference, dict(a=bounds, b=bounds))


def evaluate(term, x, j):
    return eval(term, dict(x={j: x(j)}, j=j))


def with_zeros(x, first, last):
    return F.pad(x, (0, 0, 100, 100))[first + 100 : last + 100]


def position(terms):
    return max(range(len(terms)), key=terms.__getitem__, default=-1)


CASES = [
    edge(
        "segment_statistics",
        dict(B=6, E="B + 1", T=700, D=40),
        "x:f32[T,D] start:i32[E] -> total:f32[B,D] average:f32[B,D] at:i64[B,D]",
        [
            f"{name}[b,d] = {combiner}(x[j,d] for j in range(start[b], start[b+1]))"
            for name, combiner in dict(total="sum", average="mean", at="argmax").items()
        ],
        lambda x, start: (
            torch.stack([part.sum(0) for part in segments(x, start)]),
            torch.stack([part.mean(0) for part in segments(x, start)]),
            torch.stack([part.argmax(0) if len(part) else torch.full(x.shape[1:], -1) for part in segments(x, start)]),
        ),
        {"start": constant(STARTS)},
        small=[{}, dict(D=1)],
    ),
    edge(
        "packed_attention",
        dict(L=400, H=2, D=64, E=len(SEQUENCES)),
        "q:bf16[L,H,D] k:bf16[L,H,D] v:bf16[L,H,D] start:i32[E] owner:i32[L] -> o:bf16[L,H,D]",
        softmax_over("[j,h,d]", "range(start[owner[t]], t + 1)"),
        packed,
        {
            "start": constant(SEQUENCES),
            "owner": lambda *_: torch.repeat_interleave(torch.tensor(SEQUENCES).diff()),
        },
    ),
    edge(
        "attention_to_packed_keys",
        dict(B=3, S=70, L=400, D=64, E="B + 1"),
        "q:bf16[B,S,D] k:bf16[L,D] v:bf16[L,D] start:i32[E] -> o:bf16[B,S,D]",
        [
            "s[b,i,j] = sum(q[b,i,d] * k[j,d] for d in D) / 8",
            "z[b,i] = logsumexp(s[b,i,j] for j in range(start[b], start[b+1]))",
            "o[b,i,d] = sum(exp(s[b,i,j] - z[b,i]) * v[j,d] for j in range(start[b], start[b+1]))",
        ],
        lambda q, k, v, start: torch.stack(
            [(rows @ ks.T / 8).softmax(-1) @ vs for rows, ks, vs in zip(q, segments(k, start), segments(v, start))]
        ),
        {"k": garbage_at_start, "v": garbage_at_start, "start": constant([1, 130, 131, 390])},
    ),
    edge(
        "paged_attention",
        dict(T=3, H=4, D=64, M=20, P=PAGE, C="T * M + 1", L="M * P"),
        "q:bf16[T,H,D] k:bf16[C,P,H,D] v:bf16[C,P,H,D] table:i32[T,M] length:i32[T] -> o:bf16[T,H,D]",
        softmax_over("[table[t,j//P],j%P,h,d]", "range(length[t])"),
        paged,
        {
            "k": garbage_at_start,
            "v": garbage_at_start,
            "table": page_table([1, 320, 131]),
            "length": constant([1, 320, 131]),
        },
    ),
    listed("of_prefixes", "sum(x[j] for j in range(n))", lambda x, n, *_: sum(map(x, range(n)))),
    listed(
        "of_fixed_length",
        "argmax(pad(x[j], 0) for j in range(n - 2, n + 3))",
        lambda x, n, *_: position([x(j) for j in range(n - 2, n + 3)]),
        "i64",
    ),
    listed(
        "beyond_both_ends",
        "mean(x[j] + j for j in range(n // 2 - 9, 2 * n + 1))",
        lambda x, n, *_: sum(x(j) + j for j in range(n // 2 - 9, 2 * n + 1)) / (2 * n + 10 - n // 2),
    ),
    listed(
        "of_a_suffix",
        "argmax(x[j] * k for j in range(n + 1, N) for k in range(-1, 2))",
        lambda x, n, *_: position([x(j) * k for j in range(n + 1, 150) for k in range(-1, 2)]),
        "i64",
    ),
    listed(
        "from_an_offset",
        "argmax(x[a[n] + j] for j in range(1, b[n] - a[n]))",
        lambda x, n, a, b: position([x(a + j) for j in range(1, b - a)]),
        "i64",
    ),
    listed(
        "that_is_capped",
        "prod(1 + 1 / (j + 99) for j in range(max(a[n] - 70, -50), min(b[n], 100)))",
        lambda x, n, a, b: math.prod(1 + 1 / (j + 99) for j in range(max(a - 70, -50), min(b, 100))),
    ),
    listed(
        "inside_a_range",
        "max(x[k] - x[j] for j in range(a[n], b[n]) for k in range(j, b[n]))",
        lambda x, n, a, b: max((x(k) - x(j) for j in range(a, b) for k in range(j, b)), default=-INF),
    ),
    listed(
        "far_past_its_tensor",
        "max(x[j] - 9 for j in range(a[n] + 200, b[n] + 9223372036854775000))",
        lambda *_: -9,
    ),
    *(
        listed(
            f"past_both_ends_{name}",
            f"{name}({term} for j in range(a[n], b[n]))",
            lambda x, n, a, b, term=term, combine=combine: combine([evaluate(term, x, j) for j in range(a, b)]),
            result,
        )
        for name, term, combine, result in [
            ("sum", "x[j] + 1", sum, "f32"),
            ("mean", "x[j] + 2", lambda terms: sum(terms) / len(terms) if terms else NAN, "f32"),
            ("prod", "x[j] / 99 - 1.01", math.prod, "f32"),
            ("max", "-abs(x[j])", lambda terms: max(terms, default=-INF), "f32"),
            ("min", "abs(x[j])", lambda terms: min(terms, default=INF), "f32"),
            ("any", "x[j] == 0", any, "bool"),
            ("all", "x[j] != 0", all, "bool"),
            ("logsumexp", "x[j]", lambda terms: math.log(sum(map(math.exp, terms))) if terms else -INF, "f32"),
            ("argmax", "-abs(x[j])", position, "i64"),
        ]
    ),
    listed(
        "past_a_border",
        "sum(pad(x[j], 3) for j in range(a[n], b[n]) if j <= n + 9 if a[n] != 7)",
        lambda x, n, a, b: sum(x(j) if 0 <= j < 150 else 3 for j in range(a, b) if j <= n + 9 and a != 7),
    ),
    listed(
        "that_reads_nothing",
        "sum(j * k for j in range(a[n], b[n]) for k in 9 if j % 3)",
        lambda x, n, a, b: sum(j * 36 for j in range(a, b) if j % 3),
        "i64",
    ),
    listed(
        "around_a_reduction",
        "mean(max(x[j + k] for k in 3) for j in range(a[n], a[n] + abs(b[n]) + 1))",
        lambda x, n, a, b: sum(max(x(j), x(j + 1), x(j + 2)) for j in range(a, a + abs(b) + 1)) / (abs(b) + 1),
    ),
    listed(
        "up_to_a_reduction",
        "sum(x[j] + j for j in range(sum(1 for k in range(a[n], b[n]) if x[k] >= 0)))",
        lambda x, n, a, b: sum(x(j) + j for j in range(sum(x(k) >= 0 for k in range(a, b)))),
    ),
    listed("with_a_false_filter", "sum(j for j in range(a[n], b[n]) if N < 9)", lambda *_: 0, "i64"),
    edge(
        "attention_past_its_keys",
        dict(B=4, S=70, L=200, D=64),
        "q:bf16[B,S,D] k:bf16[L,D] v:bf16[L,D] first:i32[B] last:i32[B] -> o:bf16[B,S,D]",
        [
            "s[b,i,j] = sum(q[b,i,d] * k[j,d] for d in D) / 8",
            f"m[b,i] = max(s[b,i,j] for j in {OVERHANG})",
            f"total[b,i] = sum(exp(s[b,i,j] - m[b,i]) for j in {OVERHANG})",
            f"o[b,i,d] = sum(exp(s[b,i,j] - m[b,i]) / total[b,i] * v[j,d] for j in {OVERHANG})",
        ],
        lambda q, k, v, first, last: torch.stack(
            [(rows @ with_zeros(k, a, b).T / 8).softmax(-1) @ with_zeros(v, a, b) for rows, a, b in zip(q, first, last)]
        ),
        {"first": constant([-40, 10, 150, 210]), "last": constant([30, 190, 290, 230])},
    ),
    # Large enough for kernels that find each row's bounds. Some keys belong to no row, and hold garbage.
    edge(
        "attention_between_gaps",
        dict(L=1100, H=2, D=64),
        "q:bf16[L,H,D] k:bf16[L,H,D] v:bf16[L,H,D] asks:i32[L] holds:i32[L] -> o:bf16[L,H,D]",
        softmax_over("[j,h,d]", "L if holds[j] == asks[t]"),
        lambda q, k, v, asks, holds: torch.stack(
            [attend(row, k[holds == key], v[holds == key]) for row, key in zip(q, asks)]
        ),
        {
            "k": garbage_in_gaps,
            "v": garbage_in_gaps,
            "asks": lambda *_: torch.arange(1100) // 300 * 2,
            "holds": lambda *_: HOLDERS,
        },
    ),
    edge(
        "reductions_by_id",
        dict(B=128, T=1100, D=128),
        "x:f32[T,D] holds:i32[T] -> y:f32[B,D]",
        ["y[b,d] = max(x[j,d] for j in T if holds[j] < b - 99) + sum(x[j,d] for j in T if holds[j] >= b)"],
        lambda x, holds: torch.stack(
            [x.where((holds < b - 99)[:, None], -INF).amax(0) + x[holds >= b].sum(0) for b in range(128)]
        ),
        {"holds": lambda *_: HOLDERS},
    ),
]
