"""ArviZ's plots of a sampler's run, for as much of a result as fits on a page."""

import warnings
from typing import Any

import matplotlib
import numpy as np
import xarray as xr

from bayesrc.results import flattened

_MOST = {"trace": 24, "rank": 24, "forest": 60}


def plot_sampler(result: xr.DataTree, kind: str) -> Any:
    """The figure of ArviZ's "trace", "rank", "forest" or "energy" plot.

    It shows a hierarchy's group variables, or else the subjects whose ESS is lowest.
    """
    import arviz as az
    from matplotlib import pyplot

    posterior, stats = result["posterior"].to_dataset(), result["sample_stats"].to_dataset()
    if result.attrs.get("hierarchical"):
        parts = [posterior.drop_dims("subject")]
    else:
        order = np.argsort(result["diagnostics"].to_dataset().ess_bulk.to_numpy())
        parts = [posterior.isel(subject=[at]) for at in order[: max(_MOST.values())]]
    draws = {name: x for part in parts for name, x in flattened(part, ("chain", "draw")).items()}
    shown = [name for name, x in draws.items() if np.ptp(x) > 0][: _MOST.get(kind)]
    variables = {name.replace("/", "_"): (("chain", "draw"), draws[name]) for name in shown}
    diverging = stats.diverging.any([dim for dim in stats.diverging.dims if dim == "subject"])
    tree = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, posterior[["chain", "draw"]].coords),
            "sample_stats": stats[["energy"]].assign(diverging=diverging),
        }
    )
    options = {"combined": True} if kind == "forest" else {}
    # Users' labels are text, even with dollar signs in them.
    style: Any = {"text.parse_math": False, "figure.constrained_layout.use": True}
    with (
        matplotlib.rc_context(style),
        warnings.catch_warnings(action="ignore", category=FutureWarning),
    ):
        plotted = getattr(az, f"plot_{kind}")(tree, backend="matplotlib", **options)
    pyplot.close(figure := plotted.viz["figure"].item())
    return figure
