"""What Gershman (2020) printed, and the results for each subject that he stored with his code.

The stored results are laid out as `authors_tradeoff` and `authors_fits` lay out ours.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pooch
import xarray as xr
from scipy.io import loadmat
from scipy.special import expit

import bayesrc as brc

from .authors_fits import MARGINAL

# As in the paper's Results, for Collins and for Steyvers.
PRINTED = {
    "r(predicted, earned reward)": ("0.91", "0.96"),
    "r(bias, complexity)": ("−0.55", "−0.81"),
    "r(evidence for M2, bias)": ("−0.30", "−0.25"),
    "r(τ, bias)": ("−0.55", "−0.09"),
    "τ between 0.5 and 1.5": ("89%", "96%"),
    "PXP of M2 against M1": ("> 0.99", "> 0.99"),
}
PRINTED_RECOVERY = "0.94"

_ADDRESS = (
    "https://raw.githubusercontent.com/sjgershm/reward-complexity/"
    "5f38e96084233b0e94386a1cb6f1acd7a154176e/"
)
_SHA256 = {
    "results_collins18": "7023f414b9a26f5ca9d94672105bdb2ec7803eb4abd0f7366fe1d962444e8abb",
    "results_collins_modelfit": "46b84b530567eaf0c47cbde1002b7c78d37c2a1d50c571edf39a060578749ce1",
    "results_steyvers19": "c3cd18f915d3250666cba864df1101a8e9ce192a939e05a51fbf8ae2d2f2265b",
    "results_steyvers_modelfit": "4aeccf2a125ac92c0a0b19fd8238528a6d93a5541035b67ff9b1989f7035ff2a",
    "simresults_steyvers": "1795d65bbc027a62a4e45fcf0ee72dcc8ffde44902aaed760101b74736616676",
}
_TRADEOFFS = {"Collins": "results_collins18", "Steyvers": "results_steyvers19"}
_FITS = {"Collins": "results_collins_modelfit", "Steyvers": "results_steyvers_modelfit"}


def tradeoff(study: str, subjects: pd.Index) -> xr.Dataset:
    """Complexity, reward, bias and the curve. The files list subjects in the order of the data."""
    stored = _load(_TRADEOFFS[study])["results"]
    levels = [3, 6] if study == "Collins" else ["all"]
    points = {"complexity": "R_data", "reward": "V_data", "bias": "bias"}
    curves = {"curve_complexity": "R", "curve_reward": "V"}
    if study == "Collins":
        stored |= {key: stored[key].mean(axis=0).T for key in curves.values()}
    return xr.Dataset(
        {n: (("subject", "level"), stored[k].reshape(-1, len(levels))) for n, k in points.items()}
        | {n: (("level", "point"), np.atleast_2d(stored[k])) for n, k in curves.items()},
        {"subject": subjects, "level": levels},
    )


def fits(study: str, subjects: pd.Index) -> xr.Dataset:
    """M1's τ, and both models' maximum log-likelihood and −BIC/2."""
    return _fits(_load(_FITS[study]), subjects)


def estimates(study: str, subjects: pd.Index) -> dict[str, xr.Dataset]:
    """Each model's parameters, under the names that `authors_fits.authors_model` gives them."""
    found = {}
    for model, stored in zip(("M1", "M2"), _load(_FITS[study])["results"], strict=True):
        x = xr.DataArray(stored["x"].reshape(len(subjects), -1), dims=("subject", "set_size"))
        params = {"beta": x[:, 0]}
        if study == "Collins":
            rate = expit(x[:, 2])
            params = {"gain": x[:, :2].assign_coords(set_size=[3, 6]) * rate, "learning_rate": rate}
        found[model] = xr.Dataset(
            params | ({"tau": x[:, -1]} if model == "M1" else {}), {"subject": subjects}
        )
    return found


def recovery(task: brc.Task) -> tuple[brc.Trials, xr.Dataset]:
    """The choices simulated for Fig. 5 with the P(a) behind them, and the true and fitted τ."""
    stored = _load("simresults_steyvers")
    columns = [MARGINAL.format(action=action) for action in task.actions]
    tables = [
        pd.DataFrame(agent["logPa"], columns=columns).assign(
            subject=number,
            state=agent["state"],
            action=agent["action"],
            correct=agent["Q"].argmax(axis=1) + 1,
        )
        for number, agent in enumerate(stored["simdata"])
    ]
    # The stored rewards are still those of the real choices.
    table = pd.concat(tables).assign(reward=lambda rows: 1.0 * (rows.action == rows.correct))
    trials = brc.read_trials(table, task=task)
    return trials, _fits(stored, trials.subjects).assign(true_tau=("subject", stored["X"][:, 1]))


def _fits(stored: dict[str, Any], subjects: pd.Index) -> xr.Dataset:
    models, dims = stored["results"], ("subject", "model")
    return xr.Dataset(
        {
            "tau": ("subject", models[0]["x"][:, -1]),
            "loglik": (dims, np.transpose([model["loglik"] for model in models])),
            "log_evidence": (dims, np.transpose([-model["bic"] / 2 for model in models])),
        },
        {"subject": subjects, "model": ["M1", "M2"]},
    )


def _load(name: str) -> dict[str, Any]:
    return loadmat(_find(f"{name}.mat", _SHA256[name]), simplify_cells=True)


def _find(file: str, checksum: str) -> Path:
    """The file under BAYESRC_DATA if it is there, or else a download that is kept."""
    if folder := os.environ.get("BAYESRC_DATA"):
        for place in "published", ".":
            if (path := Path(folder).expanduser() / place / file).is_file():
                if pooch.file_hash(str(path)) != checksum:
                    raise brc.InputError(f"{path} is not the published file: its checksum differs.")
                return path
    try:
        cache = pooch.os_cache("bayesrc") / "published"
        return Path(pooch.retrieve(_ADDRESS + file, f"sha256:{checksum}", file, cache))
    except (OSError, ValueError) as error:
        raise brc.InputError(
            f"Could not download {_ADDRESS}{file}. Save it in a folder, and name that folder in "
            "the environment variable BAYESRC_DATA."
        ) from error
