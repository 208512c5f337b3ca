import json
import threading

import pytest
from tuning_support import SCALE, ChatServer


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch):
    """Each test has tuning records of its own, and never meets the user's, or the user's keys."""
    for name in "KGEN_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY":
        monkeypatch.delenv(name, raising=False)
    path = tmp_path / "records.sqlite"
    monkeypatch.setenv("KGEN_RECORDS", str(path))
    return path


@pytest.fixture
def scale(tmp_path):
    path = tmp_path / "scale.json"
    path.write_text(json.dumps(SCALE))
    return path


@pytest.fixture
def server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
