"""Simulation-based calibration of four models, and of a likelihood that is wrong on purpose.

All quantities of the four models are one family, tested at 1%. The wrong likelihood, which counts
the last two choices where the agents count five, is judged by the same threshold. The exit status
is 1 unless the four pass and the wrong one fails.
"""

import argparse
import sys
import warnings

import pandas as pd

import bayesrc as brc
from bayesrc import tasks
from bayesrc.models import DeltaRule, DirichletBelief, KnownValues, LaggedRegression

LEVEL, SEED, REPLICATES = 0.01, 0, 500
WRONG = "Wrong window"


def studies(small=False):
    """By name: the model that is fitted, the design, and the model that plays if it is another."""
    learning = tasks.SetSizeLearning(miss_rate=0.02)
    bandit = tasks.DrawnBandit()
    if small:
        bandit = tasks.DrawnBandit(arms=3, outcomes=(0, 1, 2), trials=4, blocks=15)
    return {
        "Delta rule": (DeltaRule(), learning, None),
        "Known values": (KnownValues(), tasks.TaskSwitching(), None),
        "Lagged regression": (LaggedRegression(lags=2 if small else 5), learning, None),
        "Dirichlet belief": (DirichletBelief(), bandit, None),
        WRONG: (DeltaRule(window=2), learning, DeltaRule()),
    }


def run(replicates=REPLICATES, small=False):
    """A row for each study."""
    rows = {}
    for name, (model, design, player) in studies(small).items():
        with warnings.catch_warnings():
            # The table has the verdicts, and the counts of fits that failed.
            warnings.simplefilter("ignore", brc.ResultWarning)
            result = brc.calibrate(
                model, design, simulated_by=player, replicates=replicates, seed=SEED
            )
        print(brc.summarize(result), end="\n\n", file=sys.stderr, flush=True)
        rows[name] = {
            "Task": type(design).__name__,
            "Replicates": int(result.included.sum()),
            "Failed fits": int((~result.included).sum()),
            "Fits in doubt": int((result.included & (result.problem != "")).sum()),
            "Quantities": result.sizes["quantity"],
            "Smallest p": result.p_value.min().item(),
            "Of": result.p_value.idxmin().item(),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    family = table["Quantities"].drop(WRONG).sum()
    table["Adjusted p"] = (table["Smallest p"] * family).clip(upper=1)
    table["Passes"] = table["Adjusted p"] > LEVEL
    return table


def as_markdown(table):
    shown = table.rename_axis("Model").reset_index()
    shown["Passes"] = shown["Passes"].map({True: "Yes", False: "No"})
    cells = shown.map(lambda cell: f"{cell:.2g}" if isinstance(cell, float) else str(cell))
    lines = [f"| {' | '.join(row)} |" for row in [list(cells), *cells.to_numpy()]]
    return "\n".join([lines[0], "|---" * cells.shape[1] + "|", *lines[1:]])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=REPLICATES)
    parser.add_argument("--small", action="store_true", help="fewer lags, and a smaller bandit")
    options = parser.parse_args(arguments)
    table = run(options.replicates, options.small)
    print(as_markdown(table))
    return int((table["Passes"] == (table.index == WRONG)).any())


if __name__ == "__main__":
    sys.exit(main())
