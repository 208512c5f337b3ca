"""Runs a shell command on each operator that a lit test spells out.

    OPERATOR: total(x: f32[T,100], eps: f32) -> y: f32[T]
    DYNAMIC: T = 4
    COMPUTE: y[t] = sum(x[t,n] for n in 100) + eps
    SCHEDULE: tile [n = 64]; distribute threads [n = 32] vectors [n = 2]

The command finds the definition in op.json. It runs once for each SCHEDULE, whose
steps it finds in schedule.mlir, or just once if there is none. Each run's output,
errors included, follows a line such as "== total".
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def declare(tensors: str) -> dict[str, object]:
    return {
        name: {"dtype": dtype, "shape": read_shape(shape) if shape else None}
        for name, dtype, shape in re.findall(r"(\w+): (\w+)(\[.*?\])?", tensors)
    }


def read_shape(text: str) -> list[int | str]:
    return [int(size) if size.isdigit() else size for size in re.findall(r"\w+", text)]


def find_lines(keyword: str, case: str) -> list[str]:
    return re.findall(rf"^{keyword}: (.*)", case, re.MULTILINE)


def make_definition(name: str, case: str) -> str:
    inputs, outputs = case.splitlines()[0].split("->")
    axes = dict(line.split(" = ") for line in find_lines("DYNAMIC", case))
    definition = {
        "name": name,
        "axes": {axis: int(size) for axis, size in axes.items()},
        "dynamic": list(axes),
        "inputs": declare(inputs),
        "outputs": declare(outputs),
        "compute": find_lines("COMPUTE", case),
    }
    return json.dumps(definition, indent=1)


def make_schedule(name: str, steps: str) -> str:
    body = re.sub(r"(\w+)([^;]*);? ?", r"transform.kgen.\1 %kernel\2\n", steps)
    return (
        "module attributes {kgen.version = 1, transform.with_named_sequence} {\n"
        f"transform.named_sequence @{name}_0(%kernel: !transform.any_op {{transform.readonly}}) {{\n"
        f"{body}transform.yield\n}}\n}}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("test", type=Path)
    parser.add_argument("command")
    parser.add_argument("--status", type=int, default=0, help="what each run must exit with")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.test.read_text().split("\nOPERATOR: ")[1:]:
            name = case.partition("(")[0]
            Path(scratch, "op.json").write_text(make_definition(name, case))
            for steps in find_lines("SCHEDULE", case) or [""]:
                Path(scratch, "schedule.mlir").write_text(make_schedule(name, steps))
                shell = ["bash", "-o", "pipefail", "-c", arguments.command]
                run = subprocess.run(shell, cwd=scratch, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                print(f"== {name}\n{run.stdout}")
                if run.returncode != arguments.status:
                    sys.exit(f"{name} {steps}: exit status {run.returncode}\n{run.stdout}")


if __name__ == "__main__":
    main()
