"""Every model against a plain loop that shares no code with the engine."""

import ast
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import ragged_table

import bayesrc as brc
from bayesrc import models
from bayesrc.engine import compiler
from bayesrc.engine.binding import bind
from bayesrc.engine.vector_math import any_exp, any_log
from bayesrc.inference.density import Target, prepare
from bayesrc.modeling import Model, PastChoices, Real
from bayesrc.models import (
    RLWM,
    ActorCritic,
    CapacityLimitedActorCritic,
    ChoiceKernel,
    DeltaRule,
    Forgetting,
    Lapse,
    Perseveration,
    RandomChoice,
    TracePerseveration,
    TwoRates,
    WinStayLoseShift,
)


def normalised(logits):
    top = max(logits.values())
    odds = {action: np.exp(logit - top) for action, logit in logits.items()}
    return {action: value / sum(odds.values()) for action, value in odds.items()}


class Loop:
    """One block's agent: `policy(state, offered)`, then `learn(state, action, reward, offered)`."""

    def __init__(self, p, actions, states, span):
        self.p, self.actions, self.states, self.span = p, actions, states, span
        self.q = defaultdict(lambda: p["initial_value"])
        self.w = defaultdict(lambda: p["initial_value"])
        self.theta, self.v, self.last = defaultdict(float), defaultdict(float), {}
        self.marginal = dict.fromkeys(actions, 1 / len(actions))
        self.beta, self.running = p.get("beta"), 0.0

    def policy(self, s, offered):
        return dict.fromkeys(offered, 1 / len(offered))

    def learn(self, s, a, r, offered):
        pass


class TwoRatesLoop(Loop):
    def policy(self, s, offered):
        return normalised({a: self.p["beta"] * self.q[s, a] for a in offered})

    def learn(self, s, a, r, offered):
        rate = self.p["gain_rate"] if r > self.q[s, a] else self.p["loss_rate"]
        self.q[s, a] += rate * (r - self.q[s, a])


class ForgettingLoop(TwoRatesLoop):
    def learn(self, s, a, r, offered):
        for cell in {*self.q} - {(s, a)}:
            self.q[cell] += self.p["forgetting_rate"] * (self.p["initial_value"] - self.q[cell])
        self.q[s, a] += self.p["learning_rate"] * (r - self.q[s, a])


class RLWMLoop(Loop):
    def policy(self, s, offered):
        slow = normalised({a: self.p["beta"] * self.q[s, a] for a in offered})
        fast = normalised({a: self.p["memory_beta"] * self.w[s, a] for a in offered})
        weight = self.p["rho"] * min(1, self.p["capacity"] / len(self.states))
        return {a: weight * fast[a] + (1 - weight) * slow[a] for a in offered}

    def learn(self, s, a, r, offered):
        self.q[s, a] += self.p["learning_rate"] * (r - self.q[s, a])
        self.w[s, a] = r
        for cell in self.w:
            self.w[cell] += self.p["decay"] * (self.p["initial_value"] - self.w[cell])


class ActorCriticLoop(Loop):
    def policy(self, s, offered):
        return normalised(
            {a: self.beta * self.theta[s, a] + np.log(self.marginal[a]) for a in offered}
        )

    def learn(self, s, a, r, offered):
        p, policy = self.p, self.policy(s, offered)
        cost = np.log(policy[a] / self.marginal[a])
        error = self.beta * (r - p["baseline"]) / self.span - cost - self.v[s]
        self.v[s] += p["critic_rate"] * error
        self.theta[s, a] += p["actor_rate"] * error * self.beta * (1 - policy[a])
        for b in self.actions:
            self.marginal[b] += p["marginal_rate"] * (policy.get(b, 0) - self.marginal[b])
        if "capacity" in p:
            self.running += 0.1 * (cost - self.running)
            self.beta = max(0, self.beta + p["beta_rate"] * (p["capacity"] - self.running))


