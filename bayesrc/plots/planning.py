"""The result of `plan`, against α."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bayesrc.errors import InputError
from bayesrc.plots.style import COLOURS, DASHES, MARKERS, axes_or_new


def plot_plan(plan: xr.Dataset, figure: Figure | None = None) -> Figure:
    """All six plots of a `plan`, in one figure."""
    from matplotlib import pyplot

    _require_plan(plan)
    figure = figure or pyplot.figure(layout="constrained")
    figure.set_size_inches(14, 8)
    axes = figure.subplots(2, 3)
    plot_values(plan, axes[0, 0])
    plot_effort(plan, axes[0, 1], two_arms=True)
    plot_repeat_probability(plan, axes[0, 2])
    plot_exploration(plan, axes[1, 0])
    plot_effort(plan, axes[1, 1])
    plot_repeat_modulation(plan, axes[1, 2])
    return figure


def plot_values(plan: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The reward that the planner and the greedy player expect from a game."""
    ax = _start(plan, ax)
    ax.plot(plan.alpha, plan.value, label="Exact planner", **_style(0))
    ax.plot(plan.alpha, plan.greedy_value, label="Greedy", **_style(1))
    return _against_alpha(ax, "Value of a game", "Expected total reward")


def plot_exploration(plan: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The value of trying a second arm, by what the first paid."""
    ax = _start(plan, ax)
    ax.axhline(0, color="0.8", linewidth=0.8)
    _by_outcome(ax, plan.exploration_value)
    ax.set(title="Value of exploration, second choice", ylabel="Q of a new arm − Q of the first")
    return ax


def plot_effort(plan: xr.Dataset, ax: Axes | None = None, two_arms: bool = False) -> Axes:
    """The resource-rational agent's simulations per game, with two standard errors.

    With `two_arms`, the optimal number for one choice between two untried arms.
    """
    ax = _start(plan, ax)
    for index, cost in enumerate(plan.cost.to_numpy()):
        at = plan.isel(cost=index)
        effort, error = (at.two_arm_effort, None) if two_arms else (at.effort, 2 * at.effort_se)
        ax.errorbar(plan.alpha, effort, error, label=f"c = {cost:g}", **_style(index))
    if two_arms:
        return _against_alpha(ax, "Optimal effort, two untried arms", "Simulations for one choice")
    return _against_alpha(ax, "Effort of the resource-rational agent", "Simulations per game")


def plot_repeat_probability(plan: xr.Dataset, ax: Axes | None = None) -> Axes:
    """How often the softmax planner stays with a new arm, at the lowest β of the plan."""
    ax = _start(plan, ax)
    at = plan.isel(beta=0)
    _by_outcome(ax, at.softmax_repeat_probability)
    ax.set(title=f"Repeats of the softmax planner, β = {at.beta.item():g}", ylim=(-0.03, 1.03))
    ax.set_ylabel("Probability of choosing the arm again")
    return ax


def plot_repeat_modulation(plan: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Repeat modulation of the resource-rational agent and of the softmax planner."""
    ax = _start(plan, ax)
    for index, cost in enumerate(plan.cost.to_numpy()):
        modulation = plan.repeat_modulation.isel(cost=index)
        ax.plot(plan.alpha, modulation, label=f"Agent, c = {cost:g}", **_style(index))
    for index, beta in enumerate(plan.beta.to_numpy()):
        style: dict[str, Any] = _style(index) | {"color": "0.2", "markerfacecolor": "white"}
        modulation = plan.softmax_repeat_modulation.isel(beta=index)
        ax.plot(plan.alpha, modulation, label=f"Softmax, β = {beta:g}", **style)
    return _against_alpha(ax, "Repeat modulation", "Repeats after high − after low outcomes")


def _require_plan(plan: object) -> None:
    if not isinstance(plan, xr.Dataset) or not {"alpha", "cost", "beta"} <= set(plan.dims):
        raise InputError("Expected the result of plan, with its alpha, cost and beta dimensions.")


def _start(plan: xr.Dataset, ax: Axes | None) -> Axes:
    _require_plan(plan)
    return axes_or_new(ax)


def _style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        "markersize": 5,
    }


def _against_alpha(ax: Axes, title: str, ylabel: str) -> Axes:
    ax.set(title=title, xscale="log", xlabel="α (higher is less perceived control)", ylabel=ylabel)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.legend(frameon=False)
    return ax


def _by_outcome(ax: Axes, curves: xr.DataArray) -> None:
    """A line for each α, in ordered colours, of which the legend names at most eight."""
    n_curves = curves.sizes["alpha"]
    named = np.linspace(0, n_curves - 1, 8).round()
    for index, colour in enumerate(colormaps["viridis"](np.linspace(0, 0.9, n_curves))):
        curve = curves.isel(alpha=index)
        label = f"α = {curve.alpha.item():.3g}" if index in named else None
        ax.plot(curve.outcome, curve, color=colour, marker="o", markersize=3, label=label)
    ax.set_xlabel("The arm's first reward")
    ax.legend(frameon=False, ncols=2, fontsize="small")
