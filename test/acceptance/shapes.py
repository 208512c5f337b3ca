"""Forty GEMMs of arbitrary size, to find cliffs: suite.py --cases shapes time"""

import random

from workloads import linear

draw = random.Random(0)


def extent(least):
    """Log-uniform up to 16384; half are rounded up to a multiple of 8, as many real sizes are."""
    size = round(least * (16384 / least) ** draw.random())
    return size + -size % draw.choice([1, 8])


CASES = [
    linear(f"gemm_{m}x{n}x{k}", "shapes", m, n, k)
    for m, n, k in ((extent(1), extent(64), extent(64)) for _ in range(40))
]
