"""Recovery, confusion, calibration, sensitivity and power."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesrc.errors import InputError, listing
from bayesrc.plots.style import (
    COLOURS,
    DASHES,
    GREY,
    Keys,
    axes_or_new,
    key,
    label_rows,
    legend_below,
    logarithmic,
    series_style,
)
from bayesrc.results import part_of

type Result = xr.Dataset | xr.DataTree
type Panels = Axes | Sequence[Axes] | np.ndarray | Figure

_PANEL_INCHES, _MOST_COLUMNS = 3.3, 4
_UNITS = {"": "", "reward": " (reward)", "per reward": " (per unit of reward)"}


def plot_recovery(recovery: Result, ax: Panels | None = None, parameter: str | None = None) -> Any:
    """Each replicate's estimate and interval against its truth, in a panel for each parameter.

    Returns an array of axes or, if one `parameter` is named, its axes alone. `ax` takes the same,
    or an empty figure to fill.
    """
    found = _dataset(recovery, "parameter_recovery", "leakage", "recover_parameters")
    return _in_panels(found.isel(replicate=found.included), "parameter", parameter, ax, _recovery)


def _recovery(ax: Axes, own: xr.Dataset) -> Keys:
    truth, estimate, lower, upper = (
        own[n].to_numpy() for n in ("truth", "estimate", "lower", "upper")
    )
    missed, percent = (truth < lower) | (truth > upper), f"{own.attrs['ci_prob']:.0%}"
    keys: Keys = {}
    for which, colour, marker, label in (
        (~missed, COLOURS[0], "o", "Estimate"),
        (missed, COLOURS[1], "x", f"Its {percent} interval misses"),
    ):
        ax.vlines(truth[which], lower[which], upper[which], colour, linewidth=0.6, alpha=0.3)
        ax.plot(truth[which], estimate[which], marker, color=colour, markersize=3.5, alpha=0.8)
        keys[label] = key(color=colour, marker=marker)

    # The limits follow the points, since one wide interval would squash them.
    points = np.append(truth, estimate)[np.isfinite(np.tile(truth + estimate, 2))]
    if len(points) and np.ptp(points) > 0:
        low, high = points.min(), points.max()
        if own.positive and low > 0 and high > 10 * low:
            logarithmic(ax, high / low, "x")
            logarithmic(ax, high / low, "y")
            limits = low / 1.3, high * 1.3
        else:
            limits = low - 0.07 * (high - low), high + 0.07 * (high - low)
        ax.plot(limits, limits, color=GREY, linewidth=1, zorder=1)
        ax.set(xlim=limits, ylim=limits)
    unit = _UNITS[own.unit.item()]
    measures = {"r = {:.2f}": own.correlation.item(), "coverage {:.0%}": own.coverage.item()}
    known = ", ".join(text.format(value) for text, value in measures.items() if np.isfinite(value))
    ax.set_title(f"{own.parameter.item()}\n{known}", fontsize="medium")
    ax.set(xlabel=f"Truth{unit}", ylabel=f"Estimate{unit}")
    return keys


def plot_calibration(
    calibration: Result, ax: Panels | None = None, quantity: str | None = None
) -> Any:
    """The ECDF of the ranks less the uniform one, within its simultaneous band.

    A hump means that estimates are too high, a dip that they are too low, and a hump and then a dip
    that intervals are too narrow. The axes are as for `plot_recovery`.
    """
    found = _dataset(calibration, "calibration", "ecdf", "calibrate")
    return _in_panels(found, "quantity", quantity, ax, _calibration)


def _calibration(ax: Axes, own: xr.Dataset) -> Keys:
    fraction = np.concatenate([[0], own.fraction, [1]])
    ecdf, lower, upper = (np.pad(own[n] - own.fraction, 1) for n in ("ecdf", "lower", "upper"))
    ax.fill_between(fraction, lower, upper, color="0.87", linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(fraction, ecdf, color=COLOURS[0 if own.passed else 1], linewidth=1.4)
    verdict = f"{'passed' if own.passed else 'failed'}, adjusted p = {own.adjusted_p_value:.2g}"
    ax.set_title(f"{own.quantity.item()}\n{verdict}", fontsize="medium")
    ax.set(xlabel="Rank of the truth (share of draws)", ylabel="ECDF less uniform", xlim=(0, 1))
    return {f"Family-wise {100 * (1 - own.attrs['level']):g}% band": Patch(color="0.87")}


def plot_confusion(recovery: Result, ax: Axes | Figure | None = None) -> Axes:
    """For each true model, the share of its subjects that each fitted model wins."""
    found = _dataset(recovery, "model_recovery", "confusion", "recover_models")
    side = max(4.4, 2 + 0.55 * found.sizes["model"])
    ax = _one_panel(ax, side + 1.4, side)
    shares = found.confusion.transpose("true_model", "model").to_numpy()
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{share:.2f}" if np.isfinite(share) else "-", "w" if share > 0.55 else "k"
        ax.text(column, row, text, color=colour, ha="center", va="center")
    names = [str(name) for name in found.model.to_numpy()]
    label_rows(ax, names, "Simulated by")
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(names)) > 36 else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, **slant)
    ax.tick_params(length=0)
    ax.spines["bottom"].set_visible(False)
    ax.set_xlabel(f"Best by {'BIC' if found.attrs['method'] == 'bic' else 'evidence'}")
    ax.figure.colorbar(image, ax=ax, label="Share of simulated subjects", shrink=0.8)
    return ax


def plot_sensitivity(sensitivity: Result, ax: Axes | Figure | None = None) -> Axes:
    """Each parameter's sensitivity to the prior and to the likelihood, with a point a subject."""
    found = _dataset(sensitivity, "sensitivity", "prior_sensitivity", "prior_sensitivity")
    rows = np.arange(found.sizes["parameter"])
    ax = _one_panel(ax, 7, 1.8 + 0.45 * len(rows))
    count = found.sizes.get("subject", 1)
    keys: Keys = {}
    scatter = np.linspace(-0.1, 0.1, count) if count > 1 else np.zeros(1)
    for index, (name, offset) in enumerate({"prior": -0.17, "likelihood": 0.17}.items()):
        values = found[f"{name}_sensitivity"].transpose("parameter", ...).to_numpy()
        height, style = rows[:, None] + offset * (count > 1) + scatter, series_style(1 - index)
        size, alpha = (36, 1.0) if count == 1 else (14, 0.6) if count < 200 else (5, 0.3)
        ax.scatter(values.ravel(), height.ravel(), size, alpha=alpha, linewidths=0, **style)
        keys[f"To the {name}"] = key(**style)
    ax.axvline(found.attrs["threshold"], color=GREY, linestyle="--", linewidth=1)
    keys["Threshold"] = key(linestyle="--")
    # The space lets a long name wrap before its level.
    label_rows(ax, [name.replace("[", " [", 1) for name in found.parameter.to_numpy()])
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    ax.set_xlabel("Sensitivity (distance moved per doubling of the power)")
    legend_below(ax, keys)
    return ax


