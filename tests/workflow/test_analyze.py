import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.image import imread

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.data.make_example import true_parameters
from bayesrc.models import DeltaRule


@pytest.fixture
def study(agents, tmp_path):
    agents(3).to_dataframe().to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv"


def analyze(data, out, *options):
    return main(["analyze", str(data), "--out", str(out), *options])


def test_the_example_gives_a_summary_and_its_files(tmp_path, capsys):
    assert analyze("example", tmp_path) == 0
    printed = capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "figures",
        "frontier.png",
        "report.html",
        "results.nc",
        "settings.toml",
        "subjects.csv",
    ]
    assert "delta rule, because the task is not declared practised" in printed
    assert imread(tmp_path / "frontier.png").std() > 0

    with xr.open_datatree(tmp_path / "results.nc") as results:
        assert brc.summarize(results) in printed
        assert json.loads(results.attrs["task"])["actions"] == ["left", "middle", "right"]
        table = pd.read_csv(tmp_path / "subjects.csv", index_col="subject")
        beta = results.posterior["beta"].sel(set_size=6).mean(("chain", "draw"))
        np.testing.assert_allclose(table["beta[6]"], beta)
        np.testing.assert_allclose(table["bias[3]"], results["tradeoff"]["bias"].sel(set_size=3))
        np.testing.assert_allclose(
            table["log_evidence[M2]"], results["comparison"]["log_evidence"].sel(model="M2")
        )
    assert (table.tau - true_parameters().tau.to_series()).mean() == pytest.approx(0, abs=0.13)


def test_a_subject_depends_only_on_the_seed_and_their_own_data(agents):
    table = agents(4).to_dataframe().query("subject != 2 or set_size == 6")
    trials = brc.read_trials(table, condition="set_size")
    own_rows = table[table.subject == 2].sample(frac=1, random_state=0)
    together = brc.analyze(trials, workers=3, seed=7)
    alone = brc.analyze(brc.read_trials(own_rows, task=trials.task), workers=1, seed=7)
    personal = {
        "posterior": ["beta", "learning_rate", "tau"],
        "tradeoff": ["complexity_lower", "bias", "bias_upper", "optimal_bias"],
        "comparison": ["log_evidence", "error"],
    }
    for group, names in personal.items():
        for name in names:
            xr.testing.assert_equal(
                alone[group][name], together[group][name].sel(alone[group][name].indexes)
            )
    other_seed = brc.fit(DeltaRule(beta=brc.By("set_size")), trials.select([2]), seed=8)
    assert (other_seed.posterior["tau"] != alone.posterior["tau"]).all()


@pytest.mark.parametrize(
    ("options", "sentence", "columns"),
    [
        (["--practised"], "known values, because the task is declared practised", {"beta", "bias"}),
        (["--practised", "--model", "delta-rule"], "delta rule, as requested", {"learning_rate"}),
        (["--condition", "set_size"], "beta[3]", {"beta[6]", "bias[6]"}),
        (
            ["--condition", "set_size", "--one-beta", "--units", "bits"],
            "(bits)",
            {"beta", "bias[6]"},
        ),
    ],
)
def test_options_choose_the_model(study, tmp_path, capsys, options, sentence, columns):
    assert analyze(study, tmp_path / "out", *options) == 0
    assert sentence in capsys.readouterr().out
    assert columns <= set(pd.read_csv(tmp_path / "out" / "subjects.csv"))


def test_a_bandit_runs_without_a_frontier(study, tmp_path, capsys):
    table = pd.read_csv(study).drop(columns=["state", "correct"])
    table.loc[table.subject == 1, ["action", "reward"]] = None
    table.to_csv(study, index=False)
    assert analyze(study, tmp_path / "out") == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "the task has one state" in printed
    assert "Left out for lack of evidence: subject 1" in printed


def test_labels_stay_text(study, tmp_path):
    table = pd.read_csv(study).rename(columns={"set_size": "load/size"})
    table["subject"] = table.subject.map({0: "=1+1", 1: "-2", 2: "007"})
    table["load/size"] = table["load/size"].map({3: "$x^$", 6: "_six"})
    table.to_csv(study, index=False)
    assert analyze(study, tmp_path / "out", "--condition", "load/size") == 0
    assert set(pd.read_csv(tmp_path / "out" / "subjects.csv", dtype=str).subject) == {
        "'=1+1",
        "-2",
        "007",
    }
    with xr.open_datatree(tmp_path / "out" / "results.nc") as results:
        assert set(results.posterior["subject"].values) == {"=1+1", "-2", "007"}
        legend = brc.plot_tradeoff(results["tradeoff"], Figure().add_subplot()).get_legend()
    assert "load_size = $x^$" in [text.get_text() for text in legend.get_texts()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--action", "key"], "no column 'key'"),
        (["--condition", "drug"], "no condition 'drug'"),
        (["--actions", "1", "2"], "not among the declared actions"),
        (["--seed", "-1"], "seed must be"),
        (["--workers", "0"], "workers must be"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(study, tmp_path, capsys, options, message):
    assert analyze(study, tmp_path / "out", *options) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten_unasked(study, tmp_path, capsys):
    (tmp_path / "results.nc").write_text("earlier")
    assert analyze(study, tmp_path) == 2
    assert (tmp_path / "results.nc").read_text() == "earlier"
    assert analyze(study, tmp_path, "--overwrite") == 0
    assert analyze(study.replace(tmp_path / "subjects.csv"), tmp_path, "--overwrite") == 2
    assert "is an input" in capsys.readouterr().err
    assert analyze("example", tmp_path / "results.nc" / "inside") == 2
    assert "Cannot write" in capsys.readouterr().err


def test_a_bad_file_is_refused_without_importing_pymc(tmp_path, csv):
    script = "import sys; from bayesrc.cli import main; print(main(), 'pytensor' in sys.modules)"
    command = [
        sys.executable,
        "-c",
        script,
        "analyze",
        csv("a,b\n1,2\n"),
        "--out",
        tmp_path / "out",
    ]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "2 False\n"


def test_a_bandit_can_be_analysed_for_perceived_control(tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.repeat([1, 2], 60), "block": np.arange(120) // 3})
    table = table.assign(action=rng.integers(1, 3, 120), reward=rng.random(120))
    table.to_csv(data := tmp_path / "bandit.csv", index=False)
    assert analyze(data, tmp_path / "out", "--model", "dirichlet-belief") == 2
    assert "bins" in capsys.readouterr().err
    assert analyze(data, tmp_path / "out", "--bins", "2") == 2
    assert analyze(data, tmp_path / "out", "--model", "dirichlet-belief", "--bins", "2") == 0
    columns = {"alpha", "kappa", "log_evidence[myopic]", "repeat_modulation"}
    assert columns <= set(pd.read_csv(tmp_path / "out" / "subjects.csv"))
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "do not pin down each subject’s perceived control" in page
    assert "<h2>Repeat modulation</h2>" in page
