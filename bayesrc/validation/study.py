"""Simulated subjects whose true values are known, on a user's trials or a generated task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.derived import as_given
from bayesrc.engine.simulate import DEFAULT_SUBJECTS, play_study
from bayesrc.engine.values import bind_values
from bayesrc.errors import InputError, listing, require_count, warn
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.results import provenance
from bayesrc.tasks.generated import GeneratedTask
from bayesrc.tasks.schedule import copy_subjects, generate
from bayesrc.trials.environment import Environment
from bayesrc.trials.labels import BLANK
from bayesrc.trials.payoffs import Payoffs
from bayesrc.trials.structure import Trials
from bayesrc.validation.truths import (
    Fitted,
    Truths,
    by_parameter,
    draw_truths,
    labelled_truths,
    subjects_of,
)

type Design = Trials | GeneratedTask

UNPLAYABLE = "the true values give logits that are not finite"
# The subjects and the trials that are held at once, unless the user's own study is larger.
_BATCH_SUBJECTS, _BATCH_TRIALS = 250, 1_000_000


def simulate_study(
    model: Model,
    design: Design,
    truths: Truths = None,
    *,
    subjects: int | None = None,
    seed: int = 0,
) -> tuple[Trials, xr.Dataset]:
    """Draw true values for some subjects, and let each of them play.

    Parameters
    ----------
    design, truths
        See `recover_parameters`.
    subjects
        How many, numbered from 1. By default, your trials' own subjects under their labels or,
        for a generated task, those of a table of truths, or else 20.

    Returns
    -------
    The trials, and a Dataset with every parameter by subject.
    """
    if subjects is not None:
        require_count("subjects", subjects)
    agents = Agents.draw(model, design, truths, subjects, seed)
    labels = range(1, subjects + 1) if subjects else agents.bound.trials.subjects[agents.originals]
    study = agents.play(slice(None), labels, seed)
    agents.warn_of_guesses()
    if study.failed.any():
        named = listing(study.trials.subjects[study.failed])
        raise InputError(f"For subject {named}, {UNPLAYABLE}. Give narrower truths.")
    return study.trials, study.truths.assign_attrs(agents.describe() | {"seed": seed})


@dataclass(frozen=True)
class Study:
    """Simulated trials and their truths. Subjects who `failed` to play answer no trial."""

    trials: Trials
    truths: xr.Dataset
    failed: Bools

    def problems(self, of_fits: Any) -> Any:
        """Each subject's problem, given those of their fits."""
        return np.where(self.failed, UNPLAYABLE, np.asarray(of_fits, object))


