import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

import bayesrc as brc
from bayesrc import tasks
from bayesrc.modeling import Feedback, Memory, Model, Positive, Real, RecentChoices, log
from bayesrc.models import DeltaRule, KnownValues, RandomChoice
from bayesrc.validation import study

SURE = tasks.FixedBandit(means=(1, 0), trials=20, blocks=1)
KNOWN = KnownValues(tau=0)


def saved(result, folder):
    result.to_netcdf(folder / "result.nc", engine="h5netcdf")
    return xr.load_dataset(folder / "result.nc")


def test_maximum_likelihood_equals_its_closed_form_and_failures_are_named(tmp_path):
    """With a sure arm and a blank one, β is the log odds of choosing the sure one."""
    truths = {"beta": np.linspace(1.5, 3, 60)}
    with pytest.warns(brc.ResultWarning, match=r"Left out \d+ replicates.*diverges in beta"):
        result = brc.recover_parameters(KNOWN, SURE, truths, replicates=60, method="mle")
    trials, _ = brc.simulate_study(KNOWN, SURE, truths, subjects=60)
    wins = np.bincount(trials.subject, trials.reward)
    assert list(result.included) == list(wins < 20)
    assert result.attrs["n_failed"] == (wins == 20).sum() > 0

    truth, wins = truths["beta"][wins < 20], wins[wins < 20]
    estimate, error = np.log(wins / (20 - wins)), np.sqrt(20 / wins / (20 - wins))
    lower, upper = estimate * np.exp(np.outer(stats.norm.ppf([0.05, 0.95]), error / estimate))
    kept = result.sel(parameter="beta").isel(replicate=result.included)
    assert kept.estimate.to_numpy() == pytest.approx(estimate, rel=1e-4)
    assert kept.upper.to_numpy() == pytest.approx(upper, rel=1e-3)
    covered = stats.binomtest(int(((lower <= truth) & (truth <= upper)).sum()), len(truth))
    assert kept.coverage == pytest.approx(covered.statistic)
    assert [kept.coverage_lower, kept.coverage_upper] == pytest.approx(covered.proportion_ci())
    assert kept.correlation == pytest.approx(np.corrcoef(truth, estimate)[0, 1], abs=1e-3)
    assert kept.bias == pytest.approx((estimate - truth).mean(), abs=1e-3)
    assert kept.rmse == pytest.approx(((estimate - truth) ** 2).mean() ** 0.5, abs=1e-3)
    assert "diverges in beta" in brc.summarize(saved(result, tmp_path))


@pytest.mark.filterwarnings("ignore:.*Kept, though in doubt")
def test_posterior_intervals_cover_truths_from_the_prior():
    result = brc.recover_parameters(KNOWN, SURE, replicates=60, ci_prob=0.5)
    assert 0.3 < result.coverage.item() < 0.7
    assert result.rank_correlation.item() > 0.6


def test_a_parameter_that_the_player_fixes_is_recovered_at_each_level():
    model, task = DeltaRule(tau=brc.By("set_size")), tasks.SetSizeLearning()
    result = brc.recover_parameters(
        model, task, simulated_by=DeltaRule(tau=-1), replicates=20, method="map"
    )
    own = result.sel(parameter=["tau[3]", "tau[6]"])
    assert (own.truth == -1).all()
    assert abs(own.bias).max() < 0.25
    figure = Figure()
    axes = brc.plot_recovery(result, figure)
    assert axes[0].get_xlabel() == "Truth (per unit of reward)"
    assert brc.plot_recovery(result, Figure().add_subplot(), "tau[3]").get_title()[:6] == "tau[3]"
    with pytest.raises(brc.InputError, match="Give axes for each"):
        brc.plot_recovery(result, figure.add_subplot())


