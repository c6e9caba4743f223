"""Work done one subject at a time: on every core, reproducibly, with progress."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from rich.console import Console
from rich.progress import track

from bayesrc.errors import require_count


def subject_rng(seed: int, subject: object, purpose: str) -> np.random.Generator:
    """A random stream that depends on the subject's label, not on its place among the others."""
    require_count("seed", seed, least=0)
    digest = hashlib.sha256(f"{purpose}\0{subject}".encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])


def count_workers(workers: int | None) -> int:
    """As many as asked for, or one for each core."""
    if workers is None:
        usable = getattr(os, "sched_getaffinity", None)
        workers = len(usable(0)) if usable else os.cpu_count() or 1
    require_count("workers", workers)
    return workers


def shows_progress(progress: bool) -> bool:
    """Whether progress is wanted, and there is someone to see it."""
    console = Console(stderr=True)
    return progress and (console.is_terminal or console.is_jupyter)


def map_subjects[T](
    work: Callable[[int], T],
    n_subjects: int,
    description: str,
    workers: int | None = None,
    progress: bool = False,
) -> Iterator[T]:
    """Yield `work(0)`, `work(1)`, ... in order.

    Threads suffice because the kernels and the sampler release the GIL, and they share one
    compiled model.
    """
    pool = ThreadPoolExecutor(count_workers(workers))
    try:
        results = pool.map(work, range(n_subjects))
        if shows_progress(progress):
            console = Console(stderr=True)
            yield from track(results, description, n_subjects, console=console, transient=True)
        else:
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)
