"""A hierarchy for any model, as arrays.

On the standardised scale x of each prior (see `Prior`), a subject's free slots are

    x = common @ coefficients + varying @ deviations,    deviations ~ Normal(0, Σ).

A mean has its parameter's prior. On this scale every other coefficient is Normal(0, 1), and each
spread in Σ is HalfNormal(1).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats, Ints
from bayesrc.checkpoints import digest
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.priors import Prior
from bayesrc.errors import InputError, ModelError, counted, listing
from bayesrc.hierarchy.design import Design, design
from bayesrc.hierarchy.formula import Formula, parse
from bayesrc.modeling import By, Model
from bayesrc.modeling.model import chosen_options, rescalings
from bayesrc.trials.labels import dimension_name
from bayesrc.trials.structure import Trials

# The shape of the LKJ prior on correlations, which mildly favours small ones.
LKJ_SHAPE = 2.0
SUFFIXES = "mean", "sd", "group", "effect", "term", "varying"


@dataclass(frozen=True)
class Predictor:
    """One regression: of a parameter, or of one of its lags or `By` levels.

    Attributes
    ----------
    position
        Which lag or level, as an index into the parameter's `axes` in the population.
    slots
        The model's slots that it predicts, one for each level of the formula's conditions.
    coefficients, deviations
        Its places in the population's vectors.
    """

    parameter: str
    name: str
    position: tuple[int, ...]
    prior: Prior
    design: Design
    slots: Ints
    coefficients: slice
    deviations: slice


@dataclass(frozen=True, eq=False)
class Population:
    """See the module's description. Make one with `bind_or_pool`."""

    bound: BoundModel
    formulas: dict[str, Formula]
    predictors: list[Predictor]
    correlated: bool

    @property
    def fingerprint(self) -> str | None:
        """A hash of all that the posterior depends on."""
        return digest((self.bound, self.predictors, self.correlated))

    @property
    def n_coefficients(self) -> int:
        return self.predictors[-1].coefficients.stop

    @property
    def n_deviations(self) -> int:
        return self.predictors[-1].deviations.stop

    @cached_property
    def free(self) -> Ints:
        """The slots that x stands for."""
        return np.concatenate([predictor.slots for predictor in self.predictors])

    @cached_property
    def priors(self) -> list[Prior]:
        """The prior that sets the scale of each entry of x."""
        return [predictor.prior for predictor in self.predictors for _ in predictor.slots]

    @cached_property
    def common(self) -> Floats:
        """Shape (subject, x, coefficient)."""
        return _side_by_side([predictor.design.common for predictor in self.predictors])

    @cached_property
    def varying(self) -> Floats:
        """Shape (subject, x, deviation)."""
        return _side_by_side([predictor.design.varying for predictor in self.predictors])

    @cached_property
    def spread_of(self) -> Ints:
        """For each deviation, which of the `spreads` it has."""
        return np.array([self.spreads.index(name) for name in self._terms()])

    @cached_property
    def blocks(self) -> list[range]:
        """The runs of deviations that are correlated with each other.

        A subject's values under the levels of a `By` condition always are. Otherwise an average
        over the levels would count each subject several times.
        """
        if self.correlated:
            return [range(self.n_deviations)]
        blocks = []
        for name, layout in self.bound.layouts.items():
            for slots in layout.by_lag:
                own = [p for p in self.predictors if p.parameter == name and p.slots[0] in slots]
                met = self.bound.met[:, [predictor.slots[0] for predictor in own]]
                if met.sum(axis=1).max() > 1:
                    blocks.append(range(own[0].deviations.start, own[-1].deviations.stop))
        return blocks

    @cached_property
    def pairs(self) -> Ints:
        """A row (i, j, end of their block) for each correlation, with j < i, in the order of i."""
        rows = [(i, j, at.stop) for at in self.blocks for i in at for j in range(at.start, i)]
        return np.array(rows, np.int64).reshape(-1, 3)

    @cached_property
    def pair_shapes(self) -> Floats:
        """Under LKJ, the partial correlations are independent symmetric betas with these shapes."""
        return LKJ_SHAPE + (self.pairs[:, 2] - 2 - self.pairs[:, 1]) / 2

    @cached_property
    def spreads(self) -> list[str]:
        """Their names: a predictor's own for its intercept, and as in "tau: drug" for a slope."""
        return list(dict.fromkeys(self._terms()))

    @cached_property
    def deviation_names(self) -> list[str]:
        """Those of `spreads`, numbered where a term has several columns."""
        terms = self._terms()
        return [
            name if terms.count(name) == 1 else f"{name} {terms[: i + 1].count(name)}"
            for i, name in enumerate(terms)
        ]

    @cached_property
    def links(self) -> dict[str, str]:
        """For each parameter, the function of it on which its formula is linear."""
        return {
            name: " or ".join(
                dict.fromkeys(p.prior.link(name) for p in self.predictors if p.parameter == name)
            )
            for name in self.formulas
        }

    def axes(self, parameter: str) -> dict[str, pd.Index]:
        """The lags and `By` levels that have a predictor each."""
        axes = list(self.bound.layouts[parameter].axes.items())
        return dict(axes[:-1] if self.formulas[parameter].conditions else axes)

    def design(self, parameter: str) -> Design:
        """The design that a parameter's predictors share."""
        return next(p.design for p in self.predictors if p.parameter == parameter)

    def factors(self, parameter: str) -> dict[str, pd.Index]:
        """The levels of the factors in a parameter's formula, by the name of their dimension."""
        taken = [*self.bound.layouts, "lag"]
        factors = self.design(parameter).factors
        return {dimension_name(name, taken): levels for name, levels in factors.items()}

    def _terms(self) -> list[str]:
        return [
            predictor.name if term == "Intercept" else f"{predictor.name}: {term}"
            for predictor in self.predictors
            for term in predictor.design.varying_terms
        ]


