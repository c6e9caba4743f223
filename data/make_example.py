"""Simulate the examples, in which delta-rule agents learn 3 or 6 stimuli in each block.

example.csv has 20 agents. example_groups.csv has 24 in two groups, with and without a drug.
Run `python -m bayesrc.data.make_example` in a checkout to write them again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

import bayesrc as brc
from bayesrc.models import DeltaRule

ACTIONS = ["left", "middle", "right"]
SET_SIZES = [3, 6]
SUBJECTS = [f"sim{number:02}" for number in range(1, 21)]
N_BLOCKS, VISITS, MISS_RATE = 6, 10, 0.01


def true_parameters() -> xr.Dataset:
    """The values with which the agents play."""
    rng = np.random.default_rng(0)
    beta = np.exp(rng.normal(0, 0.35, (len(SUBJECTS), 1))) * [5, 3.5]
    return xr.Dataset(
        {
            "beta": (("subject", "set_size"), beta),
            "learning_rate": ("subject", expit(rng.normal(-0.3, 0.6, len(SUBJECTS)))),
            "tau": ("subject", rng.normal(0.5, 0.2, len(SUBJECTS))),
        },
        {"subject": SUBJECTS, "set_size": SET_SIZES},
    )


def make_example() -> pd.DataFrame:
    """The rows of example.csv."""
    design = _design(SUBJECTS, [SET_SIZES[block % 2] for block in range(1, N_BLOCKS + 1)])
    return _played(design, DeltaRule(beta=brc.By("set_size")), true_parameters())


def make_example_groups() -> pd.DataFrame:
    """The rows of example_groups.csv.

    Patients' logit learning rate is lower by 1, the drug raises τ by 0.4, and age does nothing.
    """
    rng, subjects = np.random.default_rng(1), [f"sim{number:02}" for number in range(1, 25)]
    patient = np.arange(len(subjects)) % 2
    people = pd.DataFrame(
        {
            "diagnosis": np.where(patient, "patient", "control"),
            "age": rng.integers(20, 66, len(subjects)),
        },
        subjects,
    )
    design = _design(subjects, [3, 6, 3, 6]).join(people, on="subject")
    design["drug"] = np.where(design.block > 2, "on", "off")
    tau = rng.normal(0.3, 0.2, (len(subjects), 1)) + rng.normal([0, 0.4], 0.1, (len(subjects), 2))
    params = xr.Dataset(
        {
            "beta": ("subject", np.exp(rng.normal(1.5, 0.25, len(subjects)))),
            "learning_rate": ("subject", expit(rng.normal(-1.0 * patient, 0.4))),
            "tau": (("subject", "drug"), tau),
        },
        {"subject": subjects, "drug": ["off", "on"]},
    )
    return _played(design, DeltaRule(tau=brc.By("drug")), params)


def _design(subjects: list[str], set_sizes: list[int]) -> pd.DataFrame:
    rng = np.random.default_rng(2020)
    rows = []
    for subject in subjects:
        for block, set_size in enumerate(set_sizes, start=1):
            best = rng.permutation(np.resize(ACTIONS, set_size))
            for state in np.concatenate([rng.permutation(set_size) for _ in range(VISITS)]):
                answer = (None, None) if rng.random() < MISS_RATE else (best[state], 1)
                rows.append((subject, block, set_size, state + 1, best[state], *answer))
    columns = ["subject", "block", "set_size", "state", "correct", "action", "reward"]
    return pd.DataFrame(rows, columns=columns)


def _played(design: pd.DataFrame, model: DeltaRule, params: xr.Dataset) -> pd.DataFrame:
    trials = brc.read_trials(design, actions=ACTIONS, outcomes=[0, 1], correct_pays=(1, 0))
    return brc.simulate(model, trials, params, seed=0).to_dataframe().astype({"reward": "Int64"})


if __name__ == "__main__":
    make_example().to_csv(Path(__file__).with_name("example.csv"), index=False)
    make_example_groups().to_csv(Path(__file__).with_name("example_groups.csv"), index=False)
