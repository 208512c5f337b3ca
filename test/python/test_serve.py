"""The page's server, over HTTP. test_page.py drives the page itself."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from serving_support import SCALE_KERNEL, Served, children, is_alive, wait_for
from tuning_support import BIN, HANG, SCALE, failure, run, schedule

DEFINITION = json.dumps(SCALE)
BROKEN = json.dumps(SCALE | {"compute": ["y[m,n] = z[m,n]"]})


@pytest.fixture(scope="module")
def served():
    with Served("--records=none") as served:
        yield served


def test_the_page_needs_its_token(served):
    page = served.send("")
    assert (page.status, page.getheader("Content-Type")) == (200, "text/html; charset=utf-8")
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert served.send(served.prefix[:-1]).getheader("Location") == served.prefix
    for path in "/", "/main.js", "/api/runs", f"/{'0' * 32}/", served.prefix[:-2] + "/", served.prefix[:-1] + "0/":
        response = served.send(path)
        assert response.status == 403 and b"token" in response.data


def test_it_listens_on_loopback_alone(served):
    with open(f"/proc/{served.process.pid}/net/tcp") as table:
        rows = [line.split() for line in table]
    assert [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{served.port:04X}")] == [
        f"0100007F:{served.port:04X}"
    ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Range": "bytes=900-901,5000-"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "localhost.site.example:80"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(served, headers, status):
    assert served.send("api/runs", headers=headers).status == status


def test_bodies_are_limited(served):
    large = served.send("api/start/search", json.dumps({"prompt": "x" * 2**20}))
    assert large.status == 413 and b"1048576 bytes" in large.data
    for headers, status in [
        ({"Transfer-Encoding": "chunked"}, 411),
        ({"Content-Encoding": "gzip"}, 411),
        ({"Content-Type": "text/plain"}, 415),
    ]:
        assert served.send("api/start/search", "", headers).status == status
    for body in "{", "[" * 10_000, b"\xff":
        assert served.send("api/start/search", body).status == 400


@pytest.mark.parametrize(
    ("kind", "members", "cause"),
    [
        ("search", {"prompt": " \n"}, "the prompt is empty"),
        ("search", {}, "the prompt is missing"),
        ("search", {"prompt": "add", "source": "folder"}, "no member 'source'"),
        ("check", {"definition": SCALE}, "must be a string"),
        ("run", {"device": "cpu"}, "needs a definition"),
        ("run", {"definition": DEFINITION, "device": "cpu --outputs=y"}, "one of gpu, cpu, emulator"),
        ("run", {"definition": DEFINITION, "device": "cpu", "rounds": 21}, "from 0 to 20"),
        ("run", {"definition": DEFINITION, "device": "cpu", "ask_model": True}, "there is no model"),
        ("lift", {"cuda": SCALE_KERNEL, "block": "--help"}, "'block' cannot take"),
        ("lift", {"cuda": SCALE_KERNEL, "axes": ["n=1\n-o"]}, "'axes' cannot take"),
        ("other", {}, "no such kind"),
    ],
)
def test_bad_requests(served, kind, members, cause):
    assert cause in served.ask(f"start/{kind}", members, status=400)["error"]


def test_no_request_names_a_file(served, scale):
    for prompt in str(scale), f"@{scale}", "--help":
        outcome = served.do("search", prompt=prompt)["define"]
        assert (outcome["request"], outcome["definition"]) == (prompt, None)
    assert "there is no reference" in served.do("write", prompt="scale", references=[str(scale)])["error"]
    assert served.do("check", definition=str(scale))["state"] == "failed"
    assert served.send("../CMakeLists.txt").status == 404


def test_an_error_names_its_place_and_keeps_the_text(served):
    job = served.do("run", definition=BROKEN, device="cpu")
    assert (job["state"], job["step"], job["request"]["definition"]) == ("failed", "explanation", BROKEN)
    assert job["error"].startswith("definition.json:1:") and "'z'" in job["error"]


def test_stages(served):
    job = served.do("run", definition=DEFINITION, device="emulator")
    assert job["check"]["check"]["verdict"] == "right" and "heuristic" not in job

    def get(stage):
        return served.send(f"api/jobs/{job['id']}/stages/{stage}")

    assert get("schedule").data.decode().strip() == job["check"]["schedule"].strip()
    assert b"__global__" in get("cuda").data
    assert get("library").status == get("ptx%20-o").status == 422


def test_a_missing_repository(tmp_path):
    with Served("--source", tmp_path / "gone", "--index", tmp_path / "index") as served:
        job = served.do("search", prompt="softmax")
    assert job["state"] == "failed" and str(tmp_path / "gone") in job["error"]
    assert job["define"]["hits"][0]["name"] == "softmax"


def test_an_unreachable_model():
    # Bound but not listening, so the port is ours and refuses.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with Served("--model=small", f"--model-url=http://{address}", "--model-retries=0") as served:
            job = served.do("write", prompt="softmax")
    assert job["state"] == "failed" and address in job["error"]


def test_a_model_that_fails_to_tune_leaves_what_was_measured(server):
    with Served(*server.flags(failure(401, "no such key"))) as served:
        job = served.do("run", definition=DEFINITION, device="cpu", rounds=1, ask_model=True)
    assert (job["state"], job["step"]) == ("failed", "tuning") and "no such key" in job["error"]
    assert job["check"]["check"]["verdict"] == "right" and job["heuristic"]["time"]["seconds"]["median"] > 0


def test_work_is_limited_and_can_be_cancelled(server):
    with Served(*server.flags(HANG)) as served:
        jobs = [served.start("write", prompt="softmax") for _ in range(8)]
        assert "8 jobs" in served.ask("start/search", {"prompt": "add"}, status=429)["error"]
        wait_for(lambda: len(server.requests) == 2)
        assert [served.ask(f"jobs/{job}")["state"] for job in jobs] == ["running"] * 2 + ["queued"] * 6
        assert "cancel it first" in served.ask(f"jobs/{jobs[0]}/forget", {}, status=409)["error"]

        for job in reversed(jobs):
            served.ask(f"jobs/{job}/cancel", {})
        assert {served.wait(job)["state"] for job in jobs} == {"cancelled"}
        assert children(served.process.pid) == [] and len(server.requests) == 2


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_children_die_with_the_server(server, tmp_path, monkeypatch, ending):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Served(*server.flags(HANG), history=tmp_path / "history") as served:
        served.start("write", prompt="softmax")
        assert server.asked.wait(240)
        # A run starts one tool after another, and only the one that waits for the model stays.
        job = served.start("run", definition=DEFINITION, device="cpu", rounds=1, ask_model=True)
        wait_for(lambda: len(server.requests) == 2)
        tools = children(served.process.pid)
        assert len(tools) == 2
        assert all(f"TMPDIR={tmp_path}/kgen" in Path(f"/proc/{tool}/environ").read_text() for tool in tools)
        getattr(served.process, ending)()
        wait_for(lambda: not any(map(is_alive, tools)))
    if ending == "terminate":
        assert served.process.returncode == 0 and not list(tmp_path.glob("kgen*"))
    with Served(history=tmp_path / "history") as served:
        assert served.ask(f"jobs/{job}")["state"] == "interrupted"


def test_the_history_survives_a_restart(tmp_path, capfd):
    folder = tmp_path / "history"
    with Served(history=folder) as served:
        first, second = (served.do("run", definition=BROKEN, device="cpu", prompt=text) for text in "ab")
    strangers = {
        "aa.json": json.dumps(first | {"id": "aa", "version": 2}),
        "bb.json": "{",
        "cc.json": json.dumps(first),
    }
    for name, text in strangers.items():
        (folder / name).write_text(text)

    with Served(history=folder) as served:
        assert [served.ask(f"jobs/{each['id']}") for each in served.ask("runs")] == [first, second]
        served.ask(f"jobs/{first['id']}/forget", {})
        served.ask(f"jobs/{first['id']}", status=404)
    assert set(os.listdir(folder)) == {f"{second['id']}.json", *strangers}
    assert "aa.json: it is no run of version 1" in capfd.readouterr().err


def test_the_history_keeps_the_newest_runs(tmp_path):
    for age in range(200):
        record = dict(version=1, id=f"{age:x}", kind="run", created=time.time() - age, state="done", request={}, log=[])
        (tmp_path / f"{age:x}.json").write_text(json.dumps(record))
    with Served(history=tmp_path) as served:
        served.do("run", definition=BROKEN, device="cpu")
    assert len(os.listdir(tmp_path)) == 200 and not (tmp_path / f"{199:x}.json").exists()


def test_bad_flags(served, scale):
    assert "--port 0" in run("kgen-serve", "--port", served.port, "--history=none", status=3).stderr
    assert "cannot keep the history" in run("kgen-serve", "--history", scale, status=2).stderr
    assert "0 to 65535" in run("kgen-serve", "--port=65536", status=2).stderr
    assert "the assistant is the model" in run("kgen-serve", "--mcp", "--model=small", status=2).stderr


@pytest.fixture
def tools(tmp_path):
    """The `bin` of an installation with only kgen-serve and libKGen."""
    for folder in "bin", "lib":
        (tmp_path / folder).mkdir()
    (tmp_path / "lib/libKGen.so").symlink_to(BIN.parent / "lib/libKGen.so")
    shutil.copy(BIN / "kgen-serve", tmp_path / "bin")
    return tmp_path / "bin"


def test_a_winner_is_checked_and_timed_again(tools):
    # What really wins depends on the machine's load, so a script stands in for the tuner.
    report = {"heuristic_seconds": 2, "seconds": 1, "schedule": schedule("kgen.tile %k [n = 48]")}
    (tools / "kgen-tune").write_text(f"#!/bin/sh\ncat <<'END'\n{json.dumps(report)}\nEND\n")
    (tools / "kgen-tune").chmod(0o700)
    (tools / "kgen-run").symlink_to(BIN / "kgen-run")
    (tools.parent / "lib/libKGenPage.so").symlink_to(BIN.parent / "lib/libKGenPage.so")
    with Served(tools=tools) as served:
        job = served.start("run", definition=DEFINITION, device="cpu", rounds=1)
        tuned = wait_for(lambda: served.ask(f"jobs/{job}").get("tuned"), 120)
        assert tuned["check"]["verdict"] == "right" and tuned["time"] and "n = 48" in tuned["schedule"]
        assert b"n = 48" in served.send(f"api/jobs/{job}/stages/schedule").data


def test_only_the_page_needs_its_module(tools):
    tool = tools / "kgen-serve"
    page = subprocess.run([tool, "--port=0", "--history=none"], capture_output=True, text=True, timeout=240)
    assert page.returncode == 3 and "needs cpp-httplib" in page.stderr
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}) + "\n"
    assert '"result":{}' in subprocess.check_output([tool, "--mcp"], input=ping, text=True, timeout=240)
