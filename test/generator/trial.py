"""Runs one program through kgen-run, and judges the outcome."""

import json
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from definition import to_json

# The rules and budgets for which a random schedule may be refused. Any other refusal is a failure.
BUDGETS = {
    "registers": r"registers a thread",
    "shared memory": r"bytes of shared memory",
    "tile size": r"but the CPU takes at most",
    "tensor-core shape": r"use_tensor_cores' op needs|compete for the same threads|tile in shared memory needs",
    "warp products": r"multiply_in_warps' op (needs 16-bit|needs a kernel without|cannot spread)",
    "precision": r"(split_floats|precompute)' op (needs|cannot)|operands allow at most",
    "scans": r"a kernel with scans|steps one after another",
    "unused index": r"stage' op needs tiles .* but they have 0",
    "tensor-core operand": r"depends? on a reduction",
}

# What shows in `--emit nvvm` when a program reaches a part of the hardware.
FEATURES = {
    "wgmma": r"wgmma\.mma_async",
    "mma.sync": r"nvvm\.mma\.sync",
    "TMA load": r"cp\.async\.bulk\.tensor\.shared",
    "im2col": r"im2col",
    "TMA store": r"cp\.async\.bulk\.tensor\.global",
    "remote shared memory": r"mapa",
    "multicast": r"multicast",
    "clusters": r"cluster_dim",
    "ldmatrix or stmatrix": r"(ld|st)matrix",
    "shuffles": r"shfl\.sync",
    "shared memory": r"ptr<3>",
}


@dataclass(frozen=True)
class Program:
    definition: dict[str, Any]
    flags: list[str]
    schedule: str | None = None

    def save(self, stem: Path) -> list[str]:
        """Writes the files, and returns kgen-run's arguments."""
        stem.with_suffix(".json").write_text(to_json(self.definition))
        if self.schedule is None:
            return [f"{stem}.json", *self.flags]
        stem.with_suffix(".mlir").write_text(self.schedule)
        return [f"{stem}.json", *self.flags, "--schedule", f"{stem}.mlir"]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    """right, inconclusive, over budget, or one of the failures: wrong, fault, refused, crash and hang."""
    detail: str = ""
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def is_failure(self) -> bool:
        return self.verdict not in ("right", "inconclusive", "over budget")

    @property
    def kind(self) -> tuple[str, str]:
        """What stays the same while a failure is made smaller."""
        errors = re.findall(r"error: (?:\S+:\d+:\d+: )?(.*)", self.detail) if self.verdict != "wrong" else []
        return self.verdict, re.sub(r"\d+", "", errors[0])[:40] if errors else ""


class MissingError(Exception):
    """The machine lacks something, so no program can run."""


@dataclass(frozen=True)
class Runner:
    kgen_run: str
    wrapper: list[str]
    timeout: float

    def call(self, program: Program, prefix: list[str], *flags: str) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory(prefix="kgen-") as folder:
            command = [*prefix, self.kgen_run, *program.save(Path(folder, "program")), *flags]
            return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=self.timeout)

    def emit(self, program: Program, stage: str) -> str:
        """The program at a stage, or nothing if it does not get there, which `judge` will explain."""
        try:
            return self.call(program, [], "--emit", stage).stdout
        except subprocess.TimeoutExpired:
            return ""

    def find_features(self, program: Program) -> list[str]:
        nvvm = self.emit(program, "nvvm")
        return [name for name, pattern in FEATURES.items() if re.search(pattern, nvvm)]

    def judge(self, program: Program) -> Outcome:
        try:
            result = self.call(program, self.wrapper, "--no-time", "--json")
        except subprocess.TimeoutExpired:
            return Outcome("hang", f"no result after {self.timeout:g} s")
        # A wrapper may print around the report.
        found = re.search(r"^\{$.*^\}$", result.stdout, re.MULTILINE | re.DOTALL)
        report = json.loads(found[0]) if found else {}
        detail = result.stderr + (result.stdout.replace(found[0], "") if found else result.stdout)
        if result.returncode == 0 and report:
            return Outcome(report["check"]["verdict"], report=report)
        if result.returncode == 1 and report and report["check"]["verdict"] == "wrong":
            return Outcome("wrong" if report["check"]["outputs"] else "fault", detail + json.dumps(report["check"]))
        if result.returncode == 2:
            for budget, pattern in BUDGETS.items():
                if program.schedule and re.search(pattern, detail):
                    return Outcome("over budget", budget)
            return Outcome("refused", detail)
        if result.returncode == 3:
            raise MissingError(detail)
        return Outcome("crash", f"exit status {result.returncode}\n{detail}")

    def describe(self, program: Program, outcome: Outcome, stem: Path) -> str:
        """Saves a failure, and says how to repeat it."""
        stem.parent.mkdir(parents=True, exist_ok=True)
        command = shlex.join([*self.wrapper, self.kgen_run, *program.save(stem), "--no-time"])
        parts = [to_json(program.definition), program.schedule or "", outcome.detail[:2000], f"$ {command}"]
        return "\n".join(part.strip() for part in parts if part)
