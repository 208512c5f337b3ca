"""From words to a checked definition, with a scripted model on the loopback interface."""

import json
import os
import pty
import socket
import struct
import subprocess
import sys

import pytest
from tuning_support import BIN, ROOT, SCALE, completion, run

WORDS = "multiply every element of a matrix by two"
DOUBLE = SCALE | {"op_type": "elementwise", "description": "Doubles."}


def reply(*compute, **changes):
    return json.dumps(DOUBLE | changes | ({"compute": compute} if compute else {}))


def define(*arguments, status=0):
    return json.loads(run("kgen-define", "--json", "--device", "cpu", *arguments, status=status).stdout)


def verdicts(report):
    return {check["against"]: check["verdict"] for check in report["checks"][1:]}


def read_example(report):
    rows = (line.split() for line in report["example"]["text"].splitlines() if " and " not in line)
    return {name: [float(value) for value in values if value != "..."] for _, name, *values in rows}


@pytest.fixture
def sample(tmp_path):
    def sample(**rows):
        header, data = {}, b""
        for name, row in rows.items():
            offsets = [len(data), len(data) + 4 * len(row)]
            header[name] = dict(dtype="F32", shape=[1, len(row)], data_offsets=offsets)
            data += struct.pack(f"<{len(row)}f", *row)
        text = json.dumps(header).encode()
        (tmp_path / "sample").write_bytes(struct.pack("<Q", len(text)) + text + data)
        return ["--sample", tmp_path / "sample"]

    return sample


@pytest.fixture
def function(tmp_path):
    def function(source, name="f"):
        (tmp_path / "mine.py").write_text(source)
        return ["--function", f"{tmp_path}/mine.py:{name}", "--python", sys.executable]

    return function


def test_words_to_a_file(server, tmp_path):
    inputs = {"x": SCALE["inputs"]["x"], "a": {"shape": None, "dtype": "float32"}}
    answer = reply("y[m,n] = a * x[m,n]", inputs=inputs, missing=[{"field": "types", "assumed": "float32"}])
    flags = [*server.flags(f"Here:\n```json\n{answer}\n```"), "-o", tmp_path / "op.json", "--axis", "M=3"]
    report = define(WORDS, *flags)

    assert (report["origin"], report["error"], report["rounds"]) == ("model", None, [{"round": 1, "fault": None}])
    assert report["missing"] == [{"field": "types", "assumed": "float32"}]
    assert "nothing has checked" in report["notes"][-1]
    assert (tmp_path / "op.json").read_text() == report["definition"]
    written = json.loads(report["definition"])
    assert (list(written["inputs"]), written["axes"]) == (["x", "a"], {"M": 3, "N": 4096})
    rows = read_example(report)
    assert rows["y[1,:]"] == [rows["a"][0] * value for value in rows["x[1,:]"]] and len(rows["y[1,:]"]) == 4

    [request] = server.requests
    assert "logsumexp" in request.body["messages"][0]["content"]
    assert WORDS in request.last and "M=3" in request.last
    assert all(hit["text"] in request.last for hit in report["hits"][:3])

    shown = run("kgen-define", WORDS, *flags)
    assert report["definition"] in shown.stdout and "the request gives no types" in shown.stdout
    assert "round 1 of 4" in shown.stderr


def test_references(server):
    report = define(WORDS, *server.flags(reply()), "--reference", 2, "--reference", "nbody")
    assert report["references"] == [report["hits"][1]["id"], "nbody"]
    assert server.requests[0].last.count("<reference>") == 2 and "softening" in server.requests[0].last
    define(WORDS, *server.flags(reply()), "--reference", "none")
    assert "<reference>" not in server.requests[1].last
    assert "no reference '9'" in define(WORDS, *server.flags(reply()), "--reference", 9, status=2)["error"]


def test_references_at_a_terminal(server):
    user, terminal = pty.openpty()
    os.write(user, b"99\n2\n")
    command = [BIN / "kgen-define", WORDS, "--device=cpu", *server.flags(reply())]
    done = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=300)
    os.close(user)
    os.close(terminal)
    assert done.returncode == 0 and "no reference '99'" in done.stderr
    assert server.requests[0].last.count("<reference>") == 1


