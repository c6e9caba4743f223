"""What goes into each file of results: a table or an image."""

import io
from typing import Any

import pandas as pd
import xarray as xr

from bayesrc.results import part_of
from bayesrc.workflow import output, tables
from bayesrc.workflow.plan_text import plan_table


def contents(results: xr.DataTree, file: str) -> Any:
    """None if the results have nothing for this file."""
    pooled = part_of(results, "hierarchy")
    match file:
        case output.SUBJECTS:
            return tables.subjects(results)
        case output.PLAN_TABLE:
            return plan_table(results["plan"].to_dataset()).reset_index()
        case output.LATENTS:
            found = results["latents"].to_dataset().estimate
            keys = pd.DataFrame(
                {name: found[name] for name in ("row", "subject", "block", "trial")}
            )
            return keys.join(found.to_pandas(), on="row")
        case output.GROUP_VALUES:
            return _with_tradeoff(tables.group_values(pooled), results, "group_{}")
        case output.CONTRASTS:
            return (
                _with_tradeoff(tables.contrasts(pooled), results, "{}_difference")
                if "contrasts" in pooled.children
                else None
            )
    if (figure := _figure(results, file)) is None or isinstance(figure, bytes):
        return figure
    # Drawn now, since a figure that failed as it was saved would take the results with it.
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=150)
    return drawn.getvalue()


def _with_tradeoff(table: pd.DataFrame, results: xr.DataTree, pattern: str) -> pd.DataFrame:
    if "tradeoff" in results.children:
        rows = tables.tradeoff_by_group(results["tradeoff"].to_dataset(), pattern)
        table = pd.concat(
            [table, rows.reindex(columns=table.columns).rename_axis(table.index.name)]
        )
    return table.reset_index()


def _figure(results: xr.DataTree, file: str) -> Any:
    from matplotlib.figure import Figure

    from bayesrc.plots.checks import plot_check
    from bayesrc.plots.images import bare_axes, house_style, image
    from bayesrc.plots.planning import plot_plan
    from bayesrc.plots.sampler import plot_sampler
    from bayesrc.plots.tradeoff import plot_tradeoff

    name = file.removesuffix(".png")
    if file in output.SAMPLER_PLOTS:
        return plot_sampler(results, name) if "sample_stats" in results.children else None
    if file == output.FRONTIER:
        with house_style():
            ax: Any = plot_tradeoff(results, bare_axes(4.6, 3))
            return image(ax.figure, file)
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    if file == output.PLAN_PLOT:
        plot_plan(results["plan"].to_dataset(), figure)
    elif name not in results.children:
        return None
    else:
        plot_check(results.children[name], figure)
    return figure
