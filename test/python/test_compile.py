import json
from concurrent.futures import ThreadPoolExecutor

import kgen
import pytest
import torch
from operators import CENTRE, SCALE, define, scalar, tensor
from torch.testing import assert_close

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

IOTA = define({"start": scalar("int8")}, {"y": tensor("N", dtype="int64")}, "y[n] = start + n")


@pytest.mark.parametrize("dynamic", [[], ["M"]])
def test_sizes_come_from_the_tensors(device, dynamic):
    op = kgen.compile(SCALE | {"dynamic": dynamic})
    for m, n in (3, 5), (70, 5), (0, 5), (3, 33), (3, 5):
        x, b = torch.randn(m, n, device=device), torch.randn(n, device=device)
        assert_close(op(x, b, 1.5), x * 1.5 + b)


def test_several_outputs_come_in_order(device):
    outputs = {"top": tensor(), "above": tensor("N", dtype="bool")}
    op = kgen.compile(define({"x": tensor("N")}, outputs, "above[n] = x[n] > 0", "top = max(x[n] for n in N)"))
    x = torch.randn(9, device=device)
    assert_close(op(x), (x.max(), x > 0))


def test_scalars_take_their_declared_types(device):
    inputs = {"h": scalar("bfloat16"), "i": scalar("int16"), "flag": scalar("bool")}
    op = kgen.compile(define(inputs, {"y": tensor()}, "y = h + i if flag else 0"), device=device)
    assert op(259.0, -300, True).item() == 260 - 300
    assert op(259, -300, False).item() == 0


def test_axes_set_what_no_input_shows(device):
    assert_close(kgen.compile(IOTA, axes={"N": 3}, device=device)(-1), torch.tensor([-1, 0, 1], device=device))


ACCUMULATE = define({"x": tensor("N"), "r": tensor("N")}, {"x": tensor("N")}, "x[n] += r[N - 1 - n]")


@pytest.mark.parametrize("view", [slice(0, 5000), slice(1, 5001), slice(0, 10000, 2)])
def test_an_update_changes_just_the_tensor_that_was_given(device, view):
    whole, r = torch.randn(10000, device=device), torch.randn(5000, device=device)
    x, expected = whole[view], whole.clone()
    expected[view] += r.flip(0)
    assert kgen.compile(ACCUMULATE)(x, r) is x
    assert_close(whole, expected)


def test_autograd_notices_an_update():
    x, w = torch.ones(8), torch.ones(8, requires_grad=True)
    loss = (x * w).sum()
    kgen.compile(ACCUMULATE)(x, torch.ones(8))
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_threads_share_an_operator(device):
    op = kgen.compile(CENTRE)
    inputs = [torch.randn(300 + index % 2, 70, device=device) for index in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(op, inputs)), [x - x.mean() for x in inputs])


def test_definitions_and_schedules_come_from_files(device, tmp_path):
    arguments = torch.randn(4, 8, device=device), torch.randn(8, device=device), 2.0
    op = kgen.compile(SCALE)
    (tmp_path / "op.json").write_text(json.dumps(SCALE))
    (tmp_path / "schedule.mlir").write_text(op.schedule(*arguments))
    for schedule in tmp_path / "schedule.mlir", op.schedule(*arguments):
        assert torch.equal(kgen.compile(tmp_path / "op.json", schedule=schedule)(*arguments), op(*arguments))


def test_a_read_out_of_range_warns():
    definition = define({"x": tensor("N")}, {"y": tensor("N")}, "y[n] = x[n + 1]")
    with pytest.warns(UserWarning, match="pad"):
        assert kgen.compile(definition)(torch.ones(2)).tolist() == [1, 0]


@needs_gpu
def test_a_graph_replays_on_new_values_and_outlives_the_operator():
    op, x = kgen.compile(CENTRE), torch.randn(300, 70, device="cuda")
    op(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = op(x)
    del op
    x.normal_(3)
    graph.replay()
    assert_close(y, x - x.mean())


X, B = torch.ones(4, 8), torch.ones(8)


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        ((X, B), TypeError, r"3 arguments \(x, b, gain\)"),
        ((X, [1.0] * 8, 1), TypeError, "'b' must be a dense tensor"),
        ((X.to_sparse(), B, 1), TypeError, "'x' must be a dense tensor"),
        ((X.double(), B, 1), TypeError, "'x' must have the dtype float32, not float64"),
        ((X, B, "1"), TypeError, "'gain' must be a number"),
        ((X, B[:7], 1), kgen.BadInputError, "N"),
        ((X[0], B, 1), kgen.BadInputError, "'x'"),
        ((X, B.to("meta"), 1), kgen.BadInputError, "'b' is on meta"),
        ((X.to("meta"), B.to("meta"), 1), kgen.BadInputError, "not on meta: 'x'"),
    ],
)
def test_bad_arguments_are_refused_after_a_good_call(arguments, kind, cause):
    op = kgen.compile(SCALE)
    op(X, B, 1)
    with pytest.raises(kind, match=cause):
        op(*arguments)


@pytest.mark.parametrize(
    ("definition", "options", "start", "cause"),
    [
        ("absent.json", {}, 0, "absent.json"),
        (IOTA | {"compute": "y[n] = strat"}, {}, 0, "strat"),
        (define({"x": tensor("N")}, {"x": tensor("M")}, "x[n] = n"), {}, 0, "'x' is updated in place, and has"),
        (IOTA, {"axes": {"Q": 3}}, 0, "Q"),
        (IOTA, {"axes": {"N": 2**64}}, 0, "too large"),
        (IOTA, {"schedule": "absent.mlir"}, 0, "absent.mlir"),
        (IOTA, {"schedule": "module { nonsense }"}, 0, "nonsense"),
        (IOTA, {}, 128, "does not fit int8"),
    ],
)
def test_bad_input_names_its_cause(definition, options, start, cause):
    with pytest.raises(kgen.BadInputError, match=cause):
        kgen.compile(definition, **options)(start)
