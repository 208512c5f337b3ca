"""PyTorch's flags for tf32. Since version 2.9 the older ones raise once the newer ones have been set."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch


class TensorFloat32(NamedTuple):
    """Where tf32 is permitted."""

    products: bool
    convolutions: bool


def _find_flags() -> tuple[list[Any], str, Any, Any]:
    """The objects that hold the two flags, their attribute, and its values for on and off."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    if hasattr(cudnn, "conv"):
        return [matmul, cudnn.conv], "fp32_precision", "tf32", "ieee"
    return [matmul, cudnn], "allow_tf32", True, False


def read_tf32_flags() -> TensorFloat32:
    holders, name, on, _ = _find_flags()
    return TensorFloat32(*(getattr(holder, name) == on for holder in holders))


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    holders, name, on, off = _find_flags()
    changed = [holder for holder in holders if getattr(holder, name) == on]
    for holder in changed:
        setattr(holder, name, off)
    try:
        yield
    finally:
        for holder in changed:
            setattr(holder, name, on)
