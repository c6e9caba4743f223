"""The fitted parameters, by subject and group."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

from bayesrc.errors import counted
from bayesrc.plots.estimates import (
    CI_PROB,
    EVERYONE,
    Interval,
    by_level,
    capitalised,
    typical_values,
)
from bayesrc.plots.parameters import plot_parameter, quartiles
from bayesrc.report import contrasts
from bayesrc.report.blocks import Block, Cell, Finding, Picture, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import at_level, cell, ends, estimate, indexed, joined

_MOST_NAMED = 3


def findings(study: Study) -> Iterator[Finding]:
    if not study.sound.any() or study.is_planner:
        return
    if has_tau := "tau" in study.parameters and study.words("tau") != "tau":
        yield from _perseveration(study)
    others = [name for name in study.parameters if not (has_tau and name == "tau")]
    # The main job has its own questions. A fit of one model has only these to answer.
    if others and "policy" not in study.attrs:
        yield Finding("found", *values_in_words(study, others))
    yield from contrasts.findings(study)


def _perseveration(study: Study) -> Iterator[Finding]:
    tau = study.parameter("tau")
    if len(tau.levels) > 1 or np.isnan(tau.lower).all() or study.attrs.get("hierarchical"):
        yield Finding("found", *values_in_words(study, ["tau"]))
        return
    known = study.sound & np.isfinite(tau.centre[0])
    centre, lower, upper = (x[0, known] for x in (tau.centre, tau.lower, tau.upper))
    open_ended = (lower <= 0) & (upper >= 1)
    if (n := len(centre)) == 1:
        value = Interval(centre[0], lower[0], upper[0])
        who = f"subject {study.subjects[known.argmax()]}"
        claim = {
            1: f"The choices of {who} follow their recent choices.",
            -1: f"The choices of {who} avoid their recent choices.",
            0: f"The data do not decide whether the choices of {who} follow their recent choices.",
        }[value.sign]
        support = f"Perseveration τ is {estimate(value)}, where 0 means not at all."
        yield Finding("found" if value.sign else "undecided", claim, support)
    elif open_ended.mean() > 0.5:
        yield Finding(
            "undecided",
            "The data do not pin down perseveration τ for most subjects.",
            f"For {open_ended.sum():,} of {n:,}, its {CI_PROB:.0%} interval includes both 0 and 1, "
            "so their estimates owe much to the prior. More trials would help.",
        )
    elif n:
        claim, spread = values_in_words(study, ["tau"])
        above, below, at_one = (
            f"{count:,}" if (count := flags.sum()) else "none"
            for flags in (lower > 0, upper < 0, (lower <= 1) & (upper >= 1))
        )
        counts = (
            f"Subjects' own {CI_PROB:.0%} intervals lie above 0 for {above} of the {n:,}, and "
            f"below 0 for {below}. They include 1 for {at_one}. {study.meaning('tau')}"
        )
        yield Finding("found", claim, f"{spread} {counts}".strip())


def values_in_words(study: Study, names: list[str]) -> tuple[str, str]:
    """A sentence on these parameters' central values, and one on what those are."""
    pooled = study.trusted_hierarchy if study.attrs.get("hierarchical") else None
    n, clauses = int(study.sound.sum()), []
    for name in names:
        found = study.parameter(name)
        if pooled is not None:
            dims, values = typical_values(pooled, name)
            values = {at: v for at, v in values.items() if not any(map(study.is_lone, dims, at))}
        else:
            dims = found.dims
            values = {level: _central(study, name, at) for at, level in enumerate(found.levels)}
        values = {level: value for level, value in values.items() if np.isfinite(value.centre)}
        told = estimate if pooled is not None or n == 1 else _median
        parts = {level: f"{told(value)}{at_level(dims, level)}" for level, value in values.items()}
        if len(values) > _MOST_NAMED:
            low, *_, high = sorted(values, key=lambda level: values[level].centre)
            clauses.append(f"{study.words(name)} ranges from {parts[low]} to {parts[high]}")
        elif values:
            clauses.append(f"{study.words(name)} is {joined(parts.values())}")
    whose = "For a typical subject" if pooled is not None else "For the median subject"
    if n == 1:
        whose = f"For subject {study.subjects[study.sound.argmax()]}"
    lacking = len(study.sound) - n
    note = f"This leaves out {counted(lacking, 'subject')} without a sound fit." * bool(lacking)
    more = " ".join(f"Their {clause}." for clause in clauses[1:])
    return (
        f"{whose}, {clauses[0] if clauses else 'there is no estimate'}.",
        f"{more} {note}".strip(),
    )


