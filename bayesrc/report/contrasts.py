"""The differences that a hierarchy finds between groups and conditions."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import permutations

import xarray as xr

from bayesrc.errors import counted
from bayesrc.plots.estimates import CI_PROB, Interval, capitalised
from bayesrc.plots.parameters import main_contrasts, plot_contrasts
from bayesrc.report.blocks import Block, Cell, Finding, Picture, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import ABOVE_ZERO, cell, estimate, joined, probability_cell
from bayesrc.workflow import tables

_MOST_NAMED, _MOST_ROWS = 3, 24


def findings(study: Study) -> Iterator[Finding]:
    if (pooled := study.trusted_hierarchy) is None:
        return
    undecided, decided = [], set()
    for name, found in main_contrasts(pooled).items():
        if name == "alpha" and not alpha_identified(pooled):
            continue
        words = study.words(name)
        for factor, own in _by_factor(study, pooled, name, found).items():
            if not any(value.sign for value in own.values()):
                undecided.append((words, factor, own))
            elif len(own) > _MOST_NAMED:
                yield _among_many(words, name, factor, own)
            else:
                decided.add((words, factor))
                for pair, value in own.items():
                    if value.sign:
                        yield _decided(study, pooled, name, factor, pair, value)
                    else:
                        undecided.append((words, factor, {pair: value}))
    for factor in dict.fromkeys(factor for _, factor, _ in undecided):
        rows = [(words, own) for words, of, own in undecided if of == factor]
        details = [
            f"In {words}, the difference {_described(factor, pair)} is {estimate(value)}."
            for words, own in rows
            for pair, value in own.items()
        ]
        if len(details) > _MOST_NAMED:
            details = [f"Each of the {len(details):,} intervals includes zero."]
        names = joined(dict.fromkeys(words for words, _ in rows), "or")
        partly = any((words, factor) in decided for words, _ in rows)
        yield Finding(
            "undecided",
            f"The data do not decide some other differences in {names} by {factor}."
            if partly
            else f"The data do not decide whether {names} varies with {factor}.",
            " ".join([*details, "That is not evidence of no difference."]),
        )


def alpha_identified(fit: xr.DataTree) -> bool:
    """Whether the choices pin α down, in a model that has it within limits."""
    diagnostics = fit["diagnostics"].dataset
    return "alpha_identified" not in diagnostics or bool(diagnostics.alpha_identified.all())


def _by_factor(
    study: Study, pooled: xr.DataTree, name: str, found: dict[str, Interval]
) -> dict[str, dict[tuple[str, ...], Interval]]:
    """Contrasts by their factor, under (lag, later, earlier), or by covariate, under (lag,).

    A label may hold any text, so the labels are written again here and never parsed.
    """
    group = pooled["posterior"].dataset[f"{name}_group"]
    pairs = {
        f"{dim} {later} - {earlier}": (str(dim), str(later), str(earlier))
        for dim in group.dims[2:]
        for later, earlier in permutations(group[dim].to_numpy(), 2)
    }
    factors: dict[str, dict[tuple[str, ...], Interval]] = {}
    for label, value in found.items():
        parameter, _, text = label.partition(": ")
        factor, *pair = pairs.get(text, (text.removeprefix("per unit of "),))
        if not any(study.is_lone(factor, level) for level in pair):
            factors.setdefault(factor, {})[parameter.removeprefix(name), *pair] = value
    return factors


def _decided(
    study: Study,
    pooled: xr.DataTree,
    name: str,
    factor: str,
    pair: tuple[str, ...],
    value: Interval,
) -> Finding:
    (lag, *levels), words = pair, capitalised(study.words(name), name)
    if levels:
        side = "higher" if value.sign > 0 else "lower"
        claim = (
            f"{words}{lag} is {side} where {factor} is {levels[0]} than where it is {levels[1]}."
        )
        support = f"For a typical subject the difference is {estimate(value)}"
    else:
        claim = f"{words}{lag} {'rises' if value.sign > 0 else 'falls'} with {factor}."
        support = f"For a typical subject the change per unit is {estimate(value)}"
    others = [dim for dim in pooled["posterior"].dataset[f"{name}_group"].dims[2:] if dim != factor]
    support += f", averaged over {joined(others)}." if others and not lag else "."
    if study.is_planner and name in ("alpha", "kappa"):
        support += f" {_about_control(pooled, name, factor)}"
    elif meaning := study.meaning(name):
        support += f" {meaning}"
    return Finding("found", claim, support)


def _about_control(pooled: xr.DataTree, name: str, factor: str) -> str:
    if name == "kappa":
        return "A difference in α alone shows in κ too, so this need not mean noisier choice."
    formulas = json.loads(pooled.attrs["formula"])
    posterior = pooled["posterior"].dataset
    if any(
        factor in formulas.get(other, "") or factor in posterior[f"{other}_group"].dims
        for other in ("kappa", "beta")
        if other in formulas
    ):
        return "A higher α means less perceived control, if people plan as far as the model does."
    return "The precision of choice was not let differ, so noisier choices would give this too."


def _among_many(
    words: str, name: str, factor: str, own: dict[tuple[str, ...], Interval]
) -> Finding:
    clear = {pair: value for pair, value in own.items() if value.sign}
    largest = max(clear, key=lambda pair: abs(clear[pair].centre))
    return Finding(
        "found",
        f"{capitalised(words, name)} {'varies' if 2 * len(clear) > len(own) else 'may vary'} with "
        f"{factor}.",
        f"Zero lies outside {len(clear)} of {counted(len(own), 'interval')}, which are not "
        f"adjusted for their number. The largest difference, {_described(factor, largest)}, is "
        f"{estimate(clear[largest])}.",
    )


def _described(factor: str, pair: tuple[str, ...]) -> str:
    lag, *levels = pair
    text = f"for {levels[0]} less {levels[1]}" if levels else f"per unit of {factor}"
    return f"{text} at lag {lag.strip('[]')}" if lag else text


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
