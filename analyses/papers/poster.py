"""The claims of Lieder, Goodman and Huys about exploration, effort and repeat modulation."""

import numpy as np
import xarray as xr

import bayesrc as brc
from bayesrc.planning import BeliefBandit, MetaMDP, SparseSampling

from .page import Page, against_alpha, number
from .run import Run

ALPHAS, SHOWN_ALPHAS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10), (0.01, 0.1, 1, 10)
COSTS = 0.03, 0.1, 0.3
VARIANTS = {"mean_reward": "Sampled, mean reward", "literal": "Sampled, literal"}
# Two tied actions with prior precision 1: the precision and the cost of a simulation.
COUNTEREXAMPLES = {"upper": (4, 0.1), "lower": (1, 0.01)}


def game(run: Run) -> BeliefBandit:
    """The poster's task, or a small one like it."""
    return BeliefBandit(3, range(0, 10, 3), 4) if run.reduced else BeliefBandit()


def write(run: Run, page: Page) -> None:
    """The figure, its values, and whether each claim holds."""
    found = run.result("poster", compute, game(run), 200 if run.reduced else 2000)
    _plot(page, found)
    page.table("poster", _values(found.sel(alpha=list(SHOWN_ALPHAS))))
    rows = {
        claim: {"Holds": "Yes" if holds else "No", "Evidence": evidence}
        for claim, (holds, evidence) in claims(found).items()
    }
    page.table("claims", rows, "Claim")


