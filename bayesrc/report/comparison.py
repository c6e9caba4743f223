"""Which model explains the choices."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from scipy import special

from bayesrc.arrays import Bools
from bayesrc.comparison.frequencies import infer_frequencies
from bayesrc.errors import counted
from bayesrc.plots.comparison import (
    frequencies,
    model_names,
    plot_model_frequencies,
    plot_model_probabilities,
)
from bayesrc.plots.estimates import CI_PROB
from bayesrc.report.blocks import Block, Cell, Finding, Notes, Picture, Section, Table
from bayesrc.report.study import Study
from bayesrc.report.wording import (
    cell,
    joined,
    number,
    percent,
    probability,
    probability_cell,
    share,
)
from bayesrc.results import name_problems
from bayesrc.workflow.group_text import DECISIVE

_MEANINGS = {
    "M0": "choices do not follow recent choices",
    "M1": "each subject gives recent choices a weight of their own",
    "M2": "choices follow recent choices with the full weight that Gershman (2020) predicts",
    "planner": "people look ahead under their beliefs about the arms",
    "myopic": "people hold beliefs about the arms, but do not look ahead",
    "delta rule": "values move towards each reward by a fixed share",
}
_NEAR_UNIFORM = 0.05
_ROLES = "family", "group", "condition"


def findings(study: Study) -> Iterator[Finding]:
    if (compared := study.comparison) is None:
        return
    included = compared.included.to_numpy()
    doubtful = included & (compared.problem.to_numpy() != "").any(axis=1)
    if doubtful.sum() == included.sum():
        yield Finding(
            "caution",
            "No model is named, because every subject's evidence failed a check.",
            "The section on models says why.",
        )
    elif included.sum() == 1:
        yield _for_one(study, compared)
    else:
        yield _for_many(study, compared, doubtful)
        further = list(_further(study, compared))
        if further and doubtful.any():
            yield Finding(
                "caution",
                "No conclusion is drawn about models by family, group or condition.",
                f"The evidence of {counted(int(doubtful.sum()), 'subject')} failed a check.",
            )
        else:
            yield from further


def _for_one(study: Study, compared: xr.Dataset) -> Finding:
    names, own = (
        model_names(study.results),
        compared.isel(subject=compared.included.argmax("subject")),
    )
    chances = special.softmax(own.log_evidence.to_numpy())
    best, who = int(chances.argmax()), f"subject {own.subject.item()}"
    each = joined(f"{probability(p)} for {name}" for name, p in zip(names, chances, strict=True))
    support = f"From even odds, the probability is {each}."
    if chances[best] <= DECISIVE:
        return Finding("undecided", f"The data do not decide which model explains {who}.", support)
    claim = f"The model that best explains {who} is {names[best]}{_meaning(study, compared, best)}."
    return Finding("found", claim, support + _limit(study, compared, best))


def _for_many(study: Study, compared: xr.Dataset, doubtful: Bools) -> Finding:
    names, shares, pxp = model_names(study.results), frequencies(compared), compared.pxp.to_numpy()
    best = int(pxp.argmax())
    chance = f"{probability(pxp[best])} (protected exceedance probability)"
    decided, aside = pxp[best] > DECISIVE, ""
    if doubtful.any():
        sound = compared.log_evidence.to_numpy()[compared.included.to_numpy() & ~doubtful]
        holds = len(sound) > 1 and (
            infer_frequencies(sound, compared.attrs["prior_count"]).pxp[best] > DECISIVE
        )
        aside = f" The evidence of {counted(int(doubtful.sum()), 'subject')} failed a check"
        aside += f", and the lead {'holds' if holds else 'does not hold'} without them." * int(
            decided
        )
        aside, decided = aside.rstrip(".") + ".", decided and holds
    if decided:
        return Finding(
            "found",
            f"The most frequent model is {names[best]}{_meaning(study, compared, best)}.",
            f"It explains an estimated {share(shares[best])} of the population. The probability "
            f"that it leads the {len(names)} models compared is {chance}.{aside}"
            + _limit(study, compared, best),
        )
    each = joined(f"{percent(s.centre)} for {n}" for n, s in zip(names, shares, strict=True))
    return Finding(
        "undecided",
        "The data do not decide which model is the most frequent.",
        f"The estimated shares of the population are {each}. The probability that {names[best]} "
        f"leads is {chance}, and a verdict takes {DECISIVE}.{aside}",
    )


def _meaning(study: Study, compared: xr.Dataset, at: int) -> str:
    # Only the main job has both a fit and a comparison, so only there are the names its own.
    name = compared.model.values[at]
    return f", in which {_MEANINGS[name]}" if study.fit is not None and name in _MEANINGS else ""


def _limit(study: Study, compared: xr.Dataset, at: int) -> str:
    """What a win for M0 does not show."""
    if "policy" not in study.attrs or compared.model.values[at] != "M0":
        return ""
    text = " This is not evidence against policy compression"
    distances = np.array([np.nan] if study.tradeoff is None else study.tradeoff.marginal_distance)
    known = distances[np.isfinite(distances)]
    if known.size and known.mean() < _NEAR_UNIFORM:
        return (
            f"{text}: in this task the optimal policy uses the actions about equally often "
            f"({number(known.mean(), 3)} from uniform, on a scale of 0 to 1), so optimal agents "
            "would select M0 too."
        )
    return f"{text}, since an optimal agent need not follow its recent choices."


def _further(study: Study, compared: xr.Dataset) -> Iterator[Finding]:
    if "family_pxp" in compared:
        pxp = compared.family_pxp.to_series()
        support = (
            f"The protected exceedance probability of {pxp.idxmax()} is {probability(pxp.max())}."
        )
        if pxp.max() > DECISIVE:
            yield Finding(
                "found", f"The most frequent family of models is {pxp.idxmax()}.", support
            )
        else:
            yield Finding(
                "undecided", "The data do not decide which family is the most frequent.", support
            )
    if "group_pxp" in compared and compared.group_size.min() > 1:
        alike = compared.groups_share_probability.item()
        yield _either(
            alike,
            "the groups have the same mix of models",
            "the groups differ in their mix of models",
            f"From even odds, the probability that frequencies do not depend on "
            f"{compared.attrs['group']} is {probability(alike)}.",
        )
    if "same_model_pxp" in compared and compared.condition_included.sum() > 1:
        condition, kept = compared.attrs["condition"], compared.same_model_pxp.item()
        if (compared.condition_problem[compared.condition_included] != "").any():
            claim = f"No conclusion is drawn about models by {condition}."
            yield Finding("caution", claim, "Some of the evidence at its levels failed a check.")
            return
        yield _either(
            kept,
            f"most subjects keep one model across {condition}",
            f"most subjects change model with {condition}",
            f"Keeping one has the protected exceedance probability {probability(kept)}.",
        )


def _either(chance: float, claim: str, opposite: str, support: str) -> Finding:
    if 1 - DECISIVE <= chance <= DECISIVE:
        return Finding("undecided", f"The data do not decide whether {claim}.", support)
    held = claim if chance > DECISIVE else opposite
    return Finding("found", f"{held[0].upper()}{held[1:]}.", support)


def section(study: Study) -> Section | None:
    if (compared := study.comparison) is None:
        return None
    several, bic = int(compared.included.sum()) > 1, compared.attrs["method"] == "bic"
    opening = (
        "A model's evidence is how well it predicts a subject's choices"
        f"{', as approximated by BIC' if bic else ', averaged over its priors'}, so a parameter "
        "that is not needed counts against it."
    )
    if several:
        opening += (
            " Subjects may differ in their model. The protected exceedance probability (PXP) is "
            "the probability that a model is the most frequent, allowing that none may be."
        )
    blocks: list[Block] = [opening]
    if "policy" in study.attrs:
        blocks.append(
            "M0, M1 and M2 ask whether choices follow recent choice frequencies. They do not test "
            "policy compression itself: where the optimal policy uses all actions equally often, "
            "optimal agents select M0."
        )
    caption = "The probability of each model, from each subject's own choices and even odds."
    pictures = [
        Picture(
            "model-probabilities",
            caption,
            partial(plot_model_probabilities, study.results),
            not several,
        )
    ]
    if several:
        draw = partial(plot_model_frequencies, study.results)
        pictures.insert(0, Picture("model-frequencies", "How often each model occurs.", draw, True))
    blocks += [pictures, _table(study, compared, several)]
    if several:
        blocks += [_selections(compared, role) for role in _ROLES if f"{role}_pxp" in compared]
    doubts = [
        f"{name}: {named}."
        for name in compared.model.to_numpy()
        if (named := name_problems(compared.problem.sel(model=name, drop=True)))
    ]
    if doubts:
        blocks.append(Notes(doubts, "Evidence that is missing or failed a check"))
    return Section("Model comparison", blocks)


def _table(study: Study, compared: xr.Dataset, several: bool) -> Table:
    evidence = compared.log_evidence.to_numpy()[compared.included.to_numpy()]
    totals, definitions = evidence.sum(axis=0), json.loads(compared.attrs["models"])
    wins = np.bincount(evidence.argmax(axis=1), minlength=len(totals))
    columns: dict[str, list[Cell]] = {}
    if several:
        columns["Frequency"] = list(map(cell, frequencies(compared)))
        columns["PXP"] = [probability_cell(p) for p in compared.pxp.to_numpy()]
        columns["Best for"] = [cell(count, 0) for count in wins.tolist()]
    else:
        columns["Probability"] = [probability_cell(p) for p in special.softmax(totals)]
    columns["Log evidence"] = [cell(total, 1) for total in totals - totals.max()]
    names = [
        Cell(name, "" if "policy" in study.attrs or name == definition else definition)
        for name, definition in zip(model_names(study.results), definitions.values(), strict=True)
    ]
    caption = f"Frequencies have {CI_PROB:.0%} intervals. " * several
    caption += (
        f"Log evidence is in nats, {'summed over subjects, ' * several}less that of the best."
    )
    return Table(caption, ["Model", *columns], list(zip(names, *columns.values(), strict=True)))


def _selections(compared: xr.Dataset, role: str) -> Table:
    shares, pxp = (compared[f"{role}_{name}"].to_series() for name in ("frequency", "pxp"))
    rows: list[list[Cell | str]] = [
        [
            ", ".join(map(str, at if isinstance(at, tuple) else [at])),
            cell(shares[at], 2),
            probability_cell(p),
        ]
        for at, p in pxp.items()
    ]
    heading = "Family" if role == "family" else f"{compared.attrs[role]}, model"
    caption = "Families of models." if role == "family" else f"Models by {compared.attrs[role]}."
    return Table(caption, [heading, "Frequency", "PXP"], rows)
