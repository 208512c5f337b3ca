"""The `kgen` backend of `torch.compile`."""

from collections.abc import Callable, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from .importer import get_decomposition_table
from .partition import partition


def _compile_aten(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    forward = partition(module).forward

    def run(arguments: list[Any]) -> Any:
        return forward(*arguments)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def compile_graph(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """AOTAutograd makes functional graphs of ATen operators, one for each pass, which end by updating their inputs."""
    backend = aot_autograd(
        fw_compiler=_compile_aten,
        decompositions=get_decomposition_table(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    return backend(module, example_inputs)
