"""kgen-serve --mcp, with the official client, and line by line where that client would not misbehave."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters
from serving_support import SCALE_KERNEL, children, is_alive, wait_for
from tuning_support import BIN, ROOT, SCALE, schedule

DEFINITION = json.dumps(SCALE)
FLAGS = ["--mcp", "--sources=none", "--records=none"]


def converse(talk, mode="auto"):
    async def connect():
        async with Client(StdioServerParameters(command=str(BIN / "kgen-serve"), args=FLAGS), mode=mode) as client:

            async def call(tool, fails=False, progress=None, **arguments):
                result = await client.call_tool(tool, arguments, progress_callback=progress)
                assert result.is_error == fails, result.content
                return result.content[0].text

            await talk(client, call)

    asyncio.run(connect())


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_both_kinds_of_client(mode, version):
    async def talk(client, call):
        assert client.protocol_version == version
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["define", "run", "explain", "try_schedule"]
        assert tools["try_schedule"].input_schema["required"] == ["definition", "schedule"]
        sample = tools["define"].description.split("like this: ")[1]
        assert ".f32.f16.f16" in await call("explain", definition=sample, target="sm_90a")

    converse(talk, mode)


def test_an_assistant_defines_runs_and_schedules():
    async def talk(_, call):
        guide = await call("define", prompt="RMSNorm of bf16 rows")
        assert (ROOT / "examples/rms_norm.json").read_text() in guide and "logsumexp" in guide
        broken = json.dumps(SCALE | {"compute": ["y[m,n] = z[m,n]"]})
        assert "definition.json:1:" in await call("define", fails=True, definition=broken)
        assert "example" in await call("define", definition=DEFINITION, device="cpu")
        report = await call("run", definition=DEFINITION, device="emulator", axes=["N=96"])
        assert "N=96" in report and "right, against float64" in report

        manual = await call("explain", definition=DEFINITION, target="cpu", stage="schedule")
        assert "@scale_0" in manual and "### assign_work" in manual
        lines = []

        async def note(progress, total, message):
            lines.append(message)

        common = dict(definition=DEFINITION, device="cpu")
        tried = await call("try_schedule", progress=note, schedule=schedule("kgen.tile %k [n = 16]"), **common)
        assert "right, against float64" in tried and "the given schedule" in tried
        assert any("the heuristic" in line for line in lines)
        assert '"q"' in await call("try_schedule", fails=True, schedule=schedule("kgen.tile %k [q = 8]"), **common)

    converse(talk)


def test_an_assistant_lifts_cuda():
    async def talk(_, call):
        assert "3.0 * x[i]" in await call("define", cuda=SCALE_KERNEL, axes=["n=256"], device="cpu")

    converse(talk)


def test_bad_arguments_reach_the_assistant(scale):
    async def talk(_, call):
        assert "exactly one" in await call("define", fails=True)
        assert "definition is missing" in await call("run", fails=True)
        assert "no member 'inputs'" in await call("run", fails=True, definition=DEFINITION, inputs=str(scale))
        assert "one of sm_90a" in await call("explain", fails=True, definition=DEFINITION, target=str(scale))

    converse(talk)


@contextmanager
def talk_in_lines():
    with subprocess.Popen([BIN / "kgen-serve", *FLAGS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def send(message, answered=True):
            line = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline()) if answered else None

        yield process, send
    assert process.returncode == 0


def test_bad_messages():
    future = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
    with talk_in_lines() as (_, send):
        for message, code in [
            (b"{", -32700),
            (b"\xff", -32700),
            (b"[]", -32600),
            (b" " * 2**21, -32600),
            ({"id": 1}, -32600),
            ({"id": None, "method": "ping"}, -32600),
            ({"id": 1, "method": "other"}, -32601),
            ({"id": 1, "method": "tools/call", "params": {"name": "other"}}, -32602),
            ({"id": 1, "method": "tools/list", "params": future}, -32022),
        ]:
            assert send(message)["error"]["code"] == code
        hello = send({"id": "a", "method": "initialize", "params": {"protocolVersion": "2025-03-26"}})
        assert (hello["id"], hello["result"]["protocolVersion"]) == ("a", "2024-11-05")


def test_a_call_can_be_cancelled_and_ends_with_the_input():
    slow = {"name": "run", "arguments": {"definition": DEFINITION, "device": "emulator", "axes": ["M=8192"]}}
    with talk_in_lines() as (process, send):
        send({"id": 1, "method": "tools/call", "params": slow}, answered=False)
        [first] = wait_for(lambda: children(process.pid))
        send({"method": "notifications/cancelled", "params": {"requestId": 1}}, answered=False)
        wait_for(lambda: not is_alive(first))
        send({"id": 2, "method": "tools/call", "params": slow}, answered=False)
        [second] = wait_for(lambda: set(children(process.pid)) - {first})
        assert send({"id": 3, "method": "ping"}) == {"jsonrpc": "2.0", "id": 3, "result": {}}
    assert not is_alive(second)
