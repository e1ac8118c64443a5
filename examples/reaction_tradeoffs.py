"""Trades a reaction's yield against its cost, in plates of four, under a limit on an impurity."""

import numpy as np

from thalweg import AtMost, Choice, Minimize, Optimizer, Real

space = {
    "temperature": Real(20, 110),
    "catalyst": Real(0.1, 5, log=True),  # mol %
    "ligand": Choice(["PPh3", "XPhos"]),
}
laboratory = np.random.default_rng(0)


def price(p):
    return 15 + p["catalyst"] * {"PPh3": 8, "XPhos": 30}[p["ligand"]]


def experiment(p):
    """Heat speeds the reaction, and a side reaction even more."""
    heat = (p["temperature"] - 60) / 20
    rate = p["catalyst"] * {"PPh3": 0.3, "XPhos": 1.5}[p["ligand"]] * np.exp(0.7 * heat)
    impurity = 1.5 * np.exp(0.8 * heat)
    converted = (100 - impurity) * rate / (1 + rate)
    return {"yield": converted + laboratory.normal(0, 1), "impurity": impurity, "operator": "B"}


goals = {"yield": "max", "cost": Minimize(formula=price), "impurity": AtMost(3)}
optimizer = Optimizer(space=space, goals=goals, budget=32, rng=0)
while not optimizer.done:
    for trial in optimizer.ask(4):
        optimizer.tell(trial, experiment(trial.x))

result = optimizer.result()
print(result, result.front, sep="\n\n")
best = result.best({"yield": "max", "cost": AtMost(40)})
print(f"\nFor at most 40: {best.x}")
print(f"should yield {best.values['yield']:.1f} ± {best.errors['yield']:.1f}%.")
