"""Simulate example.csv: 20 delta-rule agents learn 3 or 6 stimuli in each of 6 blocks.

Run `python -m bayesrc.data.make_example` in a checkout to write it again.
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
    """The example's rows."""
    rng = np.random.default_rng(2020)
    rows = []
    for subject in SUBJECTS:
        for block in range(1, N_BLOCKS + 1):
            set_size = SET_SIZES[block % 2]
            best = rng.permutation(np.resize(ACTIONS, set_size))
            for state in np.concatenate([rng.permutation(set_size) for _ in range(VISITS)]):
                answer = (None, None) if rng.random() < MISS_RATE else (best[state], 1)
                rows.append((subject, block, set_size, state + 1, best[state], *answer))
    columns = ["subject", "block", "set_size", "state", "correct", "action", "reward"]
    design = brc.read_trials(
        pd.DataFrame(rows, columns=columns), actions=ACTIONS, outcomes=[0, 1], correct_pays=(1, 0)
    )
    played = brc.simulate(DeltaRule(beta=brc.By("set_size")), design, true_parameters(), seed=0)
    return played.to_dataframe().astype({"reward": "Int64"})


if __name__ == "__main__":
    make_example().to_csv(Path(__file__).with_name("example.csv"), index=False)
