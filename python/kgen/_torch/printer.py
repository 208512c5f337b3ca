"""Spells a program as a definition."""

import itertools
import json
import keyword
import math
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import sympy

from .expressions import TRUE, ZERO, Buffer, Call, Division, Expr, Number, Read, Reduction, Sum, Var, get_children, walk
from .lowering import UnsupportedError
from .program import Program, Statement
from .sizes import Size, get_symbols
from .tensors import get_name

_LEVELS = ["if", "or", "and", "not", "< <= > >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // %", "~", "**", "atom"]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_SIZE_OPERATORS = {
    **{"Add": "+", "Mul": "*", "Pow": "**", "Min": "min", "Max": "max"},
    **{"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"},
}
_CONSTANTS = {"inf", "nan", "pi"}
_LETTERS = "ijklmnpqrstuvwabcdefgh"


def print_definition(program: Program, name: str, axes: Mapping[Any, tuple[str, int]]) -> dict[str, Any]:
    """`axes` gives the name and the default size of each symbol."""
    return _Printer(program, axes).print(name)


def find_symbols(program: Program) -> set[Any]:
    sizes = [size for buffer in (*program.inputs, *program.outputs) for size in buffer.shape or ()]
    for statement in program.statements:
        sizes += [var.size for var in statement.vars]
        for node in itertools.chain.from_iterable(map(walk, statement.expressions)):
            match node:
                case Number(size) | Division(_, _, size) if not isinstance(size, float):
                    sizes.append(size)
                case Sum(terms, offset):
                    sizes += [offset, *(weight for _, weight in terms)]
                case Reduction(_, _, loops):
                    sizes += [var.size for var in loops]
    return set().union(*map(get_symbols, sizes))


def check_size(size: Size) -> None:
    """Raises if no definition can spell it."""
    for node in () if isinstance(size, int) else sympy.preorder_traversal(size):
        if not (node.is_Integer or node.is_Symbol or type(node).__name__ in _SIZE_OPERATORS):
            raise UnsupportedError(f"it has the size {size}")


def lay_out(definition: Mapping[str, Any]) -> str:
    """JSON with a line for each tensor and each statement."""

    def lay_out_value(key: str, value: Any) -> str:
        if key in ("inputs", "outputs") and value:
            return "{\n" + ",\n".join(f"    {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items()) + "\n  }"
        if key == "compute":
            return "[\n" + ",\n".join(f"    {json.dumps(line)}" for line in value) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f"  {json.dumps(k)}: {lay_out_value(k, v)}" for k, v in definition.items()) + "\n}"


def _claim(wanted: str, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted)[-100:]
    stem = stem if re.match(r"[A-Za-z_]", stem) else f"t{stem}"
    candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    name = next(each for each in candidates if each not in taken and not keyword.iskeyword(each))
    taken.add(name)
    return name


def _find_bare_sizes(expr: Expr, var: Var, is_padded: bool = False) -> Iterable[tuple[Size, bool]]:
    """The size of each dimension that is subscripted by just `var`, and whether a pad stands around it."""
    if isinstance(expr, Read):
        is_padded |= expr.pad is not None
        yield from ((size, is_padded) for index, size in zip(expr.subscripts, expr.buffer.shape or ()) if index is var)
    for child in get_children(expr):
        yield from _find_bare_sizes(child, var, is_padded)


def _get_target_subscripts(statement: Statement) -> tuple[Expr, ...]:
    if statement.subscripts is None:
        return tuple(statement.vars)
    # A target with only names is no scatter: each would be an index over its whole dimension.
    is_plain = all(isinstance(each, Var) for each in statement.subscripts)
    return tuple(
        Call("+", (each, ZERO)) if _is_named_value(each) or (is_plain and dim == 0) else each
        for dim, each in enumerate(statement.subscripts)
    )


def _is_named_value(expr: Expr) -> bool:
    return (isinstance(expr, Number) and bool(get_symbols(expr.value))) or (
        isinstance(expr, Read) and not expr.subscripts
    )


