"""Rings from Python, on the emulator and on a GPU if there is one."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import kgen
import pytest
import torch

EXAMPLES = Path(kgen.__file__).parents[2] / "examples"
SCALE = EXAMPLES / "scale.json"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
AVERAGE = {
    "name": "average",
    "axes": {"N": 3},
    "inputs": {
        "x": {"shape": ["N"], "dtype": "float32"},
        "steps": {"shape": None, "dtype": "int8"},
        "decay": {"shape": None, "dtype": "float32"},
        "mean_x": {"shape": ["N"], "dtype": "float32"},
    },
    "outputs": {"mean_x": {"shape": ["N"], "dtype": "float32"}, "top": {"shape": [], "dtype": "float32"}},
    "compute": ["mean_x[n] = decay * mean_x[n] + steps * x[n]", "top[] = max(mean_x[n] for n in N)"],
}


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


def launch_scale(device, **options):
    return kgen.launch_ring(SCALE, device=device, options=kgen.RingOptions(**options))


def filled(value):
    return torch.full((32,), float(value))


def wait_until(condition: Callable[[], bool]):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_resident_shapes_set_the_sizes(device):
    w1, b1, w2, b2 = torch.randn(40, 64), torch.randn(64), torch.randn(64, 64), torch.randn(64)
    with kgen.launch_ring(EXAMPLES / "mlp.json", dict(w1=w1, b1=b1, w2=w2, b2=b2), device=device) as ring:
        for x in torch.randn(3, 1, 40):
            torch.testing.assert_close(ring(x), (x @ w1 + b1) @ w2 + b2, rtol=1e-4, atol=1e-3)


def test_state_outlasts_messages_and_launches(device):
    mean = torch.arange(5.0)
    with kgen.launch_ring(AVERAGE, dict(decay=0.5, mean_x=mean), device=device) as ring:
        for steps in 1, -2, 3:
            x = torch.randn(10)[::2]
            mean = 0.5 * mean + steps * x
            torch.testing.assert_close(ring(x, steps), mean.max())
            torch.testing.assert_close(ring.read_state("mean_x"), mean)
        assert ring.status.launches >= 3
        with pytest.raises(kgen.BadInputError, match="'steps' is 200, which does not fit"):
            ring(x, 200)
        with pytest.raises(kgen.BadInputError, match="'decay' is no tensor that is updated in place"):
            ring.read_state("decay")


def test_an_idle_kernel_leaves_and_comes_back(device):
    with launch_scale(device) as ring:
        for number in range(3):
            wait_until(lambda: not ring.status.is_running)
            assert ring(filled(number))[31] == 2 * number
        status = ring.status
        assert status.launches >= 4 and (status.processed, status.received, status.pending) == (3, 3, 0)
        assert 0 < status.p50 <= status.p99 < status.uptime


def test_a_persistent_kernel_stays_until_it_is_deactivated(device):
    with launch_scale(device, is_persistent=True, idle_time=0, stay_time=0) as ring:
        ring(filled(1))
        time.sleep(0.02)
        assert ring.status.is_running and ring.status.launches == 1
        ring.deactivate()
        ring.send(filled(4))
        with pytest.raises(TimeoutError, match="no reply"):
            ring.receive(timeout=0.02)
        assert (ring.status.state, ring.status.is_running, ring.status.pending) == ("inactive", False, 1)
        ring.activate()
        assert ring.receive()[0] == 8


def test_rings_come_and_go_beside_a_persistent_one(device):
    with launch_scale(device, is_persistent=True) as ring:
        assert launch_scale(device)(filled(1))[0] == 2
        assert ring(filled(2))[0] == 4


def test_a_stay_of_nothing_still_makes_progress(device):
    with launch_scale(device, stay_time=0) as ring:
        for number in range(8):
            ring.send(filled(number))
        wait_until(lambda: ring.status.pending == 0)
        assert [ring.receive()[0] for _ in range(8)] == list(range(0, 16, 2))


@pytest.mark.parametrize("when_full", ["block", "reject", "drop"])
def test_a_full_queue(device, when_full):
    with launch_scale(device, capacity=2, when_full=when_full) as ring:
        assert [ring.try_send(filled(number)) for number in range(3)] == [0, 1, None]
        if when_full == "drop":
            assert ring.send(filled(9)) is None
            for no_ticket in None, -1:
                with pytest.raises(kgen.BadInputError, match="is no ticket"):
                    ring.receive(no_ticket)
        else:
            with pytest.raises(TimeoutError if when_full == "block" else kgen.BadInputError, match="full"):
                ring.send(filled(9), timeout=0.01)
        assert (ring.status.dropped, ring.status.rejected) == (when_full == "drop", when_full == "reject")
        assert ring.receive()[0] == 0
        assert ring.send(filled(5)) == 2
        assert [ring.receive()[0] for _ in range(2)] == [2, 10]


def test_a_slow_receiver_holds_up_no_sender(device):
    with launch_scale(device, capacity=2) as ring:
        slow = ring.send(filled(100))
        for number in range(5):
            assert ring(filled(number), timeout=20)[0] == 2 * number
        assert ring.receive()[0] == 200
        with pytest.raises(kgen.BadInputError, match="reply 0 has been received already"):
            ring.receive(slow)
        with pytest.raises(kgen.BadInputError, match="no message has the ticket 6"):
            ring.receive(6)


def test_bad_messages(device):
    with launch_scale(device) as ring:
        with pytest.raises(kgen.BadInputError, match=r"'x' must have the shape \(32,\), not \(31,\)"):
            ring.send(torch.zeros(31))
        with pytest.raises(TypeError, match=r"'x' must have the dtype float32"):
            ring.send(torch.zeros(32, dtype=torch.int32))
        with pytest.raises(TypeError, match=r"expected 1 arguments \(x\), but got 0"):
            ring.send()


def test_bad_launches(device):
    with pytest.raises(kgen.BadInputError, match="a grid of 100000 blocks cannot be co-resident"):
        launch_scale(device, blocks=100000)
    with pytest.raises(kgen.BadInputError, match="the capacity is -1"):
        launch_scale(device, capacity=-1)
    with pytest.raises(kgen.BadInputError, match="'w' cannot be resident, since the inputs are: x"):
        kgen.launch_ring(SCALE, dict(w=filled(0)), device=device)
    with pytest.raises(kgen.BadInputError, match="no value is given for 'mean_x'"):
        kgen.launch_ring(AVERAGE, device=device)


def test_termination_wakes_a_receiver_and_ends_all_use(device):
    ring = launch_scale(device)
    threading.Timer(0.02, ring.terminate).start()
    for use in ring.receive, ring.activate, ring.deactivate, lambda: ring.send(filled(0)):
        with pytest.raises(kgen.BadInputError, match="the ring 'scale' has been terminated"):
            use()
    assert (ring.status.state, ring.status.is_running) == ("terminated", False)


def test_the_watchdog_reports_a_stall(device):
    slow = json.loads(SCALE.read_text()) | {"compute": ["y[n] = max(sin(x[n] + k) for k in 1000000000)"]}
    ring = kgen.launch_ring(slow, device=device, options=kgen.RingOptions(stall_time=0.005))
    with pytest.raises(kgen.Error, match="has failed: its kernel has stalled"):
        ring(filled(1))
    assert ring.status.state == "failed"


def test_registry(device, tmp_path):
    (tmp_path / "a.json").write_text(SCALE.read_text())
    (tmp_path / "b.json").write_text(json.dumps(AVERAGE))
    registry = kgen.RingRegistry(tmp_path)
    assert registry.names == ["average", "scale"]
    with registry.launch("scale", axes=dict(N=2), device=device) as ring:
        assert ring(torch.ones(2)).tolist() == [2, 2]
        assert [(each.name, each.processed) for each in registry.running()] == [("scale", 1)]
    assert registry.running() == []
    with pytest.raises(kgen.BadInputError, match=r"no kernel 'scal' in .*, which has average, scale"):
        registry.launch("scal")
    (tmp_path / "c.json").write_text(SCALE.read_text())
    with pytest.raises(kgen.BadInputError, match="define 'scale'"):
        kgen.RingRegistry(tmp_path)


def test_ctrl_c_ends_a_process_that_waits_on_a_persistent_ring(device):
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; import kgen, signal;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"ring = kgen.launch_ring({str(SCALE)!r}, device={device!r}, options=kgen.RingOptions(is_persistent=True));"
        "print(flush=True); ring.receive()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@needs_gpu
def test_pytorch_works_beside_a_busy_ring():
    with launch_scale("cuda") as ring:
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                ring(filled(1))

        thread = threading.Thread(target=keep_busy)
        thread.start()
        try:
            total = torch.ones(100, device="cuda").cumsum(0)
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            assert total[-1] == 100
        finally:
            done.set()
            thread.join()
