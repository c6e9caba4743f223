"""What goes into each file of results: a table or a figure."""

from typing import Any

import xarray as xr

from bayesrc.workflow import output, tables


def contents(results: xr.DataTree, file: str) -> Any:
    """None if the results have nothing for this file."""
    pooled = results.children.get("hierarchy", results)
    match file:
        case output.SUBJECTS:
            return tables.subjects(results)
        case output.GROUP_VALUES:
            return tables.group_values(pooled).reset_index()
        case output.CONTRASTS:
            return (
                tables.contrasts(pooled).reset_index() if "contrasts" in pooled.children else None
            )
    return _figure(results, file)


def _figure(results: xr.DataTree, file: str) -> Any:
    from matplotlib.figure import Figure

    from bayesrc.plots.checks import plot_check
    from bayesrc.plots.sampler import plot_sampler
    from bayesrc.plots.tradeoff import plot_tradeoff

    name = file.removesuffix(".png")
    if file in output.SAMPLER_PLOTS:
        return plot_sampler(results, name) if "sample_stats" in results.children else None
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    if file == output.FRONTIER:
        plot_tradeoff(results["tradeoff"].to_dataset(), figure.add_subplot())
    else:
        plot_check(results.children[name], figure)
    return figure
