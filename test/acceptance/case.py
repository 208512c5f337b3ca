"""One acceptance case: a KGen definition beside the same operator written in PyTorch."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8": "float8_e4m3fn",
    "i64": "int64",
    "i32": "int32",
    "i8": "int8",
    "u8": "uint8",
    "bool": "bool",
}
TOLERANCE = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 2**-9, torch.bfloat16: 2**-6}


def tensors(text):
    """'x:bf16[M,K] eps:f32' as a definition's "inputs" or "outputs"."""

    def shape(dims):
        return [int(d) if d.isdigit() else d for d in re.findall(r"\w+", dims)] if dims else None

    return {
        name: {"shape": shape(dims), "dtype": DTYPES[dtype]}
        for name, dtype, dims in re.findall(r"(\w+):(\w+)(\[[^\]]*\])?", text)
    }


@dataclass
class Case:
    name: str
    group: str
    axes: dict  # the sizes that are timed
    signature: str  # 'inputs -> outputs'
    compute: list
    reference: Callable  # run in float64 it is the oracle; in the case's own types, the eager peer
    small: list = field(default_factory=lambda: [{}])  # overrides of axes, cheap enough for a CPU
    data: dict = field(default_factory=dict)  # input name -> f(normal noise, sizes)
    peers: dict = field(default_factory=dict)  # faster ways to do it than `reference`
    flops: str = "0"
    bytes: str = ""  # the least traffic, where that is not all of the inputs and outputs
    exact: bool = False
    tolerance: float = 0  # where the narrowest declared type would allow too much

    @property
    def definition(self):
        inputs, outputs = map(tensors, self.signature.split("->"))
        return {"name": self.name, "axes": self.axes, "inputs": inputs, "outputs": outputs, "compute": self.compute}

    def sizes(self, overrides=None):
        sizes = {}
        for name, size in (self.axes | (overrides or {})).items():
            sizes[name] = eval(size, {}, sizes) if isinstance(size, str) else size
        return sizes

    def inputs(self, sizes, device="cpu"):
        made = {}
        for name, spec in self.definition["inputs"].items():
            noise = torch.randn([sizes.get(d, d) for d in spec["shape"] or []], device=device)
            value = self.data[name](noise, sizes) if name in self.data else noise
            made[name] = torch.as_tensor(value, device=device).to(getattr(torch, spec["dtype"])).contiguous()
        return made

    def expected(self, inputs):
        results = self.reference(*(t.double() if t.is_floating_point() else t for t in inputs.values()))
        return dict(zip(self.definition["outputs"], results if isinstance(results, tuple) else (results,)))

    def fault(self, got, expected):
        """Why `got` is wrong, or None. Errors count relative to the output's own scale, so zeros never pass."""
        declared = self.definition["inputs"] | self.definition["outputs"]
        tolerance = self.tolerance or max(TOLERANCE.get(getattr(torch, spec["dtype"]), 0) for spec in declared.values())
        for name, want in expected.items():
            have, dtype = got.get(name), getattr(torch, declared[name]["dtype"])
            if have is None or have.shape != want.shape or have.dtype != dtype:
                return f"{name}: missing, or of the wrong shape or type"
            if not dtype.is_floating_point:
                wrong = have != want.to(dtype)
            else:
                have, want = have.double(), (want.to(dtype) if self.exact else want).double()
                finite = torch.atleast_1d(want.nan_to_num(0, 0, 0))
                scale = finite.square().mean(-1, keepdim=True).maximum(finite.square().mean()).sqrt()
                bound = 0 if self.exact else tolerance * (finite.abs() + scale)
                wrong = ~(((have - want).abs() <= bound) | (have == want) | (have.isnan() & want.isnan()))
                wrong = wrong.reshape(want.shape)
            if wrong.any():
                at = tuple(wrong.nonzero()[0].tolist())
                return f"{name}{list(at)} is {have[at].item()}, not {want[at].item()} ({int(wrong.sum())} wrong)"
        return None


def constant(value):
    return lambda noise, sizes: torch.tensor(value, dtype=torch.float64 if noise.dim() == 0 else None).expand(
        noise.shape
    )


def scaled(axis):
    """Weights that keep a sum over `axis` near 1, so that the activation after it is exercised."""
    return lambda noise, sizes: noise / max(1, eval(axis, {}, sizes)) ** 0.5


def integers(low, high):
    return lambda noise, sizes: torch.randint(low, sizes.get(high, high), noise.shape, device=noise.device)
