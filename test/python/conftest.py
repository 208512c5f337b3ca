import json
import threading

import pytest
import torch
from tuning_support import SCALE, ChatServer


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch):
    """Each test has tuning records of its own, and never meets the user's, or the user's keys."""
    for name in "KGEN_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KGEN_SOURCES", "none")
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


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(autouse=True, scope="session")
def cache_folder(tmp_path_factory):
    """The tests have a cache of their own, and never meet the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def full_precision():
    """By default PyTorch lets convolutions use tf32."""
    torch.backends.cudnn.allow_tf32 = False
    yield
    torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32 = True, False
