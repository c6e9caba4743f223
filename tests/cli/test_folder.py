"""Results survive kills, full disks and other runs."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from bayesrc.cli import main
from bayesrc.inference import separate
from bayesrc.workflow.output import ResultFolder

FIT = ["fit", "example", "--method", "map", "--workers", "1"]
posix = pytest.mark.skipif(os.name != "posix", reason="It needs signals and resource limits.")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_apart(preparation, *arguments):
    program = f"{preparation}\nfrom bayesrc.cli import program\nraise SystemExit(program())"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


def contents(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@posix
@pytest.mark.parametrize(("sent", "status"), [("SIGKILL", -signal.SIGKILL), ("SIGINT", 130)])
def test_a_run_stopped_midway_resumes_to_the_same_numbers(sent, status, monkeypatch):
    stop_at_the_eighth = f"""
import itertools, os, signal
from bayesrc import checkpoints
from bayesrc.inference import separate
signal.signal(signal.SIGINT, signal.default_int_handler)
checkpoints.SECONDS_BETWEEN_WRITES = 0
calls, search = itertools.count(1), separate.find_modes
def stop(*arguments):
    if next(calls) == 8:
        os.kill(os.getpid(), signal.{sent})
    return search(*arguments)
separate.find_modes = stop"""
    stopped = run_apart(stop_at_the_eighth, *FIT, "--out", "resumed")
    assert stopped.returncode == status
    assert os.listdir("resumed") == [".unfinished"]
    assert sent == "SIGKILL" or stopped.stderr.startswith("bayesrc: Interrupted. Finished subjects")

    calls, search = [], separate.find_modes
    monkeypatch.setattr(separate, "find_modes", lambda *given: calls.append(1) or search(*given))
    assert main([*FIT, "--out", "resumed"]) == 0
    assert len(calls) == 20 - 7
    assert main([*FIT, "--out", "whole"]) == 0
    assert sorted(os.listdir("resumed")) == sorted(os.listdir("whole"))
    with xr.open_datatree("resumed/results.nc") as a, xr.open_datatree("whole/results.nc") as b:
        xr.testing.assert_identical(a, b)


@posix
def test_a_full_disk_leaves_the_earlier_results_whole():
    assert main(["tradeoff", "example", "--out", "out"]) == 0
    earlier = contents("out")
    # The system then refuses writes partway through a file, as a full disk does.
    fill = """
