"""Random schedules, drawn from what `--emit linalg` shows of each kernel."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from definition import Dice

# The most elements, with padding and repeats, that a schedule may make the emulator visit for one value.
MOST_VISITS = 4_000_000
# A term costs it this much less in wgmma than in a thread.
WGMMA_DISCOUNT = 32

Dims = tuple[str, ...]
Sizes = dict[str, int]


@dataclass
class Kernel:
    sizes: Sizes
    """The size of each dimension."""
    shapes: list[Dims]
    """The dimensions of each value."""
    products: list[tuple[Dims, ...]]
    """The dimensions of each contraction's two operands and result."""

    written: set[str]
    """The dimensions of the outputs."""
    reduced: set[str]
    """The dimensions that some reduction removes."""
    operand_bits: int
    """The width of the narrowest operand of a contraction."""
    steps: list[str] = field(default_factory=list)
    """The steps that have made the kernel what it is."""

    def count_visits(self, tile: Sizes, held: Sizes) -> int:
        """The elements of its largest value that a thread visits, if each work item computes all that it needs."""
        tiles = {dim: math.ceil(size / tile.get(dim, 1)) for dim, size in self.sizes.items()}
        return max(
            math.prod(tiles[dim] for dim in self.written.union(shape)) * math.prod(held.get(dim, 1) for dim in shape)
            for shape in [(), *self.shapes, *(tuple({*lhs, *rhs}) for lhs, rhs, _ in self.products)]
        )

    def count_most(self, sizes: Sizes) -> int:
        return max((math.prod(sizes[dim] for dim in shape) for shape in self.shapes), default=1)


def find_dims(text: str) -> list[Dims]:
    return [tuple(re.findall(r"\w+", names)) for names in re.findall(r"#kgen\.over<([^>]*)>", text)]


def parse_kernels(linalg: str) -> dict[str, Kernel]:
    kernels = {}
    for text in linalg.split("kgen.kernel @")[1:]:
        iotas = re.findall(r"kgen\.iota (?:size \S+ hint (\d+) )?(?:{.*} )?: tensor<(\d+|\?)xi64, \S+<(\w+)>", text)
        sizes = {dim: int(hint or size) for hint, size, dim in iotas}
        products = [tuple(find_dims(line)[:3]) for line in text.splitlines() if "linalg.contract" in line]
        writes = [{dim for dims in find_dims(line) for dim in dims} for line in re.findall(r"kgen\.write.*", text)]
        shapes = find_dims(text) + [tuple(sorted(dims)) for dims in writes]
        reductions = [find_dims(line) for line in text.splitlines() if '"reduction"' in line]
        reduced = {dim for dims in [*reductions, *products] for dim in dims[0] if dim not in dims[-1]}
        operands = " ".join(re.findall(r"linalg\.contract.* ins\((.*)\) outs", text))
        bits = 8 if re.search(r"x(f8|i8|i16)", operands) else 16 if "f16" in operands else 32
        kernels[text[: text.index("(")]] = Kernel(sizes, shapes, products, set().union(*writes), reduced, bits)
    return kernels


def format_sizes(sizes: Sizes) -> str:
    return "[" + ", ".join(f"{dim} = {size}" for dim, size in sizes.items() if size > 1) + "]"


def tile_step(dice: Dice, kernel: Kernel, tile: Sizes) -> str:
    step = f"tile %kernel {format_sizes(tile)}"
    # Each work item along one of these would repeat a reduction.
    costly = [dim for dim in kernel.written & kernel.reduced if kernel.sizes[dim] > 8 * tile.get(dim, 1)]
    if serial := sorted({*costly, *dice.subset(list(tile), 0.12)}):
        step += f" serial {json.dumps(serial)}"
    align = {dim: math.gcd(tile[dim], dice.choice([2, 4, 8, 16])) for dim in dice.subset(list(tile), 0.08)}
    return step + (f" align {format_sizes(align)}" if math.prod(align.values()) > 1 else "")


