"""Wall-clock and processor time."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timed:
    value: Any
    seconds: float
    cpu_seconds: float


def timed(function: Callable, *arguments: Any, **options: Any) -> Timed:
    cpu, wall = _cpu_seconds(), time.perf_counter()
    value = function(*arguments, **options)
    return Timed(value, time.perf_counter() - wall, _cpu_seconds() - cpu)


def seconds_a_call(function: Callable[[], Any], patience: float = 0.3) -> float:
    """Processor time, which other work on the machine disturbs least, after one untimed call."""
    function()
    started, calls = time.process_time(), 0
    while calls < 3 or time.process_time() - started < patience:
        function()
        calls += 1
    return (time.process_time() - started) / calls


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
