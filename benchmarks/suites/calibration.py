"""`thalweg.calibrate`: its runs beside its peers', the truth of its errors, and its own time."""

import re
import time
import tracemalloc
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

import thalweg
from benchmarks.peers import least_squares as solvers
from benchmarks.problems.simulators import CURVED, STOCHASTIC, mixture
from benchmarks.tables import Rows

PER_PARAMETER = 40  # runs in the whole budget, and as many more
LEAST_EXCESS = 1e-3
CONTENDERS = {
    "thalweg ⅛": (solvers.calibrate, 8),
    "thalweg ¼": (solvers.calibrate, 4),
    "DFO-LS": (solvers.dfols, 1),
    "DFO-LS ×4": (partial(solvers.dfols, samples=4), 1),
    "tranquilo": (solvers.tranquilo, 1),
    "minimize": (solvers.on_the_sum, 1),
}


def stochastic(seeds: Sequence[int] = tuple(range(1, 9)), contenders: str = "") -> Rows:
    """By how much the χ² of the mean at the answer exceeds the least: a geometric mean.

    The whole budget is 40 runs for each parameter and 40 more. The peers are told of the noise.
    "DFO-LS ×4" averages four runs at each point, and "minimize" is thalweg on the summed misfit.
    """
    chosen, table = {k: v for k, v in CONTENDERS.items() if re.search(contenders, k)}, []
    for name, simulator in STOCHASTIC.items():
        budget = PER_PARAMETER * (len(simulator.truth) + 1)
        logs = {
            label: np.mean([_log_excess(simulator, solve, budget // part, seed) for seed in seeds])
            for label, (solve, part) in chosen.items()
        }
        table.append(logs)
        yield {"simulator": name, "budget": budget, **np.exp(pd.Series(logs))}
    yield {"simulator": "all", "budget": None, **np.exp(pd.DataFrame(table).mean())}


def _log_excess(simulator, solve, budget, seed):
    observed, start = simulator.draw(rng := np.random.default_rng(seed))

    def residuals(x):
        return (simulator.run(x.clip(*simulator.bounds.T), rng) - observed) / simulator.sigma

    x = solve(residuals, start, simulator.bounds, budget, True, seed)
    return np.log(max(simulator.chi2(x, observed) - simulator.least_chi2(observed), LEAST_EXCESS))


def coverage(count: int = 25, first_seed: int = 0, per_parameter: int = 15) -> Rows:
    """How often 95% intervals hold the truth, in `count` calibrations of each of 8 simulators.

    Every other one has to estimate σ. "± 2 std" is the Gaussian's interval, and "fun" says how
    often the true χ² of the mean lies within two of its errors.
    """
    for noisy in (False, True):
        kind, table = "stochastic" if noisy else "exact", []
        for name, simulator in (CURVED | STOCHASTIC).items():
            seeds = range(first_seed, first_seed + count)
            table.append(
                rows := pd.DataFrame(_held(simulator, noisy, s, per_parameter) for s in seeds)
            )
            yield {kind: name, **rows.mean()}
        yield {kind: f"all {count * len(table)}", **pd.concat(table).mean()}


def _held(simulator, noisy, seed, per_parameter):
    observed, start = simulator.draw(rng := np.random.default_rng(seed))
    truth, sigma = simulator.truth, simulator.sigma if seed % 2 else None
    r = thalweg.calibrate(
        (lambda x: simulator.run(x, rng)) if noisy else simulator.mean,
        observed,
        start,
        sigma=sigma,
        bounds=simulator.bounds,
        budget=per_parameter * (len(truth) + 1),
        rng=seed,
    )
    low, high = np.transpose([r.posterior.interval(i) for i in range(len(truth))])
    fun = simulator.chi2(r.x, observed) * (1 if sigma else simulator.sigma**2)
    return {
        "interval": np.mean((low <= truth) & (truth <= high)),
        "± 2 std": np.mean(abs(r.x - truth) <= 2 * r.x_err),
        "no finite std": np.mean(np.isinf(r.x_err)),
        "band": np.mean(abs(r.fitted - simulator.mean(truth)) <= 2 * r.band),
        "fun": abs(r.fun - fun) <= 2 * r.fun_err + 1e-9 * fun,
    }


def own_time() -> Rows:
    """The milliseconds that each run of the simulator costs besides, the result included."""
    for parameters, outputs, budget in (
        (10, 100, 100),
        (10, 100, 500),
        (10, 10_000, 100),
        (100, 1000, 200),
    ):
        simulator, row = mixture(parameters, outputs), {}
        for kind in ("exact", "stochastic"):
            row[f"{kind}, ms"], excess = _timed(simulator, kind == "stochastic", budget)
            row[f"{kind}: excess χ²"] = excess
        if outputs > 1000:
            tracemalloc.start()
            _timed(simulator, True, budget)
        row["MB"] = tracemalloc.get_traced_memory()[1] / 1e6 or None
        tracemalloc.stop()
        yield {"parameters, outputs, budget": f"{parameters}, {outputs:,}, {budget}", **row}


def _timed(simulator, noisy, budget):
    (observed, start), inside = simulator.draw(rng := np.random.default_rng(1)), []

    def simulate(x):
        began = time.process_time()
        outputs = simulator.run(x, rng) if noisy else simulator.mean(x)
        inside.append(time.process_time() - began)
        return outputs

    began = time.process_time()
    r = thalweg.calibrate(
        simulate,
        observed,
        start,
        sigma=simulator.sigma,
        bounds=simulator.bounds,
        budget=budget,
        rng=1,
    )
    own = 1e3 * (time.process_time() - began - sum(inside)) / r.nfev
    return own, max(simulator.chi2(r.x, observed) - simulator.least_chi2(observed), 0.0)
