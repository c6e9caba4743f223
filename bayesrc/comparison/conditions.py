"""Models and trials divided by a condition, so that each level can have its own evidence."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from bayesrc.comparison.between import require_few_tuples
from bayesrc.engine.binding import BoundModel
from bayesrc.errors import InputError, listing
from bayesrc.trials.structure import Trials


def divide(
    bound: Mapping[str, BoundModel], trials: Trials, condition: str
) -> dict[Any, dict[str, BoundModel]]:
    """For each level, the models bound to its blocks alone. Refuses what cannot be tested.

    Parameters then have a value of their own in each level, whether or not they are `By` it.
    """
    codes, labels = trials.levels(condition)
    block, subject, level = (a[trials.answered] for a in (trials.block, trials.subject, codes))
    if (changes := (np.diff(level) != 0) & (np.diff(block) == 0)).any():
        raise InputError(
            f"{condition!r} changes within a block of subject "
            f"{listing(trials.subjects[np.unique(subject[1:][changes])])}. What is learned under "
            "one level then carries into another, so the evidence cannot be split by level. Let "
            f"a parameter vary with By({condition!r}) instead."
        )
    present = np.unique(level)
    if len(present) < 2:
        raise InputError(f"{condition!r} has one level, so there are no conditions to compare.")
    require_few_tuples(len(bound), len(present))
    met = np.zeros((len(trials.subjects), len(labels)), bool)
    met[subject, level] = True
    if not met[:, present].all(axis=1).any():
        raise InputError(
            f"No subject answered under every level of {condition!r} ({listing(labels[present])}). "
            "If it divides the subjects, give it as the group."
        )

    divided = {}
    for at, label in zip(present, labels[present], strict=True):
        within = trials.without(codes != at)
        divided[label] = {name: replace(model, trials=within) for name, model in bound.items()}
    forms = {name: [_form(models[name]) for models in divided.values()] for name in bound}
    for first, second in combinations(bound, 2):
        if forms[first] == forms[second]:
            raise InputError(
                f"{first} and {second} are the same model within each level of {condition!r}, "
                "where every parameter has its own value anyway. Leave one of them out, or "
                "compare them without the condition."
            )
    return divided


def _form(bound: BoundModel) -> list[Hashable]:
    """What decides a model's evidence on the answered trials."""
    program = bound.program
    tables = program.instructions, program.memories, program.numbers, program.windows
    form: list[Hashable] = [program.source, *(table.tobytes() for table in tables)]
    for layout in bound.layouts.values():
        used, pattern = np.zeros(1, int), np.zeros(0, int)
        if layout.codes is not None:
            used, pattern = np.unique(layout.codes[bound.trials.answered], return_inverse=True)
        form.append(pattern.tobytes() if len(used) > 1 else None)
        for at in layout.by_lag[:, used].ravel():
            fixed, prior = bound.slots[at].fixed, bound.slots[at].prior
            form.append(
                (prior.centre, prior.scale, id(prior.distribution)) if fixed is None else fixed
            )
    return form
