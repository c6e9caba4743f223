"""A table and a plot for each part of a validation."""

from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from bayesrc.plots import validation as plots
from bayesrc.workflow import validation_text as text

_TABLES = {
    "parameter_recovery": text.recovery_table,
    "model_recovery": text.confusion_table,
    "calibration": text.calibration_table,
    "sensitivity": text.sensitivity_table,
    "power": text.power_table,
}


def validation_files(results: xr.DataTree) -> dict[str, Any]:
    """By the name of the file."""
    files: dict[str, Any] = {}
    for name, part in results.children.items():
        found = part.to_dataset()
        files |= {
            f"{name}.csv": _TABLES[name](found).reset_index(),
            f"{name}.png": _plot(name, found),
        }
    return files


def _plot(name: str, found: xr.Dataset) -> Figure:
    figure = Figure(layout="constrained")
    match name:
        case "parameter_recovery":
            plots.plot_recovery(found, plots.panel_grid(found.sizes["parameter"], figure))
        case "calibration":
            plots.plot_calibration(found, plots.panel_grid(found.sizes["quantity"], figure))
        case "power":
            count = int((found.difference != 0).sum()) or found.sizes["parameter"]
            plots.plot_power(found, plots.panel_grid(count, figure))
        case "model_recovery":
            side = max(4.8, 2 + 0.55 * found.sizes["model"])
            figure.set_size_inches(side + 1.2, side)
            plots.plot_confusion(found, figure.add_subplot())
        case _:
            figure.set_size_inches(7, 1.8 + 0.5 * found.sizes["parameter"])
            plots.plot_sensitivity(found, figure.add_subplot())
    return figure
