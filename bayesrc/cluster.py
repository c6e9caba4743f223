"""Units of work on a Dask cluster."""

import uuid
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any

import cloudpickle

from bayesrc.errors import InputError
from bayesrc.results import versions

try:
    import distributed
except ModuleNotFoundError as error:
    raise InputError(
        "workers must be a number, unless Dask is installed. Install bayesrc with its 'dask' extra."
    ) from error

# PyTensor cannot compile in several of a worker's threads at once.
_COMPILING = Lock()


class _Job(distributed.WorkerPlugin):
    """The data of one job. The scheduler hands it to every worker, also to those that join late."""

    def __init__(self, start: Callable[[], Callable[[int], Any]]) -> None:
        self._start, self._versions = cloudpickle.dumps(start), versions()
        self._work: Callable[[int], Any] | None = None

    def run(self, unit: int) -> Any:
        with _COMPILING:
            if self._work is None:
                if (theirs := versions()["bayesrc"]) != (ours := self._versions["bayesrc"]):
                    raise InputError(f"A worker has bayesrc {theirs}, and this process {ours}.")
                self._work = cloudpickle.loads(self._start)()
        return self._work(unit)


def on_cluster[T](
    start: Callable[[], Callable[[int], T]], units: Sequence[int], cluster: Any
) -> Generator[T | Exception]:
    """Each unit's outcome, in order. Dask repeats what a lost worker had not handed over."""
    with _connected(cluster) as client:
        name = f"bayesrc-{uuid.uuid4().hex}"
        client.register_plugin(_Job(start), name=name)
        futures: deque[Any] = deque()
        try:
            futures += client.map(_run, units, name=name, key=name, pure=False)
            while futures:
                try:
                    yield futures.popleft().result()
                except distributed.KilledWorker:
                    yield RuntimeError("every worker that tried it died")
        finally:
            client.cancel(list(futures))
            client.unregister_worker_plugin(name)


def _run(unit: int, name: str) -> Any:
    return distributed.get_worker().plugins[name].run(unit)


def _connected(cluster: Any) -> AbstractContextManager[Any]:
    if isinstance(cluster, distributed.Client):
        return nullcontext(cluster)
    if not isinstance(cluster, str) or ":" not in cluster:
        raise InputError(
            "workers must be a number, a Dask client, or a scheduler's address such as "
            f"'tcp://host:8786', not {cluster!r}."
        )
    try:
        return distributed.Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {cluster}: {error}") from error
