"""kgen-tune, as a command."""

import json
import re
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from tuning_support import BIN, HANG, SCALE, changes, run, schedule


def tune(*arguments):
    return json.loads(run("kgen-tune", *arguments, "--json").stdout)


def tried(report):
    return [trial["description"] for trial in report["trials"][1:] if trial["outcome"] == "measured"]


def plan(*steps):
    return json.dumps({"plan": steps})


def test_search_and_resume(scale, tmp_path):
    first = tune(scale, "--device", "cpu", "--trials", 2, "-o", tmp_path / "best.mlir")
    assert (len(tried(first)), first["ending"]) == (2, "out of trials")
    assert first["speedup"] >= 1 and first["parameters"]["tile.n"] >= 1
    assert (tmp_path / "best.mlir").read_text() == first["schedule"]
    second = tune(scale, "--device", "cpu", "--trials", 1)
    assert tried(second)[:2] == tried(first) and len(set(tried(second))) == 3
    assert not tried(tune(scale, "--device", "cpu", "--trials", 0, "--fresh"))


def test_budgets(scale):
    assert tune(scale, "--device", "cpu", "--seconds", 0)["ending"] == "out of time"
    text = run("kgen-tune", scale, "--device", "cpu", "--max-rounds", 0).stdout
    assert "0 in 0 round(s)" in text and "out of rounds" in text and "transform.kgen.tile" in text


def test_autonomous(scale, server):
    replies = plan("Widen the tile."), changes("tile.n=32", "tile.n=8192"), changes("tile.n=64"), plan()
    report = tune(scale, "--device", "cpu", *server.flags(*replies))
    assert tried(report) == ["tile.n=32: a guess", "tile.n=64: a guess"]
    assert report["ending"] == "out of proposals"
    _, step, repair, replan = server.requests
    assert "Widen the tile." in step.last and "proposal 2" in repair.last
    assert "- tile.n=64: " in replan.last and "plan up to" in replan.last


def test_explicit(scale, server):
    flags = server.flags(changes("tile.n=32"), changes("tile.m=2"))
    report = tune(scale, "--device", "cpu", *flags, "--strategy", "explicit", "--step", "Go wide.", "--step", "Go on.")
    assert len(tried(report)) == 2
    assert ["Go wide." in each.last for each in server.requests] == [True, False]


def test_explicit_steps_offer_their_own_choices(scale, server, tmp_path):
    flags = [*server.flags(changes("tile.n=3072")), "--strategy", "explicit", "--repairs", 0]
    tune(scale, "--target", "sm_90a", "--propose", tmp_path / "file", *flags)
    offers = ["vectors.n=" in each.last for each in server.requests]
    assert offers == [False, True, True, False, False, True]


def test_propose_here_and_measure_there(scale, server, tmp_path, records):
    file = tmp_path / "proposals.json"

    def propose(*proposals):
        flags = [*server.flags(changes(*proposals)), "--strategy", "one-prompt"]
        tune(scale, "--target", "cpu", "--propose", file, *flags)
        return [trial["outcome"] for trial in json.loads(file.read_text())["trials"]]

    assert propose("tile.n=32", "tile.n=64") == ["proposed"] * 3
    assert not records.exists()
    assert "other sizes" in run("kgen-tune", scale, "--target=cpu", "--measure", file, "--axis=M=9", status=2).stderr
    assert len(tried(tune(scale, "--device", "cpu", "--measure", file))) == 2
    assert propose("tile.n=128") == ["measured"] * 3 + ["proposed"]
    assert "- tile.n=64: " in server.requests[1].last and ": proposed" not in server.requests[1].last


def test_proposals_keep_other_steps(tmp_path):
    """Rows of 1001 halves cannot be fetched by TMA, so the heuristic repacks them."""
    matrix = {"shape": [1024, 1001], "dtype": "float16"}
    product = {
        "name": "product",
        "axes": {},
        "inputs": {"x": matrix, "w": matrix},
        "outputs": {"y": {"shape": [1024, 1024], "dtype": "float16"}},
        "compute": ["y[m,n] = sum(x[m,k] * w[n,k] for k in 1001)"],
    }
    (tmp_path / "op.json").write_text(json.dumps(product))
    report = tune(tmp_path / "op.json", "--target", "sm_90a", "--propose", tmp_path / "file", "--trials", 3)
    schedules = {trial["schedule"] for trial in report["trials"] if trial["outcome"] == "proposed"}
    assert len(schedules) == 4 and all("transform.kgen.repack" in each for each in schedules)


