"""Screens a table of couplings in plates of eight, on a heating block that has one temperature."""

import itertools

import numpy as np
import pandas as pd

from thalweg import AtLeast, Forbidden, Optimizer

LIGANDS = {"PPh3": -2.0, "dppf": -0.5, "PCy3": 0.0, "SPhos": 1.0, "XPhos": 1.4}
BASES = {"K2CO3": 0.0, "K3PO4": 0.6, "KOtBu": -0.8}
SOLVENTS = {"THF": 0.3, "dioxane": 0.0, "DMF": -0.4}
laboratory = np.random.default_rng(0)


def experiment(x):
    activity = LIGANDS[x["ligand"]] + BASES[x["base"]] + SOLVENTS[x["solvent"]]
    activity -= ((x["temperature"] - 85) / 30) ** 2
    return {"yield": 100 / (1 + np.exp(-activity)) + laboratory.normal(0, 1)}


rows = itertools.product(LIGANDS, BASES, SOLVENTS, [40, 60, 80, 100])
optimizer = Optimizer(
    candidates=pd.DataFrame(rows, columns=["ligand", "base", "solvent", "temperature"]),
    constraints=Forbidden({"solvent": "THF", "temperature": AtLeast(66)}),  # it boils
    goals={"yield": "max"},
    rng=0,
)
for plate, out_of_stock in enumerate([["XPhos"], [], []], 1):
    print(f"Plate {plate}")
    for trial in optimizer.ask(8, shared="temperature", exclude={"ligand": out_of_stock}):
        optimizer.tell(trial, result := experiment(trial.x))
        print(f"  {result['yield']:3.0f}%", *trial.x.values(), f"({trial.reason})")

print(optimizer.result())
