"""The generator's random definitions as cases, whose oracle is kgen-run's plain loops on the CPU."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from case import TOLERANCE, Case
from safetensors.torch import load_file, save_file

sys.path.append(str(Path(__file__).resolve().parents[1] / "generator"))
from definition import Definition, Dice
from language import write_anything


class GeneratedCase(Case):
    definition = None

    def __init__(self, number, kgen_run):
        author = Definition(f"generated_{number}", Dice(number))
        write_anything(author)
        self.definition, self.kgen_run = author.finish() | {"dynamic": []}, kgen_run
        super().__init__(author.name, "generated", author.axes, "", [], None)
        for name, spec in author.inputs.items():
            if not getattr(torch, spec["dtype"]).is_floating_point:
                self.data[name] = lambda noise, sizes: (noise * 9).round().long()
        # Both sides round.
        declared = (author.inputs | author.outputs).values()
        self.tolerance = 2 * max(TOLERANCE.get(getattr(torch, spec["dtype"]), 1e-4) for spec in declared)

    def expected(self, inputs):
        with tempfile.TemporaryDirectory() as folder:
            source, given, written = (Path(folder, name) for name in ("op.json", "in", "out"))
            source.write_text(json.dumps(self.definition))
            save_file({name: tensor.cpu() for name, tensor in inputs.items()}, given)
            flags = ["--naive", "--device=cpu", "--no-check", "--no-time", "--inputs", given, "--outputs", written]
            subprocess.run([self.kgen_run, source, *flags], check=True, capture_output=True)
            return {name: tensor.clone() for name, tensor in load_file(written).items()}
