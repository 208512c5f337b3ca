"""Random scatters, recurrences and sorts."""

from definition import FLOATS, HALVES, INTEGERS, Definition
from families import maybe_shuffled


def write_scatter(d: Definition) -> None:
    dice, dtype = d.dice, d.dice.choice([*FLOATS, *HALVES, *INTEGERS])
    d.axes |= {"B": dice.size(4), "T": dice.size(300), "S": dice.size(200), "N": dice.size(140)}
    at = d.read(dice.choice(["t", "t", "bt", "tn"]), dice.choice(["int32", "int64"]), "at")
    place = dice.choice([at, at, f"{at} - 2", f"{at} % 3", f"{d.read('b', 'int32', 'at')} + t", "2 * t", "t // 3"])
    subscripts = {"S": place, "N": dice.choice(["n", "n", "n", "n + 1"])} | ({"B": "b"} if dice.chance(0.3) else {})
    shape = maybe_shuffled(d, list(subscripts))
    name = d.add_input(shape, dtype, "y") if dice.chance(0.6) else d.fresh("y")
    d.outputs[name] = {"shape": shape, "dtype": dtype}

    x = d.read(maybe_shuffled(d, dice.choice(["tn", "btn"])), dtype)
    values = [x, x, f"2 * {x} + t % 2", "1", f"max({x} for n in N)", "uniform(b, t * N + n) < 0.5"]
    if name in d.inputs:
        values.append(f"{name}[{','.join({'S': 't'}.get(axis, axis.lower()) for axis in shape)}]")
    target = f"{name}[{','.join(subscripts[axis] for axis in shape)}]"
    d.compute.append(
        f"{target} {dice.choice(['=', '+=', '+=', '-='])} {dice.choice(values)} for b in B for t in T for n in N"
    )
    if dice.chance(0.3):
        d.store([axis.lower() for axis in shape], dtype, f"{name}[{','.join(shape).lower()}]")


def write_recurrence(d: Definition) -> None:
    """Each step shrinks an error, so that a result that misses its tolerance is the compiler's fault."""
    dice = d.dice
    d.axes |= {"T": dice.size(700), "D": dice.size(40)}
    order = dice.choice(["td", "td", "dt"])

    def earlier(lag: str = "", line: str = "d") -> str:
        subscripts = {"t": f"t - {lag or dice.choice([1, 1, 1, 2, 3, 20])}", "d": line}
        return f"pad(h[{','.join(subscripts[index] for index in order)}], {dice.choice([0, 0, 1])})"

    x, gate = d.read(order, dice.choice(FLOATS)), f"tanh({d.read(dice.choice([order, 'd']), dice.choice(FLOATS))})"
    count = d.read(order, dice.choice(INTEGERS))
    forms = [f"{gate} * {earlier()} + {x}", f"{x} - ({earlier()} + {earlier()} * {gate}) / 3"]
    forms += [f"{x} if {count} % 5 == 0 else ({earlier()} + {x}) * {gate}", f"tanh({earlier()} / 2 + {x})"]
    forms += [f"max({earlier()} - 0.5, {x})", f"{x} + sum({earlier('1 - k')} for k in 3) / 4"]
    forms += [f"{x} + mean({earlier(line='k')} for k in D) / 2", f"{gate} * {earlier(line='d - 1')} + {x}"]
    whole = [f"{count} * {earlier()} - {earlier()} + t", f"({earlier()} * 5 ^ {count}) % 1001"]
    dtype, value = ("int64", dice.choice(whole)) if dice.chance(0.2) else (dice.choice(FLOATS), dice.choice(forms))
    own = f"h[{','.join(order)}]"
    d.compute.append(f"{own} = {value} for t in T for d in D")
    d.store(maybe_shuffled(d, order), dtype, own)
    if dice.chance(0.3):
        d.store("d", dtype, dice.choice([f"max({own} for t in T)", own.replace("t", "T - 1")]))


def write_sort(d: Definition) -> None:
    dice = d.dice
    is_whole = dice.chance(0.3)
    d.axes |= {"T": dice.size(6), "J": dice.size(700 if is_whole else 5000), "K": "J" if is_whole else dice.size(20)}
    order = dice.choice(["tj", "tj", "jt"])
    x = d.read(order, dice.choice([*FLOATS, "int8", "int64"]))
    key = dice.choice([x, f"-{x}", f"floor({x})", f"nan if {x} > 1 else {x}", "uniform(t, j)"])
    condition = dice.choice(["", "", f" if {x} > 0", " if j % 3 == t", f" if j < {d.read('t', 'int32')}"])
    ids = d.store(maybe_shuffled(d, "tk"), "int64", f"argsort({key} for j in J{condition})[k]")
    if dice.chance(0.5):
        d.store("tk", "float32", x.replace("j", ids))
