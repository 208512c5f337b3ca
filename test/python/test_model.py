"""The chat client and the pass that asks a model, against a server on the loopback interface."""

import json
import socket

import pytest
from tuning_support import DROP, HANG, Response, changes, completion, failure, message, run, schedule, sequence

GOOD = changes("tile.n=3072")
CHOSEN = "[n = 3072]"
STANDS = "the heuristic's schedule stands"
KEY = "sk-made-up-for-this-test"


@pytest.fixture
def ask(scale, server):
    def ask(*responses, model="small", flags=(), options="", status=0):
        named = server.flags(*responses, model=model)
        return run("kgen-opt", scale, f"--kgen-llm-schedule={options}", *named, *flags, status=status)

    return ask


def test_chat_completions(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert CHOSEN in ask(GOOD).stdout
    [request] = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert (request.body["model"], request.body["max_tokens"]) == ("small", 8192)
    assert [each["role"] for each in request.body["messages"]] == ["system", "user"]
    wanted = request.body["response_format"]
    assert (wanted["type"], wanted["json_schema"]["strict"]) == ("json_schema", True)
    proposal = wanted["json_schema"]["schema"]["properties"]["proposals"]["items"]
    assert (proposal["required"], proposal["additionalProperties"]) == (["changes", "reason"], False)
    assert "vectors.n=2" in proposal["properties"]["changes"]["items"]["enum"]
    for part in "linalg.generic", "132 multiprocessors", "transform.kgen.distribute", "threads.n=", "the heuristic":
        assert part in request.last


def test_messages(ask, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-somebody-else")
    assert CHOSEN in ask(message(" "), message(GOOD), model="claude-small").stdout
    request = server.requests[-1]
    assert request.path == "/v1/messages"
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert "Authorization" not in request.headers
    assert request.body["system"] and request.body["max_tokens"] == 8192
    assert [each["role"] for each in request.body["messages"]] == ["user", "assistant", "user"]
    assert all(each["content"].strip() for each in request.body["messages"])
    assert request.body["output_config"]["format"]["type"] == "json_schema"
    assert "maxItems" not in json.dumps(request.body["output_config"])


def test_url_chooses_the_protocol(scale, server):
    server.flags(message(GOOD))
    run("kgen-opt", scale, "--kgen-llm-schedule", "--model", "small", "--model-url", f"{server.url}/api/messages")
    assert [(each.path, "system" in each.body) for each in server.requests] == [("/api/messages", True)]


def test_no_model_sends_nothing(scale, server):
    assert STANDS in run("kgen-opt", scale, "--kgen-llm-schedule").stderr
    assert "name" in run("kgen-opt", scale, "--kgen-llm-schedule", "--model-url", server.url, status=1).stderr
    assert not server.requests


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (changes("threads.n=48"), "needs powers of two"),
        (changes("tile.q=4"), "there is no choice 'tile.q'"),
        (changes("tile.n=0"), "must be a number from 1"),
        (changes("tile.n=99999999999999999999"), "must be a number from 1"),
        ('{"proposals": [{"changes": [4]}]}', "NAME=VALUE"),
        ('{"proposals": 4}', 'no list "proposals"'),
        ("Use larger tiles.", "no JSON object"),
        pytest.param('{"a":' + "[" * 100_000 + "}", "nested brackets", id="deep"),
        pytest.param("x" * 300_000, "far too long", id="long"),
        (completion(GOOD[:20], finish="length"), "cut off"),
        (completion(None), "empty"),
        (schedule('print %k {name = "hello"} : !transform.any_op'), "is not one of a schedule's"),
        (schedule("kgen.tile %k [n = 4]", kernel="other"), "there is no kernel 'other'"),
        (schedule("kgen.tile %k [n = 4] {note = dense<0> : tensor<9xi8>}"), "a character that no step needs"),
    ],
)
def test_repair(ask, server, bad, complaint):
    assert CHOSEN in ask(bad, GOOD).stdout
    assert complaint in server.requests[1].last


def test_repairs_are_bounded(ask, server, scale):
    done = ask(changes("threads.n=48"), options="repairs=1")
    assert len(server.requests) == 2
    assert STANDS in done.stderr and "needs powers of two" in done.stderr
    assert done.stdout == run("kgen-opt", scale, "--kgen-pipeline=to=schedule").stdout


def test_schema_ignored(ask):
    assert CHOSEN in ask(f"<think>Maybe {{this}}.</think> Here it is:\n```json\n{GOOD}\n```\nGood luck.").stdout