def draw_cpu_steps(dice: Dice, kernel: Kernel) -> list[str]:
    tile = dict.fromkeys(kernel.sizes, 1)
    for dim in dice.shuffled(list(tile)):
        size = dice.choice([1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 32, 64, max(kernel.sizes[dim], 1)])
        wider = tile | {dim: size}
        terms = [math.prod(wider[each] for each in {*lhs, *rhs}) for lhs, rhs, _ in kernel.products]
        if max([kernel.count_most(wider), *terms]) <= 256:
            tile[dim] = size
    return [tile_step(dice, kernel, tile)]


def draw_thread_steps(dice: Dice, kernel: Kernel, cluster: int) -> list[str]:
    threads, vectors, held = (dict.fromkeys(dice.shuffled(list(kernel.sizes)), 1) for _ in range(3))
    spare = dice.choice([32, 64, 128, 128, 256, 256, 1024])
    for dim in threads:
        useful = [count for count in (1, 2, 4, 8, 16, 32, 64, 256, 1024) if count <= min(spare, 2 * kernel.sizes[dim])]
        threads[dim] = dice.choice(useful + useful[-2:]) if useful else 1
        if cluster > 1:
            threads[dim] = cluster * dice.choice([32, 64]) if dim == max(threads, key=kernel.sizes.__getitem__) else 1
        spare //= threads[dim]
        vector, repeats = dice.choice([1, 1, 2, 3, 4, 4, 8, 16]), dice.choice([1, 1, 1, 2, 3, 4, 5])
        if kernel.count_most(held | {dim: vector * repeats}) <= 48:
            vectors[dim], held[dim] = vector, vector * repeats
    tile = {dim: threads[dim] * held[dim] for dim in threads}
    if kernel.count_visits(tile, held) * max(32, math.prod(threads.values())) > MOST_VISITS:
        return []
    spread = f"distribute %kernel threads {format_sizes(threads)} vectors {format_sizes(vectors)}"
    steps = [tile_step(dice, kernel, tile), spread + (f" cluster {cluster}" if cluster > 1 else "")]
    walked = [dim for dim, size in tile.items() if 1 < size <= 16 and size < kernel.sizes[dim]]
    if walked and cluster == 1 and dice.chance(0.5):
        dim = dice.choice(walked)
        steps.append(f'stage %kernel "{dim}" depth {tile[dim] * dice.choice([1, 2, 3, 4])}')
    return steps


def draw_tensor_core_steps(dice: Dice, kernel: Kernel) -> list[str]:
    def pick(dims: list[str]) -> str:
        return max(dims, key=lambda dim: (kernel.sizes[dim] + 1) * dice.uniform(0.3, 1))

    def is_rows(dim: str) -> bool:
        return all((dim in lhs) != (dim in rhs) and dim in result for lhs, rhs, result in kernel.products)

    candidates = list(filter(is_rows, kernel.sizes))
    # Splitting floats may take a product, and its dimensions, out of the kernel.
    if not candidates or (kernel.operand_bits == 32 and len(kernel.products) > 1):
        return []
    rows = pick(candidates)
    warpgroups = dice.choice([1, 2, 2, 2, 3])
    ping_pong = warpgroups == 2 and dice.chance(0.4)
    tile = {rows: 64 * dice.choice([1, 1, 2]) * (1 if ping_pong else warpgroups)}
    for lhs, rhs, result in kernel.products:
        own, other = (lhs, rhs) if rows in lhs else (rhs, lhs)
        columns, summed = [dim for dim in other if dim not in own], [dim for dim in other if dim not in result]
        if not columns or not summed:
            return []
        if not any(dim in tile for dim in summed):
            depths = [16, 48, 64, 64, 64, 64, 64, 128, 128] if kernel.operand_bits > 8 else [32, 128, 128, 128, 256]
            tile[pick(summed)] = dice.choice(depths)
        if not any(dim in tile for dim in columns):
            sizes = [16, 48, 64, 64, 64, 80, 128, 128, 128, 176, 192, 256]
            tile[pick(columns)] = dice.choice(sizes + ([8, 24, 72] if len(kernel.products) == 1 else []))
    if kernel.count_visits(tile, tile) > MOST_VISITS * WGMMA_DISCOUNT:
        return []
    stages = f" stages {dice.randint(1, 5)}" if dice.chance(0.6) else ""
    choices = f'rows "{rows}" warpgroups {warpgroups}{stages}{" ping_pong" if ping_pong else ""}'
    choices += " direct" if dice.chance(0.15) and kernel.operand_bits == 16 else ""
    steps = ["split_floats %kernel"] if kernel.operand_bits == 32 else []
    if len(kernel.products) == 1 and dice.chance(0.2):
        steps.append(f"precompute %kernel {dice.randrange(2)}")
    steps += [tile_step(dice, kernel, tile), f"use_tensor_cores %kernel {choices}"]
    return steps + ([f"promote %kernel every {dice.choice([64, 128, 128, 384])}"] if dice.chance(0.3) else [])


