"""Checks 200 random products on a target, whose DMA must reach every one."""

import random
import sys
from pathlib import Path

from products import Batch, read_units

BATCHES, PRODUCTS = 5, 40

target, library, scratch = map(Path, sys.argv[1:])
draw = random.Random(784)
units = read_units(target)
for _ in range(BATCHES):
    batch = Batch()
    for position in range(PRODUCTS):
        batch.add(draw, units[position % len(units)], longest=150)
    if "no direct DMA" in (explanation := batch.run(scratch, target, library)):
        sys.exit(explanation)
print(f"{BATCHES * PRODUCTS} products are right")
