"""Runs random definitions under random schedules, and compares each with the reference.

Exit status: 0 if no program failed, 1 if one did, 2 for bad flags, 3 if the machine lacks something.
"""

import argparse
import os
import shlex
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import dependent
import families
from definition import Definition, Dice
from language import write_anything
from schedules import draw_schedule, parse_kernels
from shrink import shrink
from trial import MissingError, Outcome, Program, Runner

# Each family's author, and its share of the programs.
FAMILIES = {
    "anything": (write_anything, 8),
    "product": (families.write_product, 4),
    "quantised": (families.write_quantised, 1),
    "chain": (families.write_chain, 1),
    "window": (families.write_window, 1),
    "attention": (families.write_attention, 2),
    "online": (families.write_online, 1),
    "rows": (families.write_rows, 2),
    "scan": (families.write_scan, 2),
    "ragged": (families.write_ragged, 1),
    "total": (families.write_total, 1),
    "scatter": (dependent.write_scatter, 2),
    "recurrence": (dependent.write_recurrence, 1),
    "sort": (dependent.write_sort, 1),
}
MOST_DRAWS = 6
# The choices of a schedule that the summary counts.
STEPS = {"splits": "kgen.split", "ping-pong": "ping_pong", "aligned rows": " align "}

Tally = Counter[tuple[str, str]]
"""Counts by a line of the summary and a name in it."""


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    add = parser.add_argument
    add("kgen_run", metavar="KGEN-RUN", help="the program to test")
    add("--device", choices=["cpu", "emulator", "gpu"], default="emulator")
    add("--seed", type=int, default=0, help="with its number and the device, this fixes a program")
    add("--first", type=int, default=0, help="the first program's number")
    add("--count", type=int, default=100, help="how many programs to run")
    add("--seconds", type=float, default=float("inf"), help="start no program after this long")
    add("--jobs", type=int, default=os.cpu_count(), help="how many programs run at once")
    add("--family", choices=list(FAMILIES), action="append", help="draw only from this family; repeatable")
    add("--wrap", type=shlex.split, default=[], metavar="COMMAND", help="run kgen-run under this command")
    add("--timeout", type=float, default=180, help="the seconds after which a run counts as a hang")
    add("--shrink", type=float, default=20, metavar="SECONDS", help="how long to try making each failure smaller")
    add("--failures", type=Path, default=Path("build/failures"), metavar="FOLDER", help="where failures are saved")
    flags = parser.parse_args()
    if flags.jobs < 1 or flags.count < 1:
        parser.error("--jobs and --count must be positive")
    for program in [flags.kgen_run, *flags.wrap[:1]]:
        if not shutil.which(program):
            parser.error(f"cannot run '{program}'")
    return flags


def draw_program(dice: Dice, flags: argparse.Namespace) -> tuple[Program, str]:
    """A program without a schedule, and its target."""
    names = flags.family or list(FAMILIES)
    family = dice.choices(names, [FAMILIES[name][1] for name in names])[0]
    definition = Definition(family, dice)
    FAMILIES[family][0](definition)
    target = "cpu" if flags.device == "cpu" else "sm_80" if dice.chance(0.08) else "sm_90a"
    arguments = ["--device", flags.device, "--target", target, "--seed", str(dice.randrange(1000))]
    if flags.device == "emulator":
        arguments += ["--sms", str(dice.choice([1, 2, 3, 4, 7, 16, 132]))]
    return Program(definition.finish(), arguments), target


def run_scheduled(dice: Dice, runner: Runner, program: Program, target: str, tally: Tally) -> tuple[Program, Outcome]:
    """Runs the program under a random schedule that is within the budgets, or under the heuristic's."""

    def emit_tiled(schedule: str) -> str:
        return runner.emit(replace(program, schedule=schedule), "tiled")

    if dice.chance(0.65):
        kernels = parse_kernels(runner.emit(program, "linalg"))
        for _ in range(MOST_DRAWS):
            scheduled = replace(program, schedule=draw_schedule(dice, kernels, target, emit_tiled))
            outcome = runner.judge(scheduled)
            if outcome.verdict != "over budget":
                return scheduled, outcome
            tally["redrawn for", outcome.detail] += 1
    return program, runner.judge(program)


def run_program(number: int, runner: Runner, flags: argparse.Namespace) -> Tally:
    dice, tally = Dice(f"{flags.seed}/{number}"), Tally()
    program, target = draw_program(dice, flags)
    program, outcome = run_scheduled(dice, runner, program, target, tally)
    tally["failures" if outcome.is_failure else "results", outcome.verdict] += 1
    tally["families", program.definition["name"]] += 1
    tally["schedules", "random" if program.schedule else "heuristic"] += 1
    if outcome.is_failure:
        program, outcome = shrink(runner, program, outcome, flags.shrink)
        text = runner.describe(program, outcome, flags.failures / f"{flags.device}-{flags.seed}-{number}")
        sys.stdout.write(f"== program {number}: {outcome.verdict}\n{text}\n\n")
        sys.stdout.flush()
        return tally
    reached = [] if target == "cpu" else [target, *runner.find_features(program)]
    reached += ["several kernels"] if len(outcome.report["kernels"]) > 1 else []
    reached += [name for name, step in STEPS.items() if step in outcome.report["schedule"]]
    reached += ["dynamic axes"] if program.definition.get("dynamic") else []
    tally.update(("reached", feature) for feature in reached)
    return tally


def main() -> int:
    os.environ["KGEN_RECORDS"] = "none"
    flags = parse_flags()
    runner = Runner(flags.kgen_run, flags.wrap, flags.timeout)
    start = time.monotonic()

    def run_in_time(number: int) -> Tally:
        return run_program(number, runner, flags) if time.monotonic() - start < flags.seconds else Tally()

    try:
        with ThreadPoolExecutor(flags.jobs) as pool:
            tally = sum(pool.map(run_in_time, range(flags.first, flags.first + flags.count)), Tally())
    except MissingError as error:
        print(error, end="", file=sys.stderr)
        return 3

    count = sum(count for (line, _), count in tally.items() if line == "families")
    print(f"{count} programs on the {flags.device} in {time.monotonic() - start:.0f} s, from seed {flags.seed}")
    for line in "families", "schedules", "redrawn for", "reached", "results", "failures":
        counts = [f"{name} {count}" for (own, name), count in tally.most_common() if own == line]
        print(f"  {line:12}{', '.join(counts) or 'none'}")
    return int(any(line == "failures" for line, _ in tally))


if __name__ == "__main__":
    sys.exit(main())
