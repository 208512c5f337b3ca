"""The arrays of libraries other than PyTorch."""

import subprocess
import sys

import kgen
import numpy
import pytest
import torch
from numpy.testing import assert_allclose
from operators import APPEND, CENTRE, SCALE

X = numpy.arange(32, dtype="float32").reshape(4, 8)
B = numpy.linspace(0, 1, 8, dtype="float32")


class Plain:
    """An array that speaks only the first version of DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, stream=None):
        return self._array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def test_numpy_needs_no_pytorch():
    script = f"""
import sys
sys.path = {sys.path!r}
sys.modules["torch"] = None
import kgen, numpy
y = kgen.compile({SCALE!r})(numpy.ones((4, 8), "float32"), numpy.ones(8, "float32"), 2)
print(type(y).__name__, y.sum())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ndarray 96.0\n"


@pytest.mark.parametrize("place", ["cpu", "emulator"])
def test_numpy_views_may_run_backwards(place):
    x, b, out = X[::-1, ::-1], numpy.broadcast_to(B[3], 8), numpy.empty((4, 8), "float32")[::-1]
    assert kgen.compile(SCALE, device=place)(x, b, 2, out=out) is out
    assert_allclose(out, x * 2 + b)


@pytest.mark.parametrize(
    ("state", "kind", "cause"),
    [
        (numpy.broadcast_to(numpy.zeros(8, "int64"), 8), kgen.BadInputError, "'state' is written, but is read-only"),
        (numpy.zeros(8, "int32"), TypeError, "'state' must have the dtype int64, not int32"),
        (numpy.zeros(8, ">i8"), TypeError, "cannot reach the memory of 'state'"),
    ],
)
def test_a_bad_array_is_named(state, kind, cause):
    with pytest.raises(kind, match=cause):
        kgen.compile(APPEND)(state, 1)


def test_any_array_with_dlpack_is_updated_in_place(device):
    memory = torch.ones(16, dtype=torch.int64, device=device)
    state = Plain(memory[1::2])
    assert kgen.compile(APPEND)(state, 2) is state
    assert memory.tolist() == [1, 12] * 8


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


def test_jax_arrays_come_back_as_such(jax, device):
    try:
        place = jax.devices(device)[0]
    except RuntimeError:
        pytest.skip("needs JAX with CUDA")
    op, inputs = kgen.compile(CENTRE), [numpy.random.randn(300, 70).astype("float32") for _ in range(2)]
    results = [op(jax.device_put(x, place) + 3) for x in inputs]
    for x, y in zip(inputs, results):
        assert isinstance(y, jax.Array) and y.device == place
        assert_allclose(y, x - x.mean(), atol=1e-5)
    with pytest.raises(kgen.BadInputError, match="'y' is written, but is read-only"):
        op(results[0], out=results[1])


def test_cupy_arrays_stay_on_their_stream():
    cupy = pytest.importorskip("cupy")
    op = kgen.compile(CENTRE)
    with cupy.cuda.Stream(non_blocking=True):
        for scale in 1, 2:
            x = (cupy.arange(1 << 24, dtype="float32") % 7 * scale).reshape(4096, 4096).T[1:]
            y = op(x)
            assert isinstance(y, cupy.ndarray)
            cupy.testing.assert_allclose(y, x - x.mean(dtype="float64"), atol=1e-4)


def test_cupy_views_may_run_backwards():
    cupy = pytest.importorskip("cupy")
    y = kgen.compile(SCALE)(cupy.asarray(X)[::-1], cupy.asarray(B)[::-1], 2)
    assert_allclose(y.get(), X[::-1] * 2 + B[::-1])
