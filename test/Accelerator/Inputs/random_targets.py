"""Checks random products on random targets, each with a simulator made for it.

random_targets.py FOLDER FIRST_SEED COUNT C_COMPILER [FLAGS...]
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

from products import Batch, read_units

Json = dict[str, Any]

C_TYPES = {"int8": "int8_t", "uint8": "uint8_t", "int16": "int16_t", "int32": "int32_t", "float32": "float"}
BYTES = {"int8": 1, "uint8": 1, "int16": 2, "int32": 4, "float32": 4}
TYPES = [("float32",) * 3, ("int8", "int8", "int32"), ("uint8", "int8", "int32"), ("int16", "int8", "int32")]


def draw_dma(draw: random.Random, name: str, operand: Json) -> Json:
    dma = {
        "name": name,
        "memory": operand["memory"],
        "alignment": draw.choice([1, 1, 4, 16, 64]),
        "rows": draw.choice([1, 2, 3, 4, 8, 16, 100]),
        "columns": draw.choice([1, 2, 4, 5, 8, 16, 32, 100]),
        "valid_extents": draw.random() < 0.7,
    }
    if draw.random() < 0.7:
        dma |= {"type": operand["type"], "transposes": draw.random() < 0.2}
    if name.startswith("load"):
        dma["fill"] = dma["valid_extents"] and draw.random() < 0.5
    return dma


def draw_target(draw: random.Random) -> Json:
    operands = {
        role: {"type": dtype, "memory": f"m{draw.randrange(3)}", "transposed": draw.random() < 0.25}
        for role, dtype in zip("abc", draw.choice(TYPES), strict=True)
    }
    start = draw.choice(["flag", "clear", "load"])
    loaded = [*"ab", *"c" * (start == "load"), *draw.choices("abc", k=draw.randrange(3))]
    target = {
        "name": "drawn",
        "memories": {
            f"m{n}": {
                "bytes": draw.choice([512, 2048, 32768]),
                "base": n << 15,
                "alignment": draw.choice([1, 1, 4, 16]),
            }
            for n in range(3)
        },
        "matrix": {
            "name": "multiply",
            "shape": {dim: draw.choice([1, 2, 3, 4, 8, 16, 32]) for dim in "mnk"},
            **operands,
            "start": start,
            "strides": draw.random() < 0.5,
        },
        "load": [draw_dma(draw, f"load{n}", operands[role]) for n, role in enumerate(loaded)],
        "store": [draw_dma(draw, f"store{n}", operands["c"]) for n in range(draw.randint(1, 2))],
        "map": "on_map",
        "unmap": "on_unmap",
    }
    if start == "clear" or draw.random() < 0.5:
        target["clear"] = {"name": "zero", "memory": ["m0", "m1", "m2"]}
    return target


def write_dma(dma: Json, is_load: bool) -> str:
    parameters = ["int64_t at, int64_t stride", "char *host, int64_t host_stride"][:: 1 if is_load else -1]
    declarations = ""
    for is_given, names, values in [
        (dma["valid_extents"], ("rows", "columns"), (dma["rows"], dma["columns"])),
        (dma.get("fill"), ("valid_rows", "valid_columns"), ("rows", "columns")),
    ]:
        for name, value in zip(names, values, strict=True):
            parameters += [f"int64_t {name}"] if is_given else []
            declarations += "" if is_given else f"int64_t {name} = {value}; "
    size = BYTES[dma["type"]] if "type" in dma else 1
    lines, across, row, column = (
        ("columns", "rows", "c", "r") if dma.get("transposes") else ("rows", "columns", "r", "c")
    )
    on_chip, on_host = f"at + {row} * stride + {column} * {size}", f"host + r * host_stride + c * {size}"
    load = f'write_chip({on_chip}, r < valid_rows && c < valid_columns ? {on_host} : "\\0\\0\\0", {size})'
    # A store of a fixed shape may carry along what nothing has written.
    store = (
        f"read_chip({on_host}, {on_chip}, {size})"
        if dma["valid_extents"]
        else f"memcpy({on_host}, chip + {on_chip}, {size})"
    )
    return f"""void {dma["name"]}({", ".join(parameters)}) {{
  {declarations}
  REQUIRE(rows <= {dma["rows"]} && columns <= {dma["columns"]} && valid_rows <= rows && valid_columns <= columns);
  check_chip({dma["memory"]}, at, stride, {lines}, {across} * {size});
  check_host(host, host_stride, valid_rows, valid_columns * {size}, {dma["alignment"]});
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t c = 0; c < columns; ++c)
      {load if is_load else store};
}}"""


def write_matrix(matrix: Json) -> str:
    shape, parameters, checks, place = matrix["shape"], ["c", "a", "b"], "", {}
    for role, dims in [("c", "mn"), ("a", "mk"), ("b", "kn")]:
        rows, columns = reversed(dims) if matrix[role]["transposed"] else iter(dims)
        size = BYTES[matrix[role]["type"]]
        stride = f"{role}_stride" if matrix["strides"] else shape[columns] * size
        parameters += [f"{role}_stride"] if matrix["strides"] else []
        checks += f"check_chip({matrix[role]['memory']}, {role}, {stride}, {shape[rows]}, {shape[columns] * size});\n"
        place[role] = f"{role} + {rows} * {stride} + {columns} * {size}, {size}"
    has_flag = matrix["start"] == "flag"
    a, b, c = (C_TYPES[matrix[role]["type"]] for role in "abc")
    return f"""void multiply({", ".join(f"int64_t {name}" for name in parameters + ["accumulate"] * has_flag)}) {{
  {checks}
  for (int m = 0; m < {shape["m"]}; ++m)
    for (int n = 0; n < {shape["n"]}; ++n) {{
      {a} x; {b} w; {c} sum = 0;
      if ({"accumulate" if has_flag else 1})
        read_chip(&sum, {place["c"]});
      for (int k = 0; k < {shape["k"]}; ++k) {{
        read_chip(&x, {place["a"]});
        read_chip(&w, {place["b"]});
        sum += x * w;
      }}
      write_chip({place["c"].replace(",", ", &sum,")});
    }}
  ++counts.matrix;
}}"""


def write_simulator(target: Json) -> str:
    memories = target["memories"]
    return "\n".join(
        [
            '#include "simulator.h"',
            *(
                f"#define {name} (Memory){{{m['base']}, {m['bytes']}, {m['alignment']}}}"
                for name, m in memories.items()
            ),
            "void on_map(void *host, int64_t bytes) { map_tensor(host, bytes); }",
            "void on_unmap(void *host, int64_t bytes) { unmap_tensor(host); }",
            "void zero(int64_t at, int64_t bytes) {",
            "  check_chip(at >> 15 == 0 ? m0 : at >> 15 == 1 ? m1 : m2, at, bytes, 1, bytes);",
            '  while (bytes--) write_chip(at++, "", 1);',
            "}",
            write_matrix(target["matrix"]),
            *(write_dma(dma, key == "load") for key in ("load", "store") for dma in target[key]),
        ]
    )


def main() -> None:
    folder, first, count, compiler = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
    folder.mkdir(exist_ok=True)
    path, source, library = folder / "target.json", folder / "simulator.c", folder / "simulator.so"
    for seed in range(first, first + count):
        print(f"seed {seed}", flush=True)
        draw = random.Random(seed)
        # Most draws have parts that do not fit together, and must be refused.
        status = 2
        while status == 2:
            target = draw_target(draw)
            path.write_text(json.dumps(target, indent=1))
            status = subprocess.run(["kgen-opt", "--target", path], input=b"", capture_output=True).returncode
        source.write_text(write_simulator(target))
        subprocess.run([*compiler, "-w", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
        batch = Batch()
        for _ in range(4):
            batch.add(draw, read_units(path)[0], longest=70)
        batch.run(folder / "products.json", path, library)
    print(f"{count} targets are right")


if __name__ == "__main__":
    main()