def draw_warp_product_steps(dice: Dice, kernel: Kernel, cluster: int) -> list[str]:
    own, other = dice.shuffled(kernel.products[0][:2])
    summed = [dim for dim in own if dim not in kernel.products[0][2]]
    roles = [[dim for dim in own if dim not in other], [dim for dim in other if dim not in own], summed]
    if not all(roles):
        return []
    rows, columns, terms = (max(dims, key=kernel.sizes.__getitem__) for dims in roles)
    warps = {rows: dice.choice([1, 1, 2]), terms: cluster * dice.choice([1, 2, 4])}
    vectors = {rows: dice.choice([2, 2, 2, 8]), terms: dice.choice([4, 8, 8, 16, 32])}
    tile = {columns: dice.choice([8, 16, 24]), rows: 8 * warps[rows] * vectors[rows]}
    tile[terms] = 4 * warps[terms] * vectors[terms]
    tile[dice.choice([rows, terms])] *= dice.choice([1, 2, 3]) if math.prod(vectors.values()) < 64 else 1
    if kernel.count_visits(tile, tile) > MOST_VISITS:
        return []
    step = f'multiply_in_warps %kernel rows "{rows}" warps {format_sizes(warps)} vectors {format_sizes(vectors)}'
    return [tile_step(dice, kernel, tile), f"{step} cluster {cluster}{' read_once' if dice.chance(0.5) else ''}"]


def draw_work_step(dice: Dice, kernel: Kernel, has_clusters: bool) -> str:
    step = "assign_work %kernel"
    if dice.chance(0.7):
        step += f" blocks {dice.choice([1, 2, 3, 4, 7, 132])}"
    if kernel.sizes and dice.chance(0.7):
        step += f' along "{dice.choice(list(kernel.sizes))}"'
        step += f" band {dice.choice([2, 3, 8])}" if dice.chance(0.4) else ""
        step += f" cluster {dice.choice([2, 2, 2, 3, 4, 8])}" if has_clusters and dice.chance(0.4) else ""
        step += " descending" if dice.chance(0.3) else ""
    return step


def draw_steps(dice: Dice, kernel: Kernel, target: str) -> list[str]:
    """A kernel's steps, or none to leave it to the heuristic."""
    has_clusters = target == "sm_90a"
    if target == "cpu":
        steps = draw_cpu_steps(dice, kernel)
    elif kernel.products and dice.chance(0.25):
        cluster = dice.choice([1, 1, 2, 4]) if has_clusters else 1
        steps = draw_warp_product_steps(dice, kernel, cluster)
        has_clusters &= cluster == 1
    elif target == "sm_90a" and kernel.products and dice.chance(0.85 if kernel.operand_bits < 32 else 0.5):
        steps = draw_tensor_core_steps(dice, kernel)
    else:
        cluster = dice.choice([2, 4, 8]) if has_clusters and kernel.sizes and dice.chance(0.15) else 1
        steps = next(filter(None, (draw_thread_steps(dice, kernel, cluster) for _ in range(8))), [])
        has_clusters &= cluster == 1
    if steps and dice.chance(0.7):
        steps.append(draw_work_step(dice, kernel, has_clusters))
    return steps


