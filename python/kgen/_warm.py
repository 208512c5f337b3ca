"""The short way for a call on PyTorch tensors like those of an earlier one, whose checks therefore hold."""

import struct
from collections.abc import Sequence
from typing import Any

import torch

from . import _library
from ._compiled import Compiled
from ._library import check


class WarmCall:
    def __init__(self, compiled: Compiled, device: str) -> None:
        self._compiled = compiled
        self._device = torch.device(device)
        self._gpu = self._device.index if self._device.type == "cuda" else None
        self._outputs = [
            (position, spec.shape, getattr(torch, spec.dtype), update)
            for position, (spec, update) in enumerate(zip(compiled.signature.outputs, compiled.signature.updates))
        ]
        self._run = _library.load().kgen_operator_run

    def __call__(self, arguments: Sequence[Any], values: list[Any], given: Sequence[Any]) -> Any:
        """`values` are the arguments with addresses for tensors, and `given` has a tensor or None for each output."""
        compiled, results = self._compiled, []
        for position, shape, dtype, update in self._outputs:
            result = given[position] if update is None else arguments[update]
            if result is None:
                result = torch.empty(shape, dtype=dtype, device=self._device)
            else:
                torch.autograd.graph.increment_version(result)
            results.append(result)
            values.append(result.data_ptr())
        try:
            packed = compiled.pack(*values)
        except (struct.error, TypeError):
            for spec, value in zip(compiled.signature.inputs, arguments):
                spec.check_kind(value)
            raise
        address = 0
        if compiled.workspace_bytes:
            workspace = torch.empty(compiled.workspace_bytes, dtype=torch.uint8, device=self._device)
            address = workspace.data_ptr()
        # The public torch.cuda.current_stream takes longer than a launch.
        stream = 0 if self._gpu is None else torch._C._cuda_getCurrentRawStream(self._gpu)
        if status := self._run(compiled.handle, packed, address, stream):
            check(status)
        return results[0] if len(results) == 1 else tuple(results)