def test_repairs(server, sample):
    answers = {
        "no JSON object": "I would double it.",
        "cut off": completion(reply()[:30], finish="length"),
        "unknown tensor 'z'": reply("y[m,n] = 2 * z[m,n]"),
        "its y[0, 0] is 2, not 3": reply("y[m,n] = 3 * x[m,n]"),
    }
    flags = server.flags(*answers.values(), reply())
    report = define(WORDS, *flags, *sample(x=[1, 2, 3], y=[2, 4, 6]), "--max-rounds", 5)
    assert "x: float32 [1, 3]" in server.requests[0].last
    for complaint, request, each in zip(answers, server.requests[1:], report["rounds"]):
        assert complaint in request.last and complaint in each["fault"]
    assert verdicts(report) == {"the sample": "right"} and len(report["rounds"]) == 5


def test_rounds_are_bounded(server, tmp_path):
    (tmp_path / "op.json").write_text("mine")
    flags = server.flags(reply("y[m,n] = z[m,n]"))
    report = define(WORDS, *flags, "--max-rounds", 2, "-o", tmp_path / "op.json", status=1)
    assert len(server.requests) == 2 and "in 2 rounds" in report["error"] and "z[m,n]" in report["definition"]
    assert (tmp_path / "op.json").read_text() == "mine"


def test_definition_that_never_ends(server):
    endless = reply("y[m,n] = sum(x[m,j%N] for j in range(n * 10**9, n * 10**10))")
    report = define(WORDS, *server.flags(endless), "--round-seconds", 1, "--max-rounds", 1, status=1)
    assert "stopped after 1 s" in report["error"]


def test_vague_request(server):
    report = define("something fast", *server.flags('{"missing": ["inputs", {"field": "outputs"}]}'), status=2)
    assert "lacks: inputs, outputs" in report["error"] and len(server.requests) == 1
    report = define(WORDS, *server.flags(json.dumps(SCALE)))
    assert [each["field"] for each in report["missing"]] == ["op_type", "description"]


def test_unreachable_model(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        flags = ["--model", "small", "--model-url", url, "--model-retries", 0, "-o", tmp_path / "op.json"]
        done = run("kgen-define", WORDS, *flags, status=3)
    assert url in done.stderr and WORDS in done.stdout and "hit 1" in done.stdout
    assert not (tmp_path / "op.json").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "the request is empty"),
        ([" \n"], "the request is empty"),
        (["x" * 40_000], "too long"),
        ([WORDS, "--max-rounds=0"], "--max-rounds"),
        ([WORDS, "--hits=0"], "hits"),
        ([WORDS, "--slack=nan"], "slack"),
        ([WORDS, "--axis=M"], "expected an axis"),
        ([WORDS, "-o", "absent/op.json"], "no folder absent"),
        ([WORDS, "--sample", "absent"], "absent"),
        (["absent.json"], "cannot read 'absent.json'"),
        (["softmax", "of", "rows"], 'put it in quotes: "softmax of rows"'),
        ([__file__], "is a file, but no definition"),
    ],
)
def test_refusals(server, arguments, cause):
    report = define(*arguments, *server.flags(reply()), status=2)
    assert cause in report["error"] and [report["request"]] == (arguments or [""])[:1] and not server.requests


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_request_from_standard_input(encoding):
    text = "softmax\n\tof rows — ü\n"
    command = [BIN / "kgen-define", "-", "--search", "--json"]
    done = subprocess.run(command, input=text.encode(encoding), capture_output=True)
    assert json.loads(done.stdout)["request"] == text


def test_no_model(tmp_path, sample):
    report = define("RMSNorm of bf16 rows", "-o", tmp_path / "op.json", "--axis", "T=2")
    assert report["origin"] == "library" and "no model" in report["notes"][0]
    assert (tmp_path / "op.json").read_text() == (ROOT / "examples/rms_norm.json").read_text().replace("1024", "2")
    assert "no model" in define("zebra", status=3)["error"]

    picks = ["--reference", "transpose", "--reference", "cumsum"]
    report = define("anything", *picks, *sample(x=[1, 2, 3], y=[1, 3, 6]))
    assert '"cumsum"' in report["definition"] and "passed over transpose" in str(report["notes"])
    define("anything", *picks, *sample(x=[1, 2, 3], y=[1, 3, 7]), status=1)


