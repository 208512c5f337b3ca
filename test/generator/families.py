"""Random spellings of the operators that have fast paths, which random expressions would seldom reach."""

from collections.abc import Callable, Sequence

from definition import FLOAT8S, FLOATS, HALVES, INTEGERS, Definition

ACTIVATIONS = ["relu", "gelu", "gelu_tanh", "silu", "tanh", "sigmoid", "abs"]


def maybe_shuffled(d: Definition, indices: Sequence[str]) -> list[str]:
    return d.dice.shuffled(indices) if d.dice.chance(0.2) else list(indices)


def choose_operand_type(d: Definition) -> str:
    return d.dice.choice(HALVES * 8 + FLOAT8S + ["float32"] * 4)


def read_packed(d: Definition, indices: Sequence[str], along: str, dtype: str) -> str:
    """Weights of a few bits, several to an element, with a zero point and a scale for each group."""
    dice = d.dice

    def read(every: int, own_type: str) -> str:
        shape = [f"({i.upper()} + {every - 1}) // {every}" if i == along else i.upper() for i in indices]
        return f"{d.add_input(shape, own_type)}[{','.join(f'{i} // {every}' if i == along else i for i in indices)}]"

    holder, width = dice.choice([("uint8", 8), ("uint8", 8), ("int8", 8), ("int32", 32)])
    bits, group = dice.choice([2, 4, 4, 4, 8]), dice.choice([16, 32, 48, 128])
    count, half = width // bits, 2 ** (bits - 1)
    place = dice.choice([f"({along} % {count})", f"({count - 1} - ({along} & {count - 1}))"])
    field = f"({read(count, holder)} >> {bits} * {place}) {dice.choice([f'& {2 * half - 1}', f'% {2 * half}'])}"
    zero = dice.choice([None, None, "uint8", dtype])
    centred = dice.choice([f"({field})", f"(({field}) ^ {half})"]) + f" - {read(group, zero) if zero else half}"
    return f"(({centred}) * {read(group, dice.choice([dtype, dtype, 'float32']))})"


def read_operand(d: Definition, batch: Sequence[str], matrix: Sequence[str], dtype: str) -> str:
    """An operand of a product, in any order and perhaps computed."""
    dice, indices = d.dice, maybe_shuffled(d, [*batch, *d.dice.shuffled(matrix)])
    if dice.chance(0.7):
        return d.read(indices, dtype)
    other = dice.choice(matrix)
    shape = [index.upper() for index in indices]

    def at(subscript: str) -> str:
        return f"{d.add_input(shape, dtype)}[{','.join(subscript if i == other else i for i in indices)}]"

    # Only the chosen form may add its inputs.
    forms: list[Callable[[], str]] = [
        lambda: f"{dice.choice(ACTIVATIONS)}({d.read(indices, dtype)})",
        lambda: f"({d.read(indices, dtype)} * {d.read([other], dtype)})",
        lambda: f"({d.read(indices, dtype)} + 1)",
        lambda: f"({d.read(indices, 'int8')} / 128)",
        lambda: f"((({d.read(indices, 'uint8')} >> 4 * ({other} % 2) & 15) - 8) / 8)",
        lambda: read_packed(d, indices, other, dtype),
        lambda: read_packed(d, indices, indices[-1], dtype),
        lambda: f"({d.read(indices, dtype)} if {matrix[0]} >= {matrix[1]} else 0)",
        lambda: f"pad({at(f'{other} + {dice.choice([-8, -1, 3, 8, 64])}')}, {dice.choice([0, 0, 1])})",
        lambda: at(d.read([other], "int32", "at")),
        lambda: at(dice.choice([f"{other} // 2", f"{other.upper()} - 1 - {other}", f"{other} % 16"])),
    ]
    return dice.choice(forms)()


def add_epilogue(d: Definition, value: str, indices: Sequence[str], dtype: str) -> str:
    dice = d.dice
    while dice.chance(0.45):
        operand = d.read(dice.subset(indices, 0.6), dice.choice([dtype, dtype, "float32"]))
        forms = [f"{dice.choice(ACTIVATIONS)}({value})", f"({value} + {operand})", f"({value} * tanh({operand}))"]
        value = dice.choice([*forms, f"({value} if {indices[-1]} <= {indices[-2]} else {operand})"])
    return value


