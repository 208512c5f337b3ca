"""Tuning workers as Ray actors. Each passes requests on to a child process on its own node."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

from . import _tuning_library as native
from ._errors import BadInputError, MissingError

# What a request may take beyond its own limit, for the actor to be placed and to start.
_GRACE_SECONDS = 300


class _Relay:
    def __init__(self) -> None:
        self._worker = native.load().kgen_worker_create()

    def call(self, request: bytes | None, seconds: float) -> tuple[int, str]:
        return native.call("kgen_worker_call", self._worker, request, seconds)


class Cluster:
    def __init__(self, ray: Any, actors: list[Any], is_interrupted: Callable[[], bool]) -> None:
        self._ray, self._actors, self._is_interrupted = ray, actors, is_interrupted

    def __len__(self) -> int:
        return len(self._actors)

    def call(self, worker: int, request: bytes | None, seconds: float) -> tuple[int, str]:
        """Gives what `kgen_worker_call` does."""
        pending = self._actors[worker].call.remote(request, seconds)
        for _ in range(10 * round(seconds + _GRACE_SECONDS)):
            if self._is_interrupted():
                return native.WRONG, "interrupted"
            try:
                answer: tuple[int, str] = self._ray.get(pending, timeout=0.1)
                return answer
            except self._ray.exceptions.GetTimeoutError:
                continue
            except self._ray.exceptions.RayError as error:
                return native.MISSING, f"Ray's worker {worker} failed: {error}"
        return native.MISSING, f"Ray's worker {worker} does not answer; the cluster may have no room for it"


@contextlib.contextmanager
def connect(address: str, device: str, workers: int | None, is_interrupted: Callable[[], bool]) -> Iterator[Cluster]:
    """Starts a worker for each GPU or, since a kernel for the CPU takes every core, for each node."""
    try:
        ray: Any = importlib.import_module("ray")
    except ImportError:
        raise MissingError("a cluster needs Ray; run: pip install ray") from None

    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            ray.init(address)
            stack.callback(ray.shutdown)
        gpus = 0 if device == "cpu" else int(ray.cluster_resources().get("GPU", 0))
        if workers is None:
            workers = gpus or sum(node["Alive"] for node in ray.nodes())
        if workers < 1 or 0 < gpus < workers:
            raise BadInputError(f"there must be at least one worker and at most one for each GPU, not {workers}")
        relay = ray.remote(_Relay).options(num_gpus=min(gpus, 1), scheduling_strategy="SPREAD")
        actors = [relay.remote() for _ in range(workers)]
        for actor in actors:
            stack.callback(ray.kill, actor)
        yield Cluster(ray, actors, is_interrupted)
