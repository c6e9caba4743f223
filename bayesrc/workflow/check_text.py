"""The result of `predictive_check` in a few lines of text."""

import xarray as xr

from bayesrc.checks.points import check_points
from bayesrc.results import name_problems
from bayesrc.workflow.text import sentence, table


def summarize_check(check: xr.DataTree) -> str:
    """Say where the data lie outside the replicates' intervals, and what paid the replicates."""
    points, _ = check_points(check)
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
    return "\n".join([*lines, *map(sentence, check_notes(check))])


def check_notes(check: xr.DataTree) -> list[str]:
    """What paid the replicates, and whom the check leaves out."""
    notes, subjects = [check.attrs["environment"]], check["subjects"].to_dataset()
    if "sample" in check.attrs:
        notes.append(check.attrs["sample"])
    if "fit_verdict" in check.attrs:
        notes.append(f"The check uses the fit as it is. {check.attrs['fit_verdict']}")
    if named := name_problems(subjects.problem):
        notes.append(f"Left out of both data and replicates: {named}.")
    if named := name_problems(subjects.frontier_problem):
        notes.append(f"The frontier is missing for {named}.")
    return notes
