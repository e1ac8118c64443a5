"""Finds a recipe in rounds of four experiments: a mixture, a choice, noise and a measured limit."""

import numpy as np
from scipy.optimize import LinearConstraint

from thalweg import Choice, Measurement, Optimizer, Real

space = {
    "cement": Real(10, 60, step=0.5),
    "sand": Real(20, 80, step=0.5),
    "water": Real(5, 30, step=0.5),
    "additive": Choice(["none", "fly ash", "silica"]),
}
laboratory = np.random.default_rng(0)


def experiment(p):
    """Strength in MPa, which is noisy, and by how much the batch is over its price limit."""
    ratio = p["water"] / p["cement"]
    gain, price = {"none": (1.0, 0), "fly ash": (1.15, 2), "silica": (1.2, 12)}[p["additive"]]
    strength = gain * 9 * p["cement"] ** 0.5 * np.exp(-8 * (ratio - 0.45) ** 2)
    return Measurement(strength + laboratory.normal(0, 0.5), constraints=[p["cement"] + price - 40])


optimizer = Optimizer(
    space=space,
    constraints=LinearConstraint([1, 1, 1, 0], 100, 100),
    budget=40,
    method="bo",
    maximize=True,
    rng=0,
)
while not optimizer.done:
    for trial in optimizer.ask(4):
        optimizer.tell(trial, experiment(trial.x))

result = optimizer.result()
print(result)
(mean,), (std,) = optimizer.predict(result.x | {"additive": "none"})
print(f"\nWithout the additive: {mean:.1f} ± {std:.1f} MPa")
