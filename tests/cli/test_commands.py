import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import two_group_table

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.cli.models import model
from bayesrc.models import DeltaRule

TABLE = two_group_table(6)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds trials.csv, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("trials.csv", index=False)

    def command(text, status=0):
        assert main(shlex.split(text)) == status
        printed = capsys.readouterr()
        return " ".join((printed.out + printed.err).split())

    return command


def test_fit_gives_the_numbers_of_the_api(run):
    printed = run("fit trials.csv --out out --formula 'tau, beta ~ group' --log-likelihood block")
    formula = {"tau": "~ group", "beta": "~ group"}
    result = brc.fit(DeltaRule(), brc.read_trials("trials.csv"), hierarchical=True, formula=formula)
    contrasts = pd.read_csv("out/contrasts.csv", index_col=0)
    np.testing.assert_allclose(contrasts.lower, brc.contrasts(result).lower)
    values = pd.read_csv("out/group_values.csv", index_col=0)
    patients = result["posterior"]["tau_group"].sel(group="patient")
    assert values.loc["tau_group[patient]", "mean"] == pytest.approx(patients.mean())
    subjects = pd.read_csv("out/subjects.csv")
    np.testing.assert_allclose(subjects.tau, result["posterior"]["tau"].mean(("chain", "draw")))
    assert "This fit can be trusted" in printed
    with xr.open_datatree("out/results.nc") as saved:
        assert saved["log_likelihood"].sizes["point"] == 24


def test_checks_and_plots_are_saved_and_leave_with_the_results_they_belong_to(run, tmp_path):
    labels = TABLE.group.replace({"patient": "$x^$", "control": "=a/b"})
    TABLE.assign(group=labels).to_csv("trials.csv", index=False)
    options = "--prior-check --posterior-check --sampler-plots --group group"
    printed = run(f"fit trials.csv --out out --formula 'tau ~ group' {options}")
    assert "Prior predictive check" in printed
    assert len(list((tmp_path / "out").glob("*.png"))) == 6
    (tmp_path / "out" / "mine.png").write_text("not ours")
    assert "already holds" in run("compare trials.csv --out out --model DeltaRule", status=2)
    run("fit trials.csv --out out --method map --group group --overwrite")
    kept = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert kept == [
        "figures",
        "group_values.csv",
        "mine.png",
        "report.html",
        "results.nc",
        "settings.toml",
        "subjects.csv",
    ]
    assert not list((tmp_path / "out" / "figures").glob("c*.svg"))


def test_diverged_subjects_are_named_and_left_out_of_the_means(run):
    perfect = TABLE.subject == 4
    table = TABLE.assign(action=TABLE.action.mask(perfect, TABLE.correct))
    table.assign(reward=TABLE.reward.mask(perfect, 1)).to_csv("trials.csv", index=False)
    printed = run("fit trials.csv --out out --model 'LaggedRegression(lags=1)' --method mle")
    assert "1 subject: 4 (the maximum likelihood diverges in reward_weight[1])" in printed
    subjects, means = pd.read_csv("out/subjects.csv"), pd.read_csv("out/group_values.csv")
    assert means["mean"][0] == pytest.approx(
        subjects["reward_weight[1]"][~subjects.diverged].mean()
    )
    assert means.n[0] == 5


def test_compare_runs_every_comparison(run):
    printed = run(
        "compare trials.csv --out out --model 'M0=DeltaRule(tau=0)' M1=delta-rule "
        "'lags=LaggedRegression(lags=1)' --family delta=M0,M1 other=lags --group group "
        "--across drug --leave-out block"
    )
    for heading in "Families of models", "Models by group", "Models by drug", "each of 24 blocks":
        assert heading in printed
    models = {"M0": DeltaRule(tau=0), "M1": DeltaRule()}
    expected = brc.compare(models, brc.read_trials("trials.csv")).log_evidence.sel(model="M1")
    np.testing.assert_allclose(pd.read_csv("out/subjects.csv")["log_evidence[M1]"], expected)


def test_hierarchies_are_compared_by_cross_validation(run):
    same = "DeltaRule(beta=3,tau=0)"
    command = f"compare trials.csv --out out --model 'a={same}' 'b={same}'"
    command += " --formula 'b: learning_rate ~ group'"
    assert "add --leave-out" in run(command, status=2)
    assert "Cross-validation in a hierarchy" in run(f"{command} --leave-out subject")
    with xr.open_datatree("out/results.nc") as saved:
        assert '"a": {}, "b": {"learning_rate"' in saved["cross_validation"].attrs["formula"]


@pytest.mark.parametrize(("column", "codes"), [("my group", ["a", "b", "c"]), ("arm", [1, 2, 5])])
def test_analyze_compares_groups_however_they_are_coded(run, column, codes):
    TABLE.assign(**{column: np.array(codes)[TABLE.subject % 3]}).to_csv("trials.csv", index=False)
    printed = run(f"analyze trials.csv --out out --group '{column}'")
    for heading in f"Trade-off by {column}", f"Models by {column}", "Hierarchical fit":
        assert heading in printed
    contrasts = pd.read_csv("out/contrasts.csv").contrast.tolist()
    assert len(contrasts) == 18
    assert f"excess_bias_difference[{codes[1]} - {codes[0]}]" in contrasts
    assert f"tau: {column} {codes[2]} - {codes[1]}" in contrasts
    assert pd.read_csv("out/subjects.csv").subject_group.tolist() == codes * 2


def test_a_model_is_read_as_in_python():
    read = model(
        "DeltaRule(beta=By('load', {'low': Gamma(2, 1)}), tau=-0.5, "
        "perseveration=TracePerseveration)"
    )
    trials = brc.read_trials(TABLE.assign(load=np.where(TABLE.block % 2, "low", "high")))
    priors = brc.sample_prior(read, trials, draws=1).attrs["priors"]
    for part in '"beta[low]": "Gamma(2, ', '"beta[high]": "LogNormal', '"tau": -0.5', "trace_rate":
        assert part in priors


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit --model DeltaRul", "no model or prior called DeltaRul"),
        ("fit --model 'DeltaRule(tua=0)'", "no option 'tua'"),
        ("fit --model 'DeltaRule(beta=By(drug))'", "needs quotes"),
        ("fit --model 'DeltaRule(tau=print(1))'", "no model or prior called print"),
        ("fit --model 'DeltaRule('", "cannot be read"),
        ("fit --formula '~ group'", "reads like 'tau ~ diagnosis'"),
        ("fit --formula 'tau ~ gruop'", "Did you mean 'group'"),
        ("fit --group drug", "changes within subject"),
        ("fit --hierarchical --group group", "give a formula"),
        ("fit --method map --sampler-plots", "needs --method nuts"),
        ("analyze --group age", "a group of their own"),
        ("compare --model DeltaRule DeltaRule", "Two models are called"),
        ("compare --model a=DeltaRule b=DeltaRule --family a,b", "A family reads like"),
        ("analyze --group gruop", "no condition 'gruop'"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(run, tmp_path, command, message):
    name, options = command.split(" ", 1)
    assert message in run(f"{name} trials.csv --out out {options}", status=2)
    assert not (tmp_path / "out").exists()
