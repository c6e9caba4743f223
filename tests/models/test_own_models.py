"""What a user's model can do, and what it is told when it goes wrong."""

import math
import shlex

import numpy as np
import pandas as pd
import pytest
from oracles import ragged_table
from scipy import special

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.modeling import (
    Column,
    ExpectedReward,
    Feedback,
    FromTask,
    Latent,
    Memory,
    Model,
    Positive,
    Real,
    Unit,
    largest,
    log,
    sigmoid,
    sqrt,
    taken,
    total,
    where,
)
from bayesrc.models import ActorCritic, DeltaRule, Forgetting, TracePerseveration


def bandit(size=120):
    rng = np.random.default_rng(0)
    paid, price = rng.normal([0, 1], 1, (size, 2)).round(2), rng.random((size, 2))
    side = rng.integers(2, size=size)
    columns = {
        "paid_L": paid[:, 0],
        "paid_R": paid[:, 1],
        "left": price[:, 0],
        "right": price[:, 1],
    }
    table = pd.DataFrame(
        {"action": np.array(["L", "R"])[side], **columns, "stake": rng.random(size)}
    )
    return table.assign(reward=paid[np.arange(size), side], block=np.arange(size) // 40)


class Counterfactual(Model):
    """Every action learns from its own outcome, relative to the best, and from the chosen one's."""

    beta, rate, thrift = Positive(0, 1), Unit(0, 1), Real(0, 1)
    paid, price, stake = (
        Feedback("paid_{action}"),
        Column({"L": "left", "R": "right"}),
        Column("stake"),
    )
    value = Memory(per=("action",), updates="every action")
    regret = Latent()

    def learn(self, trial):
        self.regret = largest(self.paid) - trial.reward
        error = self.paid - self.value
        self.value += self.rate * (error - taken(error) / 2 - total(self.value) / 10)

    def logits(self):
        return self.beta * self.stake * self.value - self.thrift * self.price


PARAMS = {"beta": 2, "rate": 0.3, "thrift": 0.7}


def test_columns_feedback_and_sums_equal_a_plain_loop():
    table, expected = bandit(), 0
    for _, block in table.groupby("block"):
        value = np.zeros(2)
        for row in block.itertuples():
            side, error = "LR".index(row.action), np.array([row.paid_L, row.paid_R]) - value
            expected += special.log_softmax(
                2 * row.stake * value - 0.7 * np.array([row.left, row.right])
            )[side]
            value = value + 0.3 * (error - error[side] / 2 - value.sum() / 10)
    trials = brc.read_trials(table)
    assert brc.loglik(Counterfactual(), trials, PARAMS) == pytest.approx(expected, abs=1e-9)
    assert "passes" in brc.check_model(Counterfactual(), trials)
    regret = brc.latents(Counterfactual(), trials, PARAMS).regret
    np.testing.assert_allclose(regret, table[["paid_L", "paid_R"]].max(axis=1) - table.reward)


def test_simulated_choices_are_paid_what_the_feedback_says():
    played = brc.simulate(Counterfactual(), brc.read_trials(bandit()), PARAMS).to_dataframe()
    np.testing.assert_array_equal(
        played.reward, played.paid_L.where(played.action == "L", played.paid_R)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="stake"), "needs the column 'stake'"),
        (lambda t: t.assign(stake=t.stake.mask(t.index == 3)), "needs a number in 'stake'"),
        (lambda t: t.assign(paid_L=t.paid_L + 1), "differs from the reward"),
        (lambda t: t.assign(stake=2 * t.reward), "only recodes that trial's reward"),
        (lambda t: t.assign(stake=1 * (t.action == "L")), "only recodes that trial's choice"),
    ],
)
def test_faulty_columns_are_named(change, message):
    with pytest.raises(brc.InputError, match=message):
        brc.loglik(Counterfactual(), brc.read_trials(change(bandit())), PARAMS)