def format_schedule(steps: dict[str, list[str]]) -> str:
    lines = ["module attributes {kgen.version = 1, transform.with_named_sequence} {"]
    for name, own in steps.items():
        lines.append(f"  transform.named_sequence @{name}(%kernel: !transform.any_op {{transform.readonly}}) {{")
        lines += [f"    transform.kgen.{step}" for step in own]
        lines += ["    transform.yield", "  }"]
    return "\n".join([*lines, "}\n"])


def draw_split(dice: Dice, name: str, kernel: Kernel, emit_tiled: Callable[[str], str]) -> dict[str, Kernel]:
    """The two kernels that a split leaves, or none if the dimension drawn cannot be split."""
    dim = dice.choice([*kernel.sizes, *(dim for dim in kernel.sizes if dim not in kernel.written)])
    ways, multiple = dice.choice([1, 2, 3, 4, 7, 32]), dice.choice([1, 1, 3, 8, 64, 64])
    step = f'split %kernel "{dim}" ways {ways} multiple {multiple}'
    tiled = parse_kernels(emit_tiled(format_schedule({name: [step, "tile %kernel []"]})))
    if not tiled:
        return {}

    def resize(own: Kernel, sizes: Sizes) -> Kernel:
        return replace(own, sizes={dim: sizes[dim] for shape in own.shapes for dim in shape})

    # The new dimension is `part`, with a number if that name is taken.
    new = {dim for own in tiled.values() for shape in own.shapes for dim in shape} - kernel.sizes.keys()
    sizes = kernel.sizes | dict.fromkeys(new, ways)
    parts = resize(tiled[name], sizes | {dim: math.ceil(sizes[dim] / (ways * multiple)) * multiple})
    return {name: replace(parts, steps=[step]), f"{name}_merge": resize(tiled[f"{name}_merge"], sizes)}


def draw_merge(dice: Dice, name: str, kernel: Kernel, emit_tiled: Callable[[str], str]) -> Kernel:
    """The kernel after a merge, or as it is if the dimensions drawn cannot be merged."""
    side = dice.choice([kernel.written, kernel.written, kernel.reduced])
    dims = dice.subset([dim for dim in kernel.sizes if dim in side], 0.7)
    if not dims:
        return kernel
    dims = dice.shuffled(dims) if dice.chance(0.15) else dims
    before, after = dice.choice([0, 0, 0, 1]), dice.choice([0, 0, 1, 2, 3])
    step = f"merge %kernel {json.dumps(dims)} before {before} after {after}"
    tiled = parse_kernels(emit_tiled(format_schedule({name: [step, "tile %kernel []"]})))
    if not tiled:
        return kernel
    size = math.prod(kernel.sizes[dim] for dim in dims[:-1]) * (before + kernel.sizes[dims[-1]] + after)
    sizes = kernel.sizes | {"".join(dims): size}
    return replace(tiled[name], sizes={dim: sizes[dim] for shape in tiled[name].shapes for dim in shape}, steps=[step])


def draw_schedule(dice: Dice, kernels: dict[str, Kernel], target: str, emit_tiled: Callable[[str], str]) -> str | None:
    steps = {}
    for whole, kernel in kernels.items():
        pieces = draw_split(dice, whole, kernel, emit_tiled) if kernel.sizes and dice.chance(0.25) else {}
        if not pieces and dice.chance(0.3):
            pieces = {whole: draw_merge(dice, whole, kernel, emit_tiled)}
        for name, piece in (pieces or {whole: kernel}).items():
            if not (own := draw_steps(dice, piece, target)):
                break
            steps[name] = piece.steps + own
    return format_schedule(steps) if steps else None
