import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path

import kgen
import pytest
import torch
from operators import CENTRE, SCALE, define, tensor
from torch.testing import assert_close

SHIFT = define({"x": tensor("N")}, {"y": tensor("N")}, "y[n] = x[n + 1]")


@pytest.fixture
def counts():
    """Empties the cache, and gives the memory hits, disk hits and compilations since then."""
    kgen.cache.clear()
    before = astuple(kgen.cache.statistics())
    return lambda: tuple(now - then for now, then in zip(astuple(kgen.cache.statistics()), before))


def forget(edit=lambda contents: contents):
    """Leaves the cache only its files, as a new process would find it."""
    files = {path: path.read_bytes() for path in kgen.cache.folder().glob("*kgen*")}
    kgen.cache.clear()
    for path, contents in files.items():
        path.write_bytes(edit(contents))


def check_centre(device="cpu"):
    x = torch.randn(300, 70, device=device)
    assert_close(kgen.compile(CENTRE | {"dynamic": ["M"]})(x), x - x.mean())


def test_a_program_is_compiled_once_and_then_comes_from_memory_or_disk(counts, device):
    check_centre(device)
    check_centre(device)
    assert counts() == (1, 0, 1)
    forget()
    check_centre(device)
    assert counts() == (1, 1, 1)


def test_programs_can_be_listed_fetched_and_cleared(counts):
    op, arguments = kgen.compile(SCALE), (torch.ones(4, 8), torch.ones(8), 1)
    key = op.cache_key(*arguments)
    forget()
    program = kgen.cache.get(key)
    assert (program.name, program.target, program.code[:4]) == ("op", "cpu", b"\x7fELF")
    assert program.schedule == op.schedule(*arguments)
    assert kgen.cache.list() == [program]
    other = kgen.cache.folder() / "notes.txt"
    other.touch()
    kgen.cache.clear()
    assert (kgen.cache.list(), kgen.cache.get(key), kgen.cache.get("/../notes.txt")) == ([], None, None)
    assert other.exists() and op(*arguments)[0, 0] == 2


def test_whatever_changes_the_code_changes_the_key():
    x, b = torch.ones(4, 8), torch.ones(8)
    schedule = kgen.compile(SCALE).schedule(x, b, 1)
    keys = [
        kgen.compile(SCALE).cache_key(x, b, 1),
        kgen.compile(SCALE).cache_key(x[:3], b, 1),
        kgen.compile(SCALE | {"dynamic": ["M"]}).cache_key(x, b, 1),
        kgen.compile(SCALE | {"compute": ["y[m,n] = x[m,n] * gain - b[n]"]}).cache_key(x, b, 1),
        kgen.compile(SCALE, schedule=schedule).cache_key(x, b, 1),
    ]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-2000] + bytes([data[-2000] ^ 1]) + data[-1999:],
        lambda data: data[:8] + bytes([data[8] ^ 1]) + data[9:],
    ],
    ids=["empty", "torn", "one bit", "another build"],
)
def test_a_damaged_file_is_replaced(counts, damage):
    check_centre()
    forget(damage)
    assert kgen.cache.list() == []
    check_centre()
    forget()
    check_centre()
    assert counts() == (0, 1, 2)


def test_a_cached_program_still_warns(counts):
    for _ in range(2):
        with pytest.warns(UserWarning, match="pad"):
            kgen.compile(SHIFT)(torch.ones(2))
        forget()
    assert counts() == (0, 1, 1)


def test_threads_compile_a_program_once(counts):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check_centre, ["cpu"] * 4))
    assert counts() == (3, 0, 1)


def start_checking(then=""):
    script = f"import kgen, test_cache, torch; test_cache.check_centre(); {then}"
    paths = os.pathsep.join([str(Path(kgen.__file__).parents[1]), str(Path(__file__).parent)])
    return subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths})


def test_a_process_that_has_compiled_nothing_runs_a_cached_program(counts):
    check_centre()
    assert start_checking().wait() == 0


def test_processes_share_the_folder_and_may_exit_while_compiling(counts):
    script = "[kgen.compile(test_cache.CENTRE).prepare(torch.ones(n, 99)) for n in range(50)]"
    children = [start_checking(script) for _ in "ab"]
    assert [child.wait() for child in children] == [0, 0]
    check_centre()
    assert counts() == (0, 1, 0)


def test_a_call_finds_what_was_compiled_in_the_background(counts, device):
    op, x = kgen.compile(CENTRE), torch.randn(30, 70, device=device)
    assert op.prepare(x).result() is op
    assert counts() == (0, 0, 1)
    assert_close(op(x), x - x.mean())
    assert counts() == (1, 0, 1)


def test_a_background_failure_comes_as_the_result():
    pending = kgen.compile(CENTRE, schedule="module { nonsense }").prepare(torch.ones(2, 2))
    with pytest.raises(kgen.BadInputError, match="nonsense"):
        pending.result()
    assert pending.status == "failed"


def test_a_forked_child_compiles_in_the_background_too(counts):
    prepare = "kgen.compile(test_cache.CENTRE).prepare(torch.ones({}, 9)).result(timeout=60)"
    script = f"import os; {prepare.format(3)}; child = os.fork(); child or ({prepare.format(5)}, os._exit(0));"
    assert start_checking(script + "assert os.waitpid(child, 0)[1] == 0").wait() == 0