def compute(bandit: BeliefBandit, games: int) -> xr.Dataset:
    """`brc.plan`, with the value of exploration after a first reward just above the mean."""
    task = {"n_arms": bandit.n_arms, "rewards": bandit.rewards, "horizon": bandit.horizon}
    found = brc.plan(ALPHAS, COSTS, games=games, **task).squeeze("beta", drop=True)
    first = bandit.rewards[len(bandit.rewards) // 2]
    found["exact"] = found.exploration_value.sel(outcome=first, drop=True)
    for variant in VARIANTS:
        sampling = SparseSampling(variant=variant)
        runs = [bandit.exploration(alpha, [[first]], sampling=sampling) for alpha in ALPHAS]
        values = xr.concat(runs, "alpha").exploration_value
        found[variant] = values.mean("run")
        found[f"{variant}_se"] = values.std("run", ddof=1) / np.sqrt(sampling.runs)
    for name, options in {"noiseless": {"beta": np.inf}, "myopic": {"beta": 1, "depth": 1}}.items():
        repeats = [bandit.expected_repeats(alpha, **options) for alpha in ALPHAS]
        found[name] = xr.concat(repeats, "alpha").repeat_modulation
    return found


def claims(found: xr.Dataset) -> dict[str, tuple[bool, str]]:
    """Whether each holds, and on what evidence. Ranges run from the lowest α to the highest."""
    effort = found.two_arm_effort
    cheap, by_cost = effort.sel(cost=COSTS[0]), effort.sel(alpha=0.1)
    planned = found.softmax_repeat_modulation
    verdicts = {
        "Control makes exploration valuable": _falls(found.exact),
        "Sampling with k = 2 shows this, with the mean reward at each node": _falls(
            found.mean_reward, found.mean_reward_se
        ),
        "Sampling with k = 2 shows this, with sampled rewards as in its Eq. 1": _falls(
            found.literal, found.literal_se
        ),
        "Costlier computation means less planning": (
            bool((effort.diff("cost") <= 0).all()),
            f"Optimal effort at α = 0.1 is {_ends(by_cost)} for c = {COSTS[0]} → {COSTS[-1]}",
        ),
        "With little enough control, planning is irrational": (
            bool((effort.isel(alpha=-1) == 0).all()),
            f"Optimal effort at α = {ALPHAS[-1]} and c = {COSTS[0]} is {number(cheap[-1])}",
        ),
        "Less control always means less planning": (
            bool((effort.diff("alpha") <= 0).all()),
            f"Optimal effort at c = {COSTS[0]} is {number(cheap[0])} at α = {ALPHAS[0]}, and peaks "
            f"at {number(cheap.max())} at α = {cheap.idxmax().item():g}",
        ),
    }
    for side, (precision, cost) in COUNTEREXAMPLES.items():
        meta = MetaMDP([0, 0], 1, precision, cost)
        bound, mean = meta.bounds_as_printed()[side].item(), meta.evaluate("optimal").effort.item()
        verdicts[f"The printed {side} bound on effort"] = (
            mean <= bound if side == "upper" else mean >= bound,
            f"For two tied actions with τ = 1, λ = {precision} and c = {cost} it is "
            f"{number(bound)}, and the optimal policy averages {number(mean)}",
        )
    costlier, evidence = _falls(found.repeat_modulation.sel(alpha=0.1))
    return verdicts | {
        "High α lowers repeat modulation, if choices are noisy": _falls(planned),
        "High α lowers repeat modulation, without noise": _falls(found.noiseless),
        "High α lowers repeat modulation, with noise and no planning": _falls(found.myopic),
        "Costlier computation lowers repeat modulation too": (
            costlier,
            f"The agent's at α = 0.1 is {evidence} for c = {COSTS[0]} → {COSTS[-1]}",
        ),
    }


def _falls(values: xr.DataArray, errors: xr.DataArray | None = None) -> tuple[bool, str]:
    """Whether the last value is below the first, by two standard errors if it is an estimate."""
    margin = 0 if errors is None else 2 * np.hypot(*errors.to_numpy()[[0, -1]])
    return bool(values[0] - values[-1] > margin), _ends(values, errors)


def _ends(values: xr.DataArray, errors: xr.DataArray | None = None) -> str:
    texts = _texts(values, errors)
    return f"{texts[0]} → {texts[-1]}"


def _texts(values: xr.DataArray, errors: xr.DataArray | None = None) -> list[str]:
    if errors is None:
        return [number(value) for value in values]
    return [f"{number(value)} ± {number(e)}" for value, e in zip(values, errors, strict=True)]


def _values(found: xr.Dataset) -> dict[str, dict[str, str]]:
    cheap, cost = found.sel(cost=COSTS[0]), f"c = {COSTS[0]}"
    rows = {
        "Value of exploration, exact": _texts(found.exact),
        **{label: _texts(found[name], found[f"{name}_se"]) for name, label in VARIANTS.items()},
        f"Optimal effort, two arms, {cost}": _texts(cheap.two_arm_effort),
        f"Agent's effort per game, {cost}": _texts(cheap.effort, cheap.effort_se),
        "Repeat modulation, softmax planner, β = 1": _texts(found.softmax_repeat_modulation),
        f"Repeat modulation, agent, {cost}": _texts(cheap.repeat_modulation),
    }
    columns = [f"α = {alpha:g}" for alpha in found.alpha.to_numpy()]
    return {name: dict(zip(columns, cells, strict=True)) for name, cells in rows.items()}


def _plot(page: Page, found: xr.Dataset) -> None:
    with page.figure("poster", 1, 3, sharex=True) as axes:
        exploration, effort, repeats = axes[0]
        exploration.plot(ALPHAS, found.exact, "o-", label="Exact")
        for (name, label), style in zip(VARIANTS.items(), ("s--", "^:"), strict=True):
            exploration.errorbar(ALPHAS, found[name], found[f"{name}_se"], fmt=style, label=label)
        exploration.set(title="Value of exploration", ylabel="Q of a new arm − Q of the first")
        exploration.set_ylim(top=1.5 * exploration.get_ylim()[1])
        for cost, style in zip(COSTS, ("o-", "s--", "^:"), strict=True):
            effort.plot(ALPHAS, found.two_arm_effort.sel(cost=cost), style, label=f"c = {cost}")
        effort.set(title="Optimal effort, two untried arms", ylabel="Simulations")
        repeats.plot(ALPHAS, found.softmax_repeat_modulation, "o-", label="Planner, β = 1")
        repeats.plot(ALPHAS, found.myopic, "s--", label="Myopic, β = 1")
        repeats.plot(ALPHAS, found.noiseless, "^:", label="Planner, no noise")
        repeats.set(title="Repeat modulation", ylabel="Repeats after high − low rewards")
        for ax in axes[0]:
            against_alpha(ax)
