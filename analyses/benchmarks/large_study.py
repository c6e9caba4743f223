"""Time and peak memory of reading and of the trade-off, on a study and on ten times as much.

uv run python analyses/benchmarks/large_study.py [--data steyvers2019] [--times 1 10]

The larger study repeats the subjects under new labels. Each step runs in a fresh process. Its
time leaves out imports and compiling; its peak is the whole process's, so the trade-off's
includes reading the Parquet file.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

import bayesrc as brc


def write(name, times, folder):
    """Save the data set so many times over, as CSV and as Parquet. Return its number of trials."""
    trials = brc.load_dataset(name)
    table = trials.to_dataframe()
    copies = [
        pa.Table.from_pandas(table.assign(subject=trials.subject + copy * len(trials.subjects)))
        for copy in range(times)
    ]
    whole = pa.concat_tables(copies).replace_schema_metadata()
    csv.write_csv(whole, folder / "trials.csv")
    parquet.write_table(whole, folder / "trials.parquet")
    return len(whole)


def clocks():
    return time.perf_counter(), os.times().user


def measure(path, with_tradeoff):
    """Seconds on the clock, user seconds on all processors, and the peak memory in MB."""
    read = brc.read_trials  # loads the module before the clocks start
    started = clocks()
    trials = read(path)
    if with_tradeoff:
        brc.tradeoff(trials.select(trials.subjects[:1]), progress=False)
        started = clocks()
        brc.tradeoff(trials, progress=False)
    seconds = [now - then for now, then in zip(clocks(), started, strict=True)]
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", default="steyvers2019", help="the data set to repeat")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="how often")
    options = parser.parse_args()
    steps = {
        "read CSV": ("trials.csv", False),
        "read Parquet": ("trials.parquet", False),
        "tradeoff": ("trials.parquet", True),
    }
    print(f"{'':14}{'trials':>12}{'seconds':>9}{'user s':>9}{'peak MB':>9}  growth of each")
    first = {}
    for times in options.times:
        with tempfile.TemporaryDirectory() as scratch:
            size = in_fresh_process(write, options.data, times, Path(scratch))
            for step, (file, with_tradeoff) in steps.items():
                seconds, cpu, peak = in_fresh_process(measure, Path(scratch, file), with_tradeoff)
                found = size, seconds, cpu, peak
                base = first.setdefault(step, found)
                growth = "  ".join(f"{a / b:.1f}x" for a, b in zip(found, base, strict=True))
                print(f"{step:14}{size:12,}{seconds:9.1f}{cpu:9.1f}{peak:9.0f}  {growth}")


if __name__ == "__main__":
    main()
