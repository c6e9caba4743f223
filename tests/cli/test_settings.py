import json
import re
import shlex
import subprocess
import sys
from importlib import import_module, resources
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from bayesrc import cli
from bayesrc.cli import main, settings

COMMANDS = "analyze", "check", "report", "tradeoff", "fit", "compare", "simulate", "recover"
COMMANDS += "plan", "explain"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_run_repeats_from_its_settings_after_the_study_has_moved(monkeypatch):
    Path("study").mkdir()
    Path("study/t.csv").write_bytes((resources.files("bayesrc.data") / "example.csv").read_bytes())
    model = "DeltaRule(tau=0, beta=By('set_size'))"
    options = ["--method", "map", "--model", model, "--missed=-1", "--reward-range", "-1", "1"]
    assert main(["fit", "study/t.csv", "--out", "study/first", "--seed", "5", *options]) == 0
    Path("study").rename("moved")
    assert main(["fit", "--settings", "moved/first/settings.toml", "--out", "second"]) == 0
    with (
        xr.open_datatree("moved/first/results.nc") as a,
        xr.open_datatree("second/results.nc") as b,
    ):
        xr.testing.assert_identical(a, b)
    assert main(["fit", "--settings=second/settings.toml", "--out", "second", "--overwrite"]) == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_each_example_in_the_help_survives_a_settings_file(command):
    examples = import_module(f"bayesrc.cli.{command}").EXAMPLES.replace("\\\n", "")
    lines = re.findall(r"^ +bayesrc (.*)", examples, re.M)
    assert lines
    for line in lines:
        typed = cli._parse(shlex.split(line, comments=True))
        out = ["--out", "."] if getattr(typed, "out", None) else []
        typed.out = Path()
        Path("s.toml").write_text(settings.as_toml(typed))
        again = cli._parse([command, "--settings", "s.toml", *out])
        assert settings.without_folders(again) == settings.without_folders(typed)


def test_what_is_typed_overrides_the_file():
    Path("s.toml").write_text(
        'data = "example"\nout = "o"\nseed = 1\nactions = ["a", "b"]\none-beta = true'
    )
    options = cli._parse(["analyze", "--actions", "c", "d", "--settings", "s.toml", "--seed", "0"])
    assert (options.data, options.out, options.one_beta) == ("example", Path("o"), True)
    assert (options.actions, options.seed) == (["c", "d"], 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sed = 1", "no setting 'sed'"),
        ('command = "fit"', "settings of 'fit'"),
        ('one_beta = "no"', "true or false"),
        ('group = ["a", "b"]', "text or a number"),
        ("seed = ", "not a TOML file"),
    ],
)
def test_faulty_settings_are_named(text, message, capsys):
    Path("s.toml").write_text(text)
    assert main(["analyze", "example", "--out", "o", "--settings", "s.toml"]) == 2
    assert message in capsys.readouterr().err


def test_json_holds_the_tables_the_warnings_or_the_error(capsys):
    Path("t.csv").write_text("subject,action,reward\n007,L,1\n007,R,0\n007,L,1\n")
    assert main(["tradeoff", "t.csv", "--out", "o", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    (row,) = facts["tables"]["subjects"]
    assert row["subject"] == "007"
    assert row["complexity"] == pytest.approx(pd.read_csv("o/subjects.csv").complexity[0])
    assert any("frontier" in warning for warning in facts["warnings"])
    assert main(["tradeoff", "t.csv", "--out", "o", "--json"]) == 2
    assert "already holds" in json.loads(capsys.readouterr().out)["error"]


def test_help_imports_no_numerical_library():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayesrc", "--help"],
        capture_output=True,
        text=True,
    )
    assert all(command in shown.stdout for command in COMMANDS)
    assert not re.findall(r"\| +(pymc|pytensor|numba|pandas|xarray)$", shown.stderr, re.M)


def test_a_path_from_the_home_folder_is_an_input_like_any_other(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("subjects.csv").write_text("action,reward\nL,1\nR,0\n")
    Path("study").mkdir()
    Path("study/s.toml").write_text('data = "~/subjects.csv"')
    assert main(["check", "--settings", "study/s.toml"]) == 0
    assert main(["tradeoff", "~/subjects.csv", "--out", ".", "--overwrite"]) == 2
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["example", "other"])
def test_a_folder_named_after_a_data_set_is_not_taken_for_it(out):
    Path("example").mkdir()
    assert main(["tradeoff", "example", "--out", out]) == 0
    assert cli._parse(["tradeoff", f"--settings={out}/settings.toml", "--out=x"]).data == "example"


def test_data_in_a_folder_named_after_a_data_set_stay_the_data(capsys):
    Path("example").mkdir()
    Path("example/t.csv").write_text("action,reward\nL,1\nR,0\nL,1\n")
    assert main(["tradeoff", "./example", "--out", "."]) == 0
    capsys.readouterr()
    assert main(["tradeoff", "--settings", "settings.toml", "--out", "again"]) == 0
    assert "1 subject, 1 block, 3 trials" in capsys.readouterr().out
