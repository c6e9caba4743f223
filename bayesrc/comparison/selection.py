"""Random-effects selection of models (Stephan et al. 2009) and families (Penny et al. 2010)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.comparison.frequencies import family_evidence, infer_frequencies
from bayesrc.comparison.labelled import labelled_evidence, locate
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, as_list

type Families = Mapping[str, Iterable[Any]]


def group_selection(
    log_evidence: Any, *, families: Families | None = None, prior_count: float = 1.0
) -> xr.Dataset:
    """How often each model occurs in the population, if each subject uses one of them.

    Parameters
    ----------
    log_evidence
        Shape (subject, model): a DataArray, a DataFrame or an array.
    families
        Each family's models, by name. Every model belongs to exactly one. Families are equally
        likely beforehand, whatever their sizes. They do not change the results for models.
    prior_count
        Each model's count in the Dirichlet prior on frequencies, and each family's in that on
        theirs. VBA uses 1 / (number of models).

    Returns
    -------
    Dataset
        By model: the Dirichlet `posterior_count`, the expected `frequency`, the probability `xp`
        of being the most frequent, and `pxp`, which allows that all are equally frequent. `bor` is
        the probability of that. `probability` is each subject's, for each model.

        With `families`, the same for them: `family_frequency`, `family_xp`, `family_bor`,
        `family_pxp` and so on. `model_family` is each model's family.

    Examples
    --------
    >>> group_selection(evidence, families={"none": ["M0"], "perseveration": ["M1", "M2"]})
    """
    labelled = labelled_evidence(log_evidence)
    require_prior_count(prior_count)
    logs = labelled.to_numpy()
    result = xr.Dataset(
        _selection_among("model", logs, prior_count), labelled.coords, {"prior_count": prior_count}
    )
    if families is None:
        return result
    family = family_of(labelled.model.to_numpy(), families)
    names = np.array([str(name) for name in families], object)
    found = _selection_among("family", family_evidence(logs, family, prior_count), prior_count)
    return result.assign_coords(family=names).assign(
        {f"family_{name}": variable for name, variable in found.items()}
        | {"model_family": ("model", names[family])}
    )


def _selection_among(dimension: str, log_evidence: Floats, prior_count: float) -> dict[str, Any]:
    """The variables of a selection among the columns of an array, which `dimension` names."""
    found = infer_frequencies(log_evidence, prior_count)
    return {
        "posterior_count": (dimension, found.posterior_count),
        "frequency": (dimension, found.frequency),
        "xp": (dimension, found.xp),
        "bor": found.bor,
        "pxp": (dimension, found.pxp),
        "probability": (("subject", dimension), found.probability),
    }


def family_of(models: Iterable[Any], families: Families) -> Ints:
    """The position of each model's family, if the families partition the models."""
    if not isinstance(families, Mapping) or len(families) < 2:
        raise InputError("Give two or more families by name: {'a': ['M0'], 'b': ['M1', 'M2']}.")
    names = np.array(list(models), object)
    member = np.zeros((len(families), len(names)), bool)
    for row, (family, given) in zip(member, families.items(), strict=True):
        listed = np.array(as_list(given), object)
        if not len(listed):
            raise InputError(f"The family {family!r} has no models.")
        at = locate(listed, names, "the models")
        if (at == BLANK).any():
            raise InputError(
                f"The family {family!r} lists {listing(listed[at == BLANK])}, but the models are "
                f"{listing(names)}."
            )
        row[at] = True
    memberships = member.sum(axis=0)
    for faulty, fault in (memberships > 1, "several"), (memberships == 0, "none"):
        if faulty.any():
            raise InputError(
                f"Each model must be in exactly one family. In {fault}: {listing(names[faulty])}."
            )
    return member.argmax(axis=0)


def require_prior_count(prior_count: float) -> None:
    """Refuse a count that gives no Dirichlet distribution."""
    if not 0 < prior_count < np.inf:
        raise InputError(f"prior_count must be positive, not {prior_count}.")
