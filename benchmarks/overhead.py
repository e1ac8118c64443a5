"""Own time per evaluation of SPSA through `minimize`, beside noisyopt and Qiskit.

    OMP_NUM_THREADS=1 python benchmarks/overhead.py

Least CPU time of interleaved repeats, less the time of the objective alone, in microseconds.
"""

import tracemalloc

import numpy as np
from gp_common import race

import thalweg

CASES = [(10, 10_000), (100, 10_000), (10_000, 1_000)]  # parameters, evaluations


def bowl(x):
    return x @ x


def bowls(X):
    return np.einsum("ij,ij->i", X, X)


def contenders(start, budget):
    from noisyopt import minimizeSPSA
    from qiskit_algorithms.optimizers import SPSA

    def ours(method, vectorized=False):
        keywords = {"method": method, "vectorized": vectorized, "progress": False, "rng": 0}
        f = bowls if vectorized else bowl
        return lambda: thalweg.minimize(f, start, budget=budget, **keywords)

    rate = 0.1 / len(start)  # a stable gain, so that no peer is timed on overflowing numbers
    calls = {
        "objective": lambda: [bowl(start) for _ in range(budget)],
        "noisyopt": lambda: minimizeSPSA(
            bowl, start.copy(), niter=budget // 2, paired=False, a=rate
        ),
        "Qiskit": lambda: SPSA(maxiter=(budget - 51) // 2).minimize(bowl, start),
        "spsa": ours("spsa"),
        "spsa, vectorised": ours("spsa", vectorized=True),
        "spsa, given gains": ours(thalweg.SPSA(a=rate, c=0.1)),
        "conjugate-spsa": ours("conjugate-spsa"),
        "vo": ours("vo"),
    }
    if len(start) > 100:
        del calls["Qiskit"]  # it takes tens of milliseconds an evaluation there
    return calls


def peak_vectors(method, size, budget):
    """The peak memory of a run, in vectors of `size` doubles."""
    start = np.ones(size)
    tracemalloc.start()
    thalweg.minimize(bowl, start, budget=budget, method=method, progress=False, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / start.nbytes


if __name__ == "__main__":
    for size, budget in CASES:
        calls = contenders(np.random.default_rng(0).uniform(0.5, 1.5, size), budget)
        bare, *times = (1e6 * seconds / budget for _, seconds in race(list(calls.values())))
        cells = (f"{name} {t - bare:.1f}" for name, t in zip(list(calls)[1:], times, strict=True))
        print(f"{size:,} parameters:", "; ".join(cells))
    for method in ("spsa", "conjugate-spsa", "vo"):
        peaks = [f"{peak_vectors(method, 10**6, budget):.0f}" for budget in (50, 150)]
        print(f"{method}, a million parameters: {' and '.join(peaks)} vectors at 50 and 150 calls")
