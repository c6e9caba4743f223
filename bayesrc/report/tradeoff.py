"""Where subjects stand against the frontier."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import xarray as xr

from bayesrc.errors import counted
from bayesrc.information.groups import gaps
from bayesrc.plots.estimates import EVERYONE, Interval, by_level, capitalised, measure_estimates
from bayesrc.plots.tradeoff import plot_bias, plot_tradeoff
from bayesrc.report.blocks import Block, Cell, Finding, Notes, Picture, Section, Table
from bayesrc.report.differences import Difference, Differences
from bayesrc.report.study import Study
from bayesrc.report.wording import ABOVE_ZERO, at_level, cell, estimate, number, probability_cell
from bayesrc.results import name_problems

_MOST_PANELS = 8
_SUFFIXES = "", "_lower", "_upper", "_p_positive"
_COMPARED = {"complexity": "policy complexity", "excess_bias": "the shortfall in reward"}
_SHORTFALL = "The shortfall is bias, less that of an equally accurate optimal agent."


def findings(study: Study) -> Iterator[Finding]:
    if (placed := _placed(study)) is None:
        return
    if placed.bias.notnull().any():
        yield _against_frontier(study, placed)
    else:
        reason = f"It is missing for {name_problems(placed.problem)}."
        yield Finding("undecided", "These data give no frontier.", reason)
    for measure in _COMPARED if "group" in placed.attrs and _has_measures(placed) else ():
        yield from _between_groups(study, placed, measure)


def _against_frontier(study: Study, placed: xr.Dataset) -> Finding:
    names = "complexity", "reward", "bias", "optimal_bias", "excess_bias"
    has_bias = placed.bias.notnull()
    counted_only = placed.where(has_bias)[[n for n in placed if placed[n].dims == has_bias.dims]]
    means = {name: measure_estimates(counted_only, name).over_levels() for name in names}
    (known,) = np.nonzero(np.isfinite(means["bias"].centre[0]))
    alone = len(known) == 1
    complexity, reward, bias, optimal, excess = (
        values.of_subject(0, known[0]) if alone else values.mean(0) for values in means.values()
    )
    who, s = (f"subject {study.subjects[known[0]]}", "s") if alone else ("subjects", "")
    less = f"{who} earn{s} less reward than their policy complexity allows"
    claim = {
        1: f"{capitalised(less)}.",
        -1: f"{capitalised(who)} use{s} their policy complexity as well as an optimal agent does.",
        0: f"The data do not decide whether {less}.",
    }[excess.sign]
    told = partial(estimate, ci_prob=placed.attrs["ci_prob"])
    over = f", averaged over {placed.bias.dims[1]}" if placed.bias.ndim > 1 else ""
    support = [
        f"{'Their' if alone else 'Mean'} complexity, or how much choices depend on the state, is "
        f"{told(complexity, placed.complexity.attrs['units'])}{over}. Reward is "
        f"{number(reward.centre)} a trial. Bias, the best reward possible at that complexity less "
        f"this, is {number(bias.centre)}. An equally accurate optimal agent shows "
        f"{number(optimal.centre)} on the same trials, which leaves a shortfall of {told(excess)}."
    ]
    if excess.sign > 0 and not study.task.get("practised"):
        support.append("That includes the cost of learning, which the optimal agent is spared.")
    if placed.attrs["rewards"].startswith("estimated"):
        support.append("The frontier rests on estimated rewards, whose error is not included.")
    if (lacking := placed.sizes["subject"] - len(known)) > 0:
        support.append(f"This leaves out {counted(lacking, 'subject')} without a frontier.")
    return Finding("found" if excess.sign else "undecided", claim, " ".join(support))


def _between_groups(study: Study, placed: xr.Dataset, measure: str) -> Iterator[Finding]:
    members = [d for d in _differences(study, placed, measure) if d.value.upper > d.value.lower]
    if not members:
        if measure == "complexity" and placed.bias.ndim > 1 and not study.lone:
            reason = f"No level of {placed.bias.dims[1]} has two subjects in each of two groups."
            yield Finding("undecided", "The groups' trade-offs cannot be compared.", reason)
        return
    words, note = _COMPARED[measure], _SHORTFALL * (measure == "excess_bias")
    found = Differences(
        study.group,
        members,
        between_groups=True,
        within="".join(map(str, placed.bias.dims[1:])),
        unit=placed[measure].attrs.get("units", ""),
        ci_prob=placed.attrs["ci_prob"],
    )
    if found.clear:
        yield found.found(capitalised(words), note)
    else:
        claim = f"The data do not decide whether the groups differ in {words}."
        yield Finding("undecided", claim, f"{found.undecided()} {note}".strip())


def section(study: Study) -> Section | None:
    if (placed := _placed(study)) is None:
        return None
    title = "Reward and complexity"
    if not _has_measures(placed):
        return Section(title, [f"The frontier is missing for {name_problems(placed.problem)}."])
    blocks: list[Block] = [
        "Policy complexity is how much choices depend on the state: the mutual information of the "
        "two. The frontier is the most reward that can be expected at each complexity, and bias is "
        "how far a subject falls below it. With finitely many trials even an optimal agent seems "
        "to fall below it, so read bias beside that agent's, and not against zero. The shortfall "
        "is the difference between the two.",
        _pictures(study, placed),
        _means(study, placed),
    ]
    if "group" in placed.attrs:
        blocks.append(_difference_table(study, placed))
        blocks += [Notes(notes)] if (notes := gaps(placed)) else []
    return Section(title, blocks)


def _pictures(study: Study, placed: xr.Dataset) -> list[Picture]:
    dims, levels, _ = by_level(placed.bias, "subject")
    caption = "Reward against policy complexity"
    pictures = [Picture("frontier", f"{caption}.", partial(plot_tradeoff, placed))]
    if "group" in placed.attrs and 1 < len(levels) <= _MOST_PANELS:
        pictures = [
            Picture(
                f"frontier-{number}",
                f"{caption}{at_level(dims, level)}.",
                partial(plot_tradeoff, placed, level=level[0]),
            )
            for number, level in enumerate(levels, 1)
        ]
    if placed.bias.notnull().any():
        caption = "The shortfall: bias, less an optimal agent's with the same reward and trials."
        pictures.append(Picture("bias", caption, partial(plot_bias, placed), in_rows=True))
    return pictures


def _means(study: Study, placed: xr.Dataset) -> Table:
    headings = {
        "complexity": f"Complexity ({placed.complexity.attrs['units']})",
        "reward": "Reward",
        "bias": "Bias",
        "optimal_bias": "Optimal agent's bias",
        "excess_bias": "Shortfall",
        "marginal_distance": "Optimal P(a) from uniform",
    }
    measures = {name: measure_estimates(placed, name) for name in headings}
    measures = {name: found for name, found in measures.items() if np.isfinite(found.centre).any()}
    first, rows = measures["complexity"], []
    for at, level in enumerate(first.levels):
        for group, members in (study.groups or EVERYONE).items():
            (own,) = np.nonzero(members & np.isfinite(first.centre[at]))
            row: list[Cell | str] = [
                ", ".join(map(str, (*level, group) if study.groups else level))
            ]
            row = [row[0] or "All", cell(len(own), 0)]
            for name, found in measures.items():
                mean = found.of_subject(at, own[0]) if len(own) == 1 else found.mean(at, members)
                row.append(
                    cell(mean.centre if name in ("optimal_bias", "marginal_distance") else mean)
                )
            rows += [row] if len(own) else []
    return Table(
        f"{'Means over subjects' if len(study.subjects) > 1 else 'The subject’s values'}, with "
        f"{first.ci_prob:.0%} intervals. Reward and bias are per trial.",
        [", ".join(filter(None, [*first.dims, study.group])), "Subjects"]
        + [headings[name] for name in measures],
        rows,
    )


def _difference_table(study: Study, placed: xr.Dataset) -> Table:
    columns: list[list[Cell]] = []
    for measure in _COMPARED:
        found = _differences(study, placed, measure)
        columns += [[cell(d.value) for d in found], [probability_cell(d.p_positive) for d in found]]
    dims = list(map(str, placed.bias.dims[1:]))
    names = [" − ".join(d.pair) + at_level(dims, [d.level] * len(dims)) for d in found]
    units = placed.complexity.attrs["units"]
    return Table(
        f"Differences between groups, with {placed.attrs['ci_prob']:.0%} intervals that are not "
        "adjusted for their number.",
        [study.group, f"Complexity ({units})", ABOVE_ZERO, "Shortfall", ABOVE_ZERO],
        list(zip(names, *columns, strict=True)),
    )


def _differences(study: Study, placed: xr.Dataset, measure: str) -> list[Difference]:
    """By pair of groups, and then by level."""
    parts = [by_level(placed[f"{measure}_difference{end}"], "contrast") for end in _SUFFIXES]
    levels, values = parts[0][1], np.stack([part[2] for part in parts], axis=-1)
    return [
        Difference((str(later), str(earlier)), "".join(map(str, level)), Interval(*row[:3]), row[3])
        for index, (earlier, later) in enumerate(combinations(study.groups, 2))
        for level, row in zip(levels, values[:, index], strict=True)
    ]


def _placed(study: Study) -> xr.Dataset | None:
    """A bandit is not expected to have a frontier, so the section on data is enough to say so."""
    placed = study.tradeoff
    return None if placed is None or (study.is_planner and not _has_measures(placed)) else placed


def _has_measures(placed: xr.Dataset) -> bool:
    return bool((placed.complexity > 1e-12).any() or placed.bias.notnull().any())
