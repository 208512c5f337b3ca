"""Turns a statement for each ATen operator into the statements that a person would write."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from .expressions import (
    Buffer,
    Call,
    Division,
    Expr,
    Read,
    Reduction,
    Sum,
    Var,
    find_reads,
    is_index,
    map_children,
    map_reads,
    split_index,
    substitute,
    walk,
)
from .program import Program, Statement
from .sizes import Size, divide, multiply
from .tensors import HALVES, cast, get_name

# A statement with more operations than this is hard to read.
MOST_OPERATIONS = 20

# Marks the 16-bit operand of a float32 product. KGen would round the other operand to its type.
WIDENED = "widened"


def as_computed(element: Expr) -> Expr:
    """A sum with zero keeps KGen from rounding a product's other operand to the type of this one."""
    return element + 0.0


def tidy(program: Program) -> None:
    _drop_unused(program)
    _resolve_widened(program)
    for statement in reversed(program.statements):
        _split_dimensions(program, statement)
    _Inliner(program).run()
    _drop_unused(program)
    _store_into_outputs(program)
    _put_minor_dimensions_last(program)
    _keep_old_values(program)
    _round_intermediates(program)


def _change(statements: Iterable[Statement], change: Callable[[Expr], Expr]) -> None:
    for statement in statements:
        statement.body = change(statement.body)
        if statement.subscripts is not None:
            statement.subscripts = tuple(map(change, statement.subscripts))


def _redirect(statements: Iterable[Statement], buffer: Buffer, change: Callable[[Read], Expr]) -> None:
    readers = [each for each in statements if any(read.buffer is buffer for read in each.find_reads())]
    _change(readers, lambda expr: map_reads(expr, lambda read: change(read) if read.buffer is buffer else read))


def _drop_unused(program: Program) -> None:
    used = set(program.outputs)
    for statement in reversed(program.statements):
        if statement.target in used:
            used.update(read.buffer for read in statement.find_reads())
    program.statements = [statement for statement in program.statements if statement.target in used]


def _resolve_widened(program: Program) -> None:
    """That rounding is lost in 16-bit results."""
    may_round = all(output.dtype.is_floating_point and output.dtype.itemsize <= 2 for output in program.outputs)

    def resolve(expr: Expr) -> Expr:
        if isinstance(expr, Call) and expr.name == WIDENED:
            return expr.operands[0] if may_round else as_computed(expr.operands[0])
        return map_children(expr, resolve)

    _change(program.statements, resolve)


def _count_divided(expr: Expr) -> int:
    """How many uses of indices stand under a division, where they hide which elements are neighbours."""
    divisions = [node for node in walk(expr) if isinstance(node, Division)]
    return sum(isinstance(node, Var) for division in divisions for node in walk(division))


def _find_units(program: Program, buffer: Buffer, dim: int) -> list[Size]:
    """The strides with which reshapes walk a dimension."""
    units = set()
    for reader in program.statements:
        for read in reader.find_reads() if reader.reshapes else ():
            if read.buffer is buffer and isinstance(subscript := read.subscripts[dim], Sum):
                units |= {unit for atom, unit in subscript.terms if atom in reader.vars and unit != 1}
    return sorted(units, key=str)


def _split_dimensions(program: Program, statement: Statement) -> None:
    """Where `q[m,n]` is read as `q[m, 128*h + d]`, defines `q[m,h,d]` instead, which KGen can fuse and tile."""
    dim = 0
    while statement.target not in program.outputs and dim < len(statement.vars):
        units = _find_units(program, statement.target, dim)
        dim += not any(_try_split(program, statement, dim, unit) for unit in units)


def _try_split(program: Program, statement: Statement, dim: int, unit: Size) -> bool:
    most_dimensions = 8
    var, target = statement.vars[dim], statement.target
    count = divide(var.size, unit)
    if count in (None, 1) or (isinstance(unit, int) and unit < 1) or len(statement.vars) == most_dimensions:
        return False
    reads = [read for each in program.statements for read in each.find_reads() if read.buffer is target]
    if not all(is_index(read.subscripts[dim]) and split_index(read.subscripts[dim], unit) for read in reads):
        return False
    # Scans and transposed convolutions are known by a filter on the whole index.
    if any(isinstance(node, Reduction) and var in walk(node.condition) for node in walk(statement.body)):
        return False
    high, low = Var(count), Var(unit, var.letter)
    body = substitute(statement.body, {var: high * unit + low})
    if _count_divided(body) > _count_divided(statement.body):
        return False

    def split(read: Read) -> Expr:
        parts = split_index(read.subscripts[dim], unit) or ()
        return replace(read, subscripts=(*read.subscripts[:dim], *parts, *read.subscripts[dim + 1 :]))

    statement.vars[dim : dim + 1] = high, low
    statement.body, statement.reshapes = body, True
    target.shape = tuple(each.size for each in statement.vars)
    _redirect(program.statements, target, split)
    return True


def _count_operations(expr: Expr) -> int:
    return sum(isinstance(node, Call | Read | Reduction) for node in walk(expr))


def _has_reduction(expr: Expr) -> bool:
    return any(isinstance(node, Reduction) for node in walk(expr))


def _is_renaming(statement: Statement) -> bool:
    """Whether it only gives the dimensions of a tensor another order."""
    body = statement.body
    return (
        isinstance(body, Read)
        and body.pad is None
        and Counter(body.subscripts) == Counter(var for var in statement.vars if var.size != 1)
        and body.buffer.shape == tuple(var.size for var in body.subscripts if isinstance(var, Var))
    )