def store_matrix(d: Definition, value: str, indices: Sequence[str], dtype: str) -> None:
    """Stores a product's result, reduces it, or both."""
    dice = d.dice
    stored = dice.choice([dtype, dtype, "float32"]) if dtype in HALVES else "float32"
    d.compute.append(f"r[{','.join(indices)}] = {value} " + " ".join(f"for {i} in {i.upper()}" for i in indices))
    result = f"r[{','.join(indices)}]"
    if dice.chance(0.85):
        d.store(maybe_shuffled(d, indices), stored, result)
    if d.outputs and dice.chance(0.8):
        return
    along = dice.choice(indices[-2:])
    combiner = dice.choice(["max", "min", "logsumexp", "mean"])
    reduced = f"{combiner}(2 + {result} for {along} in {along.upper()})"
    if dice.chance(0.3):
        d.store(indices, stored, f"{result} / (1 + abs({reduced}))")
    else:
        d.store([index for index in indices if index != along], stored, reduced)


def write_product(d: Definition) -> None:
    dice, dtype = d.dice, choose_operand_type(d)
    batch = dice.subset(["b", "g"], 0.2)
    most = 130 if batch else 400
    d.axes |= {index.upper(): dice.size(4) for index in batch}
    d.axes |= {axis: dice.aligned_size(most) for axis in "MNK"}
    if dice.chance(0.15):
        d.axes |= {"M": dice.size(16), "N": dice.aligned_size(130), "K": dice.aligned_size(5000)}
    rows = read_operand(d, batch, "mk", dtype)

    def multiply() -> str:
        condition = dice.choice(["k <= m", "k > n", "k % 3 != 0", "k < K - 5"])
        right = read_operand(d, dice.subset(batch, 0.6), "nk", dtype)
        term = " * ".join(dice.shuffled([rows, right]))
        return f"(sum({term} for k in K{f' if {condition}' if dice.chance(0.12) else ''}) / sqrt(K + 1))"

    value = multiply()
    if dice.chance(0.2):
        value = dice.choice([f"(silu({value}) * {multiply()})", f"({value} + {multiply()})"])
    store_matrix(d, add_epilogue(d, value, [*batch, "m", "n"], dtype), [*batch, "m", "n"], dtype)


def write_quantised(d: Definition) -> None:
    """A product of 8-bit tensors, with scales for rows or for blocks."""
    dice = d.dice
    kinds, block = dice.choice([FLOAT8S, ["int8", "uint8"]]), dice.choice([32, 128, 128, 128, 256])
    d.axes |= {"M": dice.aligned_size(200), "N": dice.aligned_size(200), "K": dice.aligned_size(1400)}
    d.axes |= {"G": f"(K + {block - 1}) // {block}", "J": "(N + 63) // 64"}
    factors = [d.read(maybe_shuffled(d, matrix), dice.choice(kinds)) for matrix in ("mk", "nk")]
    if kinds != FLOAT8S:
        zero_points = [dice.choice(["0", "0", "128", d.read(index, "uint8")]) for index in "mn"]
        factors = [f"({factor} - {zero})" for factor, zero in zip(factors, zero_points, strict=True)]
    scales = [("M", "m"), ("N", "n"), ("MG", f"m,k // {block}"), ("GN", f"k // {block},n")]
    for shape, subscripts in dice.subset([*scales, ("JG", f"n // 64,k // {block}")], 0.3):
        factors.append(f"{d.add_input(shape, 'float32')}[{subscripts}]")
    condition = f" if {dice.choice(['k <= 3 * m', 'k % 3 != 0', 'k < K - 150'])}" if dice.chance(0.15) else ""
    is_exact = len(factors) == 2 and kinds != FLOAT8S
    stored = dice.choice(["int32", "int64"] if is_exact else ["float32", "bfloat16"])
    d.store("mn", stored, f"sum({' * '.join(dice.shuffled(factors))} for k in K{condition})")