def plot_power(power: Result, ax: Panels | None = None, parameter: str | None = None) -> Any:
    """Power against the size of each group, with a line for each number of trials.

    There is a panel for each parameter that differs. The axes are as for `plot_recovery`.
    """
    found = _dataset(power, "power", "power_lower", "power")
    if parameter is None and (found.difference != 0).any():
        found = found.isel(parameter=found.difference != 0)
    return _in_panels(found, "parameter", parameter, ax, _power)


def _power(ax: Axes, own: xr.Dataset) -> Keys:
    sizes, lengths = own.subjects.to_numpy(), own.trials.to_numpy()
    keys: Keys = {}
    # Side by side, so that intervals do not hide each other.
    step = 0.02 * (np.ptp(sizes) or sizes[0])
    for index, (length, dashes) in enumerate(zip(lengths, cycle(DASHES))):
        line, style = own.sel(trials=length), series_style(index)
        style["linestyle"] = dashes
        x = sizes + step * (index - (len(lengths) - 1) / 2)
        ax.vlines(x, line.power_lower, line.power_upper, style["color"], linewidth=1, alpha=0.5)
        ax.plot(x, line.power, markersize=5, **style)
        keys[f"{length:,} trials"] = key(**style)
    differs = bool(own.difference != 0)
    ax.axhline(0.8 if differs else 1 - own.attrs["ci_prob"], color=GREY, linewidth=0.6, zorder=0)
    size = f"differs by {own.difference.item():g} ({abs(own.effect_size.item()):.2f} SD)"
    ax.set_title(f"{own.scale.item()}\n{size if differs else 'does not differ'}", fontsize="medium")
    ax.set_xticks(sizes)
    ax.set(xlabel="Subjects in each group", ylim=(-0.02, 1.02))
    ax.set_ylabel(f"{'Power' if differs else 'False alarms'} (share of studies)")
    return keys


def _dataset(result: Result, part: str, mark: str, function: str) -> xr.Dataset:
    found = part_of(result, part)
    found = found.to_dataset() if isinstance(found, xr.DataTree) else found
    if not isinstance(found, xr.Dataset) or mark not in found:
        raise InputError(f"Expected the result of {function}.")
    return found


def _sized(figure: Figure | None, width: float, height: float) -> Figure:
    """The given figure or a new one, with this size in inches."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    figure.set_size_inches(width, height)
    return figure


def _one_panel(ax: Axes | Figure | None, width: float, height: float) -> Axes:
    return axes_or_new(ax if isinstance(ax, Axes) else _sized(ax, width, height).add_subplot())


def _grid(figure: Figure | None, count: int) -> list[Axes]:
    rows = -(-count // _MOST_COLUMNS)
    columns = -(-count // rows)
    figure = _sized(figure, _PANEL_INCHES * columns + 0.6, _PANEL_INCHES * rows + 0.6)
    return [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _in_panels(
    found: xr.Dataset,
    dimension: str,
    only: str | None,
    ax: Panels | None,
    draw: Callable[[Axes, xr.Dataset], Keys],
) -> Any:
    """Draw each label of the dimension on axes of its own, with one legend."""
    labels = found[dimension].to_numpy().tolist()
    if only is not None and only not in labels:
        raise InputError(
            f"There is no {dimension} {only!r}. There are: {listing(labels, most=30)}."
        )
    labels = labels if only is None else [only]
    axes = np.array(_grid(ax, len(labels)) if isinstance(ax, Figure | None) else ax, object).ravel()
    if len(axes) != len(labels):
        raise InputError(
            f"Give axes for each of {listing(labels)}, or name one with the {dimension} option."
        )
    for panel, label in zip(axes, labels, strict=True):
        keys = draw(axes_or_new(panel), found.sel({dimension: label}))
        panel.title.set_parse_math(False)
    legend_below(axes[-1], keys)
    return axes if only is None else axes[0]
