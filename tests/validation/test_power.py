import numpy as np
import pymc as pm
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

import bayesrc as brc
from bayesrc import tasks
from bayesrc.models import DeltaRule, DirichletBelief, KnownValues
from bayesrc.validation import two_groups

LONG = tasks.TaskSwitching(trials=1500, actions=2)
PEOPLE = {"beta": pm.LogNormal.dist(0.3, 0.4), "tau": pm.Normal.dist(0, 0.5)}
pytestmark = pytest.mark.filterwarnings("ignore:.*Kept, though in doubt")


def t_test_power(effect_size, size):
    freedom = 2 * size - 2
    return stats.nct.sf(stats.t.ppf(0.975, freedom), freedom, effect_size * (size / 2) ** 0.5)


def test_with_many_trials_power_is_a_t_tests_and_with_few_it_is_lower(tmp_path):
    options = {"subjects": 6, "trials": [6, 1500], "replicates": 40, "method": "map"}
    result = brc.power(KnownValues(), LONG, {"tau": -0.75}, PEOPLE, **options)
    tau = result.sel(parameter="tau", subjects=6)
    assert tau.effect_size == pytest.approx(-1.5, abs=0.1)
    assert tau.typical.to_numpy() == pytest.approx([0, -0.75], abs=0.06)
    many, few = tau.sel(trials=1500), tau.sel(trials=6)
    assert many.power_lower < t_test_power(1.5, 6) < many.power_upper
    assert many.estimate.mean() == pytest.approx(-0.75, abs=0.15)
    assert few.power < many.power_lower
    assert result.power.sel(parameter="beta").mean() < 0.15

    result.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    opened = xr.load_dataset(tmp_path / "result.nc")
    assert "False alarms where the groups do not differ: beta" in brc.summarize(opened)
    (ax,) = brc.plot_power(opened, Figure().add_subplot())
    assert [text.get_text() for text in ax.get_legend().texts] == ["6 trials", "1,500 trials"]


def test_a_hierarchy_agrees_with_welch_on_the_same_well_measured_subjects():
    model, options = KnownValues(beta=brc.By("rule")), {"subjects": 12, "replicates": 2}
    pooled, separate = (
        brc.power(model, LONG, {"beta": 0.6}, PEOPLE, **options, method=method)
        for method in ("hierarchical", "map")
    )
    for name in "estimate", "lower", "upper":
        assert abs(pooled[name] - separate[name]).max() < 0.1
    assert pooled.power.sel(parameter="beta") == 1
    assert pooled.scale.to_numpy().tolist() == ["log(beta)", "tau"]


def test_a_study_that_fails_is_named_and_finished_ones_are_resumed(monkeypatch, tmp_path):
    welch, calls = two_groups._welch, []

    def failing_once(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise np.linalg.LinAlgError("singular")
        return welch(*arguments)

    def run():
        options = {"subjects": 3, "trials": 50, "replicates": 3, "method": "map", "workers": 1}
        with brc.resumable(tmp_path):
            return brc.power(KnownValues(), LONG, {"tau": 1}, **options)

    monkeypatch.setattr(two_groups, "_welch", failing_once)
    with pytest.warns(brc.ResultWarning, match="Left out 1 replicate: #2 of 3 x 50.*singular"):
        assert run().included.to_numpy().ravel().tolist() == [True, False, True]
    assert run().included.all()
    assert len(calls) == 4


def test_studies_of_a_task_whose_code_has_changed_are_not_resumed(tmp_path):
    def estimate(chance):
        class Mine(tasks.GeneratedTask):
            task = brc.Task((1, 2), (0, 1), (0, 1), "block")

            def draw_block(self, number, rng):
                return tasks.Block(np.zeros(40, int), rng.random((40, 2)) < [0.5, chance])

        options = {"subjects": 3, "replicates": 1, "method": "map"}
        return brc.power(DeltaRule(), Mine(), {"tau": 1}, **options).estimate

    with brc.resumable(tmp_path):
        first, second = estimate(0.1), estimate(0.9)
    assert second.equals(estimate(0.9))
    assert not second.equals(first)


def test_trials_may_not_be_cut_before_a_level_of_the_condition():
    options = {"subjects": 2, "replicates": 1, "method": "map"}
    for design in tasks.SetSizeLearning(), brc.load_dataset("example"):
        with pytest.raises(brc.InputError, match=r"every level of set_size.* 30 would"):
            brc.power(DeltaRule(), design, {"tau": 1}, trials=[30, 90], **options)
    assert brc.power(DeltaRule(), tasks.SetSizeLearning(), {"tau": 1}, trials=31, **options)


def test_the_model_named_is_the_one_that_was_fitted():
    model, task = DirichletBelief(depth=1), tasks.DrawnBandit(arms=2, outcomes=(0, 1), trials=3)
    options = {"subjects": 3, "replicates": 1, "method": "map"}
    result = brc.power(model, task, {"alpha": 1}, {"beta": PEOPLE["beta"]}, **options)
    assert result.attrs["model"] == repr(DirichletBelief(depth=1, beta=None))


@pytest.mark.parametrize(
    ("difference", "options", "message"),
    [
        ({"tau": 1}, {"truths": {"tau": 0.5}}, "Give tau a distribution"),
        ({"rho": 1}, {}, "not fitted"),
        ({"tau": "big"}, {}, "must be a number"),
        (0.5, {}, "must be a dict"),
        ({"tau": 1}, {"subjects": [1, 10]}, "at least 2"),
        ({"tau": 1}, {"trials": []}, "trials must be"),
        ({"tau": 1}, {"method": "nuts"}, "'hierarchical' or 'map'"),
    ],
)
def test_faulty_options(difference, options, message):
    with pytest.raises(brc.InputError, match=message):
        brc.power(KnownValues(), LONG, difference, **options)
