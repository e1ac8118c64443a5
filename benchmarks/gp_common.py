"""Timing for the Gaussian-process benchmarks."""

import time


def race(calls, seconds=4.0, rounds=15):
    """Each call's result and least CPU time, taking turns for `rounds` or until `seconds` pass."""
    results, times = [None] * len(calls), [float("inf")] * len(calls)
    deadline = time.process_time() + seconds
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = time.process_time()
            results[index] = call()
            times[index] = min(times[index], time.process_time() - start)
        if time.process_time() > deadline:
            break
    return list(zip(results, times, strict=True))