def start_and_wait_for_second_round(scale, server):
    flags = [*server.flags(changes("tile.n=32"), HANG), "--strategy", "explicit", "--json"]
    tuner = subprocess.Popen([BIN / "kgen-tune", scale, "--device", "cpu", *flags], stdout=subprocess.PIPE)
    assert server.asked.wait(120)
    return tuner


def test_interrupt(scale, server):
    tuner = start_and_wait_for_second_round(scale, server)
    tuner.send_signal(signal.SIGINT)
    report = json.loads(tuner.communicate(timeout=60)[0])
    assert (tuner.returncode, report["ending"], tried(report)) == (130, "interrupted", ["tile.n=32: a guess"])


def test_kill(scale, server):
    tuner = start_and_wait_for_second_round(scale, server)
    tuner.kill()
    tuner.communicate(timeout=60)
    assert tried(tune(scale, "--device", "cpu", "--trials", 0)) == ["tile.n=32: a guess"]


def test_two_tuners(scale, records):
    command = [BIN / "kgen-tune", scale, "--device", "cpu", "--trials", "2", "--quiet", "--fresh"]
    tuners = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [tuner.wait(300) for tuner in tuners] == [0, 0]
    with closing(sqlite3.connect(records)) as database:
        assert database.execute("SELECT count(*) FROM trials WHERE trial LIKE '%measured%'").fetchone() == (6,)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "not a database"),
        ("CREATE TABLE mine (a)", "not of tuning records"),
        ("PRAGMA application_id = 1262970222; PRAGMA user_version = 2", "have version 2"),
    ],
)
def test_foreign_records_are_left_alone(scale, records, script, reason):
    if script is None:
        records.write_text("My shopping list. " * 20)
    else:
        with closing(sqlite3.connect(records)) as database:
            database.executescript(script)
    before = records.read_bytes()
    assert reason in run("kgen-tune", scale, status=2).stderr
    assert reason in run("kgen-run", scale, "--device", "cpu", "--emit", "schedule").stderr
    assert records.read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--strategy luck", "there is no strategy 'luck'"),
        ("--strategy autonomous", "needs a model"),
        ("--trials -1", "the trials must be"),
        ("--device emulator", "the emulator has no times"),
        ("--propose file", "--propose needs --target"),
        ("--measure absent", "cannot read 'absent'"),
        ("--measure {}", "is no file of proposals"),
        ("--replay {}", "scale.json:1: missing value"),
        ("--emit ptx", "--emit needs -o"),
    ],
)
def test_bad_flags(scale, flags, reason):
    assert reason in run("kgen-tune", scale, *flags.format(scale).split(), status=2).stderr


def test_given_schedule(scale, tmp_path):
    (tmp_path / "mine").write_text(schedule("kgen.tile %k [n = 24]"))
    report = tune(scale, "--device", "cpu", "--schedule", tmp_path / "mine", "--trials", 0)
    assert tried(report) == ["the given schedule"]


def test_search_widens_the_tile_of_a_split_dimension(tmp_path):
    """Parts are whole tiles, so a tile just short of a part's length pads nothing."""
    rows = SCALE | {"axes": {"M": 32, "N": 128256}, "compute": ["y[m] = argmax(x[m,n] for n in N)"]}
    rows["outputs"] = {"y": {"shape": ["M"], "dtype": "int64"}}
    (tmp_path / "op.json").write_text(json.dumps(rows))
    report = tune(tmp_path / "op.json", "--target", "sm_90a", "--propose", tmp_path / "file", "--trials", 12)
    first, *others = (int(re.search(r"\[n = (\d+)", trial["schedule"])[1]) for trial in report["trials"])
    assert max(others) > first


def test_a_result_that_could_not_be_written_is_refused_before_any_trial(scale, tmp_path, records):
    text = scale.read_text()
    for flags, reason in (
        (["-o", scale], "also an input"),
        (["--records", records, "-o", records], "also an input"),
        (["-o", tmp_path / "absent" / "best.mlir"], "there is no folder"),
        (["--emit", "ptx", "-o", tmp_path / "best"], "needs a GPU's kernel"),
        (["--emit", "ring", "-o", tmp_path / "best"], "is for rings"),
    ):
        assert reason in run("kgen-tune", scale, "--device", "cpu", *flags, status=2).stderr
    assert scale.read_text() == text and not records.exists()
