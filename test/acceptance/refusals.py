#!/usr/bin/env python3
"""The mistakes users make must be refused cleanly, and their harmless habits accepted. Standard library only.

  refusals.py KGEN_RUN

A clean refusal is exit status 2 within 10 s and 4 GiB, with the cause named on stderr, no stack dump, and the
`--outputs` file left as it was.
"""

import argparse
import json
import math
import os
import re
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ADDRESS_SPACE = 4 << 30
SECONDS_TO_REFUSE, SECONDS_TO_RUN = 10, 120
DEFINITION, GIVEN, WRITTEN = "op.json", "in.safetensors", "out.safetensors"
EARLIER_RESULTS = b"the results of an earlier run"
STACK_DUMP = r"Traceback \(most recent|panicked at|(?i:stack (back)?trace)|terminate called|(?m:^\s*#\d+ +0x)|Sanitizer"
BAD_SYNTAX = r"json|syntax|pars|expect|line|column|offset|\d:\d|end of|\beof\b|unterminated"
BAD_FILE = r"safetensors|header|format|truncat|short|incomplete|corrupt|end of|\beof\b|offset|length|size|bytes"
TOO_LARGE = r"overflow|memory|too (large|big|many)|exceed|allocat|limit|64.bit"
PRODUCT = "hidden[r,c] = pixels[r,c] * gain[c]"
TOTAL = "result[r] = sum(relu(hidden[r,c]) for c in COLS)"


@dataclass
class Trial:
    name: str
    definition: bytes | Path  # a Path names a file that does not exist
    cause: str = ""  # a regular expression that the message must contain, in either case; empty if all is well
    data: bytes | Path | None = None  # for --inputs


def tensor(*shape: str, dtype: str = "float32") -> dict[str, object]:
    return {"shape": shape, "dtype": dtype}


GOOD: dict[str, object] = {
    "name": "weighted",
    "axes": {"ROWS": 3, "COLS": 5},
    "inputs": {"pixels": tensor("ROWS", "COLS"), "gain": tensor("COLS")},
    "outputs": {"result": tensor("ROWS")},
    "compute": [PRODUCT, TOTAL],
}


def encoded(definition: dict[str, object]) -> bytes:
    return (json.dumps(definition, indent=2) + "\n").encode()


def changed(**fields: object) -> bytes:
    return encoded(GOOD | fields)


def edited(old: str, new: str) -> bytes:
    assert old.encode() in changed(), old
    return changed().replace(old.encode(), new.encode())


def safetensors(**tensors: tuple[str, list[int]]) -> bytes:
    header, body = {}, b""
    for name, (dtype, shape) in tensors.items():
        count = math.prod(shape)
        values = struct.pack(f"<{count}{'d' if dtype == 'F64' else 'f'}", *range(count))
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(body), len(body) + len(values)]}
        body += values
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + body


PIXELS, GAIN = ("F32", [3, 5]), ("F32", [5])
DATA = safetensors(pixels=PIXELS, gain=GAIN)

