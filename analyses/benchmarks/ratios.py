"""Time whole answers against other tools: the same model, priors, data and cores.

    uv run --group benchmarks python analyses/benchmarks/ratios.py [--only ROW] [--quick | --full]

Stan needs CmdStan, found by the variable CMDSTAN or in the active conda environment. A peer that
is not installed is reported as absent. Each row is saved as it ends, and the table shows every
saved row, so one can be run again alone.

bayesrc is timed over whole calls with default settings. Each sampling peer is first screened, by
its gradient in a hierarchy and by two subjects otherwise, and the fastest get a full run with
bayesrc's warm-up and draws in each chain. Compiling is timed apart, from empty caches.
"""

import argparse
import json
import platform
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from peers import sampling, solving, studies, table
from peers.judging import Side
from peers.processes import cores
from peers.sampler import Settings

import bayesrc as brc

_QUICK_SUBJECTS = 6


@dataclass(frozen=True)
class Row:
    """`subjects` is how many of the first are used by default, if not all."""

    work: str
    data: str
    study: Callable[[brc.Trials], studies.Study]
    target: int | None
    subjects: int | None = None
    contest: Callable[[studies.Study, Settings], list[Side]] = sampling.hierarchy


ROWS = {
    "delta-rule": Row("Hierarchy, delta rule", "collins2014", studies.delta_rule, 100),
    "known-values": Row("Hierarchy, known values", "steyvers2019", studies.known_values, 100, 100),
    "lagged": Row("Hierarchy, lagged regression", "collins2018", studies.lagged_regression, 10, 32),
    "continuous": Row("Hierarchy, continuous rewards", "schulz2020", studies.delta_rule, 10, 24),
    "actor-critic": Row("Hierarchy, actor-critic", "collins2014", studies.actor_critic, 3, 20),
    "posteriors": Row(
        "Each subject's posterior", "collins2018", studies.delta_rule, 20, contest=sampling.separate
    ),
    "mle": Row(
        "Each subject's maximum likelihood",
        "collins2018",
        studies.delta_rule,
        30,
        contest=solving.maximum_likelihood,
    ),
    "frontier": Row(
        "Frontier of each subject's first block",
        "collins2018",
        studies.delta_rule,
        100,
        contest=solving.frontier,
    ),
    "cold-start": Row(
        "`bayesrc analyze`, nothing compiled",
        "example",
        partial(studies.delta_rule, beta_by="set_size"),
        1,
        contest=partial(sampling.cold_start, name="example"),
    ),
    "merged": Row(
        "Hierarchy, known values, peers given merged rows",
        "steyvers2019",
        partial(studies.known_values, merged=True),
        None,
        100,
    ),
}


def measure(name: str, subjects: int | None, settings: Settings) -> table.Record:
    row, started = ROWS[name], time.perf_counter()
    trials = brc.load_dataset(row.data)
    data, everyone = f"`{row.data}`", len(trials.subjects)
    # The command reads the whole data set, so its peer must too.
    if subjects is not None and subjects < everyone and name != "cold-start":
        trials = trials.select(trials.subjects[:subjects])
        data += f", first {subjects} of {everyone:,} subjects"
    found = table.record(row.contest(row.study(trials), settings))
    machine = f"{len(cores(settings))} cores, {platform.system()} {platform.machine()}"
    about = {"row": name, "work": row.work, "data": data, "target": row.target, "machine": machine}
    return about | found | {"row_seconds": time.perf_counter() - started}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add, size = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--only", nargs="+", action="extend", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    size("--quick", action="store_true", help="a smoke test: few subjects and one finalist")
    size("--full", action="store_true", help="whole data sets")
    size("--subjects", type=_count, help="this many subjects in each row")
    add("--finalists", type=_count, default=Settings.finalists, help="peers that get a full run")
    add("--cores", type=_count, default=Settings.cores)
    add("--keep-caches", action="store_true", help="saves time, but understates compiling")
    add("--out", type=Path, default=Path("results/benchmarks"))
    add("--stan-programs", type=Path, help="where compiled models are kept; by default OUT/stan")
    return parser.parse_args()


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    options = parse()
    settings = Settings(
        (options.stan_programs or options.out / "stan").resolve(),
        options.cores,
        finalists=1 if options.quick else options.finalists,
        empty_caches=not (options.quick or options.keep_caches),
    )
    (folder := options.out / "rows").mkdir(parents=True, exist_ok=True)
    for name in options.only or ROWS:
        subjects = _QUICK_SUBJECTS if options.quick else options.subjects or ROWS[name].subjects
        record = measure(name, None if options.full else subjects, settings)
        (folder / f"{name}.json").write_text(json.dumps(record, indent=1), "utf-8")
        print(f"{name} took {record['row_seconds']:.0f} s", file=sys.stderr, flush=True)
    saved = [folder / f"{name}.json" for name in ROWS]
    records = [json.loads(path.read_text("utf-8")) for path in saved if path.exists()]
    (options.out / "ratios.json").write_text(json.dumps(records, indent=1), "utf-8")
    (options.out / "ratios.md").write_text(table.markdown(records), "utf-8")
    print(table.markdown(records))


if __name__ == "__main__":
    main()