import resource
from bayesrc.workflow.output import ResultFolder
write = ResultFolder.write
def write_when_full(*arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    return write(*arguments)
ResultFolder.write = write_when_full"""
    full = run_apart(fill, "tradeoff", "example", "--out", "out", "--overwrite", "--units", "bits")
    assert (full.returncode, full.stderr) == (
        1,
        "bayesrc: Cannot write out/results.nc: File too large.\n",
    )
    assert contents("out") == earlier


def test_a_stop_between_two_files_mixes_no_results(monkeypatch):
    assert main(["tradeoff", "example", "--out", "out"]) == 0
    replace = Path.replace

    def stop_at_the_second(source, target):
        if target.name != "results.nc":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", stop_at_the_second)
    assert main(["tradeoff", "example", "--out", "out", "--overwrite", "--units", "bits"]) == 130
    assert os.listdir("out") == ["results.nc"]
    with xr.open_datatree("out/results.nc") as results:
        assert results["tradeoff"].complexity.units == "bits"


def test_an_unwritable_folder_is_found_before_the_data_are_read(capsys):
    Path("file").touch()
    assert main(["analyze", "no-such-data.csv", "--out", "file/out"]) == 2
    assert "Cannot write to file/out" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="Root may write anywhere.")
def test_a_folder_without_permission_is_found_before_the_data_are_read(capsys):
    Path("out").mkdir(0o555)
    assert main(["analyze", "no-such-data.csv", "--out", "out"]) == 2
    assert "Cannot write to out: Permission denied" in capsys.readouterr().err


def test_a_second_run_into_one_folder_is_refused_and_harms_nothing():
    with ResultFolder(Path("out"), ["a.txt"], False, []) as first:
        second = run_apart("", "tradeoff", "example", "--out", "out", "--overwrite")
        assert (second.returncode, "Another run is writing to out" in second.stderr) == (2, True)
        first.write(xr.DataTree(), {"a.txt": "first"})
    assert sorted(os.listdir("out")) == ["a.txt", "results.nc"]


def test_a_file_that_appears_during_the_run_is_not_replaced():
    with ResultFolder(Path("out"), ["a.txt"], False, []) as folder:
        Path("out/a.txt").write_text("mine")
        with pytest.raises(ValueError, match=r"already holds a\.txt"):
            folder.write(xr.DataTree(), {"a.txt": "results"})
    assert contents("out") == {"out/a.txt": b"mine"}


def test_a_result_cannot_claim_files_outside_its_folder():
    Path("out").mkdir()
    Path("mine.txt").write_text("mine")
    claimed = f"../mine.txt {Path('mine.txt').absolute()}"
    xr.Dataset(attrs={"files": claimed}).to_netcdf("out/results.nc", engine="h5netcdf")
    assert main(["tradeoff", "example", "--out", "out", "--overwrite"]) == 0
    assert Path("mine.txt").read_text() == "mine"


def test_bad_input_leaves_no_folder():
    assert main(["analyze", "no-such-data.csv", "--out", "new/out"]) == 2
    assert os.listdir() == []


def test_labels_stay_text_and_negative_numbers_stay_numbers():
    labels = ["=1+1", "../x", "@a", "-2", "-x"]
    rows = [(who, side, -1.5 * (side == "L")) for who in labels for side in "LRRLRR"]
    pd.DataFrame(rows, columns=["subject", "action", "reward"]).to_csv("t.csv", index=False)
    assert main(["tradeoff", "t.csv", "--out", "deep/out"]) == 0
    table = pd.read_csv("deep/out/subjects.csv", dtype={"subject": str})
    assert set(table.subject) == {"'=1+1", "../x", "'@a", "-2", "'-x"}
    assert table.reward.tolist() == [-0.5] * 5
    assert os.listdir("deep") == ["out"]


def test_results_say_what_made_them_and_name_no_folder(tmp_path):
    Path("t.csv").write_text("action,reward\nL,1\nR,0\nL,1\n")
    assert main(["tradeoff", str(tmp_path / "t.csv"), "--out", "a", "--seed", "3"]) == 0
    Path("t.csv").write_text("action,reward\nL,1\nR,0\nR,0\n")
    assert main(["tradeoff", "t.csv", "--out", "b"]) == 0
    with xr.open_datatree("a/results.nc") as a, xr.open_datatree("b/results.nc") as b:
        assert a.data_hash != b.data_hash
        assert json.loads(a.versions)["xarray"] == xr.__version__
        assert json.loads(a.settings) | {"data": "../t.csv"} == tomllib.loads(
            Path("a/settings.toml").read_text()
        )
        assert (a.format_version, json.loads(a.settings)["seed"]) == (2, 3)
    assert not any(str(tmp_path).encode() in content for content in contents("a").values())


def test_a_file_in_a_folder_of_data_is_never_replaced(capsys):
    Path("data").mkdir()
    Path("data/subjects.csv").write_text("subject,action,reward\n1,L,1\n1,R,0\n")
    before = contents("data")
    assert main(["tradeoff", "data", "--out", "data", "--overwrite"]) == 2
    assert "subjects.csv is an input" in capsys.readouterr().err
    assert contents("data") == before
    for _ in range(2):
        assert main(["tradeoff", "data", "--out", "data/results", "--overwrite"]) == 0


@pytest.mark.parametrize("then", ["goes on", "fails"])
def test_ctrl_c_that_a_compiler_swallows_still_stops_the_run(then, monkeypatch, capsys):
    finished = []

    @ctypes.CFUNCTYPE(None)
    def callback():
        raise KeyboardInterrupt

    def compile_and_fit(options):
        callback()
        if then == "fails":
            raise RuntimeError("no compiled object yet")
        for _ in range(1000):
            time.sleep(0.01)
        finished.append(True)

    monkeypatch.setattr("bayesrc.cli.check.run", compile_and_fit)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["check", "example"]) == 130
    finally:
        signal.signal(signal.SIGINT, before)
    assert (capsys.readouterr().err, finished) == ("bayesrc: Interrupted.\n", [])


@posix
def test_a_reader_that_leaves_early_gets_no_traceback():
    closed = "import os\nreader, writer = os.pipe()\nos.close(reader)\nos.dup2(writer, 1)"
    assert run_apart(closed, "check", "example").stderr == ""
