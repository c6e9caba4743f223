from dataclasses import dataclass, replace

import numpy as np
import pytest
from oracles import loop_loglik
from scipy import stats

import bayesrc as brc
from bayesrc import tasks
from bayesrc.modeling import Feedback, Memory, Model, Positive
from bayesrc.models import DeltaRule, RandomChoice

LEARNER = {"beta": 4, "learning_rate": 0.4, "tau": 0.8, "initial_value": 0}
EVERY = [
    tasks.SetSizeLearning(miss_rate=0.1),
    tasks.TaskSwitching(),
    tasks.FixedBandit(means=(1, 2, 4), sd=1),
    tasks.ReversingBandit(),
    tasks.DrawnBandit(),
]


def guessed(task, subjects=40):
    return brc.simulate(RandomChoice(), task, {}, subjects=subjects).to_dataframe()


def near(values, mean):
    return abs(np.mean(values) - mean) < 4 * stats.sem(values)


@pytest.mark.parametrize("task", EVERY, ids=lambda task: type(task).__name__)
def test_a_design_cannot_be_fitted(task):
    for use in (
        lambda: brc.fit(DeltaRule(), task),
        lambda: brc.loglik(DeltaRule(), task, LEARNER),
        lambda: brc.compare({"a": DeltaRule(), "b": RandomChoice()}, task),
        lambda: brc.prior_sensitivity(DeltaRule(), task),
        lambda: brc.tradeoff(task),
        lambda: brc.analyze(task),
    ):
        with pytest.raises(brc.InputError, match="Expected trials"):
            use()


@pytest.mark.parametrize("task", EVERY, ids=lambda task: type(task).__name__)
def test_subjects_have_their_own_luck_and_a_plain_loop_scores_them_alike(task):
    few, more = (brc.simulate(DeltaRule(), task, LEARNER, subjects=n, seed=3) for n in (2, 3))
    table = few.to_dataframe()
    assert table.equals(more.select([1, 2]).to_dataframe())
    assert not table.equals(brc.simulate(DeltaRule(), task, LEARNER, subjects=2).to_dataframe())

    own = table[table.subject == 2].astype({"action": object})
    own["action"] = [None if a is None or str(a) == "<NA>" else str(a) for a in own.action]
    expected = loop_loglik(own, list(map(str, few.task.actions)), **LEARNER)
    assert brc.loglik(DeltaRule(), few, LEARNER).sel(subject=2) == pytest.approx(expected)


def test_choices_feed_back_into_learning_and_perseveration():
    task = tasks.FixedBandit(means=(1, 0), trials=2, blocks=4000)
    params = {"beta": 2, "learning_rate": 0.5, "tau": 1}
    first, second = brc.simulate(DeltaRule(), task, params, subjects=1).action.reshape(-1, 2).T
    # A repeat has odds of 2 from its count, times e if that arm has just paid.
    assert near(second[first == 0] == 0, 2 * np.e / (2 * np.e + 1))
    assert near(second[first == 1] == 1, 2 / 3)


