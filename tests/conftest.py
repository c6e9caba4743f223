import os
from functools import cache

import pandas as pd
import pytest
from oracles import learning_design

import bayesrc as brc
from bayesrc.models import DeltaRule


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the planner's tables out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYESRC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public():
    """Load a public data set, if the user has them on disk. Tests never download."""
    if not os.environ.get("BAYESRC_DATA"):
        pytest.skip("Set BAYESRC_DATA to a folder that holds the public data sets.")
    return cache(brc.load_dataset)


@pytest.fixture(scope="session")
def agents():
    """Simulate delta-rule agents on a set-size learning task."""

    def play(n_subjects, *, beta=4.0, learning_rate=0.4, tau=0.5, seed=0, **design):
        table = learning_design(n_subjects, seed=seed, **design)
        trials = brc.read_trials(table, actions=[1, 2, 3], outcomes=[0, 1], correct_pays=(1, 0))
        params = {"beta": beta, "learning_rate": learning_rate, "tau": tau}
        return brc.simulate(DeltaRule(), trials, params, seed=seed)

    return play


@pytest.fixture
def choices():
    """Read one subject's choices between A and B."""

    def read(action, reward, **columns):
        table = pd.DataFrame({"action": list(action), "reward": reward, **columns})
        return brc.read_trials(table, actions=["A", "B"], missed=["-"])

    return read


@pytest.fixture
def csv(tmp_path):
    def write(text, name="trials.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