def test_mistyped_axis_picks_no_other_operator():
    """log_softmax, the second hit, has this axis."""
    assert "softmax: the definition has no axis 'V'" in define("softmax", "--axis", "V=8", status=2)["error"]


def test_kernel_among_words():
    report = define("transpose: __global__ void t(float *x) {}", "--axis", "M=4")
    assert "KERNEL.cu" in report["notes"][0]


def test_sample_of_an_update_in_place(tmp_path, sample):
    (tmp_path / "op.json").write_text(reply("x[m,n] *= 2", outputs=SCALE["inputs"]))
    define(tmp_path / "op.json", *sample(x=[1, 2], **{"out.x": [2, 4]}))
    assert "no output 'out.x'" in define(tmp_path / "op.json", *sample(x=[1, 2]), status=1)["error"]


def test_function(server, function):
    source = "def f(x):\n    print('chatter')\n    return x + x"
    report = define(WORDS, *server.flags(reply("y[m,n] = x[m,n] * x[m,n]"), reply()), *function(source))
    assert source in server.requests[0].last and "the function differs" in server.requests[1].last
    assert verdicts(report) == {"the function": "right"} and not report["notes"]


def test_function_with_a_size_in_it(function):
    """It is a module's class, too, and takes the inputs in another order."""
    source = "import torch\nclass f(torch.nn.Module):\n"
    source += "    def forward(self, gain, x): return torch.nn.functional.rms_norm(x, [4096], gain, 1e-5)"
    report = define(ROOT / "examples/rms_norm.json", "--axis", "T=1000000", *function(source))
    assert verdicts(report) == {"the function": "right"} and report["checks"][1]["sizes"] == "T=1027 N=4096"


def test_function_that_cannot_be_used(server, function):
    flags = [WORDS, *server.flags(reply())]
    assert "no function 'g'" in define(*flags, *function("def f(x): pass", "g"), status=2)["error"]
    assert "absent" in define(*flags, "--function", "a.py:f", "--python", "./absent", status=3)["error"]
    assert not server.requests


def test_function_that_gives_no_tensor(scale, function):
    assert "gives a str for 'y'" in define(scale, *function("def f(x): return 'y'"), status=2)["error"]


def test_stopped_check_leaves_no_files(scale, tmp_path, monkeypatch):
    """This Python kills the check that calls the function, as a time limit would."""
    python, scratch = tmp_path / "python", tmp_path / "scratch"
    python.write_text('#!/bin/sh\n[ $# = 3 ] || kill -KILL "$PPID"\n')
    python.chmod(0o755)
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    define(scale, "--function", "a.py:f", "--python", python, status=1)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("axes", "sizes"),
    [
        ({"M": 64, "N": 4096, "G": "N // 128"}, "M=2 N=256 G=2"),
        ({"M": 60, "N": 8, "G": 6, "R": "M // G"}, "M=4 N=4 G=2 R=2"),
        ({"M": 64, "N": 64, "P": "N - 6"}, "M=2 N=8 P=2"),
    ],
)
def test_example_keeps_the_structure(tmp_path, axes, sizes):
    (tmp_path / "op.json").write_text(reply(axes=axes))
    assert define(tmp_path / "op.json")["example"]["sizes"] == sizes


def test_check_sees_the_edge_of_a_window():
    [check] = define(ROOT / "examples/sliding_window_attention.json")["checks"]
    sizes = dict(each.split("=") for each in check["sizes"].split())
    assert int(sizes["W"]) == 512 < int(sizes["S"]) < 4096


def test_example_is_more_than_zeros():
    rows = read_example(define(ROOT / "examples/segment_sum.json", "--axis", "T=16"))
    assert any(rows["y[0,:]"] + rows["y[1,:]"])


def test_emulator(scale):
    report = json.loads(run("kgen-define", scale, "--json", "--device", "emulator").stdout)
    assert "Emulator" in report["checks"][0]["against"] and report["checks"][0]["verdict"] == "right"
