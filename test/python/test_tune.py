"""kgen.tune. Kernels really run, but where a test needs a winner, it dictates the times."""

import contextlib
import json
import os
import re
import signal
import sqlite3
import threading
from pathlib import Path

import kgen
import pytest
import torch
from kgen import _cluster
from kgen.tuning import Proposal
from tuning_support import SCALE, run, schedule

X = torch.arange(8 * 4096.0).reshape(8, 4096)


class Rounds:
    """Proposes each round's tiles along n. A function among the rounds is called on the way."""

    def __init__(self, *rounds):
        self.rounds, self.seen = list(rounds), []

    def propose(self, progress):
        self.seen.append(progress)
        while self.rounds and callable(self.rounds[0]):
            self.rounds.pop(0)()
        return [Proposal({"tile.n": size}) for size in self.rounds.pop(0)] if self.rounds else []


def tile_of(text):
    return int(re.search(r"\bn = (\d+)", text)[1])


class Clock(_cluster._Relay):
    """A worker that replaces times by the milliseconds that `times` has for a tile along n, or else by 1."""

    def __init__(self):
        super().__init__()
        self.times, self.spread, self.later = {}, 0, []

    def __len__(self):
        return 1

    def call(self, _, request, seconds):
        status, text = super().call(request, seconds)
        if status or not request or "error" in (answer := json.loads(text) or {}):
            return status, text
        asked = json.loads(request)
        if asked["do"] == "try":
            answer["seconds"] = self.read(asked["schedule"])
        if asked["do"] == "compare":
            self.times = self.later.pop(0) if self.later else self.times
            answer = [dict(median=self.read(each), spread=self.spread, samples=15) for each in asked["schedules"]]
        return status, json.dumps(answer)

    def read(self, text):
        return self.times.get(tile_of(text), 1) * 1e-3

    def tune(self, strategy, definition=SCALE, **options):
        return kgen.tune(definition, device="cpu", cluster="mine", strategy=strategy, **options)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(_cluster, "connect", lambda *_: contextlib.nullcontext(clock))
    yield clock
    clock.call(0, None, 0)


def used_tile(x=X, definition=SCALE):
    return tile_of(kgen.compile(definition).schedule(x))


def test_winner_is_recorded_and_used(clock, scale, records):
    heuristic = used_tile()
    clock.times = {40: 0.8, 48: 0.5, 56: 2}
    strategy = Rounds([56, 40], [48])
    result = clock.tune(strategy)
    assert [(step.description, step.gain) for step in result.steps] == [("tile.n=40", 1.25), ("tile.n=48", 1.6)]
    assert (result.speedup, result.parameters["tile.n"]) == (2, 48)
    assert [each.choices["tile.n"].value for each in strategy.seen] == [str(heuristic), "40", "48"]

    assert used_tile() == 48 and torch.equal(kgen.compile(SCALE)(X), 2 * X)
    assert used_tile(X[:7]) == used_tile(definition=SCALE | {"compute": ["y[m,n] = 3 * x[m,n]"]}) == heuristic
    emit = "kgen-run", scale, "--device", "cpu", "--emit", "schedule"
    assert tile_of(run(*emit).stdout) == 48
    assert tile_of(run(*emit, "--records", "none").stdout) == heuristic

    assert clock.tune(Rounds()).steps == result.steps

    with contextlib.closing(sqlite3.connect(records)) as database, database:
        database.execute("UPDATE records SET schedule = replace(schedule, 'n = 48', 'gone = 48')")
    with pytest.warns(UserWarning, match="no longer applies"):
        assert used_tile() == heuristic
    assert "no longer applies" in run(*emit).stderr


def test_record_serves_its_bucket_of_dynamic_sizes(clock):
    clock.times = {48: 0.5}
    dynamic = SCALE | {"dynamic": ["M"]}
    clock.tune(Rounds([48]), dynamic)
    assert used_tile(X[:3], dynamic) == used_tile(X.repeat(1, 2)[:, : X.shape[1]], dynamic) == 48
    for other in X.repeat(3, 1), X.T.contiguous().T:
        assert "n = 48" not in kgen.compile(dynamic).schedule(other)


def test_record_goes_when_it_stops_winning(clock):
    clock.times = {48: 0.5}
    clock.tune(Rounds([48]))
    clock.times = {}
    assert clock.tune(Rounds()).speedup == 1 and used_tile() != 48


def test_noise_does_not_win(clock):
    clock.times, clock.spread = {48: 0.9}, 0.2e-3
    assert not clock.tune(Rounds([48])).steps


