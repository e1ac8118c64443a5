"""Calibrates a small stochastic simulator. Run it with ``python -m thalweg.demo``."""

import numpy as np

import thalweg

PEOPLE, FIRST_CASES, DAYS, STEPS_PER_DAY = 2_000, 40, 40, 200
TRUTH = {"contact": 0.45, "recovery": 0.15}


def daily_cases(rates: dict[str, float], rng: np.random.Generator) -> np.ndarray:
    """One outbreak in a small town, in which each infection and recovery is left to chance."""
    well, ill, cases = PEOPLE - FIRST_CASES, FIRST_CASES, np.zeros(DAYS)
    for step in range(DAYS * STEPS_PER_DAY):
        infected = rng.binomial(well, rates["contact"] * ill / PEOPLE / STEPS_PER_DAY)
        recovered = rng.binomial(ill, rates["recovery"] / STEPS_PER_DAY)
        well, ill = well - infected, ill + infected - recovered
        cases[step // STEPS_PER_DAY] += infected
    return cases


def main() -> thalweg.Result:
    rng = np.random.default_rng(0)
    observed = np.mean([daily_cases(TRUTH, rng) for _ in range(20)], axis=0)

    def misfit(rates: dict[str, float]) -> float:
        return float(np.mean((np.sqrt(daily_cases(rates, rng)) - np.sqrt(observed)) ** 2))

    print("Fitting the two rates of a stochastic epidemic to its daily case counts.")
    space = {"contact": thalweg.Real(0.1, 2, log=True), "recovery": thalweg.Real(0.02, 0.5)}
    result = thalweg.minimize(misfit, space=space, budget=200, rng=0, progress=True)
    print(f"\n{result}\n\nThe counts were made with {TRUTH}.")
    return result


if __name__ == "__main__":
    main()
