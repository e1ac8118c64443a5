"""The default method's own time for each evaluation, beside its peers, and as a run grows.

python benchmarks/arena/own_time.py
"""

import time
import tracemalloc
import warnings

import numpy as np
from play import play
from problems import bbob, with_noise
from threadpoolctl import threadpool_limits

FUNCTIONS = (2, 8, 15, 21)


def against_peers():
    solvers = ("thalweg", "pybads", "optuna_gp")
    for solver in solvers:  # imports are not timed
        play(solver, bbob(1, 2, 15, 1), 1, 1.0)
    with threadpool_limits(1):
        times = [[play(s, bbob(n, 6, 120, 1), 1, 1.0)[2] for s in solvers] for n in FUNCTIONS]
    for solver, ms in zip(solvers, np.mean(times, axis=0), strict=True):
        print(f"6 parameters, 120 evaluations: {solver:10} {ms:6.2f} ms of CPU each")


def threading():
    def wall_time(threads):
        with threadpool_limits(threads):
            start = time.perf_counter()
            count = sum(play("thalweg", bbob(n, 10, 200, 1), 1, 1.0)[1] for n in FUNCTIONS)
            return 1e3 * (time.perf_counter() - start) / count

    one, default = np.min([[wall_time(1), wall_time(None)] for _ in range(3)], axis=0)
    print(f"10 parameters: {one:.2f} ms each on one thread, {default:.2f} with the default threads")


def long_runs():
    for budget in (500, 5000):
        problems = [with_noise(bbob(n, 8, budget, 1), "even", 0.05) for n in (1, 8, 10, 14)]
        with threadpool_limits(1):
            digits, _, ms = np.mean([play("thalweg", p, 1, 1.0) for p in problems], axis=0)
        tracemalloc.start()
        play("thalweg", problems[0], 1, 1.0)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"8 parameters, {budget} noisy: {ms:.2f} ms each, {digits:.2f} digits, {peak:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    against_peers()
    threading()
    long_runs()
