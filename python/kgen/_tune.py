"""`kgen.tune`. The loop runs in libKGen, and calls back for whatever the user has given in Python."""

import contextlib
import dataclasses
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from . import _cluster
from . import _tuning_library as native
from ._errors import BadInputError
from ._library import c_string
from .tuning import Candidate, Choice, Progress, Result, Step, Strategy, Tester, Trial

Path = str | os.PathLike[str]
Sizes = int | str | Sequence[int | str]


class _Session:
    """One run's hooks. An exception cannot pass through C, so it is kept, and raised when the run has ended."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._errors: list[BaseException] = []
        self.hooks = native.Hooks(is_interrupted=native.IsInterrupted(lambda _: self.stop.is_set()))

    def _guard(self, body: Callable[..., tuple[int, str]]) -> Callable[..., int]:
        def hook(_: object, *arguments: Any) -> int:
            *given, reply = arguments
            try:
                status, text = body(*given)
            except BaseException as error:
                self._errors.append(error)
                status, text = native.MISSING, ""
            native.load().kgen_reply_set(reply, text.encode(errors="replace"))
            return status

        return hook

    def add_strategy(self, strategy: Strategy) -> None:
        def propose(text: bytes) -> tuple[int, str]:
            facts = json.loads(text)
            facts["trials"] = [Trial(**trial) for trial in facts["trials"]]
            facts["best"] = Trial(**facts["best"])
            facts["choices"] = {name: Choice(**choice) for name, choice in facts["choices"].items()}
            proposals = [
                vars(proposal) | {"changes": {name: str(value) for name, value in proposal.changes.items()}}
                for proposal in strategy.propose(Progress(**facts))
            ]
            return native.OK, json.dumps(proposals)

        self.hooks.propose = native.Propose(self._guard(propose))

    def add_tester(self, tester: Tester) -> None:
        def test(first: int, second: int) -> tuple[int, str]:
            with Candidate(first) as candidate, Candidate(second) as heuristic:
                try:
                    tester.test(candidate, heuristic)
                except AssertionError as error:
                    return native.WRONG, str(error) or "the tester rejected it"
            return native.OK, ""

        self.hooks.test = native.Test(self._guard(test))

    def add_cluster(self, cluster: _cluster.Cluster) -> None:
        self.hooks.call_worker = native.CallWorker(self._guard(cluster.call))
        self.hooks.worker_count = len(cluster)

    def run(self, name: str, text: str | None, options: Mapping[str, Any]) -> Result:
        arguments = c_string(name), text and c_string(text), json.dumps(options, default=os.fspath).encode(), self.hooks
        # Python handles Ctrl-C only in the main thread, and not while that is inside C.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(native.call, "kgen_tune", *arguments)
            try:
                running.exception()
            except KeyboardInterrupt:
                pass
            finally:
                self.stop.set()
        if self._errors:
            raise self._errors[0]
        facts = json.loads(native.unwrap(*running.result()))
        facts["steps"] = [Step(**step) for step in facts["steps"]]
        facts["trials"] = [Trial(**trial) for trial in facts["trials"]]
        return Result(**{field.name: facts[field.name] for field in dataclasses.fields(Result) if field.name in facts})


def _name_device(device: torch.device | str | None) -> str:
    name = "" if device is None else str(device)
    if name not in ("", "cpu", "gpu", "cuda", "cuda:0"):
        raise BadInputError(f"the device must be cpu or cuda, not {name}; CUDA_VISIBLE_DEVICES chooses among GPUs")
    return "gpu" if name.startswith("cuda") else name


def _join(sizes: Sizes) -> str:
    return str(sizes) if isinstance(sizes, int | str) else ",".join(map(str, sizes))


def tune(
    definition: Mapping[str, Any] | Path,
    *,
    axes: Mapping[str, int] | None = None,
    device: torch.device | str | None = None,
    strategy: str | Strategy = "",
    tester: Tester | None = None,
    trials: int = 24,
    max_rounds: int | None = None,
    seconds: float | None = None,
    trial_seconds: float = 120,
    seed: int = 0,
    model: str = "",
    model_url: str = "",
    steps: Sequence[str] = (),
    answer: str = "json",
    repairs: int = 2,
    transcript: Path = "",
    replay: Path = "",
    records: Path = "",
    resume: bool = True,
    cluster: str | None = None,
    workers: int | None = None,
    verbose: bool = False,
    kernel: str = "",
    clang_args: Sequence[str] = (),
    block: Sizes = (),
    grid: Sizes = (),
    shared_bytes: Sizes = (),
    shapes: Mapping[str, Sizes] | None = None,
    macros: Mapping[str, Sequence[int | str]] | None = None,
    as_source: bool = False,
) -> Result:
    """Looks for a definition's fastest schedule, and records it for `kgen.compile` to use.

    The parameters mean what `kgen-tune`'s flags do. `cluster` is a Ray address, such as "auto"; a connection that is
    open already is used as it is. Ctrl-C ends the tuning, and returns the best so far.

    In place of a definition it takes a CUDA kernel, as a path that ends in .cu or as the source itself. The parameters
    from `kernel` on are for that.
    """
    if workers is not None and cluster is None:
        raise BadInputError("workers need a cluster")
    options: dict[str, Any] = dict(axes=dict(axes or {}), device=_name_device(device), seed=seed)
    options |= dict(records=records, resume=resume)
    options |= dict(trials=trials, max_rounds=max_rounds, seconds=seconds, trial_seconds=trial_seconds)
    options |= dict(model=model, model_url=model_url, transcript=transcript, replay=replay)
    options |= dict(steps=list(steps), answer=answer, repairs=repairs)
    options |= dict(kernel=kernel, clang_args=list(clang_args), as_source=as_source)
    options |= dict(block=_join(block), grid=_join(grid), shared_bytes=_join(shared_bytes))
    options["shapes"] = {name: _join(shape) for name, shape in (shapes or {}).items()}
    options["macros"] = {name: list(map(str, values)) for name, values in (macros or {}).items()}

    session = _Session()
    if isinstance(strategy, str):
        options["strategy"] = strategy
    else:
        session.add_strategy(strategy)
    if tester is not None:
        session.add_tester(tester)
    if verbose:
        session.hooks.on_progress = native.OnProgress(lambda _, line: print(line.decode(), file=sys.stderr))
    with contextlib.ExitStack() as stack:
        if cluster is not None:
            connection = _cluster.connect(cluster, _name_device(device), workers, session.stop.is_set)
            session.add_cluster(stack.enter_context(connection))
        if isinstance(definition, Mapping):
            return session.run("definition", json.dumps(dict(definition), indent=2), options)
        if (
            isinstance(definition, str)
            and re.search(r"__global__\s|[\n{]", definition)
            and not os.path.isfile(definition)
        ):
            return session.run("kernel.cu", definition, options)
        return session.run(os.fspath(definition), None, options)
