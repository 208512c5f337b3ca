"""Makes `torch.compile(model, backend="kgen")` work after `import kgen`, which must not import PyTorch."""

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

_COMPILER = "torch._dynamo"


def compile_graph(module: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    from ._torch import backend

    return backend.compile_graph(module, example_inputs)


def _register(dynamo: ModuleType) -> None:
    from importlib.metadata import entry_points

    # An installed package has an entry point, and PyTorch refuses a second backend of one name.
    if not entry_points(group="torch_dynamo_backends", name="kgen"):
        dynamo.register_backend(compile_graph, name="kgen")


class _AfterImport(importlib.abc.MetaPathFinder):
    """Finds PyTorch's compiler as usual, but has its loader register the backend once it has run."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == _COMPILER else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register() -> None:
    if _COMPILER in sys.modules:
        _register(sys.modules[_COMPILER])
    else:
        sys.meta_path.insert(0, _AfterImport())
