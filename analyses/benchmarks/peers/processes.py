"""Each side's work runs in a fresh process, on the cores that it is given."""

import os
import pickle
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from peers.sampler import Settings


@dataclass(frozen=True)
class Job:
    """A function, as "module:name" within this package, and its arguments."""

    function: str
    arguments: tuple[Any, ...]
    empty_caches: bool = False


@dataclass(frozen=True)
class Unavailable:
    """Why a job has no result."""

    reason: str


def cores(settings: Settings) -> list[int]:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count())
    return sorted(usable)[: settings.cores]


def empty_caches(folder: str) -> dict[str, str]:
    """Environment variables that point every cache of compiled code at this folder."""
    return {
        "NUMBA_CACHE_DIR": folder,
        "BAYESRC_CACHE": folder,
        "PYTENSOR_FLAGS": f"base_compiledir={folder}",
    }


def run(job: Job, on: Sequence[int]) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "job.pickle")
        file.write_bytes(pickle.dumps(job))
        environment = os.environ | (empty_caches(scratch) if job.empty_caches else {})
        # Pinned before any import, so that libraries size their thread pools to these cores.
        pin = f"hasattr(os, 'sched_setaffinity') and os.sched_setaffinity(0, {list(on)})"
        find = f"sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
        code = f"import os, sys; {pin}; {find}; from {__name__} import work; work(sys.argv[1])"
        command = [sys.executable, "-c", code, file]
        done = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            print(done.stderr[-3000:], file=sys.stderr)
            last = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            return Unavailable(f"failed: {last[:200]}")
        return pickle.loads(file.read_bytes())


def a_core_each(jobs: Sequence[Job], settings: Settings) -> list[Any]:
    free: SimpleQueue[int] = SimpleQueue()
    for core in cores(settings):
        free.put(core)

    def on_a_free_core(job: Job) -> Any:
        core = free.get()
        try:
            return run(job, [core])
        finally:
            free.put(core)

    with ThreadPoolExecutor(free.qsize()) as pool:
        return list(pool.map(on_a_free_core, jobs))


def first_unavailable(results: Sequence[Any]) -> Unavailable | None:
    return next((result for result in results if isinstance(result, Unavailable)), None)


def work(path: str) -> None:
    """In the new process: replace the job in this file by its result."""
    job = pickle.loads(Path(path).read_bytes())
    try:
        result = pkgutil.resolve_name(f"{__package__}.{job.function}")(*job.arguments)
    except ModuleNotFoundError as error:
        result = Unavailable(f"absent: {error.name} is not installed")
    Path(path).write_bytes(pickle.dumps(result))
