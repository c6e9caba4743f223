"""How per-subject work grows with ten times the subjects, and with ten times the trials.

uv run python analyses/benchmarks/scaling.py

Memory is the peak of what Python and NumPy allocate during the call, so it leaves out the
libraries' fixed share. It is measured in a call of its own, since tracing takes time.
"""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import bayesrc as brc
from bayesrc.models import DeltaRule
from bayesrc.tasks import ReversingBandit

SUBJECTS, BLOCKS = 20, 3
MODELS = {"M0": DeltaRule(tau=0), "M1": DeltaRule()}
WORK: dict[str, Callable[[brc.Trials], Any]] = {
    "tradeoff": brc.tradeoff,
    "fit, NUTS": lambda trials: brc.fit(DeltaRule(), trials),
    "fit, MAP": lambda trials: brc.fit(DeltaRule(), trials, method="map"),
    "compare": lambda trials: brc.compare(MODELS, trials),
    "cross_validate": lambda trials: brc.cross_validate(MODELS, trials),
}


def study(subjects: int, blocks: int) -> brc.Trials:
    values = {"beta": 4, "learning_rate": 0.4, "tau": 0.3}
    return brc.simulate(DeltaRule(), ReversingBandit(blocks=blocks), values, subjects=subjects)


def cost(work: Callable[[brc.Trials], Any], trials: brc.Trials) -> tuple[float, float]:
    """Seconds, and MB."""
    tracemalloc.start()
    work(trials)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    started = time.perf_counter()
    work(trials)
    return time.perf_counter() - started, peak / 1e6


if __name__ == "__main__":
    warnings.simplefilter("ignore", brc.ResultWarning)
    studies = study(SUBJECTS, BLOCKS), study(10 * SUBJECTS, BLOCKS), study(SUBJECTS, 10 * BLOCKS)
    print(
        f"| Work | {studies[0].describe()} | 10× the subjects | 10× the trials |\n|---|---|---|---|"
    )
    for name, work in WORK.items():
        work(study(2, BLOCKS + 1))  # compiles
        base, *larger = np.array([cost(work, trials) for trials in studies])
        growth = [f"{time:.1f}× time, {memory:.1f}× memory" for time, memory in larger / base]
        print(
            f"| `{name}` | {base[0]:.2g} s, {base[1]:.2g} MB | {' | '.join(growth)} |", flush=True
        )
