from concurrent.futures import ThreadPoolExecutor

import kgen
import pytest
import torch
from operators import APPEND, CENTRE, SCALE, define, tensor
from torch.testing import assert_close

SLOW = define({"x": tensor("N")}, {"y": tensor("N")}, "y[n] = sum(sin(x[n] + j) for j in M)")


@pytest.fixture
def executor(device):
    with kgen.Executor(device) as opened:
        yield opened


@pytest.fixture
def state(device):
    return torch.zeros(8, dtype=torch.int64, device=device)


def occupy(executor):
    """Keeps the executor busy until the runs that it returns are cancelled."""
    terms = 10**8 if executor.device.type == "cuda" else 10**5
    item = kgen.compile(SLOW, axes={"M": terms}), [torch.ones(8, device=executor.device)]
    return executor.batch([item] * 2000)


def test_execute_gives_the_result_and_grows_its_workspace(executor, device):
    op = kgen.compile(CENTRE | {"dynamic": ["M"]})
    for rows in 300, 9000, 5:
        x = torch.randn(rows, 70, device=device)
        assert_close(executor.execute(op, x), x - x.mean())


def test_a_run_can_be_polled_and_cancelled_until_it_starts(executor, state):
    append = kgen.compile(APPEND)
    append(state, 1)
    busy = occupy(executor)
    second, third, fourth = (executor.submit(append, state, digit) for digit in (2, 3, 4))
    assert (third.status, third.done(), third.wait(0.001)) == ("queued", False, False)
    with pytest.raises(TimeoutError):
        third.result(0.001)
    assert third.cancel()
    for run in reversed(busy):
        run.cancel()
    assert fourth.result() is state and state.tolist() == [124] * 8
    assert (second.status, second.cancel(), third.status) == ("done", False, "cancelled")
    with pytest.raises(kgen.CancelledError):
        third.result()


def test_a_run_follows_the_current_stream_and_outlives_its_handle(executor, device):
    op, append = kgen.compile(SCALE), kgen.compile(APPEND)
    x, b = torch.zeros(4, 8, device=device), torch.zeros(8, device=device)
    state = torch.zeros(8, dtype=torch.int64, device=device)
    op(x, b, 1), append(state, 0)
    if device == "cuda":
        torch.cuda._sleep(10**7)
    x += 3
    executor.submit(append, state, 7)
    assert executor.execute(op, x, b, 2).unique().tolist() == [6]
    assert state.tolist() == [7] * 8


@pytest.mark.parametrize(("stop", "last", "digits"), [(True, "cancelled", 1), (False, "done", 13)])
def test_a_batch_stops_at_an_error_or_goes_on(executor, state, stop, last, digits):
    append = kgen.compile(APPEND)
    runs = executor.batch([(append, (state, digit)) for digit in (1, 200, 3)], stop_at_error=stop)
    runs[-1].wait()
    assert [run.status for run in runs] == ["done", "failed", last]
    assert state.tolist() == [digits] * 8
    with pytest.raises(kgen.BadInputError, match="does not fit int8"):
        runs[1].result()

    counts = executor.statistics()
    times = [run.seconds for run in runs if run.status == "done"]
    assert (counts.succeeded, counts.failed, counts.cancelled) == (len(times), 1, int(stop))
    assert (counts.total, counts.min, counts.max) == (sum(times), min(times), max(times))
    executor.reset_statistics()
    assert executor.statistics() == kgen.Statistics(0, 0, 0, 0, 0, 0)


def test_threads_share_an_executor_and_its_streams(executor, device):
    op = kgen.compile(CENTRE)
    inputs = [torch.randn(300, 70, device=device) + index for index in range(12)]

    def run(_):
        return [each.result() for each in executor.batch([(op, [x]) for x in inputs], concurrent=True)]

    with ThreadPoolExecutor(3) as pool:
        assert_close(list(pool.map(run, range(3))), [[x - x.mean() for x in inputs]] * 3)
    assert executor.statistics().succeeded == 36


def test_a_profile_runs_as_often_as_asked_and_rates_the_least_work(executor, device):
    count = kgen.compile(define({"x": tensor("N")}, {"x": tensor("N")}, "x[n] += 1"))
    x = torch.zeros(1000, device=device)
    profile = executor.profile(count, x)
    assert x[0] == 101
    assert 0 < profile.min <= profile.mean <= profile.max and profile.deviation <= profile.max - profile.min
    assert profile.bytes_per_second * profile.mean == pytest.approx(8000)
    assert profile.flops_per_second * profile.mean == pytest.approx(1000)
    assert executor.profile(count, x, iterations=1).deviation == 0
    executor.profile(count, x, iterations=250)
    assert x[0] == 101 + 2 + 251


def test_closing_cancels_what_has_not_started(executor):
    busy = occupy(executor)
    executor.close()
    assert all(run.done() for run in busy) and busy[-1].status == "cancelled"
    with pytest.raises(kgen.BadInputError, match="closed"):
        executor.statistics()


def test_bad_input_names_its_cause():
    op, x, b = kgen.compile(SCALE), torch.ones(4, 8), torch.ones(8)
    executor = kgen.Executor("cpu")
    with pytest.raises(kgen.BadInputError, match="'y' is an output, but shares memory with 'x'"):
        executor.execute(op, x, b, 1, out=x)
    with pytest.raises(kgen.BadInputError, match="count of iterations must be from 1"):
        executor.profile(op, x, b, 1, iterations=2**64 + 1)
    with pytest.raises(kgen.BadInputError, match="count of streams must be from 1"):
        kgen.Executor("cpu", streams=0)
    with pytest.raises(kgen.BadInputError, match="not on meta"):
        kgen.Executor("meta")


def test_a_handle_keeps_its_executor_open():
    x, b = torch.randn(4, 8), torch.randn(8)
    handles = kgen.Executor("cpu").batch([(kgen.compile(SCALE), [x, b, 2])] * 200)
    assert_close(handles[-1].result(), x * 2 + b)
