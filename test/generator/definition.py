"""A definition under construction, and the random choices that all of its authors share."""

import json
import random
import re
from collections.abc import Sequence
from typing import Any, TypeVar

T = TypeVar("T")

HALVES = ["float16", "bfloat16"]
FLOAT8S = ["float8_e4m3fn", "float8_e5m2"]
FLOATS = ["float32", "float32", *HALVES]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]

PRIMES = [2, 3, 5, 7, 13, 17, 31, 37, 61, 97, 131, 257, 521, 1031, 4099]
TILES = [4, 8, 16, 32, 64, 128, 192, 256, 512, 1024, 2048, 4096, 8192, 32768]


def element(tensor: str, subscripts: Sequence[str]) -> str:
    return f"{tensor}[{','.join(subscripts)}]" if subscripts else tensor


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def subset(self, items: Sequence[T], probability: float) -> list[T]:
        return [item for item in items if self.chance(probability)]

    def size(self, most: int) -> int:
        """A size of the kinds that break compilers: 0, 1, a prime, a tile, or one off a tile."""
        if self.chance(0.02):
            return 0
        if most < 4 or self.chance(0.06):
            return self.randint(1, max(1, min(most, 2)))
        tile = self.choice([size for size in TILES if size <= most])
        prime = self.choice([size for size in PRIMES if size <= most])
        return self.choice([prime, tile, tile, tile - 1, tile + 1, self.randint(1, most)])

    def aligned_size(self, most: int) -> int:
        """Mostly a size whose rows TMA can copy."""
        return self.size(most) if self.chance(0.2) else 8 * self.size(most // 8)


class Definition:
    def __init__(self, name: str, dice: Dice) -> None:
        self.name = name
        self.dice = dice
        self.axes: dict[str, int | str] = {}
        self.inputs: dict[str, dict[str, Any]] = {}
        self.outputs: dict[str, dict[str, Any]] = {}
        self.compute: list[str] = []
        self.names = 0

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def add_input(self, shape: Sequence[str] | None, dtype: str, stem: str = "x") -> str:
        name = self.fresh(stem)
        self.inputs[name] = {"shape": None if shape is None else list(shape), "dtype": dtype}
        return name

    def read(self, indices: Sequence[str], dtype: str, stem: str = "x") -> str:
        """Reads a new input. Here and in `store`, an index ranges over the axis of its name in capitals."""
        return element(self.add_input([index.upper() for index in indices], dtype, stem), indices)

    def store(self, indices: Sequence[str], dtype: str, expression: str) -> str:
        """Adds an output, and returns a read of it."""
        name = self.fresh("y")
        self.outputs[name] = {"shape": [index.upper() for index in indices], "dtype": dtype}
        target = element(name, indices)
        self.compute.append(f"{target} = {expression}")
        return target

    def update_in_place(self) -> None:
        """Gives some outputs the name of an input of their shape and type."""
        for output, spec in list(self.outputs.items()):
            alike = [name for name in self.inputs if self.inputs[name] == spec and name not in self.outputs]
            if alike and self.dice.chance(0.6):
                name = self.dice.choice(alike)
                self.outputs[name] = self.outputs.pop(output)
                self.compute = [re.sub(rf"\b{output}\b", name, statement) for statement in self.compute]

    def finish(self) -> dict[str, Any]:
        self.update_in_place()
        result: dict[str, Any] = {"name": self.name, "axes": self.axes}
        if self.dice.chance(0.2):
            result["dynamic"] = self.dice.subset([axis for axis, size in self.axes.items() if type(size) is int], 0.6)
        return result | {"inputs": self.inputs, "outputs": self.outputs, "compute": self.compute}


def to_json(definition: dict[str, Any]) -> str:
    """JSON with a line for each tensor and statement."""

    def render(key: str, value: Any) -> str:
        if key == "compute":
            return "[\n" + ",\n".join(f"    {json.dumps(line)}" for line in value) + "\n  ]"
        if key in ("inputs", "outputs") and value:
            return "{\n" + ",\n".join(f'    "{name}": {json.dumps(value[name])}' for name in value) + "\n  }"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {render(key, value)}' for key, value in definition.items()) + "\n}\n"