def write_chain(d: Definition) -> None:
    dice, dtype = d.dice, d.dice.choice(HALVES)
    d.axes |= {axis: dice.aligned_size(200) for axis in "MNKH"}
    first = f"sum({read_operand(d, [], 'mk', dtype)} * {d.read(dice.shuffled('hk'), dtype)} for k in K) / sqrt(K + 1)"
    hidden = f"{dice.choice(ACTIVATIONS)}({first})"
    if dice.chance(0.3):
        hidden = d.store("mh", dtype, hidden)
    second = f"(sum({hidden} * {d.read(dice.shuffled('nh'), dtype)} for h in H) / sqrt(H + 1))"
    d.store(maybe_shuffled(d, "mn"), dtype, add_epilogue(d, second, "mn", dtype))


def write_window(d: Definition) -> None:
    """A convolution, grouped or transposed or neither, or a pool."""
    dice, dtype = d.dice, choose_operand_type(d)
    d.axes |= {"N": dice.size(3), "C": dice.aligned_size(72), "K": dice.aligned_size(72)}
    subscripts, places, taps, filters = [], [], [], []
    is_transposed = dice.chance(0.2)
    for place, tap, extent in [("p", "r", "H"), ("q", "s", "W")][: dice.choice([1, 2, 2])]:
        width, stride, dilation = dice.choice([1, 2, 3, 3, 4]), dice.choice([1, 1, 2, 3]), dice.choice([1, 1, 1, 2])
        border, reach = dice.randint(0, width // 2 + 1), dilation * (width - 1)
        d.axes |= {extent: dice.size(16), tap.upper(): width}
        d.axes[place.upper()] = f"max(({extent} + {2 * border - reach - 1}) // {stride} + 1, 0)"
        subscript = f"{stride} * {place} + {dilation} * {tap} - {border}"
        if is_transposed:
            d.axes[place.upper()] = f"max(({extent} - 1) * {stride} + {reach + 1 - 2 * border}, 0)"
            subscript = f"({place} + {border} - {dilation} * {tap}) // {stride}"
            filters.append(f"if {subscript.replace('//', '%')} == 0")
        subscripts.append((subscript, extent))
        places.append(place)
        taps.append(tap)
    mode = dice.choice(["dense", "dense", "dense", "grouped", "depthwise", "pool"])
    channel = ("c", "C") if mode == "dense" else ("k", "K")
    if mode == "grouped":
        members = dice.choice([5, 8, 16, 32])
        d.axes["G"] = f"(K + {members - 1}) // {members} * C"
        channel = (f"k // {members} * C + c", "G")
    is_channels_last = dice.chance(0.7)
    layout = [("n", "N"), *subscripts, channel] if is_channels_last else [("n", "N"), channel, *subscripts]
    image = f"{d.add_input([axis for _, axis in layout], dtype)}[{','.join(text for text, _ in layout)}]"
    summed = [*taps, "c"] if mode in ("dense", "grouped") else taps
    clauses = " ".join([*(f"for {index} in {index.upper()}" for index in dice.shuffled(summed)), *filters])
    if mode == "pool":
        value = dice.choice([f"max(pad({image}, -inf) {clauses})", f"mean(pad({image}, 0) {clauses})"])
    else:
        weight = d.read(maybe_shuffled(d, ["k", *summed]), dtype)
        value = f"(sum(pad({image}, {dice.choice([0, 0, 0, 1])}) * {weight} {clauses}) / 16)"
    indices = ["n", *places, "k"] if is_channels_last else ["n", "k", *places]
    d.store(indices, dtype if dtype in HALVES else "float32", add_epilogue(d, value, indices, dtype))


def spell_softmax(d: Definition, rows: str, condition: str | None) -> tuple[str, str, str]:
    """The numerator and the denominator of the softmax of `s` along j, and the filter that their users need."""
    dice, score = d.dice, f"s[{rows},j]"
    only, takes_logarithm = "", dice.chance(0.15)
    if condition and dice.chance(0.4):
        only = f" if {condition}"
    elif condition:
        masked = [f"{score} if {condition} else -inf", f"{score} + (0 if {condition} else -inf)"]
        # In a row of -1e30, a logsumexp loses its logarithm even in float64.
        masked.append(f"{'-inf' if takes_logarithm else '-1e30'} if not ({condition}) else {score}")
        d.compute.append(f"z[{rows},j] = {dice.choice(masked)}")
        score = f"z[{rows},j]"
    if takes_logarithm:
        d.compute.append(f"top[{rows}] = logsumexp({score} for j in J{only})")
        return f"exp({score} - top[{rows}])", "1", only
    d.compute.append(f"top[{rows}] = max({score} for j in J{only})")
    gap = f"({score} - top[{rows}])"
    forms = [f"exp{gap}", f"exp{gap}", f"exp2({gap} * 1.5)", f"exp({gap} / 2)", f"exp(-(top[{rows}] - {score}))"]
    d.compute.append(f"e[{rows},j] = {dice.choice(forms)}")
    d.compute.append(f"total[{rows}] = sum(e[{rows},j] for j in J{only})")
    return f"e[{rows},j]", f"total[{rows}]", only


def choose_mask(d: Definition, row: str, batch: str) -> str | None:
    if d.dice.chance(0.35):
        return None
    reach = d.dice.choice([1, 17, 64, 100])
    forms = [f"j <= {row}", f"j <= {row} + J - {row.upper()}", f"0 <= {row} - j < {reach}", f"j >= {row}"]
    forms += [f"j < {row}", f"abs({row} - j) < {reach}", f"j // 32 == {row} // 32", f"(j < 4 or j > {row} - {reach})"]
    if d.dice.chance(0.3):
        length = f"j < {d.read([batch], 'int32', 'length')}"
        return d.dice.choice([length, f"{length} and j <= {row}", d.read([row, "j"], "bool", "keep")])
    return d.dice.choice(forms)


def write_attention(d: Definition) -> None:
    dice, dtype = d.dice, d.dice.choice([*HALVES * 5, "float32"])
    d.axes |= {"B": dice.size(2), "G": dice.size(2), "R": dice.choice([1, 1, 2, 4]), "H": "G * R"}
    d.axes |= {"I": dice.size(200), "J": dice.size(300), "D": dice.choice([64, 64, 128, dice.aligned_size(136)])}
    d.axes["E"] = "D" if dice.chance(0.8) else dice.aligned_size(136)
    if dice.chance(0.2):
        d.axes |= {"I": dice.size(2), "J": dice.size(1100)}
    order = dice.choice([[0, 1, 2, 3], [0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2]])

    def read(shape: str, subscripts: Sequence[str]) -> str:
        return f"{d.add_input([shape[n] for n in order], dtype)}[{','.join(subscripts[n] for n in order)}]"

    head = dice.choice(["h // R", "h // R", "h % G"])
    score = f"sum({read('BHID', 'bhid')} * {read('BGJD', ['b', head, 'j', 'd'])} for d in D) / sqrt(D + 1)"
    if dice.chance(0.3):
        bias = d.read([*dice.subset("hi", 0.7), "j"], dtype)
        score = dice.choice([f"5 * tanh({score} / 5)", f"{score} - abs(i - j) / 64", f"{score} + {bias}"])
    d.compute.append(f"s[b,h,i,j] = {score}")
    weight, total, only = spell_softmax(d, "b,h,i", choose_mask(d, "i", "b"))
    value = read("BGJE", ["b", head, "j", "e"])
    if only.count("length") == 1 and dice.chance(0.7):
        # What a filter excludes has no effect, so a cache may hold garbage past its length.
        value = d.store("bhje", dtype, f"{value} if {only.split(' if ')[1].split(' and ')[0]} else nan")
    forms = [f"sum({weight} * {value} for j in J{only}) / {total}"]
    forms += [f"sum({weight} / {total} * {value} for j in J{only})"]
    d.store(["bhie"[n] for n in order], dtype, dice.choice(forms))
    if dice.chance(0.2):
        d.store("bhi", "float32", f"top[b,h,i] + log({total})")


def write_online(d: Definition) -> None:
    """Sums of exponentials that may or may not be allowed to share their maximum's loop."""
    dice, dtype = d.dice, d.dice.choice(FLOATS)
    d.axes |= {"T": dice.size(70), "J": dice.size(700), "E": dice.size(20)}
    score = f"{d.read(maybe_shuffled(d, 'tj'), dtype)}{dice.choice(['', '', ' * 8', ' * 60', ' / 3'])}"
    masks = [choose_mask(d, "t", "t") for _ in range(2)]
    if masks[0] and dice.chance(0.5):
        score = f"{score} if {masks[0]} else {dice.choice(['-inf', '-inf', '-1e30', '0'])}"
    d.compute.append(f"s[t,j] = {score}")
    filters = [f" if {mask}" if mask else "" for mask in masks]
    # A sum never takes a score that its maximum left out, whose exponential could overflow.
    shared = dice.choice(["", *filters])
    d.compute.append(f"top[t] = max(s[t,j] for j in J{shared})")
    for _ in range(dice.choice([1, 1, 2, 3])):
        gap, value = "(s[t,j] - top[t])", d.read(dice.choice(["tj", "j", "je", "ej"]), dtype)
        weights = [f"exp{gap}", f"exp{gap}", f"exp(2 * {gap})", f"exp2({gap} / 3)", f"exp{gap} ** 2", f"exp({gap} - 1)"]
        weights += [f"exp{gap} * exp{gap}", f"tanh(exp{gap})", f"(exp{gap} + 0.5)", "exp(s[t,j] / 2 - top[t] / 2)"]
        factors = ["1", value, value, f"{value} / (2 + tanh(top[t]))", "tanh" + gap, "(s[t,j] == top[t])", "(j % 3)"]
        term = f"{dice.choice(weights)} * {dice.choice(factors)}"
        combiner, only = dice.choice(["sum", "sum", "sum", "mean", "max"]), shared + dice.choice(["", *filters])
        reduction = f"{combiner}({term} for j in J{only})"
        d.store("te" if "e" in value and value in term else "t", "float32", reduction)


def write_rows(d: Definition) -> None:
    """A softmax, a loss or a norm, along rows or columns."""
    dice, dtype = d.dice, d.dice.choice(FLOATS)
    length = dice.size(40_000)
    d.axes |= {"T": dice.size(max(2, min(300, 100_000 // (length + 1)))), "J": length}
    indices = maybe_shuffled(d, "tj")
    value = d.read(indices, dtype)
    if dice.chance(0.3):
        value = f"{value} + {d.read(indices, dtype)}"
        value = d.store(indices, "float32", value) if dice.chance(0.5) else value
    d.compute.append(f"s[t,j] = {value}")
    mode = dice.choice(["softmax", "softmax", "loss", "layer", "rms", "pick"])
    if mode in ("softmax", "loss"):
        weight, total, only = spell_softmax(d, "t", choose_mask(d, "t", "t"))
        if mode == "loss":
            d.store("t", "float32", f"top[t] + log({total}) - s[t,{d.read('t', 'int64', 'at')}]")
        else:
            d.store(indices, dtype, f"{weight} / {total}{only}{' else 0' if only else ''}")
    elif mode == "pick":
        d.store("t", "int64", f"{dice.choice(['argmax', 'argmin'])}({d.read(indices, dtype)} for j in J)")
        d.store("t", dtype, "max(s[t,j] for j in J)")
    else:
        d.compute.append("c[t,j] = s[t,j]" + (" - mean(s[t,l] for l in J)" if mode == "layer" else ""))
        d.compute.append(f"scale[t] = rsqrt(mean(c[t,j] ** 2 for j in J) + {d.add_input(None, 'float32', 'eps')})")
        d.store(indices, dtype, add_epilogue(d, f"(c[t,j] * scale[t] * {d.read('j', dtype)})", indices, dtype))
        if dice.chance(0.3):
            d.store("t", "float32", "scale[t]")


def write_scan(d: Definition) -> None:
    dice = d.dice
    d.axes |= {"T": dice.size(9), "J": dice.size(700), "N": "J" if dice.chance(0.8) else dice.size(300)}
    order = dice.choice(["tj", "tj", "jt"])
    x, count = d.read(order, dice.choice(FLOATS)), d.read(order, dice.choice(INTEGERS))
    forms = [("float32", f"{combiner}({x}") for combiner in ("sum", "sum", "mean", "max", "min", "logsumexp")]
    forms += [("int64", f"argmax({x}"), ("int64", f"argmin({count}"), ("int64", f"sum({count} * j")]
    forms += [("bool", f"any({x} > 2"), ("float32", f"prod(1 + tanh({x}) / 32"), ("int32", f"max({count}")]
    conditions = ["j <= n", "j < n", "j >= n", "j > n", "n >= j", "j <= n + 2", "j < 2 * n", "j + n < J", "3 * j >= n"]
    conditions += ["j <= n and j % 2 == 0", "j <= n - t", "not j > n", f"j <= n and {x} > 0"]
    ranges = [f"J if {condition}" for condition in conditions]
    ranges += ["range(n + 1)", "range(n)", "range(n, J)", "range(n + 1, J)", "range(3, n)", "range(n - 5, n + 1)"]
    along = dice.choice(ranges)
    for dtype, start in dice.sample(forms, dice.choice([1, 1, 2])):
        value = f"{start} for j in {along if dice.chance(0.7) else dice.choice(ranges)})"
        if dtype == "float32" and dice.chance(0.3):
            value = dice.choice([f"{value} / (1 + max(abs({x}) for j in J))", f"{value} + {x.replace('j', 'n')}"])
        d.store(maybe_shuffled(d, order.replace("j", "n")), dtype, value)


def write_ragged(d: Definition) -> None:
    """Reductions between offsets that a tensor holds."""
    dice, dtype = d.dice, d.dice.choice(FLOATS)
    d.axes |= {"B": dice.size(8), "J": dice.size(500), "M": dice.aligned_size(100), "N": dice.aligned_size(100)}
    offsets = d.add_input(["B + 1"], dice.choice(["int32", "int64"]), "start")
    first, last = f"{offsets}[b]", f"{offsets}[b + 1]"
    past = f"{first} - 9, {last} + J // 2"
    bounds = dice.choice([past, f"{first}, {last}", f"min({first}, {last}), max({first}, {last})", last, f"{first}, J"])
    x = d.read(maybe_shuffled(d, "jn"), dtype)
    if dice.chance(0.4):
        y = d.read(dice.shuffled("jm"), dtype)
        d.store("bmn", "float32", f"sum({x} * {y} for j in range({bounds}))")
    else:
        combiner = dice.choice(["sum", "mean", "max", "logsumexp", "argmax"])
        d.store("bn", "int64" if combiner == "argmax" else "float32", f"{combiner}({x} for j in range({bounds}))")


def write_total(d: Definition) -> None:
    """Long reductions with few results."""
    dice = d.dice
    kept = dice.subset("t", 0.6)
    d.axes |= {"T": dice.size(40), "I": dice.size(16), "J": dice.size(2000 if kept else 20_000)}
    summed = dice.shuffled([*dice.subset("i", 0.4), "j"])
    clauses = " ".join(f"for {index} in {index.upper()}" for index in summed)
    x = d.read(maybe_shuffled(d, kept + summed), dice.choice(FLOATS))
    forms = [("float32", f"{combiner}({x} {clauses})") for combiner in ("max", "min", "logsumexp")]
    forms += [("float32", f"mean({x} ** 2 {clauses})"), ("int64", f"argmax({x} {clauses})")]
    forms += [("int64", f"sum(j * ({x} > 0) {clauses})"), ("bool", f"all({x} < 3.5 {clauses})")]
    for dtype, value in dice.sample(forms, dice.choice([1, 1, 2, 3])):
        d.store(kept, dtype, value)
