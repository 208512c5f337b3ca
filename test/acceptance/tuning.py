#!/usr/bin/env python3
"""How well kgen-tune does on four kinds of operator. A step whose report is in DIR already is not repeated.

tuning.py propose KGEN_TUNE DIR FLAG...    anywhere: 24 proposals for each, by the model that the flags name
tuning.py time KGEN_TUNE DIR               on a GPU: search, sweep and try those; then time all the winners in turns
"""

import dataclasses
import importlib
import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suite
import torch
import unseen
import workloads

SIZES = {
    "vit_linear_gelu": dict(M=1237),
    "window_softcap": dict(H=8, S=2048),
    "greedy_token": dict(T=32),
    "batch_norm": dict(T=25088),
}
CASES = [
    dataclasses.replace(case, axes=case.axes | SIZES[case.name])
    for case in [*workloads.CASES, *unseen.CASES]
    if case.name in SIZES
]


def tune(tool, folder, case, step, *flags):
    definition, report = folder / f"{case.name}.json", folder / f"{case.name}.{step}.json"
    if not report.exists():
        definition.write_text(json.dumps(case.definition))
        report.write_bytes(subprocess.check_output([tool, definition, "--json", *flags]))
    return json.loads(report.read_text())


def time_in_turns(case, schedules):
    """Median microseconds, by PyTorch's clock and not the tuner's."""
    inputs = case.inputs(case.sizes(), "cuda")
    copies = int(suite.ROTATED_BYTES / sum(tensor.nbytes for tensor in inputs.values())) + 2
    specs = case.definition["inputs"]
    arguments = [t.item() if specs[name]["shape"] is None else t for name, t in inputs.items()]
    sets = [[t.clone() if torch.is_tensor(t) else t for t in arguments] for _ in range(copies)]
    ops = [importlib.import_module("kgen").compile(case.definition, schedule=each) for each in schedules.values()]
    expected = case.expected(inputs)
    for got in list(ThreadPoolExecutor().map(lambda op: op(*sets[0]), ops)):
        suite.require_right(case, got, expected)
    timers = [suite.captured(op, sets)[0] for op in ops]
    rounds = [[timer() for timer in timers] for _ in range(15)]
    return dict(zip(schedules, map(statistics.median, zip(*rounds))))


def time_case(tool, folder, case):
    steps = {"search": [], "sweep": ["--strategy", "sweep", "--trials", "200"]}
    if (proposals := folder / f"{case.name}.proposals").exists():
        steps["model"] = ["--measure", proposals]
    reports = {step: tune(tool, folder, case, step, "--quiet", *flags) for step, flags in steps.items()}
    times = time_in_turns(case, {"heuristic": None} | {step: each["schedule"] for step, each in reports.items()})
    print(case.name, *(f"{step} {us:.2f} us" for step, us in times.items()), sep="  ")
    for step, each in reports.items():
        last = each["steps"][-1]["description"] if each["steps"] else "the heuristic"
        print(f"  {step}: {each['used']['trials']} trials in {each['used']['seconds']:.1f} s; {last}", flush=True)


def main(command, tool, folder, *flags):
    os.environ["KGEN_RECORDS"] = "none"
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    for case in CASES:
        if command == "time":
            time_case(tool, folder, case)
        else:
            file = folder / f"{case.name}.proposals"
            tune(tool, folder, case, "propose", "--target", "sm_90a", "--propose", file, *flags)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("propose", "time"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