class WinStayLoop(Loop):
    def policy(self, s, offered):
        action, won = self.last.get(s, (None, None))
        if action not in offered:
            return super().policy(s, offered)
        stay = self.p["win_stay"] if won else 1 - self.p["lose_shift"]
        return {a: stay if a == action else (1 - stay) / (len(offered) - 1) for a in offered}

    def learn(self, s, a, r, offered):
        self.last[s] = a, r > self.p["middle"]


def looped(loop, table, actions, p, reward_range):
    """With perseveration, a kernel and a lapse, each wherever `p` has its parameters."""
    total, p = 0.0, p | {"middle": np.mean(reward_range)}
    for _, block in table.groupby("block"):
        agent = loop(p, actions, set(block.state), np.ptp(reward_range))
        earlier, kernel, trace = [], defaultdict(float), defaultdict(float)
        for row in block.itertuples():
            counts = trace if "trace_rate" in p else {a: earlier[-5:].count(a) for a in actions}
            earlier.append(row.action)
            if pd.isna(row.action):
                continue
            s, offered = row.state, row.available.split("|")
            policy = normalised(
                {
                    a: np.log(own)
                    + p.get("tau", 0) * np.log(counts[a] + 1)
                    + p.get("kernel_weight", 0) * kernel[s, a]
                    for a, own in agent.policy(s, offered).items()
                }
            )
            lapse = p.get("lapse", 0)
            total += np.log((1 - lapse) * policy[row.action] + lapse / len(offered))
            agent.learn(s, row.action, row.reward, offered)
            for a in actions:
                kernel[s, a] += p.get("kernel_rate", 0) * ((a == row.action) - kernel[s, a])
                trace[a] = (1 - p.get("trace_rate", 0)) * trace[a] + (a == row.action)
    return total


RIVALS = [
    (RandomChoice(), Loop),
    (TwoRates(), TwoRatesLoop),
    (Forgetting(), ForgettingLoop),
    (RLWM(), RLWMLoop),
    (ActorCritic(), ActorCriticLoop),
    (CapacityLimitedActorCritic(), ActorCriticLoop),
    (WinStayLoseShift(), WinStayLoop),
    (Lapse(RLWM() + Perseveration()), RLWMLoop),
    (Lapse(ActorCritic() + ChoiceKernel() + TracePerseveration()), ActorCriticLoop),
    (WinStayLoseShift() + Perseveration(), WinStayLoop),
    (Lapse(TwoRates() + ChoiceKernel()), TwoRatesLoop),
]


@pytest.mark.parametrize(("seed", "rewards"), [(0, "continuous"), (1, "binary"), (5, "binary")])
@pytest.mark.parametrize(("model", "loop"), RIVALS, ids=[repr(model) for model, _ in RIVALS])
def test_loglik_equals_a_plain_loop(model, loop, seed, rewards):
    table, actions = ragged_table(seed, rewards=rewards, offers=seed < 5)
    trials = brc.read_trials(table, actions=actions)
    params = brc.sample_prior(model, trials, draws=1, seed=seed)["prior"].to_dataset()
    if loop is ActorCriticLoop:
        # Far above these, its updates run away.
        limits = {"beta": 1.5, "beta_rate": 0.01}
        params = params.map(lambda values: values.clip(max=limits.get(values.name, np.inf)))
    found = brc.loglik(model, trials, params)
    start = 1 / len(actions) if loop is RLWMLoop else 0
    for subject, rows in table.groupby("subject"):
        own = {name: value.sel(subject=subject).item() for name, value in params.items()}
        own = {"initial_value": start, "baseline": 0} | own
        expected = looped(loop, rows, actions, own, trials.task.reward_range)
        assert found.sel(subject=subject) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", models.__all__)
def test_every_model_keeps_the_contract(name):
    model = Lapse(ActorCritic() + Perseveration()) if name == "Lapse" else getattr(models, name)()
    assert "passes" in brc.check_model(model)


