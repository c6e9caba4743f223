"""The differences that a hierarchy finds between groups and conditions."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import permutations

import xarray as xr

from bayesrc.plots.estimates import CI_PROB, Interval, capitalised, is_dimension_of
from bayesrc.plots.parameters import main_contrasts, plot_contrasts
from bayesrc.report.blocks import Block, Cell, Finding, Picture, Table
from bayesrc.report.differences import Difference, Differences
from bayesrc.report.study import Study
from bayesrc.report.wording import ABOVE_ZERO, cell, joined, probability_cell
from bayesrc.workflow import tables

_MOST_NAMED, _MOST_ROWS = 3, 24


def findings(study: Study) -> Iterator[Finding]:
    if (pooled := study.trusted_hierarchy) is None:
        return
    undecided: dict[str, dict[str, Differences]] = {}
    for name, found in main_contrasts(pooled).items():
        if name == "alpha" and not alpha_identified(pooled):
            continue
        words = study.words(name)
        for own in _by_factor(study, pooled, name, found):
            if own.clear:
                yield own.found(capitalised(words, name), *_notes(study, pooled, name, own))
            else:
                undecided.setdefault(own.factor, {})[words] = own
    for factor, rows in undecided.items():
        details = [own.undecided(words * (len(rows) > 1)) for words, own in rows.items()]
        yield Finding(
            "undecided",
            f"The data do not decide whether {joined(rows, 'or')} varies with {factor}.",
            " ".join(
                [*details * (len(rows) <= _MOST_NAMED), "That is not evidence of no difference."]
            ),
        )


def alpha_identified(fit: xr.DataTree) -> bool:
    """Whether the choices pin α down, in a model that has it within limits."""
    diagnostics = fit["diagnostics"].dataset
    return "alpha_identified" not in diagnostics or bool(diagnostics.alpha_identified.all())


def _by_factor(
    study: Study, pooled: xr.DataTree, name: str, found: dict[str, Interval]
) -> list[Differences]:
    """A parameter's contrasts by their factor or covariate, but for levels with one subject.

    A label may hold any text, so the labels are written again here and never parsed.
    """
    group = pooled["posterior"].dataset[f"{name}_group"]
    pairs = {
        f"{dim} {later} - {earlier}": (str(dim), str(later), str(earlier))
        for dim in group.dims[2:]
        for later, earlier in permutations(group[dim].to_numpy(), 2)
    }
    chances = (pooled["contrasts"].dataset.natural > 0).mean(("chain", "draw")).to_series()
    factors: dict[str, list[Difference]] = {}
    for label, value in found.items():
        parameter, _, text = label.partition(": ")
        factor, *pair = pairs.get(text, (text.removeprefix("per unit of "),))
        if value.upper > value.lower and not any(study.is_lone(factor, level) for level in pair):
            lag = parameter.removeprefix(name).strip("[]")
            difference = Difference(tuple(pair), lag, value, chances[label])
            factors.setdefault(factor, []).append(difference)
    return [
        Differences(factor, own, is_dimension_of(factor, study.group), "lag" * bool(own[0].level))
        for factor, own in factors.items()
    ]


def _notes(study: Study, pooled: xr.DataTree, name: str, own: Differences) -> list[str]:
    dims = pooled["posterior"].dataset[f"{name}_group"].dims[2:]
    others = [dim for dim in dims if dim not in (own.factor, own.within)]
    typical = f"This is for a typical subject{f', averaged over {joined(others)}' * bool(others)}."
    if study.is_planner and name in ("alpha", "kappa"):
        return [typical, _about_control(pooled, name, own.factor)]
    return [typical, study.meaning(name)]


def _about_control(pooled: xr.DataTree, name: str, factor: str) -> str:
    if name == "kappa":
        return "A difference in α alone shows in κ too, so this need not mean noisier choice."
    formulas = json.loads(pooled.attrs["formula"])
    posterior = pooled["posterior"].dataset
    if any(
        re.search(rf"(?<!\w){re.escape(factor)}(?!\w)", formulas[other])
        or factor in posterior[f"{other}_group"].dims
        for other in ("kappa", "beta")
        if other in formulas
    ):
        return "A higher α means less perceived control, if people plan as far as the model does."
    return "Choice precision was not allowed to differ, so noisier choices would give this too."


def blocks(study: Study, pooled: xr.DataTree) -> list[Block]:
    """A picture for each parameter with several main contrasts, and a table of all."""
    if "contrasts" not in pooled.children:
        return []
    pictures = [
        Picture(
            f"contrasts-{name}",
            f"Differences in {study.words(name)} for a typical subject, with {CI_PROB:.0%} "
            "intervals.",
            partial(plot_contrasts, pooled, name),
            in_rows=True,
        )
        for name in main_contrasts(pooled)
    ]
    found = tables.contrasts(pooled)
    main = pooled["contrasts"]["main"].to_numpy()
    rows: list[list[Cell | str]] = [
        [
            str(row.Index),
            cell(Interval(row.mean, row.lower, row.upper)),
            probability_cell(row.p_positive),
        ]
        for row in (found if len(found) <= _MOST_ROWS else found[main]).itertuples()
    ]
    rest = f" The other {len(found) - len(rows):,} are in the results." * (len(rows) < len(found))
    caption = f"Contrasts, with {CI_PROB:.0%} intervals that are not adjusted for their number."
    return [pictures, Table(caption + rest, ["Contrast", "Difference", ABOVE_ZERO], rows)]
