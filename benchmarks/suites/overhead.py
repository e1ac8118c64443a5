"""The optimiser's own time and memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import thalweg
from benchmarks.peers.solvers import calibrated_spsa
from benchmarks.problems.bbob import bbob, with_noise
from benchmarks.scoring import play, warm_up
from benchmarks.tables import Rows
from benchmarks.timing import by_threads, peak_bytes, race, timed
from thalweg.methods.protocol import Estimate, Method, Search


def own_time(
    functions: Sequence[int] = (2, 8, 15, 21), budgets: Sequence[int] = (500, 5000)
) -> Rows:
    """On these BBOB --functions, and as a noisy run grows to --budgets. It needs idle cores."""
    solvers = ["thalweg", "pybads", "optuna_gp"]
    for solver in solvers:
        warm_up(solver)
    with threadpool_limits(1):
        times = [[play(s, bbob(n, 6, 120, 1), 1).ms for s in solvers] for n in functions]
    for solver, ms in zip(solvers, np.mean(times, axis=0), strict=True):
        yield {"6 parameters, 120 evaluations": solver, "ms of CPU each": ms}

    def evaluations():
        return sum(play("thalweg", bbob(n, 10, 200, 1), 1).meter.count for n in functions)

    counts, times = by_threads(evaluations, rounds=3)
    for name, seconds in times.items():
        yield {"10 parameters, 200 evaluations": name, "ms each": 1e3 * seconds / counts[name]}

    for budget in budgets:
        problems = [with_noise(bbob(n, 8, budget, 1), "even", 0.05) for n in (1, 8, 10, 14)]
        with threadpool_limits(1):
            runs = [play("thalweg", problem, 1) for problem in problems]
        yield {
            "8 parameters, noisy evaluations": budget,
            "ms of CPU each": np.mean([run.ms for run in runs]),
            "digits": np.mean([run.digits for run in runs]),
            "peak MB": peak_bytes(partial(play, "thalweg", problems[0], 1)) / 1e6,
        }


def _bowl(x):
    return x @ x


def _run(start, budget, method, vectorized=False):
    f = (lambda X: np.einsum("ij,ij->i", X, X)) if vectorized else _bowl
    keywords = {"method": method, "vectorized": vectorized, "progress": False, "rng": 0}
    return partial(thalweg.minimize, f, start, budget=budget, **keywords)


def model_free(rounds: int = 15, largest: int = 10**6) -> Rows:
    """Microseconds an evaluation through `minimize`, less the objective's, as the least of turns.

    Then the peak memory with --largest parameters, in vectors of that length.
    """
    for size, budget in ((10, 10_000), (100, 10_000), (10_000, 1_000)):
        calls = _contenders(np.random.default_rng(0).uniform(0.5, 1.5, size), budget)
        _, times = race(calls, rounds, seconds=4)
        bare = times.pop("objective")
        for name, seconds in times.items():
            yield {f"{size:,} parameters": name, "µs": 1e6 * (seconds - bare) / budget}
    start = np.ones(largest)
    for method in ("spsa", "conjugate-spsa", "vo"):
        peaks = {f"{n} calls": peak_bytes(_run(start, n, method)) / start.nbytes for n in (50, 150)}
        yield {"vectors of memory": method} | peaks


def _contenders(start, budget):
    from noisyopt import minimizeSPSA

    ours = partial(_run, start, budget)
    rate = 0.1 / len(start)  # a stable gain, so that no peer is timed on overflowing numbers
    calls = {
        "objective": lambda: [_bowl(start) for _ in range(budget)],
        "noisyopt": lambda: minimizeSPSA(
            _bowl, start.copy(), niter=budget // 2, paired=False, a=rate
        ),
        "Qiskit": lambda: calibrated_spsa(budget, 0).minimize(_bowl, start),
        "spsa": ours("spsa"),
        "spsa, vectorised": ours("spsa", vectorized=True),
        "spsa, given gains": ours(thalweg.SPSA(a=rate, c=0.1)),
        "conjugate-spsa": ours("conjugate-spsa"),
        "vo": ours("vo"),
    }
    calibrated_spsa(budget, 0)  # imports are not timed
    if len(start) > 100:
        del calls["Qiskit"]  # it takes tens of milliseconds an evaluation there
    return calls


class IdleSearch(Search):
    batch, state = 2, None

    def __init__(self, dim):
        self.points = {count: np.zeros((count, dim)) for count in (1, 2)}

    def propose(self, ids):
        return self.points[len(ids)]

    def observe(self, trial, value, err):
        pass

    def estimate(self):
        return Estimate(point=self.points[1][0], value=0.0, value_err=np.nan, noise=0.0, steps=0)


@dataclass(frozen=True)
class Idle(Method):
    name = "idle"

    def search(self, task):
        return IdleSearch(task.domain.dim)


def run_loop(rounds: int = 7) -> Rows:
    """The objective does nothing either. The time is the least of the --rounds."""
    pair = np.zeros(2)
    for dim, paired, budget in ((10, False, 20_000), (10, True, 20_000), (10_000, False, 10_000)):
        f = (lambda X: pair) if paired else (lambda x: 0.0)
        keywords = {"budget": budget, "method": Idle(), "vectorized": paired, "progress": False}
        _, seconds = timed(partial(thalweg.minimize, f, np.ones(dim), **keywords), rounds)
        yield {"parameters": dim, "points a call": 1 + paired, "µs each": 1e6 * seconds / budget}