def _central(study: Study, name: str, level: int) -> Interval:
    found = study.parameter(name)
    if study.sound.sum() == 1:
        return found.of_subject(level, int(study.sound.argmax()))
    known = study.sound & np.isfinite(found.centre[level])
    median = np.median(found.centre[level, known]) if known.any() else np.nan
    return quartiles(found, level, known) or Interval(float(median), np.nan, np.nan)


def _median(value: Interval) -> str:
    centre, span = ends(value)
    return f"{centre} (middle half of subjects: {span})" if span else centre


def section(study: Study) -> Section | None:
    if study.fit is None or study.is_planner:
        return None
    meanings = filter(None, map(study.meaning, study.parameters))
    model = "M1, in which τ is free" if "policy" in study.attrs else study.attrs["model"]
    return Section(
        "Parameters", [" ".join([f"These are under {model}.", *meanings]), *blocks(study)]
    )


def blocks(study: Study) -> list[Block]:
    """A picture of each parameter, their tables, and any contrasts."""
    alone = " Subjects were fitted alone, and the typical subject is the hierarchy’s."
    alone *= study.trusted_hierarchy is not None and not study.attrs["hierarchical"]
    pictures = [
        Picture(
            f"parameter-{name}",
            f"{capitalised(study.words(name), name)}, by subject.{alone}",
            partial(plot_parameter, study.results, name),
            in_rows=True,
        )
        for name in study.parameters
    ]
    found: list[Block] = [pictures]
    if (pooled := study.trusted_hierarchy) is not None:
        found += [_group_table(study, pooled), *contrasts.blocks(study, pooled)]
    elif study.sound.any():
        found.append(_subject_table(study))
    if study.hierarchy is not None and not study.hierarchy.attrs["trusted"]:
        found.append("The hierarchy failed its checks, so its values and contrasts are not shown.")
    return found


def _subject_table(study: Study) -> Table:
    rows: list[list[Cell | str]] = []
    for name in study.parameters:
        found = study.parameter(name)
        for at, level in enumerate(found.levels):
            for group, members in (study.groups or EVERYONE).items():
                (own,) = np.nonzero(members & study.sound & np.isfinite(found.centre[at]))
                if len(own):
                    label = indexed(name, (*level, group) if study.groups else level)
                    values = np.quantile(found.centre[at, own], [0.5, 0.25, 0.75, 0, 1])
                    if len(study.subjects) == 1:
                        rows.append([label, cell(found.of_subject(at, 0))])
                    else:
                        rows.append([label, cell(len(own), 0), *map(cell, values)])
    if len(study.subjects) == 1:
        sampled = f", with {CI_PROB:.0%} intervals" * (study.attrs["method"] == "nuts")
        return Table(f"The subject’s estimates{sampled}.", ["Parameter", "Estimate"], rows)
    return Table(
        "The spread of subjects’ estimates. Each was fitted alone, so these are not intervals for "
        "the population’s mean.",
        ["Parameter", "Subjects", "Median", "25%", "75%", "Least", "Most"],
        rows,
    )


def _group_table(study: Study, pooled: xr.DataTree) -> Table:
    rows: list[list[Cell | str]] = []
    posterior = pooled["posterior"].dataset
    for name in study.parameters:
        for level, value in typical_values(pooled, name)[1].items():
            rows.append([indexed(name, level), cell(value)])
    for name in (name for name in study.parameters if f"{name}_sd" in posterior):
        spread = posterior[f"{name}_sd"]
        _, levels, draws = by_level(spread, "chain", "draw")
        meaning = f"on the scale of {spread.attrs.get('scale', name)}"
        for level, values in zip(levels, draws, strict=True):
            if np.isfinite(values).all():
                label = Cell(f"SD of {indexed(name, level)}", meaning)
                rows.append([label, cell(Interval.of_draws(values))])
    caption = (
        f"A typical subject’s values and the SDs between subjects, with {CI_PROB:.0%} intervals."
    )
    return Table(caption, ["Parameter", "Estimate"], rows)
