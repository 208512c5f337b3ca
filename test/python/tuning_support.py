"""What the tests of tuning share: an operator, the tools, and a scripted chat server on the loopback interface."""

import json
import os
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("KGEN_LIBRARY", ROOT / "build/lib/libKGen.so")).parents[1] / "bin"

SCALE = {
    "name": "scale",
    "axes": {"M": 8, "N": 4096},
    "inputs": {"x": {"shape": ["M", "N"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["M", "N"], "dtype": "float32"}},
    "compute": ["y[m,n] = 2 * x[m,n]"],
}


def run(tool, *arguments, status=0):
    done = subprocess.run([BIN / tool, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def sequence(*steps, kernel="scale_0"):
    head = f"transform.named_sequence @{kernel}(%k: !transform.any_op {{transform.readonly}}) {{"
    return "\n".join([head, *(f"transform.{step}" for step in steps), "transform.yield", "}"])


def schedule(*steps, kernel="scale_0"):
    head = "module attributes {kgen.version = 1, transform.with_named_sequence}"
    return f"{head} {{{sequence(*steps, kernel=kernel)}}}"


def changes(*proposals):
    return json.dumps({"proposals": [{"changes": each.split(), "reason": "a guess"} for each in proposals]})


@dataclass
class Response:
    body: object
    """JSON, or bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)


# In place of a response: to say nothing until the test ends, and to close the connection.
HANG, DROP = object(), object()


def completion(text, finish="stop", refusal=None):
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return Response({"object": "chat.completion", "choices": [{"message": message, "finish_reason": finish}]})


def message(text, stop="end_turn"):
    content = [{"type": "thinking", "thinking": "{hm}"}, {"type": "text", "text": text}]
    return Response({"type": "message", "role": "assistant", "content": content, "stop_reason": stop})


def failure(status, text, headers=None, **members):
    return Response({"error": {"message": text, **members}}, status, headers or {})


@dataclass
class Request:
    path: str
    headers: object
    body: dict

    @property
    def last(self):
        return self.body["messages"][-1]["content"]


class ChatServer(ThreadingHTTPServer):
    """Gives its `responses` in order, and the last for ever. A string stands for a completion."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.responses, self.requests = [], []
        self.asked, self.closing = threading.Event(), threading.Event()

    def flags(self, *responses, model="small"):
        self.responses = list(responses)
        return ["--model", model, "--model-url", self.url]

    def handle_error(self, request, client_address):
        """A client may hang up on a response that is too long."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(Request(self.path, self.headers, body))
        response = server.responses.pop(0) if len(server.responses) > 1 else server.responses[0]
        self.close_connection = True
        if response is HANG:
            server.asked.set()
            server.closing.wait()
        if response is HANG or response is DROP:
            return
        if isinstance(response, str):
            response = completion(response)
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Length": len(data), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
