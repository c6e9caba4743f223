"""A parameter's formula, parsed by formulae and checked against the trials' columns."""

import re
from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from formulae import model_description
from formulae.categorical import ENCODINGS
from formulae.terms import Intercept, Term

from bayesrc.arrays import Bools, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.structure import MOST_LEVELS, NTH_BLOCK, Trials

_LOOKS_NUMERIC = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+")
_CALL = re.compile(r"\w+\((?:[^()]|\([^()]*\))*\)|\{.*?\}|`.*?`")
# A column that changes within only this share of the subjects is more likely a slip than a design.
_FEW = 0.2


@dataclass(frozen=True)
class Formula:
    """What a parameter's mean depends on, and which of those effects differ between subjects.

    Attributes
    ----------
    common, varying
        formulae's terms.
    columns
        The columns that they read, with a row for each answered trial.
    conditions
        The columns whose levels give a subject different values of the parameter.
    """

    parameter: str
    common: list[Any]
    varying: list[Any]
    columns: pd.DataFrame
    conditions: list[str]

    def __str__(self) -> str:
        common, varying = (
            " + ".join(term.name for term in terms).replace("Intercept", "1", 1)
            for terms in (self.common, self.varying)
        )
        zero = "" if isinstance(self.varying[0], Intercept) else "0 + "
        return f"~ {common} + ({zero}{varying} | subject)"

    def refuse(self, fault: str) -> InputError:
        return InputError(f"The formula for {self.parameter} {fault}")


def parse(parameter: str, text: Any, trials: Trials) -> Formula:
    """Unless the text has a term such as (1 | subject), every within-subject effect varies."""
    about = f"The formula for {parameter}"
    description = _describe(parameter, text)
    common = sorted(description.common_terms, key=lambda term: not isinstance(term, Intercept))
    if not common or not isinstance(common[0], Intercept):
        raise InputError(
            f"{about} must keep its intercept. Every level's value is reported in any case."
        )
    subject_names = {"subject", *(k for k, role in trials.columns.items() if role == "subject")}
    for term in description.group_terms:
        if term.factor.name not in subject_names:
            raise InputError(
                f"{about} lets effects vary by {term.factor.name!r}, but they can vary by subject "
                f"only. Add it as an ordinary term: C({term.factor.name})."
            )
    varying = [term.expr for term in description.group_terms]
    varying.sort(key=lambda term: not isinstance(term, Intercept))

    as_factor = {
        name
        for term in [*common, *varying]
        for part in getattr(term, "components", [])
        if part.name.startswith(("C(", "T(", "S("))
        for name in _columns_of(part, trials)
    }
    names = dict.fromkeys(
        name for term in [*common, *varying] for name in _columns_of(term, trials)
    )
    columns = pd.DataFrame(
        {name: _column(about, name, trials, name in as_factor) for name in names},
        pd.RangeIndex(trials.answered.sum()),
    )
    owner = trials.subject[trials.answered]
    within = [name for name in names if _changes_within(columns[name], owner)]
    for name in [] if varying else within:
        changing = trials.subjects[np.unique(owner[1:][_changes(columns[name], owner)])]
        if len(changing) <= _FEW * len(trials.subjects):
            raise InputError(
                f"{about} uses {name!r}, which changes within subject {listing(changing)} only. If "
                "that is a mistake, correct it. If not, add (1 | subject) to the formula."
            )
    for term in varying:
        if between := [name for name in _columns_of(term, trials) if name not in within]:
            raise InputError(
                f"{about} gives each subject a slope for {between[0]!r}, but that never changes "
                "within a subject. Take it out of the brackets."
            )
    varying = varying or [common[0], *_within_parts(common[1:], within, trials)]
    conditions = _conditions(about, columns[within], trials)
    return Formula(parameter, common, deepcopy(varying), columns, conditions)


def by_groups(trials: Trials, column: str) -> str:
    """The formula that compares the groups in a column, however it is named and coded."""
    name = column if column.isidentifier() else f"`{column}`"
    return f"~ {name}" if trials.groups(column)[1].dtype == object else f"~ C({name})"


def _changes_within(column: pd.Series, unit: Ints) -> bool:
    """Whether a column has two values in some run of equal units."""
    return bool(_changes(column, unit).any())


def _changes(column: pd.Series, unit: Ints) -> Bools:
    return (np.diff(pd.factorize(column)[0]) != 0) & (np.diff(unit) == 0)


