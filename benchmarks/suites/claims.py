"""Whether what a result claims is true, on random problems whose answer is known."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

import thalweg
from benchmarks.problems.awkward import draw
from benchmarks.tables import Row, Rows

FAR = 4  # standard errors, beyond which a value or a place is false
CONVERGED, MISSED = 1e-6, 1e-3  # gaps, as shares of the start's
ROUNDING, NEAR = 1e-12, 1e-4  # of the value, and of a parameter's length: no claim is finer
FAULTS = ["false success", "false value", "false place"]


def claims(
    method: str = "auto",
    only: Literal["all", "exact", "noisy"] = "all",
    first: int = 0,
    runs: int = 300,
    dims: Sequence[int] = (),
    each: bool = False,
) -> Rows:
    """Plays those of the seeds from --first on that --only and --dims let through.

    A success is false if the target is not met, or more is left to gain than the tolerance or,
    without one, than 1e-6 of the start's gap. A value or a place is false if it is off by four of
    its errors. An exact minimum is missed if 1e-3 of that gap is left, and more than was asked for.
    Under noise, "held" is the share within two errors, and "ratio" the median of error over
    standard error. --each lists the faulty runs.
    """
    played = []
    for seed in range(first, first + runs):
        kinds = draw(seed)[0].kinds
        other = "noisy" if kinds["noise"] == "exact" else "exact"
        if only != other and (not dims or kinds["parameters"] in dims):
            played.append(run := judged(seed, method))
            if each and (faults := [name for name in (*FAULTS, "missed") if run[name]]):
                shown = {key: run[key] for key in (*kinds, "status", "nfev", "gap")}
                yield {"seed": f"{seed} {', '.join(faults)}"} | shown
    if played:
        table = pd.DataFrame(played)
        yield tally("all", table)
        for kind in kinds:
            yield from (tally(f"{kind} {name}", alike) for name, alike in table.groupby(kind))


def judged(seed: int, method: str = "auto") -> Row:
    problem, keywords = draw(seed)
    r = thalweg.minimize(problem, **keywords, method=method, rng=seed)
    truth, gap, exact = problem.mean(r.x), problem.gap(r.x), problem.kinds["noise"] == "exact"
    allowed = keywords.get("tolerance", 0) / problem.gain
    if r.status is thalweg.Status.TARGET_REACHED:
        false_success, allowed = truth > keywords["target"], gap
    else:
        false_success = r.success and gap > max(allowed, CONVERGED)
    off = max(abs(r.fun - truth) - ROUNDING * max(abs(truth), problem.gain), 0)
    value = off / r.fun_err if r.fun_err else np.inf if off else 0.0
    place = np.full(len(r.x), np.nan)
    if r.x_err is not None:
        away = np.maximum(abs(r.x - problem.minimum) - NEAR * problem.units, 0)
        place = away / np.maximum(r.x_err, 1e-300)
    return problem.kinds | {
        "status": str(r.status),
        "success": r.success,
        "nfev": r.nfev,
        "gap": gap,
        "value": np.nan if exact else value,
        "place": np.nan * place if exact else place,
        "false success": bool(false_success),
        "false value": bool(value > FAR),
        "false place": bool((place > FAR).any()),
        "missed": exact and bool(gap > max(allowed, MISSED)),
    }


def tally(label: str, runs: pd.DataFrame) -> Row:
    values, places = runs.value.dropna(), pd.Series(np.concatenate(list(runs.place))).dropna()
    return {
        "kind": label,
        "runs": len(runs),
        "any false": runs[FAULTS].any(axis=1).sum(),
        "successes": runs.success.sum(),
        **{name: runs[name].sum() for name in FAULTS},
        "fun held": (values <= 2).mean(),
        "fun ratio": values.median(),
        "x_err given": runs.place.map(lambda place: not np.isnan(place[0])).sum(),
        "x held": (places <= 2).mean(),
        "x ratio": places.median(),
        "missed": f"{runs.missed.sum()} of {(runs.noise == 'exact').sum()}",
    }