def test_batches_and_workers_change_nothing(monkeypatch):
    trials = brc.load_dataset("example-groups").select(["sim01", "sim02", "sim03"])
    model, options = DeltaRule(tau=brc.By("diagnosis")), {"replicates": 14, "method": "map"}
    whole = brc.recover_parameters(model, trials, **options, workers=2)
    monkeypatch.setattr(study, "_BATCH_SUBJECTS", 4)
    xr.testing.assert_identical(whole, brc.recover_parameters(model, trials, **options, workers=1))
    assert whole.n.sel(parameter=["tau[control]", "tau[patient]"]).sum() == 14


class Fragile(Model):
    weight, count = Real(1, 1), RecentChoices(3)

    def logits(self):
        return log(self.weight + 0 * self.count) * self.count


def test_a_replicate_that_cannot_play_is_named():
    truths = {"weight": [1.1, -1, 1.2, 0.9]}
    with pytest.warns(brc.ResultWarning, match=r"Left out 1 replicate: 2 \(the true values"):
        result = brc.recover_parameters(Fragile(), SURE, truths, replicates=4, method="map")
    assert list(result.included) == [True, False, True, True]
    with pytest.raises(brc.InputError, match="no fit to go on"):
        brc.recover_parameters(Fragile(), SURE, {"weight": -1}, replicates=2, method="map")


def test_the_confusion_matrix_is_that_of_a_binomial_test(tmp_path):
    models = {"$x^$": KnownValues(beta=1, tau=0), "guess": RandomChoice()}
    result = saved(brc.recover_models(models, SURE, replicates=300), tmp_path)
    rate, wins = stats.logistic.cdf(1), np.arange(21)
    prefers = stats.binom.pmf(wins, 20, rate) > stats.binom.pmf(wins, 20, 0.5)
    chances = np.array([stats.binom.pmf(wins, 20, p)[prefers].sum() for p in (rate, 0.5)])
    assert result.confusion.sel(model="$x^$").to_numpy() == pytest.approx(chances, abs=0.07)
    assert result.confusion.sum("model").to_numpy() == pytest.approx(1)
    assert result.inversion.sel(model="$x^$").to_numpy() == pytest.approx(
        chances / chances.sum(), abs=0.07
    )
    assert (result.pxp.to_numpy().diagonal() > 0.99).all()
    assert "$x^$" in brc.summarize(result)
    ax = brc.plot_confusion(result, Figure().add_subplot())
    ax.figure.savefig(tmp_path / "confusion.png")
    assert ax.get_xticklabels()[0].get_text() == "$x^$"


def test_equal_models_share_their_wins():
    result = brc.recover_models({"a": RandomChoice(), "b": RandomChoice()}, SURE, replicates=3)
    assert (result.confusion == 0.5).all()


def test_truths_go_to_the_models_that_need_them():
    models = {"plain": KNOWN, "sticky": KnownValues(), "guess": RandomChoice()}
    result = brc.recover_models(models, SURE, {"beta": 2, "sticky": {"tau": 1}}, replicates=2)
    assert "plain: beta = 2. sticky: beta = 2; tau = 1." in result.attrs["truths"]
    with pytest.raises(brc.InputError, match="neither one of the models"):
        brc.recover_models(models, SURE, {"Sticky": {"tau": 1}})


def test_a_rival_that_reads_feedback_sees_what_every_player_was_paid():
    class Hindsight(Model):
        beta, paid = Positive(1, 1), Feedback("paid_{action}")
        value = Memory(per=("action",), updates="every action", initial=0)

        def learn(self, trial):
            self.value += 0.3 * (self.paid - self.value)

        def logits(self):
            return self.beta * self.value

    task = tasks.ReversingBandit(full_feedback=True)
    trials, truths = brc.simulate(RandomChoice(), task, {}, subjects=3), {"beta": 6}
    models = {"hindsight": Hindsight(), "own": DeltaRule(tau=0, learning_rate=0.3)}
    found = brc.recover_models(models, trials, truths, replicates=4, method="bic")
    assert found.confusion.to_numpy().tolist() == [[1, 0], [0, 1]]
    options = {"simulated_by": models["own"], "replicates": 4, "method": "map"}
    assert brc.recover_parameters(Hindsight(), trials, truths, **options).included.all()
