"""Our extension, which joins the papers: the frontier of a player who believes in little control.

At a game's second choice, the state is what the first arm paid, and the actions are to stay or to
try a new arm. Their values are planned under the Dirichlet belief, and Eq. 6 then compresses the
policy.
"""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps

import bayesrc as brc
from bayesrc.planning import BeliefBandit

from .page import Page, against_alpha, number
from .poster import SHOWN_ALPHAS, game
from .run import Run

ALPHAS = np.logspace(-2, 1, 25).round(6)
BETAS = 1, 3, 10


def write(run: Run, page: Page) -> None:
    """The frontier at some α, and the point on it that is worth its price."""
    bandit = game(run)
    values = run.result("extension", _values, bandit).value
    worth = xr.concat([worth_paying(table, BETAS) for table in values], values.alpha)
    curves = {alpha: frontier(values.sel(alpha=alpha)) for alpha in SHOWN_ALPHAS}

    rows: dict[str, dict[str, str]] = {}
    for alpha, curve in curves.items():
        at = worth.sel(alpha=alpha, beta=1)
        cells = {
            "Most that attending to the state gains": curve.gain[-1],
            "Complexity worth paying for at β = 1, nats": at.complexity,
            "Repeat modulation of that policy": at.repeat_modulation,
        }
        for name, value in cells.items():
            rows.setdefault(name, {})[f"α = {alpha:g}"] = number(value, 3)
    page.table("extension", rows)

    with page.figure("extension", 1, 3) as axes:
        frontiers, complexity, repeats = axes[0]
        colours = colormaps["viridis"](np.linspace(0, 0.85, len(curves)))
        for colour, (alpha, curve) in zip(colours, curves.items(), strict=True):
            at = worth.sel(alpha=alpha, beta=1)
            frontiers.plot(curve.complexity, curve.gain, color=colour, label=f"α = {alpha:g}")
            frontiers.plot(at.complexity, at.gain, "o", color=colour)
        frontiers.set(title="Believed frontier; dots at β = 1", xlabel="Policy complexity, nats")
        frontiers.set_ylabel("Gain over ignoring the state")
        frontiers.legend(fontsize="small")
        for beta, style in zip(BETAS, ("-", "--", ":"), strict=True):
            at = worth.sel(beta=beta)
            complexity.plot(ALPHAS, at.complexity, style, label=f"β = {beta}")
            repeats.plot(ALPHAS, at.repeat_modulation, style, label=f"β = {beta}")
        complexity.set(title="Complexity worth paying for", ylabel="Nats")
        repeats.set(title="Repeat modulation", ylabel="Repeats after high − low rewards")
        against_alpha(complexity)
        against_alpha(repeats)


def second_choice(bandit: BeliefBandit, alpha: float, depth: int | None = None) -> xr.DataArray:
    """Q by first reward and action, less that of staying. No policy depends on what is left out."""
    switch = bandit.exploration(alpha, depth=depth).exploration_value
    return xr.concat([0 * switch, switch], pd.Index(["stay", "switch"], name="action")).T


def frontier(values: xr.DataArray, beta: tuple[float, ...] | None = None) -> xr.Dataset:
    """`brc.frontier`, with the `gain` over the best policy that ignores the state."""
    # Under a symmetric Dirichlet, every first reward is as likely as another.
    p_state = np.full(len(values), 1 / len(values))
    curve = brc.frontier(p_state, values, beta)
    return curve.assign(gain=curve.reward - values.mean("outcome").max().item())


def worth_paying(values: xr.DataArray, beta: tuple[float, ...]) -> xr.Dataset:
    """Where a nat costs 1/β: the best policy's `complexity`, `gain` and `repeat_modulation`."""
    curve = frontier(values, beta)
    stay, half = curve.policy.sel(action="stay", drop=True), len(values) // 2
    modulation = stay[:, -half:].mean("state") - stay[:, :half].mean("state")
    return curve[["complexity", "gain"]].assign(repeat_modulation=modulation)


def _values(bandit: BeliefBandit) -> xr.Dataset:
    tables = [second_choice(bandit, alpha) for alpha in ALPHAS]
    return xr.concat(tables, pd.Index(ALPHAS, name="alpha")).to_dataset(name="value")
