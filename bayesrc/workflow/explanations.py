"""`compare_explanations`: why does one group plan differently from another?"""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp, softmax

from bayesrc.engine.planned import DEPTH_WITHOUT_HORIZON
from bayesrc.errors import InputError, listing, require_count, warn
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.evidence import log_evidence
from bayesrc.hierarchy.formula import by_groups
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.inference.convergence import Sampling
from bayesrc.modeling import By
from bayesrc.models import DirichletBelief
from bayesrc.parallel import Workers, map_subjects
from bayesrc.results import provenance
from bayesrc.trials.labels import as_list
from bayesrc.trials.structure import Trials, require_trials

NO_DIFFERENCE = "no difference"
# What each explanation lets differ between the groups.
_DIFFERS = {
    "helplessness": "alpha",
    "impaired learning": "alpha",
    "costlier computation": "depth",
    "noisier choice": "beta",
    "fewer simulations": "beta",
}
_ALIKE = {
    ("helplessness", "impaired learning"): "weighting observations by η is the same as using α/η",
    ("costlier computation", "impaired learning"): "impaired learning is a search of depth 1",
    (
        "fewer simulations",
        "noisier choice",
    ): "choice noise falls with simulations as it does with β",
}
_LARGEST_ERROR = 0.3
# Every variant is weighed after a short run. Those this many nats from the best get a full one.
_QUICK, _CONTENDS_WITHIN = Sampling(draws=200, tune=150, chains=2, reruns=0), 15.0


def compare_explanations(
    trials: Trials,
    group: str,
    explanations: Sequence[str] = tuple(_DIFFERS)[:4],
    *,
    depths: Iterable[int] | None = None,
    bins: Any = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Weigh the rival explanations of Lieder, Goodman and Huys for a difference between two groups.

    Each is a hierarchical `DirichletBelief` in which one thing differs between the groups. Its
    evidence is averaged over the depths of search that it allows.

    Parameters
    ----------
    explanations
        "helplessness" (α differs, and people look ahead), "impaired learning" (α differs, at depth
        1), "costlier computation" (the depth differs), "noisier choice" or "fewer simulations"
        (β differs). Join some with "+" to let both differ. "no difference" is always included.
    depths
        By default 1, 2 and the horizon, if the task declares one.
    bins
        See `DirichletBelief`.

    Returns
    -------
    Dataset
        By explanation: `log_evidence`, its `error`, and `probability` from even odds. By `variant`,
        one for each depth or pair of depths: `variant_log_evidence` and any `problem`.
    """
    require_trials(trials)
    labels = trials.groups(group)[1]
    if len(labels) != 2:
        raise InputError(
            f"Explanations compare two groups, and {group!r} has {listing(labels)}. Choose the "
            "subjects of two with trials.select."
        )
    parts = {NO_DIFFERENCE: set[str]()} | _parsed(as_list(explanations))
    searched = _depths(depths, trials.task.horizon)
    variants = {}
    for name, differing in parts.items():
        formula = {_DIFFERS[part]: by_groups(trials, group) for part in differing}
        if not (options := _depth_options(differing, searched)):
            raise InputError(f"{name} cannot be fitted with the depths {listing(searched)}.")
        for pair in options:
            depth = By(group, dict(zip(labels, pair, strict=True)))
            model = DirichletBelief(beta=None, depth=depth, bins=bins)
            terms = {key: text for key, text in formula.items() if key != "depth"}
            where = ", ".join(f"{label} {d}" for label, d in zip(labels, pair, strict=True))
            label = f"depth {pair[0] if pair[0] == pair[1] else where}"
            variants[name, label] = bind_or_pool(model, trials, True, terms, False)[1]

    def weigh(population: Any, settings: Sampling) -> tuple[float, float, str]:
        posterior = sampling.sample(population, settings, seed, workers, False)
        found = log_evidence(population, posterior, seed, workers)
        imprecise = "" if found.error < _LARGEST_ERROR else f"Monte Carlo error {found.error:.2g}"
        return found.log_evidence, found.error, posterior.problem or imprecise

    populations = list(variants.values())
    screened = map_subjects(
        lambda at: weigh(populations[at], _QUICK), len(variants), "Screening", 1, progress
    )
    rows = [(log, error, "") for log, error, _ in screened]
    best = max(log for log, _, _ in rows)
    for at, population in enumerate(populations):
        if rows[at][0] > best - _CONTENDS_WITHIN:
            rows[at] = weigh(population, Sampling())
    logs, errors, problems = map(np.array, zip(*rows, strict=True))
    own = np.array([[name == of for of, _ in variants] for name in parts])
    totals = np.array([logsumexp(logs[mine]) - np.log(mine.sum()) for mine in own])
    names = np.array([f"{name}, {label}" for name, label in variants], object)
    if doubts := [f"{name} ({why})" for name, why in zip(names, problems, strict=True) if why]:
        warn(f"Do not trust the evidence for {'; '.join(doubts)}.")
    return xr.Dataset(
        {
            "log_evidence": ("explanation", totals),
            "error": ("explanation", [np.linalg.norm(softmax(logs[m]) * errors[m]) for m in own]),
            "probability": ("explanation", softmax(totals)),
            "variant_log_evidence": ("variant", logs),
            "problem": ("variant", problems.astype(object)),
        },
        {"explanation": list(parts), "variant": names},
        provenance(trials) | {"group": group, "seed": seed},
    )


def _parsed(explanations: list[str]) -> dict[str, set[str]]:
    parts = {
        name: {part.strip() for part in str(name).split("+")}
        for name in explanations
        if name != NO_DIFFERENCE
    }
    named = set[str]().union(*parts.values())
    if unknown := sorted(named - set(_DIFFERS)):
        raise InputError(f"There is no explanation {unknown[0]!r}. There are: {listing(_DIFFERS)}.")
    for pair, why in _ALIKE.items():
        # Those that differ only in name cannot be rivals either.
        together = [named] if {_DIFFERS[part] for part in pair} == {"beta"} else parts.values()
        if any(set(pair) <= some for some in together):
            raise InputError(f"Choices cannot tell {pair[0]} from {pair[1]}, because {why}.")
    return parts


def _depths(depths: Iterable[int] | None, horizon: int | None) -> list[int]:
    given = [1, 2, horizon or DEPTH_WITHOUT_HORIZON] if depths is None else as_list(depths)
    for depth in given:
        require_count("A depth", depth)
    return sorted({min(depth, horizon or depth) for depth in given})


def _depth_options(differing: set[str], depths: list[int]) -> list[tuple[int, ...]]:
    """The depths that the two groups may have."""
    if "costlier computation" in differing:
        return list(permutations(depths, 2))
    if "impaired learning" in differing:
        return [(1, 1)]
    return [(depth, depth) for depth in depths if depth > 1 or "helplessness" not in differing]
