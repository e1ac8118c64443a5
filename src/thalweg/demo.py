"""Calibrates a small stochastic simulator: what ``thalweg demo`` runs."""

import numpy as np

import thalweg

PEOPLE, FIRST_CASES, DAYS, STEPS_PER_DAY = 5_000, 100, 40, 200
TRUTH = {"contact": 0.45, "recovery": 0.15}


def number_ill(rates: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    """Each day of one outbreak in a town, where every infection and recovery is left to chance."""
    well, ill, daily = PEOPLE - FIRST_CASES, FIRST_CASES, np.zeros(DAYS)
    for step in range(DAYS * STEPS_PER_DAY):
        infected = rng.binomial(well, rates["contact"] * ill / PEOPLE / STEPS_PER_DAY)
        recovered = rng.binomial(ill, rates["recovery"] / STEPS_PER_DAY)
        well, ill = well - infected, ill + infected - recovered
        daily[step // STEPS_PER_DAY] = ill
    return daily


def main() -> thalweg.Result:
    rng = np.random.default_rng(0)
    observed = np.mean([number_ill(TRUTH, rng) for _ in range(20)], axis=0)

    def misfit(rates: dict[str, float]) -> float:
        return float(np.mean((np.sqrt(number_ill(rates, rng)) - np.sqrt(observed)) ** 2))

    print("Fitting the two rates of a stochastic epidemic to the number of people ill each day.")
    space = {"contact": thalweg.Real(0.1, 1, log=True), "recovery": thalweg.Real(0.02, 0.5)}
    result = thalweg.minimize(misfit, space=space, budget=200, rng=0)
    print(f"\n{result}\n\nThe numbers were made with {TRUTH}.")
    return result
