"""Perceived control in a bandit: α, repeat modulation, and the rival explanations."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import xarray as xr

from bayesrc.errors import counted
from bayesrc.information.group_mean import Mean, group_mean
from bayesrc.plots.comparison import plot_explanations
from bayesrc.plots.estimates import CI_PROB, Interval
from bayesrc.plots.repeats import plot_repeats
from bayesrc.report import contrasts, parameters
from bayesrc.report.blocks import Block, Cell, Finding, Notes, Picture, Section, Table
from bayesrc.report.differences import Difference, Differences
from bayesrc.report.study import Study
from bayesrc.report.wording import cell, estimate, joined, probability, probability_cell
from bayesrc.workflow.group_text import DECISIVE

_EXPLANATIONS = {
    "no difference": "nothing differs",
    "helplessness": "α differs, and people look ahead",
    "impaired learning": "α differs, and people look one choice ahead",
    "costlier computation": "the depth of search differs",
    "noisier choice": "β differs",
    "fewer simulations": "β differs",
}


def findings(study: Study) -> Iterator[Finding]:
    if not (study.is_planner and study.sound.any()):
        return
    if "alpha" in study.parameters:
        yield _alpha(study)
    if not alpha_is_known(study) and "kappa" in study.parameters:
        yield Finding("found", *parameters.values_in_words(study, ["kappa"]))
    yield from contrasts.findings(study)


def alpha_is_known(study: Study) -> bool:
    """Whether α is identified for the group, or else for most subjects."""
    if "alpha" not in study.parameters:
        return False
    identified = study.results["diagnostics"]["alpha_identified"].to_numpy()
    return bool(identified[study.sound].mean() > 0.5 if identified.ndim else identified)


def _alpha(study: Study) -> Finding:
    identified = study.results["diagnostics"]["alpha_identified"].to_numpy()
    doubt = ""
    if identified.ndim and (vague := int((~identified[study.sound]).sum())):
        doubt = (
            f"For {vague:,} of {counted(int(study.sound.sum()), 'subject')}, fitted alone, α is "
            "not identified, and its estimate depends on the prior."
        )
    if not alpha_is_known(study):
        return Finding(
            "undecided",
            f"The choices do not pin down {'each subject’s ' * identified.ndim}perceived control.",
            doubt or "The group's α is not identified, so its estimate depends on the prior.",
        )
    claim, note = parameters.values_in_words(study, ["alpha"])
    meaning = "A higher α means that choices seem to control rewards less."
    return Finding("found", claim, " ".join(filter(None, [meaning, doubt, note])))


def section(study: Study) -> Section | None:
    if not study.is_planner:
        return None
    blocks: list[Block] = [
        "The model believes that each arm pays its outcomes at unknown rates, and plans ahead "
        "under that belief. With a low prior count α, one reward says much about an arm, so "
        "choices seem to control rewards. With a high α it says little. A high α shrinks "
        "differences in value and a high β undoes that, so what choices measure well is κ = β / (1 "
        "+ M·α), for M outcomes. α measures perceived control only if players took all arms to be "
        "alike beforehand, and it is overstated if they look less far ahead than the model does.",
        *parameters.blocks(study),
    ]
    if study.hierarchy is not None and not contrasts.alpha_identified(study.hierarchy):
        blocks.insert(1, "The group's α is not identified, so its values depend on the prior.")
    return Section("Perceived control", blocks)


def repeat_findings(study: Study) -> Iterator[Finding]:
    if study.repeats is None:
        return
    values = study.repeats.repeat_modulation.to_numpy()
    if (known := int(np.isfinite(values).sum())) < 2:
        return
    overall = Interval.of_mean(_mean(values))
    claim = {
        1: "Subjects choose an arm again more often after a high first reward than after a low "
        "one.",
        -1: "Subjects choose an arm again less often after a high first reward than after a low "
        "one.",
        0: "The data do not decide whether an arm's first reward affects choosing it again.",
    }[overall.sign]
    support = [f"This repeat modulation is {estimate(overall)}."]
    if known < len(values):
        lacking = counted(len(values) - known, "subject")
        support.append(f"This leaves out {lacking} without both kinds of first reward.")
    yield Finding("found" if overall.sign else "undecided", claim, " ".join(support))
    if members := [d for d in _repeat_differences(study, values) if d.value.upper > d.value.lower]:
        found = Differences(study.group, members, between_groups=True)
        claim = "The data do not decide whether the groups differ in repeat modulation."
        undecided = Finding("undecided", claim, found.undecided())
        yield found.found("Repeat modulation") if found.clear else undecided


def repeat_section(study: Study) -> Section | None:
    if study.repeats is None:
        return None
    values = study.repeats.repeat_modulation.to_numpy()
    rows: list[list[Cell | str]] = [
        [
            str(group),
            cell(np.isfinite(values[own]).sum(), 0),
            cell(Interval.of_mean(_mean(values[own]))),
        ]
        for group, own in ({"All": slice(None)} | study.groups).items()
    ]
    rows += [[" − ".join(d.pair), "", cell(d.value)] for d in _repeat_differences(study, values)]
    caption = "How often an arm is chosen again at once, by what it first paid."
    return Section(
        "Repeat modulation",
        [
            "Repeat modulation is the share of repeats after a first reward in the upper half of "
            "the outcomes, less that after one in the lower half. It needs no model. Little "
            "perceived control lowers it, but so does noisy choice, and players who never look "
            "ahead show it too.",
            [Picture("repeats", caption, partial(plot_repeats, study.results))],
            Table(
                f"Means over subjects, with {CI_PROB:.0%} intervals.",
                [study.group, "Subjects", "Repeat modulation"],
                rows,
            ),
        ],
    )


def _mean(values: np.ndarray) -> Mean:
    known = values[np.isfinite(values)]
    return group_mean(known, np.zeros(len(known)))


def _repeat_differences(study: Study, values: np.ndarray) -> list[Difference]:
    means = {
        str(group): _mean(values[own])
        for group, own in study.groups.items()
        if np.isfinite(values[own]).sum() > 1
    }
    gaps = {(b, a): means[b] - means[a] for a, b in combinations(means, 2)}
    return [Difference(pair, "", Interval.of_mean(g), g.p_positive()) for pair, g in gaps.items()]


def explanation_findings(study: Study) -> Iterator[Finding]:
    if (compared := study.explanations) is None or study.lone:
        return
    chances, group = compared.probability.to_series().sort_values()[::-1], compared.attrs["group"]
    best = chances.index[0]
    support = (
        f"From even odds, the probability of {best} is {probability(chances.iloc[0])}"
        + "".join(f", and that of {n} is {probability(p)}" for n, p in chances.iloc[1:2].items())
        + "."
    )
    if doubts := _doubts(compared):
        claim = "No explanation is named, because some of the evidence failed its checks."
        yield Finding("caution", claim, f"It failed for {joined(doubts)}.")
    elif chances.iloc[0] > DECISIVE:
        claim = f"Among the accounts of a difference by {group}, the choices favour {best}."
        yield Finding("found", claim, f"Under it, {_meaning(best)}. {support}")
    else:
        yield Finding("undecided", f"The data do not decide what differs by {group}.", support)


def explanation_section(study: Study) -> Section | None:
    if (compared := study.explanations) is None:
        return None
    frame = compared[["log_evidence", "error", "probability"]].to_dataframe()
    frame["log_evidence"] -= frame.log_evidence.max()
    rows: list[list[Cell | str]] = [
        [name, _meaning(name), cell(evidence, 2), cell(error, 2), probability_cell(chance)]
        for name, evidence, error, chance in frame.itertuples()
    ]
    headings = "Explanation", "Meaning", "Log evidence", "Monte Carlo error", "Probability"
    caption = "The probability of each explanation."
    blocks: list[Block] = [
        f"Each explanation lets one thing differ by {compared.attrs['group']} in a hierarchy of "
        "planners. Its evidence is averaged over the depths of search that it allows.",
        [Picture("explanations", caption, partial(plot_explanations, compared), in_rows=True)],
        Table("Log evidence is in nats, less that of the best.", headings, rows),
    ]
    if doubts := _doubts(compared):
        blocks.append(Notes(doubts, "Evidence that failed its checks"))
    return Section("Rival explanations", blocks)


def _meaning(explanation: str) -> str:
    return "; ".join(_EXPLANATIONS.get(part.strip(), part) for part in explanation.split("+"))


def _doubts(compared: xr.Dataset) -> list[str]:
    return [f"{variant} ({why})" for variant, why in compared.problem.to_series().items() if why]
