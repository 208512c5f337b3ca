"""kgen-define's search, of the library and of folders and repositories that the tests make."""

import json
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tuning_support import ROOT, SCALE, run

MISH = '''import torch


def unrelated(x):
    return x + 1


def mish_activation(x):
    """The smooth one."""
    return x * torch.tanh(torch.nn.functional.softplus(x))
'''
KERNEL = "// Some kernels.\n\n__global__ void __launch_bounds__(256) hardShrink(float *x) {\n  x[0] = 0;\n}\n"


@pytest.fixture
def search(tmp_path):
    def search(request, *flags, status=0):
        index = ["--index", tmp_path / "index.sqlite"]
        return json.loads(run("kgen-define", request, "--search", "--json", *index, *flags, status=status).stdout)

    return search


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my ops"
    folder.mkdir()
    (folder / "activations.py").write_text(MISH)
    (folder / "kernels.cu").write_text(KERNEL)
    return folder


def commit(folder):
    def git(*arguments):
        command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    git("add", "--all")
    git("commit", "--no-gpg-sign", "-m", "Change")
    return git("rev-parse", "HEAD")


def names(report):
    return [hit["name"] for hit in report["hits"]]


@pytest.mark.parametrize("file", ["requests.txt", "more_requests.txt"])
def test_requests_find_their_operator(search, file):
    lines = Path(__file__).with_name(file).read_text().splitlines()
    requests = [line.split(": ", 1) for line in lines if not line.startswith("#")]
    missed = [request for name, request in requests if name not in names(search(request))[:3]]
    assert len(requests) >= 30 and len(missed) <= len(requests) // 10, missed


def test_library_hit(search):
    hit = search("RMSNorm")["hits"][0]
    assert (hit["id"], hit["link"], hit["is_definition"]) == ("rms_norm", "examples/rms_norm.json", True)
    assert hit["text"] == (ROOT / hit["link"]).read_text()
    assert "rsqrt(mean(" in hit["snippet"]


@pytest.mark.parametrize("text", ['"softmax" AND (NOT', "name:softmax* ^ '; DROP TABLE terms", "softmax \udcff ×\x1b"])
def test_request_is_no_query(search, text):
    assert "softmax" in names(search(text))


def test_folder(search, folder):
    hit = search("mish activation", "--source", folder)["hits"][0]
    assert (hit["name"], hit["link"]) == ("mish_activation", f"{folder}/activations.py:8")
    assert "def mish_activation" in hit["snippet"] and "unrelated" not in hit["text"]
    assert search("hard shrink", "--source", folder)["hits"][0]["name"] == "hardShrink"

    shown = run("kgen-define", "mish", "--search", "--source", folder, "--index", folder.parent / "other").stdout
    assert hit["link"] in shown and "| def mish_activation(x):" in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(search, folder, tmp_path, encoding):
    (folder / "zebra.py").write_text("def stripes(x): pass\r\n", encoding)
    (folder / "zebra.json").write_text(json.dumps(SCALE | {"name": "zebra"}), encoding)
    (tmp_path / "list").write_text(f"{folder.name}\r\n", encoding)
    assert sorted(names(search("zebra", "--sources", tmp_path / "list"))) == ["stripes", "zebra"]


def test_folder_inside_another(search, folder):
    assert names(search("mish", "--source", folder, "--source", folder.parent)) == ["mish_activation"]


def test_folder_stays_fresh(search, folder):
    assert names(search("mish", "--source", folder)) == ["mish_activation"]
    (folder / "activations.py").write_text(MISH.replace("mish_activation", "mish_again"))
    (folder / "mine.json").write_text(json.dumps(SCALE | {"name": "mish"}))
    assert names(search("mish", "--source", folder)) == ["mish", "mish_again"]
    (folder / "activations.py").unlink()
    assert names(search("mish", "--source", folder)) == ["mish"]


