"""Clocks, and races in which the contenders take turns and so share the machine's other load."""

import resource
import time
import tracemalloc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

Call = Callable[[], Any]


def race(
    calls: Mapping[Any, Call],
    rounds: int = 15,
    seconds: float = np.inf,
    clock: Call = time.process_time,
    summary: Callable = np.min,
) -> tuple[dict, dict]:
    """Each call's last result and its time, over `rounds` or until `seconds` of CPU have passed."""
    results, times = {}, {name: [] for name in calls}
    deadline = time.process_time() + seconds
    for _ in range(rounds):
        for name, call in calls.items():
            start = clock()
            results[name] = call()
            times[name].append(clock() - start)
        if time.process_time() > deadline:
            break
    return results, {name: summary(taken, axis=0) for name, taken in times.items()}


def timed(call: Call, rounds: int = 1) -> tuple[Any, float]:
    """The result and the least CPU time of one call."""
    results, times = race({"call": call}, rounds)
    return results["call"], times["call"]


def wall_and_cpu(calls: Mapping[Any, Call], rounds: int) -> dict:
    """Each call's median wall and CPU milliseconds, those of child processes included."""

    def clock() -> np.ndarray:
        children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return 1e3 * np.array([time.perf_counter(), time.process_time() + children])

    return race(calls, rounds, clock=clock, summary=np.median)[1]


def by_threads(call: Call, rounds: int) -> tuple[dict, dict]:
    """A race in wall time between one thread and the libraries' default. It needs idle cores."""

    def on_one_thread() -> Any:
        with threadpool_limits(1):
            return call()

    calls = {"one thread": on_one_thread, "default threads": call}
    return race(calls, rounds, clock=time.perf_counter)


def peak_bytes(call: Call) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
