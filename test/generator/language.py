"""Random definitions from the whole language.

Floats stay near 1 and away from poles, and steps such as `floor` or `<` see only values that float32 holds
exactly. So a result that misses its tolerance is the compiler's fault.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from definition import FLOAT8S, FLOATS, HALVES, INTEGERS, Definition, element

MOST_TERMS = 60_000

# In these templates R is a real, X an exact real, I an integer, B a bool, and each stands for a new expression.
SMOOTH = """
    R + R; R + R; R - R; R * R; R * R; -R; R / (1.5 + abs(R)); R / 3; R ** 2; tanh(R) ** 3; (1 + abs(R)) ** -0.5;
    (1 + abs(X)) ** tanh(R); max(R, R); min(R, R); clamp(R, -0.5, 0.75); R if B else R; R * B; abs(R); relu(R);
    exp(min(R, 2)); exp2(tanh(R)); expm1(-abs(R)); log(2 + abs(R)); log2(2 + R ** 2); log1p(abs(R));
    sqrt(1 + abs(R)); rsqrt(0.5 + R ** 2); sin(X); cos(X * pi); tan(tanh(R)); atan2(X, X); tanh(R); erf(R);
    sigmoid(R); silu(R); gelu(R); gelu_tanh(R); softplus(R); float32(R); tfloat32(X) * X; (I % 9) / 4; X % 0.75;
    X and R; X or R
"""
EXACT = """
    floor(X * 2); ceil(X); round(X * 4) / 4; trunc(X); sign(X); -X; abs(X); max(X, X); X if B else X; X // 0.5;
    float16(X); bfloat16(X); float8_e4m3fn(X); float8_e5m2(X); float(I % 5 - 2); float(B)
"""
INTEGRAL = """
    I + I; I - I; I * I; I // I; I % I; I // 3; I % 8; I // -4; I % -7; -I; ~I; I & I; I | I; I ^ I; I << (I % 5);
    I >> I; I << I; I >> 2 & 15; I ** 2; (I % 4) ** (I % 5 - 1); abs(I); sign(I); max(I, I); min(I, I); relu(I);
    clamp(I, -3, 20); I if B else I; I and I; I or I; B + B; int(B); int(X * 8); int8(I); uint8(I); int16(I * 700);
    int32(I << 28); int64(X); int8(X * 128); uint8(X * 256); int16(X * 32768); int32(X * 2 ** 31); I * 4294967311
"""
LOGICAL = """
    I < I; I <= I; I == I; I != I; I > I; I >= I; I % 2 == 0; 0 <= I - I < 9; X < X; X > 0; X >= 0.5; X == X;
    X != X; -1 < X <= 1; not B; B and B; B or B; B & B; B | B; B ^ B; ~B; B == B; B if B else B; bool(I); bool(X);
    isnan(nan if B else X); isinf(X / (I % 3))