def test_transform(ask, server):
    steps = sequence("kgen.tile %k [n = 3072] // the whole {row", "kgen.distribute %k threads [n = 256] vectors []")
    assert CHOSEN in ask(f"Try:\n```mlir\n{steps}\n```", options="answer=transform").stdout
    [request] = server.requests
    assert "response_format" not in request.body
    assert "transform.kgen.use_tensor_cores" in request.last and "def Schedule_TileOp" in request.last


@pytest.mark.parametrize(
    ("refusal", "model"),
    [
        (completion(None, refusal="No.\x1b[2J"), "small"),
        (completion("", finish="content_filter"), "small"),
        (message("No.", stop="refusal"), "claude-small"),
    ],
)
def test_refusal_is_final(ask, server, refusal, model):
    errors = ask(refusal, model=model).stderr
    assert "declined" in errors and "\x1b" not in errors and len(server.requests) == 1


def test_cut_off_message(ask, server):
    assert CHOSEN in ask(message(GOOD, stop="max_tokens"), message(GOOD), model="claude-small").stdout
    assert "cut off" in server.requests[1].last


@pytest.mark.parametrize("fault", [failure(429, "slow down", {"Retry-After": 1}), failure(529, "busy"), DROP, HANG])
def test_passing_fault(ask, server, fault):
    assert CHOSEN in ask(fault, GOOD, flags=["--model-seconds", 2]).stdout
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize(
    ("fault", "reason", "requests"),
    [
        (failure(500, "broken"), "HTTP status 500: broken", 2),
        (failure(429, "pay", code="insufficient_quota"), "pay", 1),
        (failure(429, "tomorrow", {"Retry-After": 86400}), "tomorrow", 1),
        (failure(404, "no such model"), "no such model", 1),
        (Response(b"", 307, {"Location": "/elsewhere"}), "HTTP status 307", 1),
        (Response(b"<html>\xff</html>"), "but no reply", 1),
        (Response({"choices": [3]}), "but no reply", 1),
        (Response(b" " * 5_000_000), "more than 4 MiB", 1),
    ],
)
def test_lasting_fault(ask, server, fault, reason, requests):
    errors = ask(fault, flags=["--model-retries", 1]).stderr
    assert STANDS in errors and reason in errors and len(server.requests) == requests


def test_no_server(scale):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        errors = run("kgen-tune", scale, "--device", "cpu", "--model", "small", "--model-url", url, status=3).stderr
    assert f"the model at {url}/v1/chat/completions did not answer" in errors


def test_rejected_fields_are_given_up(ask, server):
    faults = failure(400, "use max_completion_tokens"), failure(400, "response_format is not supported")
    assert CHOSEN in ask(*faults, GOOD).stdout
    assert server.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


def test_key_stays_secret(ask, tmp_path, monkeypatch):
    monkeypatch.setenv("KGEN_API_KEY", KEY)
    transcript = tmp_path / "transcript"
    done = ask(f"Your key is {KEY}.", failure(401, f"wrong key {KEY}"), flags=["--transcript", transcript])
    assert "wrong key [key]" in done.stderr and "Your key is [key]" in transcript.read_text()
    assert KEY not in done.stdout + done.stderr + transcript.read_text()


def test_bad_key_or_url(scale, ask, server, monkeypatch):
    for url in server.url.replace("//", f"//me:{KEY}@"), f"{server.url}?key={KEY}", f"file://{scale}":
        errors = run("kgen-tune", scale, "--model", "small", "--model-url", url, status=2).stderr
        assert "must have the form" in errors and KEY not in errors
    monkeypatch.setenv("KGEN_API_KEY", f"{KEY}\nOther: header")
    assert KEY not in ask(GOOD, status=1).stderr
    assert not server.requests


def test_replay(ask, server, scale, tmp_path):
    transcript = tmp_path / "transcript"
    first = ask(completion("{", finish="length"), GOOD, flags=["--transcript", transcript])
    again = run("kgen-opt", scale, "--kgen-llm-schedule", "--replay", transcript)
    assert CHOSEN in again.stdout and again.stdout == first.stdout and len(server.requests) == 2


def test_pass_shows_recorded_trials(ask, server, scale):
    report = json.loads(run("kgen-tune", scale, "--device", "cpu", "--trials", 1, "--json").stdout)
    ask(changes("tile.n=32"), options="target=cpu")
    assert f"- {report['trials'][1]['description']}: " in server.requests[0].last