TRIALS = [
    # These come first: a program that refuses everything must not pass.
    Trial("good", changed()),
    Trial("good_with_data", changed(), data=DATA),
    Trial("byte_order_mark", b"\xef\xbb\xbf" + changed()),
    Trial("crlf", edited("\n", "\r\n")),
    Trial("compute_first", encoded(dict(reversed(GOOD.items())))),
    *(Trial(f"dtype_{spelling}", edited("float32", spelling)) for spelling in ("fp32", "f32", "torch.float32")),
    Trial("compute_as_one_string", changed(compute=f"{PRODUCT}\n{TOTAL}\n")),
    Trial("description", changed(description="Weighted sums of rows.")),
    Trial("missing_definition", Path("absent.json"), "absent"),
    Trial("empty_file", b"", f"empty|{BAD_SYNTAX}"),
    Trial("json_cut_short", changed()[:-20], BAD_SYNTAX),
    Trial("json_missing_comma", edited('"ROWS": 3,', '"ROWS": 3'), f"comma|{BAD_SYNTAX}"),
    Trial("duplicate_key", edited('"ROWS": 3,', '"ROWS": 3, "ROWS": 4,'), "ROWS|duplicate"),
    Trial("misspelt_key", edited('"outputs"', '"ouputs"'), "ouputs|outputs"),
    Trial("unknown_dtype", edited("float32", "flaot32"), "flaot32"),
    Trial("undeclared_axis", changed(outputs={"result": tensor("BATCH")}), "BATCH"),
    Trial("negative_axis", changed(axes={"ROWS": 3, "COLS": -5}), "COLS|negative"),
    Trial("negative_axis_expression", changed(axes={"ROWS": 3, "COLS": "ROWS - 7"}), "COLS|negative"),
    Trial("fractional_axis", changed(axes={"ROWS": 3, "COLS": 2.5}), "COLS|integer|whole"),
    Trial("cyclic_axes", changed(axes={"ROWS": "COLS - 2", "COLS": "ROWS + 2"}), "ROWS|COLS|cycl|circular"),
    Trial("axis_divided_by_zero", changed(axes={"ROWS": 3, "COLS": "15 // (ROWS - 3)"}), "COLS|zero"),
    Trial(
        "size_overflows",
        changed(
            axes={"ROWS": 2**16},
            inputs={"pixels": tensor(*["ROWS"] * 4)},  # wraps to 0
            compute=["result[r] = pixels[r,r,r,r]"],
        ),
        TOO_LARGE,
    ),
    Trial("size_exceeds_memory", changed(axes={"ROWS": 10**6, "COLS": 10**6}), TOO_LARGE),
    Trial("unclosed_parenthesis", edited("in COLS)", "in COLS"), f"paren|clos|balanc|match|'[()]'|{BAD_SYNTAX}"),
    Trial(
        "nested_parentheses",
        edited("gain[c]", "(" * 100_000 + "gain[c]" + ")" * 100_000),
        "nest|deep|depth|paren|complex|too long",
    ),
    Trial("misspelt_tensor", edited("gain[c]", "gian[c]"), "gian"),
    Trial("misspelt_function", edited("relu", "rleu"), "rleu"),
    Trial("extra_argument", edited("relu(hidden[r,c])", "exp(hidden[r,c], 2)"), r"\bexp\b|argument"),
    Trial("wrong_rank", edited("pixels[r,c]", "pixels[r]"), "pixels"),
    Trial("unbound_index", edited("gain[c]", "gain[chan]"), r"\bchan\b"),
    Trial("conflicting_ranges", edited(PRODUCT, "hidden[chan,c] = pixels[chan,c] * gain[chan]"), r"\bchan\b"),
    Trial("float_subscript", edited("gain[c]", "gain[c / 2]"), r"\bint|float|subscript|ind(ex|ices)|//"),
    Trial("output_never_assigned", changed(outputs={"result": tensor("ROWS"), "spare": tensor("ROWS")}), "spare"),
    Trial("assigned_twice", changed(compute=[PRODUCT, TOTAL, "result[r] = pixels[r,0]"]), "result"),
    Trial("use_before_definition", changed(compute=[TOTAL, PRODUCT]), "hidden"),
    Trial("assignment_to_input", changed(compute=["gain[c] = pixels[0,c]", PRODUCT, TOTAL]), "gain"),
    Trial("missing_data", changed(), "absent", Path("absent.safetensors")),
    Trial("data_cut_in_header", changed(), BAD_FILE, DATA[:40]),
    Trial("data_cut_in_values", changed(), f"gain|{BAD_FILE}", DATA[:-6]),
    Trial("data_is_text", changed(), BAD_FILE, b"pixels,gain\n0.5,1.5\n2.5,3.5\n"),
    Trial("data_lacks_tensor", changed(), "gain", safetensors(pixels=PIXELS)),
    Trial("data_of_wrong_dtype", changed(), "gain|f64|float64", safetensors(pixels=PIXELS, gain=("F64", [5]))),
    Trial("data_of_wrong_rank", changed(), "gain", safetensors(pixels=PIXELS, gain=("F32", [5, 2]))),
    Trial("data_disagree_on_axis", changed(), "COLS|gain|pixels", safetensors(pixels=PIXELS, gain=("F32", [4]))),
]


def placed(content: bytes | Path, name: str, scratch: str) -> str:
    if isinstance(content, Path):
        return str(content)
    Path(scratch, name).write_bytes(content)
    return name


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def fault_of_run(trial: Trial, kgen_run: str) -> str | None:
    status, seconds = (2, SECONDS_TO_REFUSE) if trial.cause else (0, SECONDS_TO_RUN)
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            kgen_run,
            placed(trial.definition, DEFINITION, scratch),
            "--device",
            "cpu",
            "--no-time",
            "--outputs",
            placed(EARLIER_RESULTS, WRITTEN, scratch),
        ]
        if trial.data is not None:
            command += ["--inputs", placed(trial.data, GIVEN, scratch)]
        try:
            run = subprocess.run(
                command,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=seconds,
                preexec_fn=limit_memory,
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {seconds} s"
        written = Path(scratch, WRITTEN)
        left = written.read_bytes() if written.is_file() else b""
    said = repr(run.stderr.strip()[:300])
    if run.returncode < 0:
        return f"killed by signal {-run.returncode}: {said}"
    if run.returncode != status:
        return f"exit {run.returncode}, not {status}: {said}"
    if not trial.cause:
        return "the --outputs file was not written" if left in (b"", EARLIER_RESULTS) else None
    if re.search(STACK_DUMP, run.stderr + run.stdout):
        return f"stack dump: {said}"
    # The name of a file is not a cause, though it may contain "json" or "safetensors".
    message = re.sub("|".join(map(re.escape, (scratch, DEFINITION, GIVEN, WRITTEN))), "", run.stderr)
    if not re.search(trial.cause, message, re.IGNORECASE):
        return f"stderr does not match /{trial.cause}/: {said}"
    return None if left == EARLIER_RESULTS else "the --outputs file was changed"


def main() -> bool:
    os.environ["KGEN_RECORDS"] = "none"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kgen_run")
    args = parser.parse_args()
    kgen_run = shutil.which(args.kgen_run) or parser.error(f"not an executable: {args.kgen_run}")
    failed = 0
    for trial in TRIALS:
        if fault := fault_of_run(trial, os.path.abspath(kgen_run)):
            print(f"FAIL {trial.name}: {fault}", flush=True)
            failed += 1
    print(f"{len(TRIALS) - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
