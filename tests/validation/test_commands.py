import json
import shlex

import pandas as pd
import pytest

import bayesrc as brc
from bayesrc import tasks
from bayesrc.cli import _parse, data, main
from bayesrc.models import DeltaRule


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(text, status=0):
        assert main([*shlex.split(text), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return command


@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("set-size miss_rate=0.1", tasks.SetSizeLearning(miss_rate=0.1)),
        ("task-switching trials=99", tasks.TaskSwitching(trials=99)),
        ("fixed-bandit means=-1,2 sd=1", tasks.FixedBandit(means=(-1, 2), sd=1)),
        ("reversing-bandit arms=2", tasks.ReversingBandit()),
        ("drawn-bandit visible=one_new", tasks.DrawnBandit()),
    ],
)
def test_simulated_trials_read_back_under_the_same_task(run, name, design):
    task, options = name.split(" ", 1)
    reply = run(f"simulate {task} --out sim --subjects 3 --design {options} --truth beta=0.5")
    truths = pd.read_csv("sim/truths.csv").set_index("subject")
    assert (truths.beta == 0.5).all()
    expected = brc.simulate(DeltaRule(), design, truths, subjects=3)
    found = data.read(_parse(["analyze", *reply["read_with"], "--out", "any"]))
    pd.testing.assert_frame_equal(found.to_dataframe(), expected.to_dataframe(), check_dtype=False)
    facts = "actions", "reward_range", "reward_table", "correct_pays", "practised", "horizon"
    for fact in *facts, "visible", "condition":
        assert getattr(found.task, fact) == getattr(expected.task, fact)
    assert len(brc.read_trials("sim/trials.csv")) == len(expected)


def test_a_fit_plays_the_users_trials_again_and_analyze_reads_them(run):
    table = brc.load_dataset("example").select(["sim01", "sim02"]).to_dataframe()
    signs = {"left": "@", "middle": "=", "right": "+"}
    table.astype(object).replace(signs).to_csv("mine.csv", index=False)
    fitted = run("fit mine.csv --out fit --method map")["tables"]["subjects"]
    truths = run("simulate mine.csv --out sim --truths-from fit")["tables"]["truths"]
    assert [row["tau"] for row in truths] == pytest.approx([row["tau"] for row in fitted])
    assert set(brc.read_trials("sim/trials.csv").task.actions) == set(signs.values())
    assert "2 subjects" in run("analyze sim/trials.csv --out analysed")["summary"]


@pytest.mark.parametrize(
    ("options", "part", "rows"),
    [
        ("--method map --replicates 5 --truth 'tau=Normal(0, 0.2)'", "parameter_recovery", 3),
        ("--model a=DeltaRule RandomChoice --replicates 2 --truth a:beta=5", "model_recovery", 4),
        ("--difference tau=1 --subjects 3 4 --replicates 2 --method map", "power", 6),
    ],
)
def test_recover_repeats_from_its_settings(run, options, part, rows):
    first = run(f"recover reversing-bandit --out first --design trials=30 {options}")
    assert {f"{part}.csv", f"{part}.png"} <= set(first["files"])
    assert len(first["tables"][part]) == rows
    assert run("recover --settings first/settings.toml --out again")["tables"] == first["tables"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("setsize", "The generated tasks are: set-size"),
        ("set-size --design block=3", "It has: blocks"),
        ("set-size --design blocks", "NAME=VALUE"),
        ("set-size --horizon 8", "--horizon is for reading trials"),
        ("example --design blocks=3", "for a generated task"),
        ("set-size --check sensitivity", "needs real trials"),
        ("set-size --truths-from-data", "needs real trials"),
        ("set-size --truths-from nowhere", "is not the results.nc"),
        ("set-size --check calibration --truth beta=1", "--truth has an effect only"),
        ("set-size --check power", "needs a --difference"),
        ("set-size --check models", "two or more models"),
        ("set-size --method bic", "nuts or map or mle"),
        ("set-size --truth M1:beta=1", "the models are: DeltaRule"),
        ("set-size --model RandomChoice", "no free parameter"),
    ],
)
def test_faulty_options(run, options, message):
    assert message in run(f"recover {options} --out never", status=2)["error"]