class _Printer:
    def __init__(self, program: Program, axes: Mapping[Any, tuple[str, int]]) -> None:
        self._program = program
        symbols = find_symbols(program)
        taken = set(_CONSTANTS)
        self._names: dict[Buffer, str] = {}
        for buffer in (*program.inputs, *program.outputs):
            old = program.updates.get(buffer)
            self._names[buffer] = self._names[old] if old else _claim(buffer.name, taken)
        self._axes = {symbol: (_claim(name, taken), size) for symbol, (name, size) in axes.items() if symbol in symbols}
        for statement in program.statements:
            if statement.target not in self._names:
                self._names[statement.target] = _claim(statement.target.name, taken)
        # An index may share a tensor's name, but that reads badly.
        self._taken = taken
        self._letters: dict[Var, str] = {}

    def print(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "axes": dict(self._axes.values()),
            "inputs": self._declare(self._program.inputs),
            "outputs": self._declare(self._program.outputs),
            "compute": [self._print_statement(statement) for statement in self._program.statements],
        }

    def _declare(self, buffers: Iterable[Buffer]) -> dict[str, Any]:
        return {
            self._names[buffer]: {
                "shape": None
                if buffer.shape is None
                else [s if isinstance(s, int) else self._print(Number(s)) for s in buffer.shape],
                "dtype": get_name(buffer.dtype),
            }
            for buffer in buffers
        }

    def _name_indices(self, indices: Iterable[Var]) -> None:
        taken = self._taken | set(self._letters.values())
        indices = list(indices)
        for var in sorted(indices, key=lambda var: not var.letter or var.letter in taken):
            letter = next((each for each in var.letter + _LETTERS if each not in taken), "i")
            self._letters[var] = _claim(letter, taken)

    def _print_statement(self, statement: Statement) -> str:
        self._letters = {}
        self._name_indices(statement.vars)
        is_scatter = statement.subscripts is not None
        target = Read(statement.target, _get_target_subscripts(statement))
        text = f"{self._print(target)} {'+=' if statement.accumulates else '='} {self._print(statement.body)}"
        if statement.target in self._program.outputs and not is_scatter:
            return text
        for var in statement.vars:
            sizes = list(_find_bare_sizes(statement.body, var))
            if is_scatter or (var.size, False) not in sizes or any(size != var.size for size, _ in sizes):
                text += self._print_loop(var)
        return text

    def _print_loop(self, var: Var) -> str:
        return f" for {self._letters[var]} in {self._print(Number(var.size), 'or')}"

    def _print(self, expr: Expr, weakest: str = "if", *, strictly: bool = False) -> str:
        """Puts the text in brackets if it binds less than `weakest`, or `strictly` no more."""
        text, operator = self._spell(expr)
        return f"({text})" if _PRECEDENCE[operator] < _PRECEDENCE[weakest] + strictly else text

    def _spell(self, expr: Expr) -> tuple[str, str]:
        """The text, and its outermost operator."""
        match expr:
            case Var():
                return self._letters[expr], "atom"
            case Number(value):
                return self._spell_number(value)
            case Sum():
                return self._spell_sum(expr)
            case Division(operator, dividend, divisor):
                return self._spell(Call(operator, (dividend, Number(divisor))))
            case Read():
                return self._spell_read(expr), "atom"
            case Reduction():
                return self._spell_reduction(expr), "atom"
        assert isinstance(expr, Call)
        return self._spell_call(expr.name, expr.operands)

    def _spell_number(self, value: Any) -> tuple[str, str]:
        # Its digits alone do not fit in 64 bits.
        if isinstance(value, int) and value == -(2**63):
            return f"{value + 1} - 1", "-"
        if isinstance(value, int | float):
            return repr(value), "~" if math.copysign(1, value) < 0 else "atom"
        if value.is_Symbol:
            return self._axes[value][0], "atom"
        check_size(value)
        operator = _SIZE_OPERATORS[type(value).__name__]
        parts = value.as_ordered_terms() if value.is_Add else value.args
        operands: list[Expr] = [Number(int(part) if part.is_Integer else part) for part in parts]
        text, operator = self._spell(reduce(lambda a, b: Call(operator, (a, b)), operands))
        return text.replace("+ -", "- "), operator

    def _spell_sum(self, expr: Sum) -> tuple[str, str]:
        parts = []
        for atom, weight in expr.terms:
            is_negative = isinstance(weight, int) and weight < 0
            weight = -weight if is_negative else weight
            text = self._print(atom, "*", strictly=weight != 1 or is_negative)
            parts.append(
                (is_negative, weight == 1, text if weight == 1 else f"{self._print(Number(weight), '*')}*{text}")
            )
        parts.sort()
        if expr.offset != 0:
            is_negative = isinstance(expr.offset, int) and expr.offset < 0
            offset = (is_negative, True, self._print(Number(-expr.offset if is_negative else expr.offset), "+"))
            parts.insert(0 if parts[0][0] and not is_negative else len(parts), offset)
        text = " ".join(f"{'-' if is_negative else '+'} {part}" for is_negative, _, part in parts)
        return (text[2:] if text[0] == "+" else f"-{text[2:]}"), "+" if len(parts) > 1 else "*"

    def _spell_read(self, read: Read) -> str:
        name = self._names[read.buffer]
        if read.buffer.shape is None:
            return name
        subscripts = [self._print(subscript) for subscript in read.subscripts]
        text = f"{name}[{(', ' if any(' ' in each for each in subscripts) else ',').join(subscripts)}]"
        return text if read.pad is None else f"pad({text}, {self._print(read.pad)})"

    def _spell_reduction(self, reduction: Reduction) -> str:
        self._name_indices(reduction.loops)
        text = self._print(reduction.term) + "".join(map(self._print_loop, reduction.loops))
        if reduction.condition != TRUE:
            text += f" if {self._print(reduction.condition, 'or')}"
        for var in reduction.loops:
            del self._letters[var]
        return f"{reduction.combiner}({text})"

    def _spell_call(self, name: str, operands: tuple[Expr, ...]) -> tuple[str, str]:
        if name == "if":
            condition, if_true = (self._print(operand, "or") for operand in operands[:2])
            return f"{if_true} if {condition} else {self._print(operands[2])}", name
        if name == "[]":
            return f"{self._print(operands[0])}[{self._print(operands[1])}]", "atom"
        if name not in _PRECEDENCE:
            return f"{name}({', '.join(map(self._print, operands))})", "atom"
        if name == "not":
            return f"not {self._print(operands[0], name)}", name
        if len(operands) == 1:
            return name + self._print(operands[0], "~", strictly=True), "~"
        # A comparison would chain, and a power groups from the right.
        left = self._print(operands[0], name, strictly=name == "**" or _PRECEDENCE[name] == _PRECEDENCE["<"])
        return f"{left} {name} {self._print(operands[1], name, strictly=True)}", name
