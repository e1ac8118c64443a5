"""Calibrates a small stochastic simulator: what ``thalweg demo`` runs."""

import numpy as np

import thalweg

PEOPLE, FIRST_CASES, DAYS, STEPS_PER_DAY = 100_000, 2_000, 40, 10
TRUTH = {"contact": 0.45, "recovery": 0.15, "reported": 0.6}
SIGMA, RUNS = 400.0, 40  # the error of each day's count; and the budget


def reported_ill(x: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    """Each day of one outbreak in a city, where every infection and report is left to chance."""
    well, ill, daily = PEOPLE - FIRST_CASES, FIRST_CASES, np.zeros(DAYS, int)
    for step in range(DAYS * STEPS_PER_DAY):
        infected = rng.binomial(well, x["contact"] * ill / PEOPLE / STEPS_PER_DAY)
        recovered = rng.binomial(ill, x["recovery"] / STEPS_PER_DAY)
        well, ill = well - infected, ill + infected - recovered
        daily[step // STEPS_PER_DAY] = ill
    return rng.binomial(daily, x["reported"])


def main(seed: int = 0) -> thalweg.CalibrationResult:
    rng = np.random.default_rng(seed)
    expected = np.mean([reported_ill(TRUTH, rng) for _ in range(100)], axis=0)
    observed = rng.normal(expected, SIGMA)
    space = {
        "contact": thalweg.Real(0.1, 1, log=True),
        "recovery": thalweg.Real(0.02, 0.5, log=True),
        "reported": thalweg.Real(0.1, 1),
    }
    print(f"Calibrating a stochastic epidemic to {DAYS} days of counts, in {RUNS} runs.")
    result = thalweg.calibrate(
        reported_ill, observed, space=space, sigma=SIGMA, args=(rng,), budget=RUNS, rng=seed
    )
    print(f"\n{result}\n")
    if (posterior := result.posterior) is not None:
        for name, truth in TRUTH.items():
            low, high = posterior.interval(name)
            print(f"{name:<10}95% interval {low:.3f} to {high:.3f}; the truth is {truth}")
        spread = posterior.propagate(lambda contact, recovery: contact / recovery)
        truth = TRUTH["contact"] / TRUTH["recovery"]
        print(f"\nOne case causes contact / recovery = {spread} more; the truth is {truth:g}.")
    return result
