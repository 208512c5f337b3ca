"""Definitions that several test files share."""


def tensor(*shape, dtype="float32"):
    return {"shape": shape, "dtype": dtype}


def scalar(dtype):
    return {"shape": None, "dtype": dtype}


def define(inputs, outputs, *compute, **rest):
    return {"name": "op", "axes": {"M": 4, "N": 8}, "inputs": inputs, "outputs": outputs, "compute": compute, **rest}


SCALE = define(
    {"x": tensor("M", "N"), "b": tensor("N"), "gain": scalar("float32")},
    {"y": tensor("M", "N")},
    "y[m,n] = x[m,n] * gain + b[n]",
)
# The total of all of x needs a launch of its own, and so a workspace.
CENTRE = define(
    {"x": tensor("M", "N")},
    {"y": tensor("M", "N")},
    "rows[m] = sum(x[m,n] for n in N)",
    "total = sum(rows[m] for m in M)",
    "y[m,n] = x[m,n] - total / (M * N)",
)
# Appends a decimal digit, so the state shows which runs took place, and in what order.
APPEND = define(
    {"state": tensor("N", dtype="int64"), "digit": scalar("int8")},
    {"state": tensor("N", dtype="int64")},
    "state[n] = state[n] * 10 + digit",
)
