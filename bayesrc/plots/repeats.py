"""People's repeat modulation."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesrc.plots.estimates import CI_PROB, EVERYONE, Estimates, by_level, dataset_of, groups_of
from bayesrc.plots.style import Keys, axes_or_new, key, legend_below, series_style


def plot_repeats(result: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """How often subjects choose an arm again at once, by what it first paid.

    `result` is `repeat_modulation` of trials, or the result of `analyze` for a planner, whose
    groups are shown apart. The band is the 90% interval of the mean over subjects.
    """
    repeats = dataset_of(result, "repeat_modulation", "opportunities", "repeat_modulation")
    first = repeats.repeat_probability.sel(observations=1, drop=True)
    dims, levels, rates = by_level(
        first if first.ndim > 1 else first.expand_dims("subject"), "subject"
    )
    estimates = Estimates(dims, levels, rates, rates * np.nan, rates * np.nan)
    column, groups = groups_of(result)
    ax, outcomes = axes_or_new(ax), repeats.outcome.to_numpy()
    keys: Keys = {}
    for index, (group, members) in enumerate((groups or EVERYONE).items()):
        means = np.array([estimates.mean(at, members) for at in range(len(outcomes))])
        (centre, lower, upper), style = means.T.clip(0, 1), series_style(index)
        ax.fill_between(outcomes, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
        ax.plot(outcomes, centre, markersize=4, linewidth=1.2, **style)
        if groups:
            keys[f"{column} = {group}"] = key(**style)
    if rates.shape[1] > 1:
        keys[f"{CI_PROB:.0%} interval of the mean"] = Patch(color="0.2", alpha=0.2, linewidth=0)
        legend_below(ax, keys)
    ax.set(xlabel="The arm's first reward", ylabel="Share chosen again at once", ylim=(-0.03, 1.03))
    return ax
