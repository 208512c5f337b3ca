"""Runs many random products as one definition, and judges a simulator's counts."""

import json
import math
import random
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# The subscripts of the result and of the two factors, whose order varies too.
LAYOUTS = [
    ("mn", "mk", "kn"),
    ("mn", "mk", "nk"),
    ("mn", "km", "kn"),
    ("mn", "km", "nk"),
    ("bmn", "bmk", "bkn"),
    ("bmn", "mbk", "nbk"),
    ("mbn", "bmk", "bnk"),
]


@dataclass
class Unit:
    """What a matrix intrinsic takes: the types of a, b and c, and m, n and k."""

    types: tuple[str, str, str]
    shape: tuple[int, int, int]


def read_units(target: Path) -> list[Unit]:
    matrices = json.loads(target.read_text())["matrix"]
    return [
        Unit(
            (each["a"]["type"], each["b"]["type"], each["c"]["type"]),
            (each["shape"]["m"], each["shape"]["n"], each["shape"]["k"]),
        )
        for each in (matrices if isinstance(matrices, list) else [matrices])
    ]


class Batch:
    def __init__(self) -> None:
        self.inputs: dict[str, object] = {}
        self.outputs: dict[str, object] = {}
        self.compute: list[str] = []
        self.tiles = 0

    def add(self, draw: random.Random, unit: Unit, longest: int) -> None:
        sizes = {dim: draw.randint(1, draw.choice([8, 40, longest])) for dim in "mnk"}
        sizes |= {dim: -(-sizes[dim] // 16) * 16 for dim in "mnk" if draw.random() < 0.25}
        sizes["b"] = draw.randint(2, 3)
        result, left, right = draw.choice(LAYOUTS)

        def declare(tensors: dict[str, object], stem: str, dims: str, dtype: str) -> str:
            name = f"{stem}{len(self.compute)}"
            tensors[name] = {"shape": [sizes[dim] for dim in dims], "dtype": dtype}
            return f"{name}[{','.join(dims)}]"

        factors = [declare(self.inputs, "x", left, unit.types[0]), declare(self.inputs, "w", right, unit.types[1])]
        draw.shuffle(factors)
        value = f"sum({' * '.join(factors)} for k in {sizes['k']})"
        if addend := draw.choice(["", "", "n", "m", result]):
            value += " + " + declare(self.inputs, "bias", addend, unit.types[2])
        self.compute.append(f"{declare(self.outputs, 'y', result, unit.types[2])} = {value}")
        tiles = math.prod(-(-sizes[dim] // extent) for dim, extent in zip("mnk", unit.shape, strict=True))
        self.tiles += tiles * (sizes["b"] if "b" in result else 1)

    def run(self, definition: Path, target: Path, library: Path) -> str:
        """Exits unless all is right, and gives the explanation."""
        contents = {"name": "products", "inputs": self.inputs, "outputs": self.outputs, "compute": self.compute}
        definition.write_text(json.dumps(contents, indent=1))
        command = ["kgen-run", str(definition), "--target", str(target)]
        run = subprocess.run([*command, "--intrinsics", str(library), "--json"], capture_output=True, text=True)
        if run.returncode != 0 or json.loads(run.stdout)["check"]["verdict"] != "right":
            sys.exit(f"{' '.join(command)}: exit status {run.returncode}\n{run.stderr}")

        explanation = subprocess.check_output([*command, "--explain"], text=True)
        if explanation.count("runs on the accelerator") != len(self.compute):
            sys.exit(f"some products stay on the host:\n{explanation}")

        (calls,) = map(int, re.findall(r"(\d+) matrix calls", run.stderr))
        names = "|".join(re.findall(r'"name": "(\w+)",\s*"shape"', target.read_text()))
        planned = sum(map(int, re.findall(rf"(\d+) x (?:{names})$", explanation, re.MULTILINE)))
        if calls != planned or calls > self.tiles or " 0 outside" not in run.stderr:
            sys.exit(f"{self.tiles} tiles and {planned} planned calls, but:\n{run.stderr}")
        return explanation
