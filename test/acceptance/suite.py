#!/usr/bin/env python3
"""KGen's acceptance suite. Needs torch and safetensors; NAME picks cases by name or by group.

suite.py dump DIR [NAME...]                    write the definitions as JSON files
suite.py check KGEN_RUN DEVICE [NAME...]       run kgen-run on small and odd shapes; compare with float64 PyTorch
suite.py time [--peers-only] [NAME...]         on a GPU: check at full size, then time `kgen.compile` beside its peers
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

MODULES = "workloads,unseen,unseen_products,ordinary,edges,masks,scans,ranges"
ROTATED_BYTES = 200e6  # four times an H100's L2, so that no call finds its data in the cache
# An H100's measured ceilings; the narrow types' and float32's (three tf32 products) are derived from bfloat16's.
PEAK_TB_PER_S = 3.05
PEAK_TFLOPS = {"bfloat16": 800, "float16": 800, "float8_e4m3fn": 1600, "int8": 1600, "float32": 133}


def dump(cases, args):
    args.dir.mkdir(parents=True, exist_ok=True)
    for case in cases:
        (args.dir / f"{case.name}.json").write_text(json.dumps(case.definition, indent=2) + "\n")
    return 0


def fault_of_run(case, overrides, inputs, args):
    shown = {axis for spec in case.definition["inputs"].values() for axis in spec["shape"] or []}
    flags = [word for axis, size in overrides.items() if axis not in shown for word in ("--axis", f"{axis}={size}")]
    with tempfile.TemporaryDirectory() as scratch:
        definition, given, written = (Path(scratch, n) for n in ("op.json", "in.safetensors", "out.safetensors"))
        definition.write_text(json.dumps(case.definition))
        save_file(inputs, given)
        command = [args.kgen_run, definition, "--device", args.device, "--inputs", given, "--outputs", written]
        try:
            run = subprocess.run([*command, *flags, "--no-time"], capture_output=True, text=True, timeout=120)
        except subprocess.TimeoutExpired:
            return "no answer in 120 s"
        if run.returncode:
            return f"exit {run.returncode}: {(run.stderr or run.stdout).strip()[-300:]}"
        return case.fault(load_file(written), case.expected(inputs))


def check(cases, args):
    failed = 0
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        runs = [
            (case, overrides, pool.submit(fault_of_run, case, overrides, case.inputs(case.sizes(overrides)), args))
            for case in cases
            for overrides in case.small
        ]
        for case, overrides, run in runs:
            if fault := run.result():
                failed += 1
                print(f"FAIL {case.name} {overrides}: {fault}", flush=True)
    print(f"{len(runs) - failed} passed, {failed} failed")
    return failed


def captured(run, input_sets):
    """`run` over all the input sets as one CUDA graph: a function that gives microseconds a call, and the outputs."""
    for inputs in input_sets:
        run(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [run(*inputs) for inputs in input_sets]

    def microseconds():
        start, end = torch.cuda.Event(True), torch.cuda.Event(True)
        graph.replay()
        start.record()
        for _ in range(3):
            graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e3 / 3 / len(outputs)

    return microseconds, outputs


def require_right(case, got, expected):
    got = dict(zip(case.definition["outputs"], got if isinstance(got, tuple) else (got,)))
    if fault := case.fault(got, expected):
        raise ValueError(fault)


def time_case(case, args):
    sizes, specs = case.sizes(), case.definition["inputs"]

    def arguments(inputs):
        return [t.item() if specs[name]["shape"] is None else t for name, t in inputs.items()]

    inputs = case.inputs(sizes, "cuda")
    input_bytes = sum(t.nbytes for t in inputs.values())
    input_sets = [arguments(case.inputs(sizes, "cuda")) for _ in range(min(128, int(ROTATED_BYTES / input_bytes) + 2))]
    timers = {}
    if not args.peers_only:
        os.environ["KGEN_CACHE_DIR"] = ""  # leaves the user's cache alone
        op = importlib.import_module("kgen").compile(case.definition)
        expected = case.expected(inputs)  # first, in case the kernel damages its inputs
        require_right(case, op(*arguments(inputs)), expected)
        timers["kgen"], replayed = captured(op, input_sets)
    torch.compiler.reset()
    compiled = torch.compile(case.reference, dynamic=False, mode=args.compile_mode)
    for name, peer in ({"eager": case.reference, "compiled": compiled} | case.peers).items():
        try:
            timers[name], _ = captured(peer, input_sets)
        except RuntimeError as error:
            print(f"  {case.name}: peer {name} did not run: {str(error)[:100]}")
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(9)]
    if not args.peers_only:  # new values at the old addresses show stale counters, caches and races
        for old, new in zip(input_sets[-1], inputs.values()):
            if torch.is_tensor(old):
                old.copy_(new)
        timers["kgen"]()
        require_right(case, replayed[-1], expected)
    times = {name: statistics.median(r[name] for r in rounds) for name in timers}
    best = min(us for name, us in times.items() if name != "kgen")
    shown = times.get("kgen", best)
    output_bytes = sum(
        getattr(torch, spec["dtype"]).itemsize * math.prod(sizes.get(d, d) for d in spec["shape"])
        for spec in case.definition["outputs"].values()
    )
    moved = eval(case.bytes, {}, sizes) if case.bytes else input_bytes + output_bytes
    tflops, tb_per_s = eval(case.flops, {}, sizes) / shown / 1e6, moved / shown / 1e6
    peak = PEAK_TFLOPS.get(next(iter(specs.values()))["dtype"], 60)
    return dict(
        name=case.name,
        group=case.group,
        us=times,
        speedup=best / shown,
        tflops=tflops,
        tb_per_s=tb_per_s,
        of_limit=max(tflops / peak, tb_per_s / PEAK_TB_PER_S),
    )


def time_all(cases, args):
    torch.backends.cudnn.benchmark = True
    cases, rows = [case for case in cases if case.group != "edge"], []
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    for case in cases:
        try:
            row = time_case(case, args)
        except Exception as error:  # one operator's failure must not cost the others their measurement
            print(f"FAIL {case.name}: {type(error).__name__}: {str(error)[:300]}", flush=True)
            continue
        rows.append(row)
        print(
            f"{case.name:21}{row['speedup']:5.2f}x {row['tflops']:5.0f} TFLOP/s {row['tb_per_s']:5.2f} TB/s",
            f"{row['of_limit']:4.0%} of limit  us:",
            *(f"{name} {us:.1f}" for name, us in row["us"].items()),
            flush=True,
        )
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1))
        torch.cuda.empty_cache()
    for group in dict.fromkeys(row["group"] for row in rows):
        speedups = [row["speedup"] for row in rows if row["group"] == group]
        print(
            f"{group:10} geomean {statistics.geometric_mean(speedups):.2f}x the fastest peer, worst {min(speedups):.2f}x"  # noqa: E501
        )
    print(f"{len(rows)} passed, {len(cases) - len(rows)} failed")
    return len(cases) - len(rows)


def main():
    os.environ["KGEN_RECORDS"] = "none"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--cases",
        default=MODULES,
        help="the modules that hold CASES",
    )
    commands = parser.add_subparsers(required=True)
    dumping, checking, timing = (commands.add_parser(name) for name in ("dump", "check", "time"))
    dumping.add_argument("dir", type=Path)
    checking.add_argument("kgen_run")
    checking.add_argument("device", choices=["cpu", "gpu", "emulator"])
    timing.add_argument("--peers-only", action="store_true")
    timing.add_argument("--compile-mode", help="for torch.compile, such as max-autotune-no-cudagraphs")
    timing.add_argument("--json", type=Path)
    for command, action in (dumping, dump), (checking, check), (timing, time_all):
        command.add_argument("names", nargs="*")
        command.set_defaults(action=action)
    args = parser.parse_args()
    cases = [case for module in args.cases.split(",") for case in importlib.import_module(module).CASES]
    if unknown := set(args.names) - {name for case in cases for name in (case.name, case.group)}:
        parser.error(f"no such case or group: {', '.join(sorted(unknown))}")
    torch.manual_seed(0)
    return bool(args.action([c for c in cases if not args.names or {c.name, c.group} & set(args.names)], args))


if __name__ == "__main__":
    sys.exit(main())