def _within_parts(terms: list[Any], within: list[str], trials: Trials) -> list[Any]:
    """What is left of the terms for any one subject: of diagnosis:drug, that is drug."""
    parts: dict[frozenset[str], Any] = {}
    for term in terms:
        if own := [
            part for part in term.components if set(_columns_of(part, trials)) & set(within)
        ]:
            parts.setdefault(frozenset(part.name for part in own), Term(*own))
    return sorted(parts.values(), key=lambda term: len(term.components))


def _describe(parameter: str, text: Any) -> Any:
    left, _, right = text.rpartition("~") if isinstance(text, str) else ("", "", "")
    if left.strip() not in ("", parameter) or not right.strip():
        raise InputError(
            f"The formula for {parameter} must be text such as '~ diagnosis', not {text!r}."
        )
    if re.search(r"\w\s*(\*\*|\^)", _CALL.sub("x", right)):
        raise InputError(f"The formula for {parameter} has a power. Write it as in I(age**2).")
    try:
        return model_description(f"parameter ~ {right}")
    except Exception as error:  # formulae's errors share no base class
        raise InputError(
            f"The formula for {parameter}, {text!r}, cannot be read: {error} Put a name that has "
            "spaces or signs in it between backticks."
        ) from error


def _columns_of(term: Any, trials: Trials) -> list[str]:
    parts = getattr(term, "components", [term])
    not_columns = {"", *ENCODINGS} - set(trials.covariates)
    return [name for part in parts for name in sorted(part.var_names - not_columns)]


def _column(about: str, name: str, trials: Trials, as_factor: bool) -> pd.Series:
    """Numbers, or ordered categories."""
    known = ["block", "state", *trials.covariates]
    role = trials.columns.get(name, None if name in trials.covariates else name)
    if role in ("subject", "trial", "action", "reward"):
        why = {
            "subject": "subjects differ in every hierarchy",
            "trial": "a parameter cannot change on every trial",
        }.get(role, "it is the outcome of the trial to be predicted")
        raise InputError(f"{about} cannot use {name!r}: {why}.")
    if name not in known and role not in known[:2]:
        close = get_close_matches(name.lower(), [str(column).lower() for column in known], 1)
        guess = [column for column in known if str(column).lower() in close]
        hint = f" Did you mean {guess[0]!r}?" if guess else ""
        raise InputError(
            f"{about} names {name!r}, which is not a column.{hint} The trials have: "
            f"{listing(known, most=30)}."
        )

    given = trials.covariates[name] if role is None else None
    if given is not None and given.dtype.kind in "iuf":
        values = given[trials.answered].astype(float).reset_index(drop=True)
        if (lacking := ~np.isfinite(values)).any():
            owners = trials.subjects[np.unique(trials.subject[trials.answered][lacking])]
            raise InputError(
                f"{about} needs {name!r}, which is missing for subject {listing(owners)}. "
                "Fill it in, or leave those subjects out."
            )
        return values.astype(np.int64) if (values == values.round()).all() else values

    if given is not None and not as_factor and not isinstance(given.dtype, pd.CategoricalDtype):
        _refuse_stray_text(about, name, given[trials.answered])
    codes, labels = trials.known_levels(name)
    if role == "block" and labels.dtype != object:
        return pd.Series(labels[codes[trials.answered]])
    factor = pd.Categorical.from_codes(codes[trials.answered], labels, ordered=True)
    return pd.Series(factor.remove_unused_categories())


def _refuse_stray_text(about: str, name: str, values: pd.Series) -> None:
    """One "unknown" among ages would otherwise make a group of every age."""
    texts = [str(value).strip() for value in values.dropna().unique()]
    others = [text for text in texts if not _LOOKS_NUMERIC.fullmatch(text)]
    if len(texts) - len(others) > max(2, len(others)):
        raise InputError(
            f"{about} uses {name!r}, which looks like numbers but is text, such as "
            f"{(others or texts)[0]!r}. Make it numbers, or write C({name}) for groups."
        )


def _conditions(about: str, within: pd.DataFrame, trials: Trials) -> list[str]:
    """The within-subject columns themselves or, if it has fewer levels, the block's number."""
    if within.columns.empty:
        return []
    count, block = len(within.drop_duplicates()), trials.block[trials.answered]
    numeric = any(
        column.dtype.kind in "if" and column.nunique() > 2 for _, column in within.items()
    )
    by_block = not any(_changes_within(within[name], block) for name in within)
    if numeric and by_block and len(trials.levels(NTH_BLOCK)[1]) < count:
        return [NTH_BLOCK]
    if count > MOST_LEVELS:
        raise InputError(
            f"{about} uses {listing(map(repr, within))}, which change within subjects and take "
            f"{count:,} different values. Put them into at most {MOST_LEVELS} bins."
        )
    return list(within)