def variant(**members):
    return type("Mine", (DeltaRule,), members)()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"logits": lambda m: m.bata * m.value},
            r"Mine.logits failed at .*m.bata.*Did you mean beta\?",
        ),
        (
            {"logits": lambda m: math.exp(m.value)},
            "Mine.logits failed .* use where, maximum, log, exp",
        ),
        ({"logits": lambda m: np.exp(m.value)}, "in place of if, max, indexing, math and NumPy"),
        ({"logits": lambda m: m.value[0]}, "each for one action"),
        ({"logits": lambda m: [m.value, m.value]}, "Mine.logits must give one number"),
        ({"logits": lambda m: taken(m.value)}, r"Mine uses taken\(\) before the choice"),
        ({"paid": Feedback("x"), "logits": lambda m: m.paid}, "Mine uses paid before the choice"),
        ({"logits": lambda m: m.prediction_error}, "declare it as a Memory"),
        ({"learn": lambda m, trial: m.value}, "returns a value"),
        ({"learn": lambda m, trial: None}, "never assigns to its memory value"),
        ({"logits": lambda m: m.tau}, "tau belongs to a term"),
        ({"value": Memory}, "needs parentheses"),
        ({"size": FromTask(lambda task: task.size)}, "A FromTask of Mine failed"),
        (
            {
                "value": Memory(updates="every cell"),
                "learn": lambda m, trial: setattr(m, "value", total(m.value)),
            },
            "only found for the current state",
        ),
        ({"learn": lambda m: None}, r"learn\(self, trial\)"),
        ({"learn": lambda m, trial: trial.rt}, r"no rt. Declare Column\('rt'\)"),
        ({"logits": lambda m: 0, "probabilities": lambda m: 0.5}, "not both"),
        ({"value": Memory(initial=lambda m: m.start)}, "there is no start"),
        ({"probabilities": lambda m: sigmoid(m.value + m.beta)}, "sum to .* and not to one"),
    ],
)
def test_a_mistake_names_the_model_and_its_cause(members, message, choices):
    with pytest.raises(brc.ModelError, match=message):
        brc.fit(variant(**members), choices("ABA", [0, 1, 1]), method="map")


def test_a_term_that_is_there_already_is_explained():
    with pytest.raises(brc.ModelError, match=r"declares 'tau' twice.*perseveration="):
        DeltaRule() + TracePerseveration()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"probabilities": lambda m: sigmoid(m.value)},
            "'probabilities sum to one': they are 1.5 in all",
        ),
        (
            {"logits": lambda m: log(m.value - 0.1)},
            "'probabilities sum to one': they are not numbers",
        ),
        (
            {"logits": lambda m: sqrt(m.beta - m.beta + m.value)},
            "'gradients .* beta",
        ),
        (
            {"logits": lambda m: np.random.default_rng().normal(0, 9) * m.value},
            "'simulator and lik",
        ),
    ],
)
def test_the_contract_check_fails_broken_models(members, message):
    with pytest.raises(brc.ModelError, match=message):
        brc.check_model(variant(**members))


def test_the_contract_check_would_see_an_engine_that_looks_ahead(monkeypatch):
    from bayesrc.engine import history
    from bayesrc.models import LaggedRegression

    monkeypatch.setattr(
        history, "_last_visits", lambda block, _: np.arange(len(block), dtype=np.int32)
    )
    with pytest.raises(brc.ModelError, match="'nothing looks ahead'"):
        brc.check_model(LaggedRegression())


def test_latents_equal_a_plain_loop_and_join_back_to_shuffled_rows():
    table, actions = ragged_table(0, rewards="binary")
    shuffled = table.sample(frac=1, random_state=0).sort_values(
        "block", kind="stable", ignore_index=True
    )
    params = {"beta": 2, "learning_rate": 0.3, "tau": 0}
    found = brc.latents(DeltaRule(), brc.read_trials(shuffled, actions=actions), params)
    joined = shuffled.join(found.drop(columns=["subject", "block", "trial"]))
    for _, block in joined.sort_values("trial").groupby(["subject", "block"]):
        value, marginal = np.zeros((4, len(actions))), np.ones(len(actions)) / len(actions)
        for row in block.to_dict("records"):
            if pd.isna(row["action"]):
                assert np.isnan(row["probability"])
                continue
            s, a = row["state"], actions.index(row["action"])
            policy = special.softmax(2 * value[s])
            cost = np.log(policy[a] * marginal.sum() / marginal[a])
            expected = value[s, a], row["reward"] - value[s, a], policy[a], cost, *value[s]
            names = "value", "prediction_error", "probability", "policy_cost"
            names += tuple(f"value[{action}]" for action in actions)
            np.testing.assert_allclose([row[name] for name in names], expected, atol=1e-12)
            value[s, a] += 0.3 * expected[1]
            marginal += policy


def test_latents_carry_the_posteriors_uncertainty(agents):
    trials = agents(1)
    result = brc.fit(DeltaRule(), trials)
    found = brc.latents(DeltaRule(), trials, result, draws=4000)
    # After one reward from a start at zero, a value is the learning rate itself.
    once = found[found.value > 0].iloc[0]
    rate = result["posterior"]["learning_rate"]
    expected = rate.mean(), rate.std(), *rate.quantile([0.05, 0.95])
    np.testing.assert_allclose(
        once[["value", "value_sd", "value_lower", "value_upper"]].astype(float), expected
    )
    own = brc.latents(ActorCritic(), trials, brc.fit(ActorCritic(), trials, method="map"))
    np.testing.assert_allclose(own.policy_cost, np.log(own.probability / own.marginal), atol=1e-12)