def test_source_that_is_no_longer_named(search, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert names(search("mish", "--source", folder))
    assert not names(search("mish", "--source", tmp_path / "empty"))


def test_what_is_left_out(search, folder, tmp_path):
    (tmp_path / "outside.py").write_text("def zebra(): pass")
    (folder / "link.py").symlink_to(tmp_path / "outside.py")
    (folder / "up").symlink_to(tmp_path)
    (folder / ".hidden").mkdir()
    (folder / ".hidden/a.py").write_text("def zebra(): pass")
    (folder / "large.py").write_text("zebra = 1\n" * 60_000)
    (folder / "binary.c").write_bytes(b"zebra\0")
    (folder / "data.json").write_text('{"name": "zebra"}')
    os.mkfifo(folder / "pipe.py")
    assert not names(search("zebra", "--source", folder))


def test_large_folder_is_cut(search, folder):
    for number in range(70):
        with open(folder / f"{number}.c", "wb") as file:
            file.truncate(500 << 10)
    assert "32 MiB" in search("softmax", "--source", folder)["notes"][0]


def test_code_leaves_room_for_definitions(search, folder):
    (folder / "many.py").write_text("def zebra_softmax(x):\n    return x\n\n" * 20)
    assert [hit["is_definition"] for hit in search("zebra softmax", "--source", folder)["hits"]].count(True) >= 2


def test_repository(search, folder):
    url = f"file://{folder}"
    first = commit(folder)
    (folder / "activations.py").write_text("def mish_later(x): pass")
    [hit] = search("mish", "--source", url)["hits"]
    assert (hit["name"], hit["link"]) == ("mish_activation", f"{url}@{first[:12]}:activations.py:8")
    commit(folder)
    assert names(search("mish", "--source", url)) == ["mish_later"]

    folder.rename(folder.with_name("moved"))
    report = search("mish", "--source", url)
    assert names(report) == ["mish_later"] and "earlier copy" in report["notes"][0]


def test_web_link_has_no_password(search, folder, monkeypatch):
    """git is told to read this address from the folder, and may use no network."""
    url = "http://me:secret@localhost/team/ops.git"
    for name, value in dict(COUNT="1", KEY_0=f"url.file://{folder}.insteadOf", VALUE_0=url).items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    (folder / "C# notes.md").write_text("# Mish")
    root = f"http://localhost/team/ops/blob/{commit(folder)}"
    links = {hit["link"] for hit in search("mish", "--source", url)["hits"]}
    assert links == {f"{root}/activations.py#L8", f"{root}/C%23%20notes.md?plain=1#L1"}
    assert b"secret" not in (folder.parent / "index.sqlite").read_bytes()


def test_missing_source(search, tmp_path):
    report = search("softmax", "--source", f"file://{tmp_path}/gone", status=2)
    assert f"cannot read the repository 'file://{tmp_path}/gone'" in report["error"]
    assert report["request"] == names(report)[0] == "softmax"
    assert "No such file" in search("softmax", "--source", tmp_path / "gone", status=2)["error"]


@pytest.mark.parametrize(
    "form", ["--upload-pack=touch {}", "ext::touch {}", "file:///$(touch {})", "file:///'; touch {}; '"]
)
def test_address_is_only_an_address(search, tmp_path, form):
    mark = tmp_path / "mark"
    assert "cannot read" in search("softmax", f"--source={form.format(mark)}", status=2)["error"]
    assert not mark.exists()


def test_list_of_sources(search, folder, tmp_path, monkeypatch):
    (tmp_path / "kgen").mkdir()
    (tmp_path / "kgen/sources").write_text(f"# Mine\n\n../{folder.name}\ngone\n")
    monkeypatch.delenv("KGEN_SOURCES")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    report = search("mish")
    assert names(report) == ["mish_activation"] and "kgen/gone" in report["notes"][0]
    assert not names(search("mish", "--sources", "none"))
    assert "list of sources" in search("mish", "--sources", tmp_path / "absent", status=2)["error"]


def test_searches_at_once(search, tmp_path):
    def find(number):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "a.py").write_text(f"def zebra_{number}(): pass")
        report = search("zebra", "--source", folder)
        return names(report), report["notes"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(find, range(6))) == [([f"zebra_{number}"], []) for number in range(6)]


def test_foreign_index_is_left_alone(search, folder, tmp_path):
    path = tmp_path / "index.sqlite"
    with sqlite3.connect(path) as other:
        other.execute("CREATE TABLE mine (a)")
    before = path.read_bytes()
    report = search("mish", "--source", folder)
    assert names(report) == ["mish_activation"] and "in memory" in report["notes"][0]
    assert path.read_bytes() == before
