"""What the tests of kgen-serve share: a server of their own, a browser, and some CUDA."""

import http.client
import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tuning_support import BIN

SCALE_KERNEL = """__global__ void triple(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 3 * x[i];
}
"""


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def children(pid):
    return [int(each) for file in Path(f"/proc/{pid}/task").glob("*/children") for each in file.read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


class Served:
    """`kgen-serve` at a free port. It reads no list of sources, and so stays on this machine."""

    def __init__(self, *flags, history="none", port=0, tools=BIN):
        flags = [f"--port={port}", f"--history={history}", "--sources=none", *map(str, flags)]
        self.process = subprocess.Popen([tools / "kgen-serve", *flags], stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the server did not start"
        self.port, self.prefix = urlsplit(self.url).port, urlsplit(self.url).path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def send(self, path, body=None, headers=None):
        """The response, with its `data`. A path with no leading slash follows the token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=240)
        path = path if path.startswith("/") else self.prefix + path
        headers = {"Content-Type": "application/json", **(headers or {})}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.data = response.read()
        connection.close()
        return response

    def ask(self, path, body=None, status=200):
        response = self.send(f"api/{path}", None if body is None else json.dumps(body))
        assert response.status == status, response.data
        return json.loads(response.data)

    def start(self, kind, **request):
        return self.ask(f"start/{kind}", request)["id"]

    def wait(self, job):
        wait_for(lambda: self.ask(f"jobs/{job}")["state"] not in ("queued", "running"))
        return self.ask(f"jobs/{job}")

    def do(self, kind, **request):
        return self.wait(self.start(kind, **request))


@contextmanager
def open_browser():
    """The system's Chromium, which can resolve no name, and so reaches only the loopback address."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        isolation = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium", args=[isolation])
