"""The result of `predictive_check` in a few lines of text."""

import pandas as pd
import xarray as xr

from bayesrc.checks.cells import PARTS, cell_name, each_cell
from bayesrc.results import name_problems
from bayesrc.workflow.text import sentence, table

_NAMES = {
    ("learning", "reward"): "reward by visit",
    ("learning", "best_choice"): "best choice by visit",
    ("repeats", "previous_trial"): "repeat of previous trial",
    ("repeats", "after_good"): "repeat after good outcome",
    ("repeats", "after_poor"): "repeat after poor outcome",
}


def summarize_check(check: xr.DataTree) -> str:
    """Say where the data lie outside the replicates' intervals, and what paid the replicates."""
    points = pd.concat([_points(check, part) for part in PARTS], ignore_index=True).dropna()
    below, above = points.lower - points.observed, points.observed - points.upper
    points = points.assign(below=below > 0, above=above > 0, gap=below.clip(lower=above))
    by_measure, outside = points.groupby("measure", sort=False), points[points.gap > 0]
    counts = by_measure.agg(points=("gap", "size"), below=("below", "sum"), above=("above", "sum"))
    lines = [
        f"{check.attrs['kind'].capitalize()} predictive check",
        sentence(
            f"The data lie outside the {100 * check.attrs['ci_prob']:g}% interval of "
            f"{check['learning'].sizes['draw']:,} replicates at {len(outside):,} of "
            f"{len(points):,} points."
        ),
        table(counts.rename(columns={"below": "data below", "above": "data above"})),
    ]
    if len(outside):
        lines.append(sentence("The widest gaps, as the data against the interval:"))
    for gap in outside.loc[outside.groupby("measure", sort=False).gap.idxmax()].itertuples():
        place = ", ".join(filter(None, [gap.measure, gap.place]))
        interval = f"{gap.lower:.4g} to {gap.upper:.4g}"
        lines.append(sentence(f"- {place}: {gap.observed:.4g} against {interval}"))
    lines.append(sentence(check.attrs["environment"]))
    if "fit_verdict" in check.attrs:
        lines.append(sentence(f"The check uses the fit as it is. {check.attrs['fit_verdict']}"))
    if named := name_problems(check["subjects"].to_dataset().problem):
        lines.append(sentence(f"Left out of both data and replicates: {named}."))
    if named := name_problems(check["subjects"].to_dataset().frontier_problem):
        lines.append(sentence(f"The frontier is missing for {named}."))
    return "\n".join(lines)


def _points(check: xr.DataTree, part: str) -> pd.DataFrame:
    """One row for each value that the data and the replicates are compared on."""
    frames = []
    for labels, cell in each_cell(check, part):
        points = cell[["observed", "lower", "upper"]].drop_vars(labels).to_dataframe().reset_index()
        places = [cell_name(labels)] * len(points)
        if part == "learning":
            visits = map(_visits, points.visit, points.last_visit)
            places = [f"{places[0]}, {span}" if labels else span for span in visits]
        names = [_NAMES.get((part, measure), measure) for measure in points.measure]
        frames.append(points[["observed", "lower", "upper"]].assign(measure=names, place=places))
    units = {"complexity": f"complexity ({check.attrs['units']})"}
    return pd.concat(frames).replace({"measure": units})


def _visits(first: int, last: int) -> str:
    return f"visit {first}" if first == last else f"visits {first} to {last}"
