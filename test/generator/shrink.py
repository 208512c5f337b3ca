"""Makes a failing program smaller, for as long as it fails in the same way."""

import ast
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trial import Outcome, Program, Runner


def simplify_statement(statement: str) -> Iterator[str]:
    """The statement with one expression replaced by an expression inside it, or without one filter."""
    target, value = re.split(r"(?<=[ +-]= )", statement, maxsplit=1)
    # In brackets, a trailing `for` is Python too.
    text = f"({value})"
    for node in ast.walk(ast.parse(text, mode="eval")):
        if isinstance(node, ast.comprehension):
            for condition in node.ifs:
                yield f"{target}{text[1 : condition.col_offset]}(True){text[condition.end_col_offset : -1]}"
        elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.Call):
            for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
                if isinstance(child, ast.expr) and not isinstance(child, ast.GeneratorExp):
                    inner = text[child.col_offset : child.end_col_offset]
                    yield f"{target}{text[1 : node.col_offset]}({inner}){text[node.end_col_offset : -1]}"


def with_statements(definition: dict[str, Any], compute: list[str]) -> dict[str, Any]:
    """The definition with other statements, and only the tensors that they name."""
    names = set(re.findall(r"\w+", " ".join(compute)))
    kept = {
        key: {name: definition[key][name] for name in definition[key] if name in names} for key in ("inputs", "outputs")
    }
    return definition | kept | {"compute": compute}


def simplify_definition(definition: dict[str, Any]) -> Iterator[dict[str, Any]]:
    compute = definition["compute"]
    if definition.get("dynamic"):
        yield definition | {"dynamic": []}
    for at in reversed(range(len(compute))):
        yield with_statements(definition, compute[:at] + compute[at + 1 :])
    for at, statement in enumerate(compute):
        for simpler in simplify_statement(statement):
            if len(re.findall(r"\w+", simpler)) < len(re.findall(r"\w+", statement)):
                yield with_statements(definition, [*compute[:at], simpler, *compute[at + 1 :]])
    for axis, size in definition["axes"].items():
        if isinstance(size, int) and size > 2:
            yield definition | {"axes": definition["axes"] | {axis: size // 2}}


def simplify(program: Program) -> list[Program]:
    simpler = []
    if program.schedule:
        simpler.append(replace(program, schedule=None))
        for choice in re.finditer(
            r".*assign_work.*\n| (serial \[.*\]|(band|cluster) \d+|descending)", program.schedule
        ):
            simpler.append(
                replace(program, schedule=program.schedule[: choice.start()] + program.schedule[choice.end() :])
            )
    return simpler + [replace(program, definition=each) for each in simplify_definition(program.definition)]


def shrink(runner: Runner, program: Program, outcome: Outcome, seconds: float) -> tuple[Program, Outcome]:
    deadline = time.monotonic() + seconds
    candidates, at, misses = simplify(program), 0, 0
    while misses < len(candidates) and time.monotonic() < deadline:
        candidate = candidates[at % len(candidates)]
        result = runner.judge(candidate)
        if result.kind == outcome.kind:
            program, outcome, candidates, misses = candidate, result, simplify(candidate), 0
        else:
            at, misses = at + 1, misses + 1
    return program, outcome
