"""Any result, with its parts at hand. A part that it lacks is None."""

import json
from functools import cache, cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Bools
from bayesrc.errors import InputError
from bayesrc.plots import estimates
from bayesrc.plots.estimates import Estimates
from bayesrc.results import kinds_of

_MEANINGS = {
    "inverse temperature β": "how strictly choices follow values",
    "learning rate": "how far a value moves towards the latest reward",
    "perseveration τ": "how strongly choices follow recent choices: 0 is not at all, and 1 is what "
    "Gershman (2020) predicts",
}


class Study:
    """What the findings and the sections of a report are written from."""

    def __init__(self, results: xr.DataTree | xr.Dataset) -> None:
        self.results = tree = _as_tree(results)
        self.attrs: dict[Any, Any] = tree.attrs
        self.tradeoff, self.comparison, self.cross_validation, self.explanations = map(
            self._part, ("tradeoff", "comparison", "cross_validation", "explanations")
        )
        self.repeats = self._part("repeat_modulation")
        self.fit = tree if {"posterior", "diagnostics"} <= {*tree.children} else None
        self.hierarchy = estimates.hierarchy_of(tree)
        names = "posterior_check", "prior_check"
        self.checks = [tree.children[name] for name in names if name in tree.children]
        self.group, self.groups = estimates.groups_of(tree)
        self.parameter = cache(self._parameter)

    @cached_property
    def subjects(self) -> list[Any]:
        """Their labels. The explanations of a difference have none."""
        for part in self.results.children.values():
            if "subject" in part.coords:
                return list(dict.fromkeys(part["subject"].to_numpy().tolist()))
        return []

    @cached_property
    def parameters(self) -> list[str]:
        return [] if self.fit is None else estimates.parameter_names(self.fit)

    @cached_property
    def sound(self) -> Bools:
        """Whose estimates passed their checks."""
        return np.empty(0, bool) if self.fit is None else estimates.sound_subjects(self.fit)

    @cached_property
    def task(self) -> dict[str, Any]:
        return json.loads(self.attrs.get("task", "{}"))

    @cached_property
    def is_planner(self) -> bool:
        return self.fit is not None and "DirichletBelief" in self.attrs.get("structure", "")

    @cached_property
    def trusted_hierarchy(self) -> xr.DataTree | None:
        """The hierarchy, if it passed its checks."""
        pooled = self.hierarchy
        return pooled if pooled is not None and pooled.attrs["trusted"] else None

    @cached_property
    def lone(self) -> dict[str, list[str]]:
        """By column, the groups and levels of one subject, which say nothing about a population."""
        lone: dict[str, list[str]] = json.loads(self.attrs.get("lone_levels", "{}"))
        if labels := [str(label) for label, members in self.groups.items() if members.sum() < 2]:
            lone[self.group] = labels
        return lone

    def is_lone(self, dimension: str, label: Any) -> bool:
        """Whether this label of a result's dimension stands for one subject."""
        return any(
            estimates.is_dimension_of(dimension, column) and str(label) in labels
            for column, labels in self.lone.items()
        )

    def words(self, name: str) -> str:
        """A parameter's name in a sentence."""
        return estimates.in_words(self.results, name)[0]

    def meaning(self, name: str) -> str:
        """A sentence that explains a parameter, or nothing for one that is the user's own."""
        words = self.words(name)
        return (
            f"{estimates.capitalised(words)} is {_MEANINGS[words]}." if words in _MEANINGS else ""
        )

    def _parameter(self, name: str) -> Estimates:
        return estimates.parameter_estimates(self.results, name)

    def _part(self, name: str) -> xr.Dataset | None:
        child = self.results.children.get(name)
        return None if child is None else child.to_dataset()


def _as_tree(results: object) -> xr.DataTree:
    if isinstance(results, xr.DataTree) and "environment" in results.attrs:
        parts: dict[str, Any] = {f"{results.attrs['kind']}_check": results}
    elif isinstance(results, xr.DataTree) and results.children:
        return results
    elif isinstance(results, xr.DataTree | xr.Dataset):
        whole = results.to_dataset() if isinstance(results, xr.DataTree) else results
        parts = dict.fromkeys(kinds_of(whole), whole)
    else:
        raise InputError("Expected a result, such as that of analyze, fit or compare.")
    tree = xr.DataTree.from_dict(parts)
    tree.attrs = {name: value for name, value in results.attrs.items() if name != "environment"}
    return tree
