"""Work done one subject at a time: on every core or on a cluster, reproducibly, with progress."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from numbers import Number
from threading import Event, local
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.progress import track

from bayesrc.checkpoints import Row, checkpoint_of
from bayesrc.errors import require_count

if TYPE_CHECKING:
    from distributed import Client

# A number of threads, a Dask client or its scheduler's address. None is a thread for each core.
type Workers = int | str | Client | None
type Work = Callable[[int], Row]

_thread = local()


def subject_rng(seed: int, subject: object, purpose: str) -> np.random.Generator:
    """A random stream that depends on the subject's label, not on its place among the others."""
    require_count("seed", seed, least=0)
    digest = hashlib.sha256(f"{purpose}\0{subject}".encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])


def is_cluster(workers: Workers) -> bool:
    """Whether this is a Dask client or an address."""
    return not isinstance(workers, Number | None)


def count_workers(workers: Any) -> int:
    """The threads to use on this machine: as many as asked for, or one for each core."""
    if workers is None or is_cluster(workers):
        usable = getattr(os, "sched_getaffinity", None)
        workers = len(usable(0)) if usable else os.cpu_count() or 1
    require_count("workers", workers)
    return workers


def shows_progress(progress: bool) -> bool:
    """Whether progress is wanted, and there is someone to see it."""
    console = Console(stderr=True)
    return progress and (console.is_terminal or console.is_jupyter)


def abandoned() -> bool:
    """Whether the work on this thread is no longer wanted. Only the main thread sees Ctrl-C."""
    return hasattr(_thread, "stop") and _thread.stop.is_set()


def map_subjects[T](
    work: Callable[[int], T],
    n_subjects: int,
    description: str,
    workers: Workers = None,
    progress: bool = False,
) -> Iterator[T]:
    """Yield `work(0)`, `work(1)`, ... in order, from this machine's threads."""
    with closing(_on_threads(work, range(n_subjects), workers)) as results:
        yield from _tracked(results, n_subjects, description, progress)


def map_units(
    setup: Callable[..., Work],
    arguments: tuple[Any, ...],
    n_units: int,
    description: str,
    workers: Workers = None,
    progress: bool = False,
) -> Iterator[Row]:
    """Yield a row for each unit of long work, such as a subject or a replicate, in order.

    `setup(*arguments)` is called once in each process, and is the place to compile. It returns the
    function from a unit's number to its row: a dict of numbers, text and numeric arrays. That
    function must depend on nothing but the arguments, which must pickle, and `setup` must be a
    module's own function.

    A unit that raises gets the row `{"problem": why}`, unless every unit does. Inside `resumable`,
    rows are kept on disk and reused, provided that `checkpoints.digest` knows the arguments' types.
    """
    with checkpoint_of(setup, arguments) as kept:
        waiting = [unit for unit in range(n_units) if unit not in kept]
        if is_cluster(workers):
            from bayesrc.cluster import on_cluster

            outcomes = on_cluster(partial(_guarded, setup, arguments), waiting, workers)
        else:
            outcomes = _on_threads(_guarded(setup, arguments), waiting, workers)
        failures = []
        with closing(outcomes):
            fresh = _tracked(outcomes, len(waiting), description, progress)
            for unit in range(n_units):
                if unit in kept:
                    yield kept.take(unit)
                elif isinstance(outcome := next(fresh), Exception):
                    failures.append(outcome)
                    reason = str(outcome).partition("\n")[0]
                    yield {"problem": f"failed with {type(outcome).__name__}: {reason}"}
                else:
                    kept.add(unit, outcome)
                    yield outcome
            fresh.close()
        if failures and len(failures) == n_units:
            raise failures[0]


def _guarded(
    setup: Callable[..., Work], arguments: tuple[Any, ...]
) -> Callable[[int], Row | Exception]:
    work = setup(*arguments)

    def attempt(unit: int) -> Row | Exception:
        try:
            return work(unit)
        except Exception as error:
            return error

    return attempt


def _on_threads[T](
    work: Callable[[int], T], units: Sequence[int], workers: Workers
) -> Generator[T]:
    """Threads suffice because the kernels and the sampler release the GIL."""
    if (count := count_workers(workers)) == 1:
        yield from map(work, units)
        return
    stop = Event()
    pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_thread, "stop", stop))
    try:
        yield from pool.map(work, units)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _tracked[T](results: Iterable[T], total: int, description: str, progress: bool) -> Generator[T]:
    if shows_progress(progress):
        results = track(results, description, total, console=Console(stderr=True), transient=True)
    yield from results