def test_the_command_line_loads_a_users_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from bayesrc.models import DeltaRule\n\n\n"
        "class Doubled(DeltaRule):\n    def logits(self):\n        return 2 * super().logits()\n"
    )
    model = "--definitions mine.py --model 'Lapse(Doubled(tau=0) + ChoiceKernel)'"
    assert main(shlex.split(f"fit example --out out --method map --latents {model}")) == 0
    table = pd.read_csv("out/latents.csv")
    assert len(table) == 5400
    loglik = np.log(table.probability).groupby(table.subject).sum()
    np.testing.assert_allclose(loglik, pd.read_csv("out/subjects.csv").loglik)
    (tmp_path / "mine.py").write_text("x = 1\ny = undefined\n")
    assert main(shlex.split(f"fit example --out again {model}")) == 2
    assert "mine.py, line 2: NameError" in capsys.readouterr().err


def test_assignments_take_effect_in_order(choices):
    class Normalised(Model):
        rate = Unit(0, 1)
        value, mean = Memory(initial=0.5), Memory(per=())
        spread = Memory(per=("action",), updates="every action")
        best, sign = Latent(), Latent()

        def learn(self, trial):
            self.mean += self.rate * (self.value - self.mean)
            self.value += self.rate * (trial.reward - self.value)
            self.value /= total(self.value)
            self.best, self.sign = largest(self.value), (trial.reward > 0) - (trial.reward < 0)
            self.spread = self.value - self.mean + (~trial.chosen & (trial.reward > 0))

        def logits(self):
            return self.spread

    actions, rewards = [0, 1, 1, 0, 1], [1, 0, 2, -1, 1]
    trials, params = choices(["AB"[a] for a in actions], rewards), {"rate": 0.3}
    found, expected = brc.latents(Normalised(), trials, params), 0
    value, mean, spread = np.full(2, 0.5), 0, np.zeros(2)
    for t, (a, reward) in enumerate(zip(actions, rewards, strict=True)):
        expected += special.log_softmax(spread)[a]
        mean += 0.3 * (value[a] - mean)
        value[a] += 0.3 * (reward - value[a])
        value[a] /= value.sum()
        spread = value - mean + (np.arange(2) != a) * (reward > 0)
        assert (found.best[t], found.sign[t]) == pytest.approx((value.max(), np.sign(reward)))
    assert brc.loglik(Normalised(), trials, params) == pytest.approx(expected, abs=1e-12)
    assert "passes" in brc.check_model(Normalised())


def test_columns_by_action_cannot_restate_the_outcome_unless_shown():
    table = bandit().assign(took_L=lambda t: t.action == "L", took_R=lambda t: t.action == "R")
    trials = brc.read_trials(table)
    for name, outcome in ("took_{action}", "choice"), ("paid_{action}", "reward"):
        with pytest.raises(brc.ModelError, match=f"recodes that trial's {outcome}"):
            brc.check_model(variant(cue=Column(name)), trials)
    assert "passes" in brc.check_model(variant(cue=Column("paid_{action}", shown=True)), trials)
    untied = brc.read_trials(table.assign(reward=np.random.default_rng(0).normal(size=120)))
    assert "no use of spare" in brc.check_model(
        variant(cue=Column("stake"), spare=Real(0, 1)), untied
    )


def test_blank_feedback_is_never_learnt_as_zero():
    class Eager(Model):
        paid, value = Feedback("paid_{action}"), Memory(initial=5, updates="every action")

        def learn(self, trial):
            self.value += (self.paid - self.value) / 2

        def logits(self):
            return self.value

    class Careful(Eager):
        def learn(self, trial):
            self.value += where(trial.offered, self.paid - self.value, 0) / 2

    columns = {"available": ["L", "L|R"], "paid_L": [1, 1], "paid_R": [np.nan, 2]}
    trials = brc.read_trials(pd.DataFrame({"action": ["L", "R"], "reward": [1, 2], **columns}))
    with pytest.raises(brc.InputError, match=r"trial\.offered"):
        brc.loglik(Eager(), trials, {})
    assert brc.loglik(Careful(), trials, {}) == pytest.approx(np.log(special.expit(5 - 3)))


def test_a_memory_starts_from_its_own_state_beside_one_that_forgets():
    class Primed(Model):
        known = ExpectedReward()
        probability = Memory(initial=known)

        def logits(self):
            return self.probability

    table = pd.DataFrame({"state": [0, 1], "action": [1, 2], "reward": [1, 0]})
    trials = brc.read_trials(table, reward_table={0: [0.9, 0.1], 1: [0.2, 0.8]})
    found = brc.latents(
        Forgetting(beta=0, learning_rate=0.5, forgetting_rate=0.5, tau=0) + Primed(), trials, {}
    )
    assert found.probability_latent.tolist() == [0.9, 0.8]
    np.testing.assert_allclose(found.probability, special.expit([0.8, 0.6]))