def bind_or_pool(
    model: Model,
    trials: Trials,
    hierarchical: bool,
    formula: Mapping[str, str] | None,
    correlated: bool,
) -> tuple[BoundModel, Population | None]:
    """The bound model and, if the options ask for one, its hierarchy."""
    if hierarchical:
        pooled = _pool(model, trials, formula, correlated)
        return pooled.bound, pooled
    if formula or correlated:
        option = "formula" if formula else "correlated"
        raise InputError(f"The {option} option describes a hierarchy. Add hierarchical=True.")
    return bind(model, trials), None


def _pool(
    model: Model, trials: Trials, formula: Mapping[str, str] | None, correlated: bool
) -> Population:
    """Check the formulas against the model and the trials, and lay out the regressions."""
    bound = bind(model, trials)
    formula = {} if formula is None else formula
    _check(bound, formula)
    formulas = {name: parse(name, formula.get(name, "1"), trials) for name in bound.free_parameters}
    conditions = {name: of.conditions for name, of in formulas.items() if of.conditions}
    for name in conditions:
        if isinstance(chosen_options(model).get(name), By):
            raise formulas[name].refuse(
                f"uses {listing(map(repr, conditions[name]))}, which changes within subjects, "
                f"while the model lets {name} vary with By. Put that in the formula too."
            )
    bound = bind(model, trials, conditions) if conditions else bound

    predictors: list[Predictor] = []
    coefficients = deviations = 0
    for name, of in formulas.items():
        layout = bound.layouts[name]
        n_levels = layout.shape[-1] if of.conditions else 1
        shape = layout.shape[:-1] if of.conditions else layout.shape
        shared = design(of, trials, layout.codes if of.conditions else None, n_levels)
        for position, slots in zip(
            np.ndindex(shape), layout.by_lag.reshape(-1, n_levels), strict=True
        ):
            slot = bound.slots[slots[0]]
            if slot.fixed is not None:
                continue
            labels = [str(axis[i]) for axis, i in zip(layout.axes.values(), position, strict=False)]
            label = f"{name}[{', '.join(labels)}]" if labels else name
            if not of.conditions:
                _require_support(bound, of, shared, slots[0], label)
            places = (
                slice(coefficients, coefficients := coefficients + shared.common.shape[2]),
                slice(deviations, deviations := deviations + shared.varying.shape[2]),
            )
            predictors.append(Predictor(name, label, position, slot.prior, shared, slots, *places))
    return Population(bound, formulas, predictors, bool(correlated) and deviations > 1)


def _check(bound: BoundModel, formula: Mapping[str, str]) -> None:
    if not bound.free_parameters:
        raise ModelError(f"{bound.model!r} has no free parameter, so there is nothing to pool.")
    if (answering := int((bound.trials.n_answered > 0).sum())) < 2:
        raise InputError(
            f"A hierarchy needs two or more subjects, and there is {counted(answering, 'subject')} "
            "with answered trials."
        )
    if not isinstance(formula, Mapping):
        raise InputError(
            f"formula must be a dict such as {{'tau': '~ diagnosis'}}, not {formula!r}."
        )
    if unknown := [name for name in formula if name not in bound.free_parameters]:
        fault = "is fixed" if unknown[0] in bound.layouts else "is not a parameter"
        if unknown[0] in [name for name, _, _ in rescalings(bound.model)]:
            fault = f"is fitted only if you give {unknown[0]}=None"
        raise InputError(
            f"There is a formula for {unknown[0]!r}, which {fault} in {bound.model!r}. The free "
            f"parameters are: {listing(bound.free_parameters)}."
        )
    derived = {f"{name}_{suffix}" for name in bound.free_parameters for suffix in SUFFIXES}
    if clashing := sorted({*derived, "correlation", "pair"} & set(bound.free_parameters)):
        raise ModelError(
            f"A hierarchy's results need the name {clashing[0]}. Rename that parameter."
        )


def _require_support(
    bound: BoundModel, formula: Formula, shared: Design, slot: int, label: str
) -> None:
    """A `By` level is met by only some subjects, who must still span the formula."""
    rows = shared.common[bound.met[:, slot], 0]
    if len(rows) and np.linalg.matrix_rank(rows) < rows.shape[1]:
        raise formula.refuse(f"is rank-deficient among the subjects who have {label}.")


def _side_by_side(blocks: list[Floats]) -> Floats:
    """A block-diagonal matrix for each subject."""
    ends = np.cumsum([(0, 0), *(block.shape[1:] for block in blocks)], axis=0)
    matrix = np.zeros((len(blocks[0]), *ends[-1]))
    for block, (top, left), (bottom, right) in zip(blocks, ends, ends[1:], strict=False):
        matrix[:, top:bottom, left:right] = block
    return matrix
