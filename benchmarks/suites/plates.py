"""Whole plates: the time that one takes to choose."""

import resource
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

import thalweg
from benchmarks.tables import Rows

OPTIONS = {"ligand": 20, "base": 6, "solvent": 8}
RESULTS = 500


def _table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.integers(count, size=rows) for name, count in OPTIONS.items()})
    numbers = {"molarity": rng.random(rows), "equivalents": 1 + rng.random(rows)}
    heat = rng.choice([20, 40, 60, 80, 100], rows)
    return table.astype(str).assign(temperature=heat, **numbers)


def _measured(x: dict) -> dict[str, float]:
    ligand, base, solvent = (int(x[name]) for name in OPTIONS)
    heat = x["temperature"] / 100
    gain = np.sin(ligand) + base % 3 + heat * np.cos(solvent) - 4 * (x["molarity"] - 0.3) ** 2
    return {"yield": gain, "cost": x["equivalents"] + heat + ligand / 20}


def timing(rows: Sequence[int] = (100_000, 1_000_000), wells: Sequence[int] = (96, 384)) -> Rows:
    """CPU seconds for a plate from a table of six columns: the first, and one after 500 results."""
    for count in rows:
        table = _table(count)
        for goals in ({"yield": "max"}, {"yield": "max", "cost": "min"}):
            for size in wells:
                seconds = []
                for results in (0, RESULTS):
                    start = time.process_time()
                    optimizer = thalweg.Optimizer(candidates=table, goals=goals, rng=0)
                    for x in table[:results].to_dict("records"):
                        optimizer.add(x, _measured(x))
                    optimizer.ask(size)
                    seconds.append(time.process_time() - start)
                yield {
                    "candidates": count,
                    "goals": len(goals),
                    "wells": size,
                    "first, s": seconds[0],
                    "later, s": seconds[1],
                    "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
                }
