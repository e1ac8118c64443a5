"""Fit a stochastic epidemic to weekly case counts, and ask what the data say of its rates."""

import numpy as np
import pandas as pd

import thalweg

PEOPLE, WEEKS = 200_000, range(1, 17)


def epidemic(p, seed):
    rng = np.random.default_rng(seed)
    healthy, ill, reported = PEOPLE, 400, {}
    for week in WEEKS:
        infected = rng.binomial(healthy, 1 - np.exp(-p["contact"] * ill / PEOPLE))
        healthy, ill = healthy - infected, ill + infected - rng.binomial(ill, p["recovery"])
        reported[week] = rng.binomial(infected, p["reporting"])
    return pd.Series(reported)


cases = epidemic({"contact": 1.2, "recovery": 0.5, "reporting": 0.1}, seed=1).astype(float)
sigma = 20 + 0.05 * cases
cases += sigma * np.random.default_rng(2).standard_normal(len(cases))
cases[5] = np.nan  # a week without a report

space = {"contact": (0.8, 2), "recovery": (0.2, 0.9), "reporting": thalweg.Real(0.02, 1, log=True)}
result = thalweg.calibrate(
    epidemic, cases, space=space, sigma=sigma, pass_seed=True, budget=50, rng=0
)
print(result, end="\n\n")
print("contact, 95%: {:.2f} to {:.2f}".format(*result.posterior.interval("contact")))
print("R0:", result.posterior.propagate(lambda contact, recovery: contact / recovery), end="\n\n")
print(result.to_frame()[["at", "observed", "fitted", "band", "residuals"]].round(1))