@dataclass(frozen=True)
class Agents:
    """Subjects with true values, who have yet to play. Make them with `draw`.

    Attributes
    ----------
    bound
        The model on the user's trials, or on a few specimens of a generated task.
    originals
        For each agent, which of those subjects' trials it copies.
    values
        Shape (agent, slot).
    origin
        Where the values came from.
    paid
        What every action paid, if the design's columns say so and some model reads them.
    """

    bound: BoundModel
    design: Design
    originals: Ints
    values: Floats
    origin: str
    paid: Payoffs | None

    @classmethod
    def draw(
        cls,
        model: Model,
        design: Design,
        truths: Truths,
        count: int | None,
        seed: int,
        independent: bool = False,
        fitted_by: Iterable[Model] = (),
    ) -> "Agents":
        """Real subjects are copied in turn or, if agents must be `independent`, at random.

        `fitted_by` are the models that their choices will meet.
        """
        if not isinstance(truths, Mapping | pd.DataFrame | None):
            raise InputError(
                "truths must be a dict of values or distributions, or a result of fit, not "
                f"a {type(truths).__name__}."
            )
        rng = subject_rng(seed, "", "originals")

        def choose(among: Any, size: int) -> Any:
            if independent or size < len(among):
                return rng.choice(among, size, replace=independent)
            return np.resize(among, size)

        given: Any = {}
        if not isinstance(truths, xr.DataTree | None):
            model, given, spare = as_given(model, by_parameter(truths))
            if spare:
                raise InputError(f"{listing(spare)} follows from the other truths. Leave it out.")
        trials = specimen(design, named := subjects_of(given))
        bound, present = bind(model, trials), np.flatnonzero(trials.n_answered)
        if len(present) < len(trials.subjects) and design is trials:
            silent = listing(trials.subjects[trials.n_answered == 0])
            warn(f"The design leaves out subject {silent}, who answered no trial.")
        readers = bound, *(bind(other, trials) for other in fitted_by)
        paid = next((of.feedback for of in readers if of.feedback), None)
        if not isinstance(truths, xr.DataTree):
            if count and (unused := [*compress(named, trials.subject_positions(named) == BLANK)]):
                raise InputError(
                    "Truths by subject go with that subject's trials, and the design has no "
                    f"subject {listing(unused)}. Give a list with a value for each simulated one."
                )
            originals = choose(present, count or len(present))
            drawn = draw_truths(bound, given, originals, seed, generated=design is not trials)
            return cls(bound, design, originals, *drawn, paid)

        fitted = Fitted(bound, truths)
        place = trials.subject_positions(fitted.usable)
        were_fitted = np.isin(present, trials.subject_positions(fitted.subjects)).all()
        # New subjects stand for the whole fit, even where the design has only some of its trials.
        if design is trials and were_fitted and (count is None or (place != BLANK).all()):
            # Each subject's values play that subject's own trials.
            paired = np.flatnonzero(np.isin(place, present))
            chosen = choose(paired, count or len(paired))
            sources, originals = fitted.usable[chosen], place[chosen]
        else:
            originals = choose(present, count or len(present))
            sources = choose(fitted.usable, len(originals))
        return cls(bound, design, originals, *fitted.draw(sources, originals, seed), paid)

    def play(
        self, which: slice, labels: Sequence[Any], seed: int, length: int | None = None
    ) -> Study:
        """Let these agents play, for `length` trials each or for the design's own number."""
        if isinstance(self.design, GeneratedTask):
            schedule = generate(self.design, labels, seed, length)
        else:
            rewards = self.paid or self._environment
            originals = self.originals[which]
            schedule = copy_subjects(self.design, rewards, labels, originals, seed, length)
        truths = labelled_truths(self.bound, self.values[which], labels)
        bound, values = bind_values(self.bound.model, schedule.stand_in, truths)
        trials, failed = play_study(bound, values, schedule, seed, may_fail=True)
        return Study(trials, truths, failed)

    def in_batches(self, seed: int, whole: bool = False) -> Iterator[Study]:
        """Every agent, numbered from 1, in studies that are small enough to fit at once."""
        trials, count = self.bound.trials, len(self.values)
        size = int(np.clip(_BATCH_TRIALS * len(trials.subjects) / len(trials), 1, _BATCH_SUBJECTS))
        if isinstance(self.design, Trials):
            # Whole rounds of the real subjects, so that each batch meets every level.
            cycle = len(np.unique(self.originals))
            size = max(1, size // cycle) * cycle
        starts = [0] if whole else list(range(0, max(count - size, 0) + 1, size))
        for start, stop in zip(starts, [*starts[1:], count], strict=True):
            yield self.play(slice(start, stop), range(start + 1, stop + 1), seed)
        self.warn_of_guesses()

    def warn_of_guesses(self) -> None:
        """See `Environment`."""
        if isinstance(self.design, Trials) and not self.paid:
            self._environment.warn_of_guesses()

    def describe(self) -> dict[str, Any]:
        """Attributes that netCDF can store."""
        if isinstance(self.design, GeneratedTask):
            design, rewards = self.design.describe(), ""
        else:
            design = f"the trials of {self.design.describe()}"
            rewards = "" if self.paid else self._environment.describe()
        return provenance(self.bound.trials) | {
            "design": design,
            "rewards": rewards,
            "simulated_by": repr(self.bound.model),
            "truths": self.origin,
        }

    @cached_property
    def _environment(self) -> Environment:
        return Environment(self.bound.trials)


def specimen(design: Design, subjects: Sequence[Any] = ()) -> Trials:
    """Trials that have the design's task, columns and levels. Their choices mean nothing.

    A generated task is drawn for these `subjects`, or for several, in case one lacks a rare level.
    """
    if isinstance(design, GeneratedTask):
        return generate(design, subjects or range(1, DEFAULT_SUBJECTS + 1), seed=0).stand_in
    if not isinstance(design, Trials):
        hint = f" Call it: {design.__name__}()." if isinstance(design, type) else ""
        raise InputError(
            "The design must be trials from read_trials or load_dataset, or a task from "
            f"bayesrc.tasks, not a {type(design).__name__}.{hint}"
        )
    return design


def own_seed(seed: int, name: object) -> int:
    """A seed for one part of a validation, so that its luck is not another part's."""
    return int(subject_rng(seed, name, "part").integers(2**62))
