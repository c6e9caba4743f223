"""The table with a row for each subject."""

from collections.abc import Sequence

import numpy as np

from bayesrc.plots.estimates import CI_PROB, measure_estimates
from bayesrc.report.blocks import Cell, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import cell, indexed
from bayesrc.workflow import tables

type _Columns = list[tuple[str, Sequence[Cell]]]


def section(study: Study) -> Section | None:
    if not study.subjects or not (columns := _tradeoff(study) + _fit(study) + _models(study)):
        return None
    names: _Columns = [("Subject", [Cell(str(label)) for label in study.subjects])]
    if study.groups:
        own = {
            at: label
            for label, members in study.groups.items()
            for at in np.flatnonzero(members).tolist()
        }
        names.append(
            (study.group, [Cell(str(own.get(at, ""))) for at in range(len(study.subjects))])
        )
    problems = tables.problems(study.results).reindex(study.subjects, fill_value="")
    caption = f"Estimates, with {CI_PROB:.0%} intervals under them where there are any."
    if study.tradeoff is not None and study.tradeoff.bias.ndim > 1:
        caption += f" The trade-off is averaged over {study.tradeoff.bias.dims[1]}."
    if study.attrs.get("hierarchical") and not study.attrs["trusted"]:
        caption += " The hierarchy failed its checks, so none of them should be trusted."
    if problems.nunique() == 1 < len(problems) and problems.iloc[0]:
        caption += f" For every subject, {problems.iloc[0]}."
    elif (problems != "").any():
        columns.append(("Problems", [Cell("", problem) for problem in problems]))
    headings, cells = zip(*names, *columns, strict=True)
    rows = list(zip(*cells, strict=True))
    return Section("Subjects", [Table(caption, headings, rows, "subjects")])


def _tradeoff(study: Study) -> _Columns:
    if (placed := study.tradeoff) is None:
        return []
    headings = {
        "complexity": f"Complexity ({placed.complexity.attrs['units']})",
        "reward": "Reward",
        "bias": "Bias",
        "optimal_bias": "Optimal agent's bias",
    }
    means = {text: measure_estimates(placed, name).over_levels() for name, text in headings.items()}
    return [
        (heading, [cell(value, None if abs(value) >= 10 else 3) for value in found.centre[0]])
        for heading, found in means.items()
        if (abs(found.centre) > 1e-12).any()
    ]


def _fit(study: Study) -> _Columns:
    if study.fit is None:
        return []
    diagnostics, everyone = study.fit["diagnostics"].dataset, range(len(study.subjects))
    columns: _Columns = [("Trials", [cell(n, 0) for n in diagnostics.n_trials.to_numpy()])]
    for name in study.parameters:
        found = study.parameter(name)
        columns += [
            (indexed(name, level), [cell(found.of_subject(at, subject)) for subject in everyone])
            for at, level in enumerate(found.levels)
        ]
    if "alpha_identified" in diagnostics and diagnostics.alpha_identified.ndim:
        known = diagnostics.alpha_identified.to_numpy() & study.sound
        columns.append(("α identified", [Cell("yes" if flag else "no") for flag in known]))
    if study.repeats is not None:
        values = study.repeats.repeat_modulation.to_numpy()
        columns.append(("Repeat modulation", [cell(value, 2) for value in values]))
    for name, heading, decimals in (
        ("r_hat", "R\N{NON-BREAKING HYPHEN}hat", 3),
        ("ess_bulk", "Bulk ESS", 0),
    ):
        if name in diagnostics:
            columns.append((heading, [cell(x, decimals) for x in diagnostics[name].to_numpy()]))
    return columns


def _models(study: Study) -> _Columns:
    columns: _Columns = []
    if study.comparison is not None:
        evidence, names = study.comparison.log_evidence.to_numpy(), study.comparison.model.values
        best = [
            Cell("") if np.isnan(row).any() else Cell(str(names[row.argmax()]), _lead(row))
            for row in evidence
        ]
        columns.append(("Best model", best))
    if (scored := study.cross_validation) is not None:
        totals = tables.scores_by_subject(scored).reindex(study.subjects)
        columns += [(str(name), [cell(x, 1) for x in own]) for name, own in totals.items()]
    return columns


def _lead(evidence: np.ndarray) -> str:
    second, best = np.sort(evidence)[-2:]
    return f"by {best - second:.1f} nats"
