"""Only the paper's window, which lives in analyses/, lets a prediction see its own choice."""

import sys
from pathlib import Path

import numpy as np
import pytest

import bayesrc as brc
from bayesrc import models as m

sys.path.append(str(Path(__file__).parents[2]))

from analyses.papers.authors_fits import authors_model, with_centred_window
from analyses.papers.stand_ins import learning_study

# tests/models holds each model to this at its defaults. These are the options that set how far
# a model looks.
OPTIONS = [
    *(m.DeltaRule(window=window) for window in (1, 2, 5, 1000, "all")),
    m.DeltaRule(pseudo_count=1e-9, initial_value=None),
    m.DeltaRule(perseveration=m.TracePerseveration()),
    m.KnownValues(window=3),
    m.LaggedRegression(),
]


@pytest.fixture(scope="module")
def trials():
    study = learning_study()
    return study.select(study.subjects[:1])


def largest_move(model, trials, prepare=lambda trials: trials):
    """How far other choices and rewards from some trial on move the predictions up to it."""
    params = brc.sample_prior(model, prepare(trials), draws=1, seed=0)["prior"].to_dataset()
    before, moves = brc.choice_probabilities(model, prepare(trials), params), []
    for cut in np.flatnonzero(trials.answered)[[0, 1, 7, 35, 36, 60]]:
        table = trials.to_dataframe()
        later = trials.answered & (table.index >= cut)
        table.loc[later, "action"] = table.action[later].map({1: 2, 2: 3, 3: 1})
        table.loc[later, "reward"] = 1 - table.reward[later]
        changed = prepare(brc.read_trials(table, task=trials.task))
        gap = abs(brc.choice_probabilities(model, changed, params) - before)
        assert gap[cut + 1 :].max() > 1e-9
        moves.append(gap[: cut + 1].max().item())
    return max(moves)


@pytest.mark.parametrize("model", OPTIONS, ids=repr)
def test_no_option_lets_a_prediction_see_its_own_or_a_later_choice(model, trials):
    assert largest_move(model, trials) == 0


def test_the_centred_window_fails_the_same_test(trials):
    assert largest_move(authors_model(trials.task, 1), trials, with_centred_window) > 0.1


@pytest.mark.parametrize(
    "build",
    [
        lambda: m.DeltaRule(window=-2),
        lambda: m.DeltaRule(window=(-2, 2)),
        lambda: m.DeltaRule(window="centred"),
        lambda: m.LaggedRegression(lags=0),
        lambda: m.LaggedRegression(lags=-1),
        lambda: m.DeltaRule(tau=brc.By("action")),
    ],
)
def test_options_that_would_reach_the_present_are_refused(build, trials):
    with pytest.raises((brc.ModelError, brc.InputError), match=r"window|lags|outcome"):
        brc.fit(build(), trials, method="map")
