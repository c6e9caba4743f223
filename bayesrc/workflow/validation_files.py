"""A table and a plot for each part of a validation."""

from collections.abc import Callable
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from bayesrc.plots import validation as plots
from bayesrc.workflow import validation_text as text

_MAKERS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "parameter_recovery": (text.recovery_table, plots.plot_recovery),
    "model_recovery": (text.confusion_table, plots.plot_confusion),
    "calibration": (text.calibration_table, plots.plot_calibration),
    "sensitivity": (text.sensitivity_table, plots.plot_sensitivity),
    "power": (text.power_table, plots.plot_power),
}


def validation_files(results: xr.DataTree) -> dict[str, Any]:
    """By the name of the file."""
    files: dict[str, Any] = {}
    for name, part in results.children.items():
        (tabulate, plot), figure = _MAKERS[name], Figure(layout="constrained")
        plot(part, figure)
        files |= {f"{name}.csv": tabulate(part.to_dataset()).reset_index(), f"{name}.png": figure}
    return files
