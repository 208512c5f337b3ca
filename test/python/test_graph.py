import kgen
import pytest
import torch
from operators import APPEND, CENTRE, SCALE, define, tensor
from torch.testing import assert_close

ADD = define({"a": tensor("M", "N"), "b": tensor("M", "N")}, {"y": tensor("M", "N")}, "y[m,n] = a[m,n] + b[m,n]")


def test_a_diamond_replays_on_new_values_and_new_parameters(device):
    def on_host(values):
        return values.pin_memory() if device == "cuda" else values

    request, reply = on_host(torch.randn(300, 70)), on_host(torch.empty(300, 70))
    x, b = torch.empty(300, 70, device=device), torch.randn(70, device=device)
    graph = kgen.Graph(device)
    upload = graph.copy(x, request)
    scaled = graph.kernel(kgen.compile(SCALE), x, b, 2, after=[upload])
    centred = graph.kernel(kgen.compile(CENTRE), x, after=[upload])
    total = graph.kernel(kgen.compile(ADD), scaled.result, centred.result, after=[scaled, centred])
    graph.barrier()
    graph.copy(reply, total.result)

    def check(values, bias, gain):
        graph.launch()
        assert_close(x.cpu(), values)  # Waits for the stream.
        assert_close(reply, values * gain + bias.cpu() + values - values.mean())

    check(request, b, 2)
    check(request.normal_(3), b, 2)
    other = on_host(torch.randn(300, 70))
    graph.update(upload, x, other)
    graph.update(scaled, x, -b, 5)
    check(other, -b, 5)


def test_barriers_order_updates_and_a_graph_can_grow(device):
    append, state = kgen.compile(APPEND), torch.zeros(8, dtype=torch.int64, device=device)
    graph = kgen.Graph(device)
    graph.launch()
    for digit in 1, 2, 3:
        graph.kernel(append, state, digit)
        graph.barrier()
        graph.launch()
    assert state.tolist() == [1_12_123] * 8


def test_a_missing_dependency_is_refused_before_anything_runs():
    append, state = kgen.compile(APPEND), torch.zeros(8, dtype=torch.int64)
    graph = kgen.Graph("cpu")
    first = graph.kernel(append, state, 1)
    saved = graph.copy(torch.empty_like(state), state, after=[first])
    graph.copy(torch.empty_like(state), state, after=[first])
    graph.kernel(append, state, 2, after=[saved])
    for attempt in graph.validate, graph.launch:
        with pytest.raises(kgen.BadInputError, match="nodes 2 and 3 share memory"):
            attempt()
    assert not state.any()


def test_bad_input_names_its_cause():
    x, b = torch.ones(4, 8), torch.ones(8)
    graph = kgen.Graph("cpu")
    node, barrier = graph.kernel(kgen.compile(SCALE), x, b, 1), graph.barrier()
    for attempt, cause in [
        (lambda: graph.update(node, torch.ones(5, 8), b, 1), r"'y' has the shape \[4, 8\]"),
        (lambda: graph.update(barrier), "is a barrier"),
        (lambda: kgen.Graph("cpu").copy(x, x.clone(), after=[node]), "not a node of this graph"),
        (lambda: graph.copy(x, b), "cannot copy"),
        (lambda: graph.copy(x.T, x.T), "contiguous"),
        (lambda: graph.copy(x[:2], x[1:3]), "overlap"),
    ]:
        with pytest.raises(kgen.BadInputError, match=cause):
            attempt()


@pytest.mark.parametrize("writer", ["update", "copy", "output"])
def test_autograd_notices_what_a_launch_overwrites(writer):
    graph, saved, other = kgen.Graph("cpu"), torch.ones(4, 8), torch.ones(4, 8)
    if writer == "update":
        both = {"x": tensor("M", "N"), "r": tensor("M", "N")}
        graph.kernel(kgen.compile(define(both, {"x": tensor("M", "N")}, "x[m,n] += r[m,n]")), saved, other)
    elif writer == "copy":
        graph.copy(saved, other)
    else:
        saved = graph.kernel(kgen.compile(ADD), saved, other).result
    loss = (torch.ones(4, 8, requires_grad=True) * saved).sum()
    graph.launch()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
