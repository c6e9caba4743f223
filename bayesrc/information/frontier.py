"""`frontier`: the most reward that each level of policy complexity can buy."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, warn
from bayesrc.information.blahut_arimoto import solve
from bayesrc.information.curve import GAP, trace_curve
from bayesrc.information.units import Units, nats_in


def frontier(
    p_state: Any, reward: Any, beta: Any = None, *, tolerance: float = GAP, units: Units = "nats"
) -> xr.Dataset:
    """The reward-complexity frontier of a task, by Blahut-Arimoto.

    Parameters
    ----------
    p_state
        Each state's probability. A Series is matched to a DataFrame's rows by label.
    reward
        Expected rewards, with a row for each state and a column for each action.
    beta
        Inverse temperatures, from 0 to infinity. By default, enough of them to cover the whole
        curve, so that straight lines between the points are within 1e-4 of the rewards' range.
    tolerance
        The largest duality gap allowed, in nats.

    Returns
    -------
    Dataset
        By beta: `complexity`, `reward`, the action `marginal`, the `policy`, and the `gap`, which
        bounds how far any policy could improve on β·reward − complexity.
    """
    size = nats_in(units)
    probabilities, table, (states, actions) = _checked(p_state, reward)
    if not tolerance > 0:
        raise InputError(f"The tolerance must be positive, not {tolerance}.")
    occurs = probabilities > 0
    problem = probabilities[occurs], np.ascontiguousarray(table[occurs])
    if beta is None:
        curve = trace_curve(*problem, tolerance)
        betas, points, solved = curve.points[:, 3], curve.points, curve.policies
    else:
        betas = np.atleast_1d(np.asarray(beta, float))
        if betas.ndim > 1 or not betas.size or not (betas >= 0).all():
            raise InputError("beta must be one or more numbers, none of them negative.")
        solutions = [solve(*problem, value, tolerance) for value in betas]
        solved, points = (np.array(part) for part in zip(*solutions, strict=True))
    if points[:, 2].max() > tolerance:
        warn(
            f"The frontier's largest duality gap is {points[:, 2].max():.2g}, above the tolerance."
        )

    policy = np.full((len(betas), *table.shape), np.nan)
    policy[:, occurs] = solved
    return _dataset(
        {
            "complexity": ("beta", points[:, 0] / size, {"units": units}),
            "reward": ("beta", points[:, 1]),
            "gap": ("beta", points[:, 2], {"units": "nats"}),
            "marginal": (("beta", "action"), problem[0] @ solved),
            "policy": (("beta", "state", "action"), policy),
        },
        {"beta": betas, "state": states, "action": actions},
    )


def _dataset(variables: dict[str, Any], labels: dict[str, Any]) -> xr.Dataset:
    """As `xr.Dataset` would give, but without aligning, which costs as much as solving."""
    indexes = {name: PandasIndex(values, name) for name, values in labels.items()}
    parts: dict[Any, Any] = {name: xr.Variable(*given) for name, given in variables.items()}
    for index in indexes.values():
        parts |= index.create_variables()
    return xr.Coordinates(parts, indexes).to_dataset().reset_coords()


def _checked(p_state: Any, reward: Any) -> tuple[Floats, Floats, list[Any]]:
    """Also the labels of the states and of the actions."""
    p_state, reward = (
        x.to_pandas() if isinstance(x, xr.DataArray) else x for x in (p_state, reward)
    )
    if isinstance(p_state, pd.Series) and isinstance(reward, pd.DataFrame):
        p_state = p_state.reindex(reward.index)
    try:
        probabilities, values = np.asarray(p_state, float), np.asarray(reward, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"p_state and reward must be arrays of numbers: {error}") from error
    if values.ndim != 2 or probabilities.shape != values.shape[:1] or not values.size:
        raise InputError(
            f"reward needs a row for each entry of p_state, and a column for each action. Their "
            f"shapes are {values.shape} and {probabilities.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError("Every reward must be a finite number.")
    if not ((probabilities >= 0).all() and abs(probabilities.sum() - 1) < 1e-6):
        raise InputError("p_state must give every state a probability, and they must sum to 1.")
    labels = reward.axes if isinstance(reward, pd.DataFrame) else map(range, values.shape)
    return probabilities / probabilities.sum(), values, [np.asarray(axis) for axis in labels]
