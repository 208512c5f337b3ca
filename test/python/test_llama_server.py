"""One run against a real server and model. scripts/test-llama gets both."""

import json
import os
import socket
import subprocess
import time

import pytest
from tuning_support import run

pytestmark = pytest.mark.skipif("KGEN_TEST_GGUF" not in os.environ, reason="scripts/test-llama runs this")


@pytest.fixture(scope="module")
def llama():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    flags = ["--model", os.environ["KGEN_TEST_GGUF"], "--port", str(address[1]), "--ctx-size", "8192", "--seed", "1"]
    with subprocess.Popen(["llama-server", *flags, "--parallel", "1", "--threads", "1"]) as server:
        # It listens at once, and says 503 while it loads the model, which the client must wait out.
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(address) == 0:
                    break
            time.sleep(0.05)
        yield ["--model", "small", "--model-url", f"http://127.0.0.1:{address[1]}", "--model-retries", 7]
        server.terminate()


def test_pass(llama, scale):
    done = run("kgen-opt", scale, "--kgen-llm-schedule=repairs=6", *llama)
    assert "stands" not in done.stderr and "transform.kgen.tile" in done.stdout


def test_tuner(llama, scale, tmp_path):
    transcript = tmp_path / "transcript"
    flags = "--device", "cpu", "--trials", 2, "--max-rounds", 6, "--transcript", transcript, "--json"
    report = json.loads(run("kgen-tune", scale, *llama, *flags).stdout)
    assert any(trial["outcome"] == "measured" for trial in report["trials"][1:])
    for exchange in map(json.loads, transcript.read_text().splitlines()):
        assert sorted(json.loads(exchange["reply"])) == exchange["schema"]["required"]
