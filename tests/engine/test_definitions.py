"""Models written as a user would write them."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from oracles import ragged_table
from scipy.special import logsumexp

import bayesrc as brc
from bayesrc.engine.binding import bind
from bayesrc.inference.density import Target, prepare
from bayesrc.modeling import Memory, Model, Positive, Real, Unit, maximum, sigmoid, where
from bayesrc.models import DeltaRule, Perseveration


class Coupled(Model):
    """Two memories that read each other, with branches and a memory that no parameter reaches."""

    beta, gain, loss = Positive(0, 1), Unit(0, 1), Unit(0, 1)
    baseline = Memory(per=("state",), initial=0.5)
    preference = Memory()
    visits = Memory()

    def learn(self, trial):
        error = trial.reward - self.baseline
        self.preference += where(error > 0, self.gain, self.loss) * error
        self.baseline += self.gain * error * sigmoid(self.preference)
        self.visits += 1

    def logits(self):
        return self.beta * maximum(self.preference, -0.3) + 1 / (1 + self.visits)


def coupled_loop(table, actions, beta, gain, loss):
    total = 0
    for _, block in table.dropna().groupby("block"):
        baseline, preference, visits = (
            defaultdict(lambda: 0.5),
            defaultdict(float),
            defaultdict(int),
        )
        for row in block.itertuples():
            s, cell = row.state, (row.state, row.action)
            logits = [beta * max(preference[s, a], -0.3) + 1 / (1 + visits[s, a]) for a in actions]
            total += logits[actions.index(row.action)] - logsumexp(logits)
            error = row.reward - baseline[s]
            preference[cell] += (gain if error > 0 else loss) * error
            baseline[s] += gain * error / (1 + math.exp(-preference[cell]))
            visits[cell] += 1
    return total


@pytest.mark.parametrize("seed", range(4))
def test_a_users_model_equals_its_plain_loop(seed):
    table, actions = ragged_table(seed, n_subjects=1, rewards=["continuous", "binary"][seed % 2])
    trials, params = (
        brc.read_trials(table, actions=actions),
        {"beta": 1.5, "gain": 0.6, "loss": 0.2},
    )
    expected = coupled_loop(table, actions, **params)
    assert brc.loglik(Coupled(), trials, params).item() == pytest.approx(expected, abs=1e-9)

    density, x = prepare(bind(Coupled(), trials), Target.POSTERIOR)(0), np.array([[0.3, -0.2, 0.5]])
    slopes = (density(x + 1e-6 * np.eye(3)) - density(x - 1e-6 * np.eye(3))) / 2e-6
    np.testing.assert_allclose(density.gradient(x)[0], slopes, rtol=1e-5, atol=1e-6)


def test_terms_can_be_configured_replaced_and_removed():
    trials = brc.read_trials(ragged_table(0, rewards="binary")[0])
    params = {"beta": 2, "learning_rate": 0.3}

    def score(model):
        return brc.loglik(model, trials, params).values

    np.testing.assert_allclose(score(DeltaRule(perseveration=None)), score(DeltaRule(tau=0)))
    inner = score(DeltaRule(perseveration=Perseveration(tau=1, window=2)))
    np.testing.assert_allclose(inner, score(DeltaRule(tau=1, window=2)))
    assert not np.allclose(inner, score(DeltaRule(tau=1)))


def test_fixing_a_parameter_needs_no_new_compilation():
    trials = brc.read_trials(ragged_table(0)[0])
    models = DeltaRule(tau=0), DeltaRule(), DeltaRule(tau=1, window=3, beta=brc.By("load"))
    assert len({bind(model, trials).run_steps for model in models}) == 1


def test_a_misspelt_option_lists_the_real_ones():
    with pytest.raises(brc.ModelError, match=r"no option 'alpha'.*learning_rate.*window"):
        DeltaRule(alpha=0.5)


class Branches(Model):
    weight = Real(0, 1)

    def logits(self):
        return 1 if self.weight > 0 else 0


class Forgets(DeltaRule):
    def learn(self, trial):
        self.vaule = trial.reward


class BranchesOnEquality(DeltaRule):
    def learn(self, trial):
        if trial.reward == 1:
            self.value += 1


class DecaysNothing(DeltaRule):
    def learn(self, trial):
        self.value = where(trial.chosen, trial.reward, 0.9 * self.value)


class Silent(Model):
    def logits(self):
        pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Branches, "Branches.logits.*use where"),
        (Forgets, "'vaule', which is not a Memory"),
        (Silent, "one number"),
        (BranchesOnEquality, "use where"),
        (DecaysNothing, "updates='every action'"),
        (type("Shadows", (DeltaRule,), {"tau": 0}), "as a keyword"),
    ],
)
def test_mistakes_in_a_definition_name_the_model(model, message, choices):
    with pytest.raises(brc.ModelError, match=message):
        bind(model(), choices("AB", [0, 1]))


class Prospect(Model):
    """A branch that is not taken is NaN, and an action that was just taken is impossible."""

    curvature = Positive(0, 0.5)
    value = Memory()
    last = Memory(per=("action",), updates="every action")

    def learn(self, trial):
        gain, loss = trial.reward**self.curvature, -((-trial.reward) ** self.curvature)
        self.value = where(trial.reward >= 0, gain, loss)
        self.last = trial.chosen

    def logits(self):
        return where(self.last == 1, -np.inf, self.value)


def test_branches_not_taken_spoil_neither_likelihood_nor_gradient():
    table = pd.DataFrame({"action": list("ABCAB"), "reward": [3, -2, 2, 1, 1]})
    trials = brc.read_trials(table)

    def by_hand(c):
        differences = np.array([0, -(3**c), 3**c + 2**c, -(2**c) - 2**c])
        return np.log(1 / 3) - np.log1p(np.exp(-differences)).sum()

    assert brc.loglik(Prospect(), trials, {"curvature": 0.7}).item() == pytest.approx(by_hand(0.7))
    density = prepare(bind(Prospect(), trials), Target.LIKELIHOOD)(0)
    slope = 0.5 * (by_hand(1 + 1e-6) - by_hand(1 - 1e-6)) / 2e-6
    assert density.gradient(np.zeros((1, 1))).item() == pytest.approx(slope)
    repeated = brc.read_trials(table.assign(action=list("AABCA")))
    assert brc.loglik(Prospect(), repeated, {"curvature": 0.7}).item() == -np.inf
