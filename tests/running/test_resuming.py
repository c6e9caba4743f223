"""Work that is kept, work that must not be reused, and subjects who fail."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import bayesrc as brc
from bayesrc import checkpoints
from bayesrc.inference import separate
from bayesrc.modeling import Memory, Model, Positive
from bayesrc.models import DeltaRule

QUIET = {"workers": 1, "progress": False}


@pytest.fixture(scope="module")
def trials(agents):
    return agents(5)


@pytest.fixture
def searches(monkeypatch):
    """Counts the subjects who are worked on, and raises `fault` for the one at `at`."""

    class Searches:
        count, at, fault = 0, None, KeyboardInterrupt

    def counted(*arguments, **keywords):
        Searches.count += 1
        if Searches.count == Searches.at:
            raise Searches.fault
        return find_modes(*arguments, **keywords)

    find_modes = separate.find_modes
    monkeypatch.setattr(separate, "find_modes", counted)
    return Searches


@pytest.mark.parametrize("method", ["nuts", "map"])
def test_an_interrupted_fit_resumes_to_the_same_numbers(trials, searches, tmp_path, method):
    whole = brc.fit(DeltaRule(), trials, method=method, **QUIET)
    searches.count, searches.at = 0, 4
    with pytest.raises(KeyboardInterrupt), brc.resumable(tmp_path):
        brc.fit(DeltaRule(), trials, method=method, **QUIET)
    searches.count, searches.at = 0, None
    with brc.resumable(tmp_path):
        resumed = brc.fit(DeltaRule(), trials, method=method, **QUIET)
    assert searches.count == 2
    xr.testing.assert_identical(resumed, whole)


def _learner(rate):
    class Learner(Model):
        beta, value = Positive(1, 1), Memory(per=("state", "action"), initial=0)

        def learn(self, trial):
            self.value += rate * (trial.reward - self.value)

        def logits(self):
            return self.beta * self.value

    return Learner()


def _one_reward_changed(trials):
    reward = trials.reward.copy()
    reward[np.flatnonzero(trials.answered)[3]] *= -1
    reward[np.flatnonzero(trials.answered)[3]] += 1
    return replace(trials, reward=reward)


@pytest.mark.parametrize(
    ("first", "change"),
    [
        (DeltaRule(), {"trials": _one_reward_changed}),
        (DeltaRule(), {"seed": 1}),
        (DeltaRule(), {"restarts": 7}),
        (DeltaRule(), {"model": DeltaRule(window=3)}),
        (DeltaRule(), {"model": DeltaRule(beta=brc.By("set_size"))}),
        (DeltaRule(tau=0), {"model": DeltaRule(tau=1e-9)}),
        (DeltaRule(tau=pm.Normal.dist(0, 1)), {"model": DeltaRule(tau=pm.Normal.dist(0, 1.00001))}),
        (_learner(0.3), {"model": _learner(0.4)}),
    ],
)
def test_work_is_reused_only_for_the_same_data_model_and_settings(
    trials, searches, tmp_path, first, change
):
    given = {"model": first, "trials": trials, "method": "map", **QUIET}
    change = {name: new(trials) if name == "trials" else new for name, new in change.items()}
    with brc.resumable(tmp_path):
        brc.fit(**given)
        brc.fit(**given)
        assert searches.count == 5
        brc.fit(**given | change)
    assert searches.count == 10


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped"])
def test_damaged_work_is_done_again(trials, searches, tmp_path, monkeypatch, damage):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_WRITES", 0)
    with brc.resumable(tmp_path):
        whole = brc.fit(DeltaRule(), trials, method="map", **QUIET)
        path = next(tmp_path.glob("*/2.npz"))
        content = bytearray(path.read_bytes())
        content[content.index(whole["posterior"].beta.to_numpy()[0, 0, 2].tobytes())] ^= 1
        path.write_bytes({"cut": content[:300], "empty": b"", "flipped": content}[damage])
        again = brc.fit(DeltaRule(), trials, method="map", **QUIET)
    assert searches.count == 6
    xr.testing.assert_identical(again, whole)


def test_evidence_and_cross_validation_resume_to_the_same_numbers(trials, tmp_path):
    models = {"M0": DeltaRule(tau=0), "M1": DeltaRule()}
    few = trials.select(trials.subjects[:2])
    for run in brc.compare, lambda *given: brc.cross_validate(*given, largest_k=-9):
        with brc.resumable(tmp_path):
            xr.testing.assert_identical(run(models, few), run(models, few))
    # Two models' evidence, draws and refits.
    assert len(list(tmp_path.iterdir())) == 6


def test_what_cannot_be_looked_into_has_no_digest():
    assert checkpoints.digest([1, {"a": object()}]) is None
    alike = [1, 1.0, "1", [1], (1,), np.array([1]), np.array([[1]]), {"1": 1}]
    assert len(set(map(checkpoints.digest, alike))) == len(alike)


@pytest.mark.parametrize("method", ["nuts", "mle"])
def test_a_subject_who_fails_is_named_and_costs_no_other(trials, searches, method):
    whole = brc.fit(DeltaRule(), trials, method=method, **QUIET)["posterior"].to_dataset()
    searches.count, searches.at, searches.fault = 0, 2, np.linalg.LinAlgError("no inverse")
    lost = trials.subjects[1]
    with pytest.warns(brc.ResultWarning, match=f"{lost} .failed with LinAlgError: no inverse"):
        rest = brc.fit(DeltaRule(), trials, method=method, **QUIET)["posterior"].to_dataset()
    assert rest.beta.sel(subject=lost).isnull().all()
    xr.testing.assert_identical(rest.drop_sel(subject=lost), whole.drop_sel(subject=lost))


def test_a_fault_that_strikes_everyone_is_raised(trials, searches):
    searches.at, searches.fault = 1, ZeroDivisionError
    with pytest.raises(ZeroDivisionError):
        brc.fit(DeltaRule(), trials.select(trials.subjects[:1]), method="map")