def _instantiate(source: Statement, read: Read) -> Expr:
    for var, subscript in zip(source.vars, read.subscripts):
        if isinstance(subscript, Var):
            subscript.letter = subscript.letter or var.letter
    return substitute(source.body, dict(zip(source.vars, read.subscripts)))


class _Inliner:
    """Writes an intermediate out where it is read, if that repeats no work and stays short."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._statements = {each.target: each for each in program.statements if each.target not in program.outputs}
        self._readers: Counter[Buffer] = Counter()
        self._room = 0

    def run(self) -> None:
        # A tensor that stands for another brings that one its readers, so those go first.
        for statement in self._program.statements:
            _change([statement], lambda expr: map_reads(expr, self._inline_free))
        _drop_unused(self._program)
        self._readers = Counter(read.buffer for each in self._program.statements for read in each.find_reads())
        for statement in self._program.statements:
            self._room = MOST_OPERATIONS - _count_operations(statement.body)
            statement.body = self._inline(statement.body, statement, is_nested=False)

    def _inline_free(self, read: Read) -> Expr:
        """Inlines what costs nothing: another read, or a formula of the indices."""
        source = self._statements.get(read.buffer)
        if source is None:
            return read
        if read.pad is not None:
            element = _instantiate(source, read)
            return replace(element, pad=read.pad) if _is_renaming(source) and isinstance(element, Read) else read
        reads = find_reads(source.body)
        is_formula = not reads and not _has_reduction(source.body) and _count_operations(source.body) <= 4
        return _instantiate(source, read) if is_formula or reads == [source.body] else read

    def _inline(self, expr: Expr, reader: Statement, is_nested: bool) -> Expr:
        if isinstance(expr, Reduction) and expr.is_product:
            return expr
        is_inner = is_nested or isinstance(expr, Reduction | Read)
        expr = map_children(expr, lambda child: self._inline(child, reader, is_inner))
        if not isinstance(expr, Read) or expr.pad is not None or self._readers[expr.buffer] > 1:
            return expr
        source = self._statements.get(expr.buffer)
        if source is None:
            return expr
        is_whole = multiply(var.size for var in source.vars) == multiply(var.size for var in reader.vars)
        cost = _count_operations(source.body) - 1
        if cost > self._room and expr != reader.body:
            return expr
        element = _instantiate(source, expr)
        if _has_reduction(source.body) and (
            is_nested
            or not is_whole
            or find_reads(expr) != [expr]
            or not all(var in walk(expr) for var in reader.vars if var.size != 1)
            or _count_divided(element) > _count_divided(source.body)
        ):
            return expr
        self._room -= cost
        return element


def _store_into_outputs(program: Program) -> None:
    """Lets an output that is a copy of an intermediate take its place."""
    for output in list(program.statements):
        body = output.body
        if output.target in program.updates or output.subscripts is not None or not isinstance(body, Read):
            continue
        source = program.find_statement(body.buffer)
        is_copy = output.target in program.outputs and _is_renaming(output)
        if is_copy and source and source.target.dtype == output.target.dtype:
            _replace_by_copy(program, source, output, body)


def _replace_by_copy(program: Program, source: Statement, copy: Statement, read: Read) -> None:
    def read_copy(other: Read) -> Expr:
        subscripts = dict(zip(read.subscripts, other.subscripts))
        return Read(copy.target, tuple(subscripts.get(var, var * 0) for var in copy.vars), other.pad)

    program.statements.remove(copy)
    program.statements[program.statements.index(source)] = copy
    copy.body = _instantiate(source, read)
    _redirect(program.statements, source.target, read_copy)


def _put_minor_dimensions_last(program: Program) -> None:
    """A convolution wants its channels side by side, and would otherwise have to copy its operand."""
    for statement in program.statements:
        reads = [read for each in program.statements for read in each.find_reads() if read.buffer is statement.target]
        minor = {
            dim
            for read in reads
            for dim, subscript in enumerate(read.subscripts)
            if any(isinstance(node, Var) and node.is_minor for node in walk(subscript))
        }
        if minor and statement.target not in program.outputs:
            _permute(program, statement, sorted(range(len(statement.vars)), key=minor.__contains__))


def _permute(program: Program, statement: Statement, order: list[int]) -> None:
    statement.vars = [statement.vars[dim] for dim in order]
    statement.target.shape = tuple(var.size for var in statement.vars)
    _redirect(
        program.statements,
        statement.target,
        lambda read: replace(read, subscripts=tuple(read.subscripts[dim] for dim in order)),
    )


def _keep_old_values(program: Program) -> None:
    """After its update an input's name means the new values, so later readers of the old ones need another."""
    for new, old in program.updates.items():
        position = next(at for at, statement in enumerate(program.statements) if statement.target is new)
        later = program.statements[position + 1 :]
        if any(read.buffer is old for statement in later for read in statement.find_reads()):
            _add_copy(program, position, old, later)


def _add_copy(program: Program, position: int, old: Buffer, readers: list[Statement]) -> None:
    copy = replace(old, name=f"old_{old.name}")
    indices = [Var(size) for size in old.shape or ()]
    program.statements.insert(position, Statement(copy, indices, Read(old, tuple(indices))))
    _redirect(readers, old, lambda read: replace(read, buffer=copy))


def _round_intermediates(program: Program) -> None:
    """Gives each 16-bit intermediate the type that it has in PyTorch, which halves it if it must be stored."""
    for statement in program.statements:
        body, dtype = statement.body, statement.target.dtype
        is_cast = isinstance(body, Call) and body.name == get_name(dtype)
        if statement.target in program.outputs:
            if is_cast and isinstance(body, Call) and not statement.accumulates:
                statement.body = body.operands[0]
        elif dtype in HALVES and not is_cast and not isinstance(body, Read):
            statement.body = cast(body, dtype)
