"""How τ depends on the way that P(a) is estimated, and on where values start."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

import bayesrc as brc
from bayesrc.modeling import Column, Memory, Model, Real, Setting, exp
from bayesrc.models import DeltaRule, TracePerseveration

from . import agents
from .blocks import with_action_columns
from .controls import NO_PERSEVERATION, PEOPLE
from .defaults import default_model, mode
from .page import COLOURS, Page, legend_above, number
from .run import Run

WINDOWS = 1, 2, 3, 5, 10, 20, 50, "all"
TRACE, TRACE_START, VALUE_START = "Trace", "Trace, start fitted", "5, initial Q fitted"
POSITION = "position_{action}"


def _start(model: Any) -> Any:
    """The fitted count that belongs to the action at hand."""
    starts = enumerate(model.log_start)
    return sum(exp(log) * (abs(model.position - at) < 0.5) for at, log in starts)


class TraceWithStart(TracePerseveration):
    """A trace whose counts start each block at a fitted value for each action."""

    n_actions = Setting(2)
    log_start, position = Real(0, 1.5, lags=n_actions), Column(POSITION)
    choice_count = Memory(per=("action",), updates="every action", initial=_start)


def variants(task: brc.Task) -> dict[str, Model]:
    """By label. τ's prior is wide, or it would pass for an effect where choices say little."""
    tau = pm.Normal.dist(0, 10)
    with_start = TraceWithStart(tau=tau, n_actions=len(task.actions))
    beta = brc.By(task.condition) if task.condition else None
    return {str(window): default_model(task, tau=tau, window=window) for window in WINDOWS} | {
        TRACE: default_model(task, perseveration=TracePerseveration(tau=tau)),
        TRACE_START: default_model(task, perseveration=with_start),
        VALUE_START: DeltaRule(beta=beta, tau=tau, initial_value=None),
    }


def taus(trials: brc.Trials) -> xr.Dataset:
    """`tau` by variant and subject."""
    positions = np.tile(np.arange(len(trials.task.actions)), (len(trials), 1))
    trials, models = with_action_columns(trials, POSITION, positions), variants(trials.task)
    found = xr.concat([mode(model, trials, restarts=3).tau for model in models.values()], "variant")
    return found.assign_coords(variant=list(models)).to_dataset()


def write(run: Run, page: Page) -> None:
    """Medians and quartiles of τ, for people and for agents who do not perseverate."""
    rows: dict[str, dict[str, str]] = {}
    with page.figure("smoothing", 1, len(run.studies), sharey=True) as axes:
        for ax, (study, trials) in zip(axes[0], run.studies.items(), strict=True):
            found = {
                PEOPLE: run.result(f"{study} smoothing", taus, trials),
                NO_PERSEVERATION: run.result(f"{study} control smoothing", _control_taus, trials),
            }
            for at, (who, result) in enumerate(found.items()):
                labels = result.variant.to_numpy()
                low, median, high = result.tau.quantile([0.25, 0.5, 0.75], "subject").to_numpy()
                for label, value in zip(labels, median, strict=True):
                    rows.setdefault(label, {})[f"{study}, {who}"] = number(value)
                place, spread = (
                    np.arange(len(labels)) + 0.3 * at - 0.15,
                    [median - low, high - median],
                )
                style = {"color": COLOURS[at], "label": who.replace(PEOPLE, "People")}
                ax.errorbar(median, place, xerr=spread, fmt="os"[at], **style)
            for tau in 0, 1:
                ax.axvline(tau, color="0.3", linestyle=":", zorder=0)
            ax.set(title=study, xlabel="τ, median and quartiles", xticks=[-0.5, 0, 0.5, 1])
        axes[0, 0].set_yticks(range(len(rows)), list(rows))
        axes[0, 0].set(ylabel="Earlier trials in P(a)", ylim=(len(rows) - 0.5, -0.5))
        legend_above(axes[0, 0])
    page.table("smoothing", rows, "Median τ, by earlier trials in P(a)")


def _control_taus(trials: brc.Trials) -> xr.Dataset:
    return taus(agents.without_perseveration(trials))