"""
TEMPLATES = {
    kind: [each.strip() for each in text.split(";")] for kind, text in zip("RXIB", (SMOOTH, EXACT, INTEGRAL, LOGICAL))
}

# G stands for the `for` and `if` clauses, and N for the count of terms.
REDUCTIONS = {
    "R": [
        *["sum(R G) / N", "sum(X * X G) / sqrt(N)", "sum(X * R G) / sqrt(N)", "mean(R G)", "max(R G)", "min(R G)"],
        *["prod(1 + tanh(R) / N G)", "logsumexp(R G)", "mean(I % 5 G)", "mean(B G)"],
    ],
    "X": ["max(X G)", "min(X G)"],
    "I": [
        *["sum(I G)", "sum(I * I G)", "sum(B G)", "prod(I | 1 G)", "max(I G)", "min(I G)"],
        *["argmax(X G)", "argmin(X G)", "argmax(I G)", "argmin(I G)", "argmax(nan if X > 2 else X G)"],
    ],
    "B": ["any(B G)", "all(B G)", "any(X > 2 G)", "all(X < 2 G)", "isnan(max(nan if X > 2 else X G))"],
}
CONSTANTS = {
    "R": ["0.1", "pi", "-1.7"],
    "X": ["0.0", "0.5", "-2.0", "1.0"],
    "I": ["0", "1", "2", "-1", "7", "64"],
    "B": ["True", "False"],
}
STORAGE = {"R": FLOATS, "X": FLOATS * 3 + FLOAT8S, "I": INTEGERS, "B": ["bool"]}

Scope = dict[str, str]
"""The axis of each index."""


@dataclass
class Tensor:
    name: str
    shape: list[str]
    kind: str


class Author:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.dice = definition.dice
        self.sizes: dict[str, int] = {}
        self.tensors: list[Tensor] = []
        self.doubles = ["float64"] if self.dice.chance(0.1) else []

    def choose_axis(self, scope: Scope, most: int) -> str:
        most = min(most, MOST_TERMS // math.prod(max(self.sizes[axis], 1) for axis in scope.values()))
        known = [axis for axis, size in self.sizes.items() if size <= max(most, 1)]
        if known and self.dice.chance(0.7):
            return self.dice.choice(known)
        axis = self.definition.fresh("A")
        if known and self.dice.chance(0.3):
            base = self.dice.choice(known)
            self.definition.axes[axis], self.sizes[axis] = f"({base} + 1) // 2", (self.sizes[base] + 1) // 2
        else:
            self.definition.axes[axis] = self.sizes[axis] = self.dice.size(most)
        return axis

    def add_indices(self, scope: Scope, count: int) -> Scope:
        added: Scope = {}
        for _ in range(count):
            added[self.definition.fresh("i")] = self.choose_axis(scope | added, 5000 if count == 1 else 300)
        return added

    def subscript(self, axis: str, scope: Scope) -> tuple[str, bool]:
        """A subscript along `axis`, and whether it may leave the tensor."""
        matching = [index for index in scope if scope[index] == axis]
        if matching and self.dice.chance(0.85):
            return self.dice.choice(matching), False
        i, j = (self.dice.choice(matching or [*scope, "0"]), self.dice.choice([*scope, "1"]))
        if self.dice.chance(0.2):
            own = self.dice.subset(list(scope), 0.5)[:2]
            table = self.definition.add_input([scope[index] for index in own], self.dice.choice(INTEGERS), "at")
            return f"{element(table, own)}{self.dice.choice(['', '', ' - 2', f' + {j}'])}", True
        forms = [f"{i} + 1", f"{i} - 4", f"{i} + 8", f"{axis} - 1 - {i}", f"{i} // 2", f"{i} // 8", f"{i} % 4"]
        forms += [f"({i} + 3) % {axis}", f"2 * {i}", f"{i} + {j} - 1", f"{i} - {j}", f"4 * {j} + {i}", f"{i} ^ 1"]
        forms += [f"min({i}, {j})", f"max({i} - 2, 0)", "0", f"{axis} - 1"]
        return self.dice.choice(forms), True

    def read(self, kind: str, scope: Scope) -> str:
        known = [tensor for tensor in self.tensors if tensor.kind == kind or (tensor.kind, kind) == ("X", "R")]
        if known and self.dice.chance(0.65):
            tensor = self.dice.choice(known + [each for each in known if each.name not in self.definition.inputs] * 3)
        else:
            shape = self.dice.subset(list(scope.values()), 0.8)[-4:]
            shape = self.dice.shuffled(shape) if self.dice.chance(0.3) else shape
            name = self.definition.add_input(shape, self.choose_storage("X" if kind == "R" else kind))
            tensor = Tensor(name, shape, "X" if kind == "R" else kind)
            self.tensors.append(tensor)
        subscripts = [self.subscript(axis, scope) for axis in tensor.shape]
        text = element(tensor.name, [text for text, _ in subscripts])
        if any(strays for _, strays in subscripts) and self.dice.chance(0.7):
            return f"pad({text}, {self.dice.choice(CONSTANTS[kind])})"
        return text

    def choose_storage(self, kind: str) -> str:
        return self.dice.choice(STORAGE[kind] + (self.doubles * 3 if kind in "RX" else []))

    def leaf(self, kind: str, scope: Scope) -> str:
        if self.dice.chance(0.07):
            return f"({self.dice.choice(CONSTANTS[kind])})"
        if self.dice.chance(0.07):
            return self.definition.add_input(None, self.choose_storage(kind), "s")
        if kind == "I" and scope and self.dice.chance(0.4):
            return self.dice.choice([*scope, *scope, *scope.values()])
        return self.read(kind, scope)

    def fill(self, template: str, expand: Callable[[str], str]) -> str:
        return "".join(expand(letter) if letter.isupper() else letter for letter in template)

    def condition(self, own: Scope, scope: Scope, depth: int) -> str:
        i, j = self.dice.choice(list(own)), self.dice.choice([*scope, "5"])
        forms = [f"{i} <= {j}", f"{i} < {j}", f"{i} >= {j}", f"0 <= {j} - {i} < 20", f"{i} != {j}", f"{i} % 3 == 0"]
        forms += [f"2 * {i} > {j} - 3", f"{i} // 4 == {j} // 4", f"{i} < 3 or {i} > {j}", f"not {i} < {j}"]
        if self.dice.chance(0.6):
            return self.dice.choice(forms)
        if self.dice.chance(0.4):
            return f"{i} < {self.read('I', scope)}"
        return self.expression("B", scope | own, min(depth, 1))

    def ragged_range(self, axis: str, scope: Scope) -> str:
        start, stop = (
            self.leaf("I", scope) if self.dice.chance(0.3) else self.dice.choice([*scope, "3"]) for _ in "ab"
        )
        start, stop = f"max({start} - {self.dice.choice([0, 0, 4])}, 0)", f"min({stop} + 1, {axis})"
        return self.dice.choice([f"range({stop})", f"range({start}, {axis})", f"range({start}, {stop})"])

    def reduction(self, kind: str, scope: Scope, depth: int) -> str:
        own = self.add_indices(scope, self.dice.choice([1, 1, 1, 2, 2, 3]))
        ranges = list(own.values())
        # A position counts over the later ranges, so only the first may vary.
        ranges[0] = self.ragged_range(ranges[0], scope) if self.dice.chance(0.15) else ranges[0]
        clauses = " ".join(f"for {index} in {each}" for index, each in zip(own, ranges))
        while self.dice.chance(0.3):
            clauses += f" if {self.condition(own, scope, depth)}"
        words = {"G": clauses, "N": f"(1 + {' * '.join(own.values())})"}
        text = self.fill(
            self.dice.choice(REDUCTIONS[kind]),
            lambda letter: words.get(letter) or self.expression(letter, scope | own, depth - 1),
        )
        # An empty reduction's infinity would make all that follows NaN, and hide its faults.
        if kind in "RX" and text.startswith(("max", "min", "logsumexp")) and self.dice.chance(0.8):
            return f"clamp({text}, -16.0, 16.0)"
        return text

    def expression(self, kind: str, scope: Scope, depth: int) -> str:
        if depth <= 0 or self.dice.chance(0.5 if kind == "X" else 0.15):
            return self.leaf(kind, scope)
        if len(scope) < 6 and self.dice.chance(0.3):
            return f"({self.reduction(kind, scope, depth)})"
        template = self.dice.choice(TEMPLATES[kind])
        return f"({self.fill(template, lambda letter: self.expression(letter, scope, depth - 1))})"

    def statement(self, is_output: bool) -> None:
        if self.tensors and self.dice.chance(0.5):
            shape = self.dice.subset(self.dice.choice(self.tensors).shape, 0.85)
            scope = {self.definition.fresh("i"): axis for axis in shape}
        else:
            scope = self.add_indices({}, self.dice.choice([0, 1, 1, 2, 2, 2, 3, 4]))
        kind = self.dice.choice("RRRRXIIB")
        value = self.expression(kind, scope, self.dice.randint(1, 3))
        name = self.definition.fresh("y" if is_output else "t")
        target = element(name, list(scope))
        if is_output:
            dtype = self.choose_storage(kind)
            self.definition.outputs[name] = {"shape": list(scope.values()), "dtype": dtype}
            self.definition.compute.append(f"{target} = {value}")
            # A rounded real may be a whole step of its type off, which what reads it could magnify.
            if kind == "R" and dtype in HALVES:
                return
        else:
            ranges = "".join(f" for {index} in {axis}" for index, axis in scope.items())
            self.definition.compute.append(f"{target} = {value}{ranges}")
        self.tensors.append(Tensor(name, list(scope.values()), kind))


def write_anything(definition: Definition) -> None:
    author = Author(definition)
    for _ in range(definition.dice.choice([0, 0, 1, 1, 2, 3, 5])):
        author.statement(is_output=definition.dice.chance(0.3))
    author.statement(is_output=True)
