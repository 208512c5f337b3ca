"""Scalar expressions of a definition.

Arithmetic on indices is kept as a sum of multiples and simplified by their ranges. That is what makes a chain of
reshapes vanish: with `d` below 128, `(128*h + d) // 128` is `h`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from .sizes import Size, divide, is_at_most, to_size


class Expr:
    """Arithmetic operators build expressions. `==` compares their structure, so a comparison is a `call`."""

    def __add__(self, other: Any) -> "Expr":
        return call("+", self, other)

    def __radd__(self, other: Any) -> "Expr":
        return call("+", other, self)

    def __sub__(self, other: Any) -> "Expr":
        return call("-", self, other)

    def __rsub__(self, other: Any) -> "Expr":
        return call("-", other, self)

    def __mul__(self, other: Any) -> "Expr":
        return call("*", self, other)

    def __rmul__(self, other: Any) -> "Expr":
        return call("*", other, self)

    def __truediv__(self, other: Any) -> "Expr":
        return call("/", self, other)

    def __rtruediv__(self, other: Any) -> "Expr":
        return call("/", other, self)

    def __floordiv__(self, other: Any) -> "Expr":
        return call("//", self, other)

    def __mod__(self, other: Any) -> "Expr":
        return call("%", self, other)

    def __pow__(self, other: Any) -> "Expr":
        return call("**", self, other)

    def __neg__(self) -> "Expr":
        return call("-", self)


@dataclass(eq=False)
class Buffer:
    """A named tensor of the definition, or with no shape a scalar."""

    name: str
    dtype: torch.dtype
    shape: tuple[Size, ...] | None


@dataclass(frozen=True)
class Number(Expr):
    value: bool | float | Size


@dataclass(eq=False)
class Var(Expr):
    """An index, from 0 to below its size."""

    size: Size
    letter: str = ""
    # Intermediates that it subscripts should have that dimension last.
    is_minor: bool = False


@dataclass(frozen=True)
class Sum(Expr):
    """Multiples of indices and of their quotients and remainders, plus a size."""

    terms: frozenset[tuple[Expr, Size]]
    offset: Size


@dataclass(frozen=True)
class Division(Expr):
    operator: str
    dividend: Expr
    divisor: Size


@dataclass(frozen=True)
class Call(Expr):
    """A function, a cast or an operator. The operands of `if` are the condition and the two values."""

    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Read(Expr):
    buffer: Buffer
    subscripts: tuple[Expr, ...]
    pad: Number | None = None


@dataclass(frozen=True)
class Reduction(Expr):
    combiner: str
    term: Expr
    loops: tuple[Var, ...]
    condition: Expr
    # Its operands are tensors of their own, since tensor cores take them from memory.
    is_product: bool = False


ZERO, TRUE, FALSE = Number(0), Number(True), Number(False)


def to_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    return Number(value if isinstance(value, bool | float) else to_size(value))


def is_index(expr: Expr) -> bool:
    if isinstance(expr, Number):
        return not isinstance(expr.value, bool | float)
    return isinstance(expr, Var | Sum | Division)


def get_terms(index: Expr) -> tuple[dict[Expr, Size], Size]:
    if isinstance(index, Number):
        return {}, index.value
    return (dict(index.terms), index.offset) if isinstance(index, Sum) else ({index: 1}, 0)


def combine(parts: Iterable[tuple[Expr, Size]], offset: Size = 0) -> Expr:
    """The sum of multiples of indices."""
    terms: dict[Expr, Size] = {}
    for part, factor in parts:
        inner, shift = get_terms(part)
        offset += factor * shift
        for atom, weight in inner.items():
            terms[atom] = to_size(terms.get(atom, 0) + factor * weight)
    terms = {atom: weight for atom, weight in terms.items() if weight != 0}
    offset = to_size(offset)
    for atom, weight in terms.items():
        # d * (x // d) + x % d is x.
        if isinstance(atom, Division) and atom.operator == "%":
            quotient = atom.dividend // atom.divisor
            if terms.get(quotient) == to_size(weight * atom.divisor):
                others = [term for term in terms.items() if term[0] not in (atom, quotient)]
                return combine([*others, (atom.dividend, weight)], offset)
    if not terms:
        return Number(offset)
    if offset == 0 and list(terms.values()) == [1]:
        return next(iter(terms))
    return Sum(frozenset(terms.items()), offset)


def find_bounds(index: Expr) -> tuple[Size, Size] | None:
    """Values that an index is never below and never above."""
    if isinstance(index, Var):
        return 0, index.size - 1
    if isinstance(index, Division):
        if index.operator == "%":
            return 0, index.divisor - 1
        bounds = find_bounds(index.dividend)
        if bounds and all(isinstance(size, int) for size in (*bounds, index.divisor)):
            return bounds[0] // index.divisor, bounds[1] // index.divisor
        count = bounds and is_at_most(0, bounds[0]) and divide(to_size(bounds[1] + 1), index.divisor)
        return (0, count - 1) if count else None
    terms, low = get_terms(index)
    high = low
    for atom, weight in terms.items():
        bounds = find_bounds(atom)
        if not bounds or not (is_at_most(0, weight) or is_at_most(weight, 0)):
            return None
        first, last = bounds if is_at_most(0, weight) else bounds[::-1]
        low, high = low + weight * first, high + weight * last
    return to_size(low), to_size(high)


def _is_sure(small: Expr, large: Expr, gap: int = 0) -> bool:
    bounds = find_bounds(large - small)
    return bounds is not None and is_at_most(gap, bounds[0])


def split_index(index: Expr, divisor: Size) -> tuple[Expr, Expr] | None:
    """The quotient and the remainder, if neither needs a division."""
    high, low = _separate(index, divisor)
    bounds = find_bounds(low)
    if not bounds:
        return None
    carry = divide(bounds[0], divisor) or 0
    if isinstance(bounds[0], int) and isinstance(divisor, int):
        carry = bounds[0] // divisor
    fits = is_at_most(carry * divisor, bounds[0]) and is_at_most(bounds[1], (carry + 1) * divisor - 1)
    return (high + carry, low - carry * divisor) if fits else None


def _separate(index: Expr, divisor: Size) -> tuple[Expr, Expr]:
    """`high` and `low`, such that the index is `divisor * high + low`."""
    terms, offset = get_terms(index)
    quotients = {atom: divide(weight, divisor) for atom, weight in terms.items()}
    high = combine((atom, quotient) for atom, quotient in quotients.items() if quotient is not None)
    return high, combine(((atom, weight) for atom, weight in terms.items() if quotients[atom] is None), offset)


def _divide_index(operator: str, index: Expr, divisor: Size) -> Expr:
    if parts := split_index(index, divisor):
        return parts[operator == "%"]
    high, low = _separate(index, divisor)
    # The digits below a unit of the divisor play no part in the division.
    for unit in sorted(set(get_terms(low)[0].values()), key=str):
        if unit != 1 and is_at_most(1, unit) and (count := divide(divisor, unit)) and (parts := split_index(low, unit)):
            return high + call("//", parts[0], count) if operator == "//" else scale(parts[0] % count, unit) + parts[1]
    if isinstance(low, Division) and low.operator == operator == "//":
        return high + call("//", low.dividend, low.divisor * divisor)
    if isinstance(low, Division) and low.operator == "%" and (count := divide(low.divisor, divisor)):
        digits = call(operator, low.dividend, divisor)
        return high + call("%", digits, count) if operator == "//" else digits
    return high + Division(operator, low, divisor) if operator == "//" else Division(operator, low, divisor)


def _fold_indices(name: str, a: Expr, b: Expr) -> Expr | None:
    if name in ("+", "-"):
        return combine([(a, 1), (b, 1 if name == "+" else -1)])
    if name == "*" and isinstance(a, Number):
        return combine([(b, a.value)])
    if name == "*" and isinstance(b, Number):
        return combine([(a, b.value)])
    if name in ("//", "%") and isinstance(b, Number) and is_at_most(1, b.value):
        return _divide_index(name, a, b.value)
    if name in ("min", "max") and (_is_sure(a, b) or _is_sure(b, a)):
        return a if _is_sure(a, b) == (name == "min") else b
    if name in ("<", "<=", ">", ">="):
        if isinstance(a, Sum) and isinstance(b, Sum) and all(weight == -1 for _, weight in a.terms | b.terms):
            return call(name.translate(str.maketrans("<>", "><")), Number(a.offset) - a, Number(a.offset) - b)
        small, large, gap = (a, b, len(name) % 2) if name[0] == "<" else (b, a, len(name) % 2)
        return TRUE if _is_sure(small, large, gap) else FALSE if _is_sure(large, small, 1 - gap) else None
    if name == "==":
        return TRUE if a == b else FALSE if _is_sure(a, b, 1) or _is_sure(b, a, 1) else None
    return None


def call(name: str, *arguments: Any) -> Expr:
    operands = tuple(map(to_expr, arguments))
    first = operands[0]
    if len(operands) == 2 and all(map(is_index, operands)) and (folded := _fold_indices(name, *operands)):
        return folded
    if name == "-" and len(operands) == 1 and is_index(first):
        return first * -1
    if name == "if" and isinstance(first, Number):
        return operands[1 if first.value else 2]
    if name == "and":
        for constant, other in (operands, operands[::-1]):
            if isinstance(constant, Number):
                return other if constant.value else FALSE
    # Data in a subscript meets the arithmetic of views, most of which does nothing.
    if len(operands) == 2 and is_index(operands[1]) and (name, operands[1]) in (("+", ZERO), ("-", ZERO)):
        return first
    return Call(name, operands)


def select(condition: Expr, if_true: Any, if_false: Any) -> Expr:
    return call("if", condition, if_true, if_false)


def all_of(conditions: Iterable[Expr]) -> Expr:
    result: Expr = TRUE
    for condition in conditions:
        result = call("and", result, condition)
    return result


def is_within(index: Expr, size: Size) -> Expr:
    return all_of([call("<=", 0, index), call("<", index, size)])


def scale(index: Expr, factor: Size) -> Expr:
    return index if factor == 1 else index * factor


def flatten(indices: Sequence[Expr], sizes: Sequence[Size]) -> Expr:
    """The position in row-major order."""
    position: Expr = ZERO
    for index, size in zip(indices, sizes):
        if size != 1:
            position = index if position == ZERO else position * size + index
    return position


def unflatten(position: Expr, sizes: Sequence[Size]) -> list[Expr]:
    """The reverse of `flatten`. Only the first index longer than 1 leaves its range if the position does."""
    long = [dim for dim, size in enumerate(sizes) if size != 1]
    indices: list[Expr] = [ZERO] * len(sizes)
    for dim in long:
        unit = to_size(math.prod(sizes[dim + 1 :]))
        digit = position if unit == 1 else position // unit
        indices[dim] = digit if dim == long[0] else digit % sizes[dim]
    return indices


def get_children(expr: Expr) -> Sequence[Expr]:
    match expr:
        case Sum(terms, _):
            return [atom for atom, _ in terms]
        case Division(_, dividend, _):
            return [dividend]
        case Call(_, children) | Read(_, children, _):
            return children
        case Reduction(_, term, _, condition):
            return [term, condition]
    return []


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for child in get_children(expr):
        yield from walk(child)


def find_reads(expr: Expr) -> list[Read]:
    return [node for node in walk(expr) if isinstance(node, Read)]


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Builds an expression again from changed children, and simplifies it."""
    match expr:
        case Sum(terms, offset):
            parts = [(change(atom), weight) for atom, weight in terms]
            total = combine((part for part in parts if is_index(part[0])), offset)
            # A set has no order, but the text should not vary between runs.
            for data, weight in sorted((part for part in parts if not is_index(part[0])), key=repr):
                total = scale(data, weight) + total
            return total
        case Division(operator, dividend, divisor):
            return call(operator, change(dividend), divisor)
        case Call(name, operands):
            return call(name, *map(change, operands))
        case Read(_, subscripts, _):
            return replace(expr, subscripts=tuple(map(change, subscripts)))
        case Reduction(_, term, _, condition):
            return replace(expr, term=change(term), condition=change(condition))
    return expr


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    if isinstance(expr, Var):
        return values.get(expr, expr)
    return map_children(expr, lambda child: substitute(child, values))


def map_reads(expr: Expr, change: Callable[[Read], Expr]) -> Expr:
    expr = map_children(expr, lambda child: map_reads(child, change))
    return change(expr) if isinstance(expr, Read) else expr