def test_luck_does_not_win(clock):
    clock.times, clock.later = {48: 0.5}, [{48: 0.5}, {48: 1.1}]
    assert clock.tune(Rounds([48])).speedup == 1 and used_tile() != 48


def test_impossible_time(clock):
    clock.times = {48: 1e-9}
    result = clock.tune(Rounds([48]))
    assert not result.steps and "beyond the hardware's peak" in result.trials[1].fault


def test_search_follows_a_slope(clock):
    first = used_tile()
    clock.times = {first * 2: 0.9, first * 4: 0.8, first * 8: 0.7}
    assert clock.tune("search", trials=10).parameters["tile.n"] == first * 8


def test_tester(clock):
    class Picky:
        def test(self, candidate, heuristic):
            self.kept = candidate
            candidate.check(7, "extreme")
            assert torch.equal(candidate(X), 2 * X) and torch.equal(heuristic(-X), -2 * X)
            assert tile_of(candidate.schedule) != 48, "unlucky number"

    clock.times, tester = {48: 0.5, 40: 0.8}, Picky()
    result = clock.tune(Rounds([48, 40]), tester=tester)
    assert result.parameters["tile.n"] == 40 and "unlucky number" in result.trials[1].fault
    with pytest.raises(RuntimeError, match="lasts only"):
        tester.kept(X)


def test_default_tester_rejects_what_fails_on_edge_values(clock, monkeypatch):
    def call(worker, request, seconds, answer=clock.call):
        asked = json.loads(request or "{}")
        if asked.get("values") == 2 and tile_of(asked["schedule"]) == 48:
            return 1, "y[3] is 0, not nan"
        return answer(worker, request, seconds)

    monkeypatch.setattr(clock, "call", call)
    clock.times = {48: 0.5}
    assert clock.tune(Rounds([48])).trials[1].fault == "with edge values: y[3] is 0, not nan"


def test_interrupt_keeps_the_best(clock):
    # A shell's background jobs start with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    clock.times = {48: 0.5}
    result = clock.tune(Rounds([48], interrupt, *([size] for size in range(64, 80))))
    assert result.ending == "interrupted" and result.parameters["tile.n"] == used_tile() == 48


def signal_worker(number):
    """Signals the one tuning worker that this process has started."""
    children = [pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()]
    [worker] = [pid for pid in children if b"--serve-parent" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(int(worker), number)


@pytest.mark.parametrize(("number", "fault"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stopped after")])
def test_dead_or_hung_worker(number, fault):
    result = kgen.tune(SCALE, device="cpu", strategy=Rounds(lambda: signal_worker(number), [40], [48]), trial_seconds=5)
    assert [trial.outcome for trial in result.trials] == ["measured", "wrong", "measured"]
    assert fault in result.trials[1].fault


def test_illegal_and_repeated_proposals_cost_no_trial():
    class Once:
        def propose(self, progress):
            texts = ["nonsense", schedule("kgen.tile %k [q = 4]"), progress.best.schedule]
            return [*(Proposal(schedule=text) for text in texts), Proposal({"tile.n": 40})]

    result = kgen.tune(SCALE, device="cpu", strategy=Once(), trials=1)
    assert [trial.outcome for trial in result.trials] == ["measured", "refused", "refused", "measured"]


def test_errors():
    with pytest.raises(ZeroDivisionError):
        kgen.tune(SCALE, device="cpu", strategy=Rounds(lambda: 1 / 0))
    with pytest.raises(kgen.BadInputError, match="no axis"):
        kgen.tune(SCALE, axes={"Q": 1})


@pytest.fixture
def ray(tmp_path, monkeypatch):
    """A cluster that stays on the loopback interface. Without a launcher's file, Ray asks which cloud it is in."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("PYTHONPATH", str(Path(kgen.__file__).parents[1]))
    import ray

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
    yield ray
    ray.shutdown()


def test_ray(ray, monkeypatch):
    trials = []

    def call(self, worker, request, seconds, answer=_cluster.Cluster.call):
        if request and json.loads(request)["do"] == "try":
            trials.append(worker)
        return answer(self, worker, request, seconds)

    monkeypatch.setattr(_cluster.Cluster, "call", call)
    result = kgen.tune(SCALE, device="cpu", strategy=Rounds([40, 48, 56, 64]), cluster="auto", workers=2)
    assert [trial.outcome for trial in result.trials] == ["measured"] * 5
    assert sorted(trials) == [0, 0, 0, 1, 1] and ray.is_initialized()
