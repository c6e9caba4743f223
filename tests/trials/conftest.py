import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Three subjects with two blocks each, two missed trials and covariates of each kind."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "subject": np.repeat(["007", "7", "Zoë"], 12),
            "block": np.tile(np.repeat([1, 2], 6), 3),
            "trial": np.tile(np.arange(1, 7), 6),
            "state": np.tile(["sun", "moon"], 18),
            "action": rng.choice(["left", "right"], 36),
            "reward": rng.choice([-1.5, 0, 1250.5], 36),
            "rt": rng.uniform(0.2, 0.9, 36).round(3),
            "age": np.repeat([20, 35, 60], 12),
        }
    )
    table.loc[[3, 20], ["action", "reward", "rt"]] = np.nan
    return table


@pytest.fixture
def folder(tmp_path):
    """Write a folder from a dict of names and tables or text."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "study" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content, "utf-8")
            elif name.endswith(".tsv"):
                content.to_csv(path, sep="\t", index=False, na_rep="n/a")
            else:
                content.to_csv(path, index=False)
        return tmp_path / "study"

    return write