@pytest.mark.parametrize("path", Path(models.__file__).parent.glob("*.py"), ids=lambda p: p.name)
def test_models_use_only_the_public_api(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == 0:
            assert node.module in ("typing", "bayesrc", "bayesrc.modeling")
        if isinstance(node, ast.Attribute):
            assert node.attr == "__init__" or not node.attr.startswith("_")


@pytest.mark.parametrize(
    "model", [ActorCritic(), RLWM(), Forgetting(), WinStayLoseShift()], ids=repr
)
def test_the_unit_and_offset_of_graded_rewards_change_nothing(model):
    table, actions = ragged_table(2, n_subjects=1, trials=(40, 60))
    first, second = (
        brc.fit(model, brc.read_trials(rows, actions=actions), method="map")["diagnostics"][
            "loglik"
        ]
        for rows in (table, table.assign(reward=100 * table.reward + 5000))
    )
    assert first == pytest.approx(second.item(), abs=1e-3)


def test_the_generating_model_is_recovered(agents):
    design = agents(4, n_blocks=16)
    truths = {
        "rlwm": (
            RLWM(),
            {
                "beta": 4,
                "memory_beta": 20,
                "learning_rate": 0.1,
                "decay": 0.2,
                "rho": 0.9,
                "capacity": 3,
            },
        ),
        "critic": (
            ActorCritic(),
            {"beta": 2, "actor_rate": 0.2, "critic_rate": 0.3, "marginal_rate": 0.1},
        ),
        "stay": (WinStayLoseShift(), {"win_stay": 0.9, "lose_shift": 0.8}),
    }
    rivals = {name: model for name, (model, _) in truths.items()} | {"delta": DeltaRule()}
    for name, (model, params) in truths.items():
        compared = brc.compare(rivals, brc.simulate(model, design, params), tolerance=0.05)
        assert compared.log_evidence.sum("subject").idxmax() == name


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("index", [3, 4, 5, 8, 10], ids=lambda index: repr(RIVALS[index][0]))
def test_lanes_and_single_steps_give_the_same_likelihood_and_gradient(index, seed, monkeypatch):
    table, actions = ragged_table(
        seed, n_subjects=12, rewards=["continuous", "binary"][seed], offers=True
    )
    # Twelve people's blocks as one person's, so that some lanes take several.
    trials = brc.read_trials(
        table.assign(block=table.subject + table.block.astype(str), subject=0), actions=actions
    )
    found = []
    for most in 12, 0:
        monkeypatch.setattr(compiler, "MOST_ACTIONS", most)
        bound = bind(RIVALS[index][0], trials)
        assert (bound.program.lanes is not None) == bool(most)
        density = prepare(bound, Target.POSTERIOR)(0)
        x = np.random.default_rng(seed).uniform(-1, 0, (3, density.size))
        found.append(np.column_stack([density(x), density.gradient(x)]))
    assert np.isfinite(found).all()
    np.testing.assert_allclose(*found, rtol=1e-9, atol=1e-9)


def test_vector_functions_equal_numpys_over_all_numbers():
    special = [0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, -1, 1, 708.9, 710, -699.9]
    with np.errstate(all="ignore"):
        for x in [*special, *np.random.default_rng(0).normal(0, 100, 200)]:
            np.testing.assert_allclose(any_exp(float(x)), np.exp(x), rtol=1e-14, atol=1e-304)
            np.testing.assert_allclose(any_log(float(x)), np.log(x), rtol=1e-14)


def test_a_maximum_on_a_kink_is_found():
    class Peaked(Model):
        weight, last = Real(0, 1), PastChoices(1)

        def logits(self):
            return (1 - abs(self.weight - 0.3)) * self.last[0]

    trials = brc.read_trials(pd.DataFrame({"action": [0] * 30 + [1] * 30, "reward": 0}))
    result = brc.fit(Peaked(), trials, method="map")
    assert result["posterior"]["weight"] == pytest.approx(0.3, abs=1e-4)
    assert result["standard_error"]["weight"] > 0.02
