"""Time every command as a user waits for it, and the function behind it, on small and large input.

uv run python analyses/benchmarks/features.py [FEATURE ...]

A command is timed from start to exit, first with nothing compiled or cached and then again. The
function is timed in a session that has already used it on the small input, with the trials read.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bayesrc as brc
from bayesrc.models import RLWM, DeltaRule, LaggedRegression


@dataclass(frozen=True)
class Feature:
    """`words` follow `bayesrc`, with the data set's name in place of {}."""

    words: str
    function: Callable[[brc.Trials], Any] | None
    large: str | None
    small: str = "example"


RIVALS = {"DeltaRule": DeltaRule(), "RLWM": RLWM(), "LaggedRegression": LaggedRegression()}
FEATURES = {
    "check": Feature("check {}", None, "steyvers2019"),
    "tradeoff": Feature("tradeoff {}", brc.tradeoff, "steyvers2019"),
    "analyze": Feature("analyze {}", brc.analyze, "steyvers2019"),
    "fit": Feature("fit {}", lambda trials: brc.fit(DeltaRule(), trials), "schulz2020"),
    "hierarchy": Feature(
        "fit {} --hierarchical",
        lambda trials: brc.fit(DeltaRule(), trials, hierarchical=True),
        "collins2018",
    ),
    "compare": Feature(
        f"compare {{}} --model {' '.join(RIVALS)}",
        lambda trials: brc.compare(RIVALS, trials),
        "mcdougle-collins",
    ),
    "simulate": Feature(
        "simulate {}", lambda trials: brc.simulate_study(DeltaRule(), trials), "steyvers2019"
    ),
    "recover": Feature(
        "recover {}", lambda trials: brc.recover_parameters(DeltaRule(), trials), "collins2018"
    ),
    "plan": Feature("plan", lambda _: brc.plan(), None),
    "explain": Feature(
        "explain {} --group group",
        lambda trials: brc.compare_explanations(trials, "group"),
        None,
        "example-bandit",
    ),
}


def run(command: list[str], environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Wall-clock seconds, and peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * bytes_per_unit / 1e9


def cold_and_warm(words: str) -> tuple[float, float, float]:
    """Also the warm run's peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        caches = dict.fromkeys(["NUMBA_CACHE_DIR", "BAYESRC_CACHE"], scratch)
        caches["PYTENSOR_FLAGS"] = f"base_compiledir={scratch}"
        command = [sys.executable, "-m", "bayesrc", *shlex.split(words)]
        command += [] if words.startswith("check") else ["--out", f"{scratch}/out", "--overwrite"]
        cold, warm = (run(command, os.environ | caches) for _ in range(2))
    return cold[0], *warm


def in_a_session(feature: Feature, data: str) -> str:
    """A process of its own, because a child's peak memory would include this one's."""
    name = next(name for name, known in FEATURES.items() if known is feature)
    command = [sys.executable, __file__, "--session", name, data]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def session(name: str, data: str) -> None:
    warnings.simplefilter("ignore", brc.ResultWarning)
    feature = FEATURES[name]
    function = feature.function or (lambda _: brc.load_dataset(data))
    function(brc.load_dataset(feature.small))
    trials, started = brc.load_dataset(data), time.perf_counter()
    function(trials)
    print(f"{time.perf_counter() - started:.2g}")


def main(names: list[str]) -> None:
    imports = min(run([sys.executable, "-c", "import pymc, arviz"])[0] for _ in range(3))
    print(f"Importing pymc and arviz: {imports:.2f} s")
    print("| Command | Cold, s | Warm, s | Peak, GB | In Python, s |\n|---|---|---|---|---|")
    for feature in map(FEATURES.get, names):
        for data in filter(None, [feature.small, feature.large]):
            cold, warm, peak = cold_and_warm(words := feature.words.format(data))
            row = (
                f"`{words}` | {cold:.1f} | {warm:.1f} | {peak:.1f} | {in_a_session(feature, data)}"
            )
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--session"]:
        session(*sys.argv[2:])
    else:
        main(sys.argv[1:] or list(FEATURES))