def test_set_size_learning():
    task = tasks.SetSizeLearning(set_sizes=(2, 6), correct_pays=(0.9, 0.3), miss_rate=0.1)
    table = guessed(task)
    for (_, block), own in table.groupby(["subject", "block"]):
        size = 2 if block % 2 else 6
        assert (own.set_size == size).all()
        assert (np.sort(own.state.to_numpy().reshape(10, size)) == np.arange(1, size + 1)).all()
        assert own.groupby("state").correct.nunique().max() == 1
        assert own.groupby("correct").state.nunique().max() == -(-size // 3)
    assert set(table.correct[table.set_size == 2]) == {1, 2, 3}
    assert near(table.action.isna(), 0.1)
    table = table.dropna()
    right = (table.action == table.correct).astype(bool)
    assert near(table.reward[right], 0.9)
    assert near(table.reward[~right], 0.3)


def test_task_switching():
    table = guessed(tasks.TaskSwitching(switch_rate=0.3))
    best = [1, 2, 3, 4] * 4 + [1] * 4 + [2] * 4 + [3] * 4 + [4] * 4
    assert (table.correct == np.array(best)[table.state - 1]).all()
    assert (table.reward == (table.action == table.correct)).all()
    assert (table.rule == 1 + (table.state > 16)).all()
    later = table.trial > 1
    assert (table.switched[later] == (table.rule.diff() != 0)[later]).all()
    assert near(table.switched[later], 0.3)


@pytest.mark.parametrize("sd", [None, 2])
def test_fixed_arms_pay_their_means_even_if_seldom_chosen(sd):
    task = tasks.FixedBandit(means=(0.9, 0.5, 0.1), sd=sd)
    trials = brc.simulate(DeltaRule(), task, LEARNER, subjects=100)
    for arm, mean in enumerate(task.means):
        assert near(trials.reward[trials.action == arm], mean)
    spread = np.std(trials.reward[trials.action == 1])
    assert spread == pytest.approx(sd or 0.5, rel=0.05)
    low, high = trials.task.reward_range
    assert low <= trials.reward.min() < trials.reward.max() <= high


def test_the_best_arm_changes_at_each_reversal_and_only_then():
    table = guessed(tasks.ReversingBandit(arms=3, reverse_every=15))
    later = table[table.trial > 1]
    assert ((table.correct.diff() != 0)[later.index] == (later.trial % 15 == 1)).all()
    assert near(table.reward[table.action == table.correct], 0.8)
    assert near(table.reward[table.action != table.correct], 0.2)


@pytest.mark.parametrize("alpha", [0.1, 2])
def test_drawn_arms_are_dirichlet_and_new_in_each_game(alpha):
    task = tasks.DrawnBandit(alpha=alpha, trials=2, blocks=200, full_feedback=True)
    table = guessed(task)
    paid = table.filter(like="paid_").to_numpy().reshape(-1, 2, 8)
    assert (table.reward == paid.reshape(-1, 8)[table.index, table.action - 1]).all()
    assert near(paid[:, 0, 7] == paid[:, 1, 7], (1 + alpha) / (1 + 10 * alpha))
    assert near(paid[:-1, 1, 0] == paid[1:, 0, 0], 0.1)
    assert near(paid[:, 0, 0] == paid[:, 0, 1], 0.1)
    assert near(paid[:, 0].ravel(), 4.5)


def test_one_new_arm_is_shown_at_a_time():
    for _, game in guessed(tasks.DrawnBandit(), subjects=2).groupby(["subject", "block"]):
        tried = np.maximum.accumulate([0, *game.action[:-1]])
        assert [len(offer.split("|")) for offer in game.available] == list(tried + 1)


class LastPaid(Model):
    beta, value = Positive(1, 1), Memory(updates="every action")
    paid = Feedback("paid_{action}")

    def learn(self, trial):
        self.value = self.paid

    def logits(self):
        return self.beta * self.value


def test_full_feedback_teaches_about_arms_that_were_not_chosen():
    task = tasks.FixedBandit(means=(0, 1), sd=1, blocks=1, full_feedback=True)
    table = brc.simulate(LastPaid(), task, {"beta": 1e6}, subjects=1).to_dataframe()
    assert list(table.action[1:]) == list(1 + (table.paid_2 > table.paid_1)[:-1])


@dataclass(frozen=True, kw_only=True)
class Alternating(tasks.GeneratedTask):
    task = brc.Task(("a", "b"), (0, 1), (0, 1), "block")

    def draw_block(self, number, rng):
        return tasks.Block(np.zeros(6, int), np.eye(2)[np.arange(6) % 2])


def test_a_task_of_ones_own():
    table = guessed(Alternating(blocks=2))
    assert (table.reward == ((table.action == "a") == (table.trial % 2 == 1))).all()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"payouts": np.full((6, 2), 100)}, "pays 100"),
        ({"payouts": np.full((6, 2), 0.5)}, "pays 0.5"),
        ({"payouts": np.full((6, 2), np.nan)}, "pays nan"),
        ({"payouts": np.ones((6, 3))}, r"shape \(6, 2\)"),
        ({"payouts": np.ones((5, 2))}, r"shape \(6, 2\)"),
        ({"correct": np.full(6, 2)}, "from 0 to 1"),
        ({"state": np.zeros(0, int)}, "no trials"),
    ],
)
def test_blocks_that_contradict_their_task_are_refused(parts, message):
    class Faulty(Alternating):
        def draw_block(self, number, rng):
            return replace(super().draw_block(number, rng), **parts)

    with pytest.raises(brc.InputError, match=message):
        guessed(Faulty())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tasks.SetSizeLearning(set_sizes=3), "set_sizes must be a list"),
        (lambda: tasks.SetSizeLearning(set_sizes=(2, 3, 4), blocks=2), "as many blocks"),
        (lambda: tasks.SetSizeLearning(correct_pays=(0.2, 0.8)), "then the lower"),
        (lambda: tasks.TaskSwitching(switch_rate=2), "switch_rate must be from 0 to 1"),
        (lambda: tasks.FixedBandit(means=(30, 50)), "Without an sd"),
        (lambda: tasks.ReversingBandit(miss_rate=1), "below 1"),
        (lambda: tasks.DrawnBandit(alpha=0), "alpha must be a positive"),
        (lambda: tasks.DrawnBandit(outcomes=(1, 1)), "must all differ"),
        (lambda: guessed(tasks.FixedBandit(), subjects=0), "subjects must be"),
        (lambda: guessed(brc.load_dataset("example")), "simulate_study"),
    ],
)
def test_faulty_options(make, message):
    with pytest.raises(brc.InputError, match=message):
        make()
