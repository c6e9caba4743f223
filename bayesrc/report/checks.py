"""Whether the fitted model, playing the study again, behaves as the subjects did."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.checks.points import beyond_the_priors_pull, check_points, departures
from bayesrc.errors import counted
from bayesrc.plots.checks import plot_frontier_check, plot_learning_check, plot_repeat_check
from bayesrc.report.blocks import Block, Cell, Finding, Notes, Picture, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import cell, number
from bayesrc.workflow.check_text import check_notes

_RARE = 0.05


def findings(study: Study) -> Iterator[Finding]:
    for check in study.checks:
        if check.attrs["kind"] == "posterior" and "fit_verdict" not in check.attrs:
            yield _verdict(study, check)


def _verdict(study: Study, check: xr.DataTree) -> Finding:
    points, replicates = check_points(check)
    distances = departures(points, replicates)
    # Each measure counts once, or the many points of the learning curves would drown the others.
    totals = pd.DataFrame(distances).groupby(points.measure).mean().sum().to_numpy()
    further = int((totals[1:] >= totals[0]).sum())
    model = "M1" if "policy" in study.attrs else "the fitted model"
    outside = (
        f"When {model} plays the study again, the data lie outside the "
        f"{check.attrs['ci_prob']:.0%} interval of its {replicates.shape[1]:,} replicates at "
        f"{(points.gap > 0).sum():,} of {counted(len(points), 'point')}"
    )
    sample = f" {check.attrs['sample']}" if "sample" in check.attrs else ""
    if 1 / len(totals) > _RARE:
        claim = f"The predictive check has too few replicates to judge {model}."
        return Finding("undecided", claim, f"{outside}. A verdict takes {1 / _RARE - 1:.0f}.")
    if (further + 1) / len(totals) > _RARE or not (points.gap > 0).any():
        return Finding(
            "found",
            f"The predictive check finds no clear misfit of {model}.",
            f"{outside}. Over all measures, {further:,} of the replicates lie as far out as the "
            f"data. That does not show the model to be right.{sample}",
        )
    pooled = check.attrs.get("pooled", study.attrs.get("hierarchical"))
    clear = points.gap > 0 if pooled else beyond_the_priors_pull(points, replicates)
    if not clear.any():
        return Finding(
            "undecided",
            f"The predictive check finds only small gaps between {model} and the data.",
            f"{outside}. Subjects were fitted separately, and the prior's pull on them leaves gaps "
            f"of this size even if the model is right. Check a hierarchy to look closer.{sample}",
        )
    worst = points.loc[np.where(clear, distances[:, 0], -1).argmax()]
    where = f"{worst.measure} ({worst.place})" if worst.place else worst.measure
    doubt = ""
    if study.task.get("reward_source") not in ("table", "correct"):
        doubt = " The task declares no rewards, so misfit may come from their estimate."
    return Finding(
        "caution",
        f"The predictive check finds that {model} misses some features of the data.",
        f"{outside}. The clearest gap is in {where}: {number(worst.observed)} in the data, against "
        f"{number(worst.lower)} to {number(worst.upper)}. Read the parameters as summaries under "
        f"an imperfect model.{doubt}{sample}",
    )


def section(study: Study) -> Section | None:
    if not study.checks:
        return None
    blocks: list[Block] = []
    for check in study.checks:
        kind, draws = check.attrs["kind"], check["learning"].sizes["draw"]
        points = check_points(check)[0]
        counts = points.groupby("measure", sort=False)[["below", "above"]].agg(["size", "sum"])
        rows: list[list[Cell | str]] = [
            [name, cell(size, 0), cell(below, 0), cell(above, 0)]
            for name, size, below, _, above in counts.itertuples()
        ]
        source = "the fit" if kind == "posterior" else "the prior, before it has seen any choice"
        blocks += [
            f"In the {kind} check, the model plays the study {draws:,} times with values drawn "
            f"from {source}. Its choices feed back into its learning. Markers show the data, and "
            f"shading the central {check.attrs['ci_prob']:.0%} of these replicates.",
            _pictures(
                check,
                has_frontier=bool(
                    points.observed[points.measure.str.startswith("complexity")].gt(1e-12).any()
                ),
            ),
            Table(
                "Points at which the data lie outside the replicates’ interval. Some do by chance.",
                ["Measure", "Points", "Data below", "Data above"],
                rows,
            ),
            Notes(check_notes(check)),
        ]
    return Section("Predictive checks", blocks)


def _pictures(check: xr.DataTree, has_frontier: bool) -> list[Picture]:
    plots: list[tuple[str, str, Any]] = [
        ("learning", "Reward over visits", plot_learning_check),
        ("repeats", "How often choices repeat an earlier one", plot_repeat_check),
    ]
    if has_frontier:
        plots.append(("frontier", "Mean complexity and reward", plot_frontier_check))
    column = check.attrs.get("group")
    groups = [None] if column is None else check["learning"][column].to_numpy().tolist()
    return [
        Picture(
            f"check-{check.attrs['kind']}-{name}{f'-{index}' if column else ''}",
            f"{caption}{f', for {column} {group}' if column else ''}.",
            partial(plot, check, group=group),
        )
        for name, caption, plot in plots
        for index, group in enumerate(groups, 1)
    ]
