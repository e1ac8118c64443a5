"""Published campaigns in which every experiment was really run, so that results are looked up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import thalweg

SCREENS = ("arylation", "suzuki", "amination")
POOLS = {"barrels": 1, "nanoparticles": -1, "polymer": 1, "perovskite": -1, "printing": 1}
KNOWN = 0.3  # the share of an earlier substrate's table that was measured


@dataclass
class Campaign:
    """The column "result" of the `table` is to be high. Rows that agree in the rest are repeats."""

    name: str
    table: pd.DataFrame
    budget: int
    batch: int
    features: dict[str, pd.DataFrame] = field(default_factory=dict)
    earlier: list[pd.DataFrame] = field(default_factory=list)

    @cached_property
    def factors(self) -> list[str]:
        return [name for name in self.table if name != "result"]

    @cached_property
    def _results(self) -> dict[Any, np.ndarray]:
        return {key: rows.to_numpy() for key, rows in self.table.groupby(self.factors)["result"]}

    def results(self, x: dict[str, Any]) -> np.ndarray:
        return self._results[tuple(x[name] for name in self.factors)]

    def digits(self, means: np.ndarray) -> np.ndarray:
        """After each of these experiments: 2 if one candidate in 100 is as good as the best yet."""
        every = np.array([results.mean() for results in self._results.values()])
        return -np.log10((every >= np.maximum.accumulate(means)[:, None]).mean(1))

    def optimizer(self, seed: int, descriptors: str, earlier: str) -> thalweg.Optimizer:
        """Both are "true", "shuffled" or "none". Descriptors may also be "noise"."""
        rng = np.random.default_rng([seed, 1])
        rows = self.table[self.factors].drop_duplicates().sample(frac=1, random_state=seed)
        space, related = {}, []
        for name, table in self.features.items() if descriptors != "none" else ():
            other = {"shuffled": rng.permutation(table), "noise": rng.normal(size=table.shape)}
            table = pd.DataFrame(other.get(descriptors, table), table.index)
            space[name] = thalweg.Choice(rows[name].unique(), features=table)
        for table in self.earlier if earlier != "none" else ():
            known = table.sample(frac=KNOWN, random_state=seed)
            results = rng.permutation(known.result) if earlier == "shuffled" else known.result
            related.append(known.assign(result=results))
        keywords = {"budget": self.budget, "batch_size": self.batch, "goals": {"result": "max"}}
        return thalweg.Optimizer(
            candidates=rows, space=space, related=related, rng=seed, **keywords
        )


def _screen(folder: Path, name: str) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    table = pd.read_csv(folder / f"{name}.csv").drop(columns="cost", errors="ignore")
    paths = {factor: folder / f"{name}-{factor}.csv" for factor in table}
    features = {f: pd.read_csv(path, index_col=0) for f, path in paths.items() if path.exists()}
    return table.rename(columns={"yield": "result"}), features


def campaigns(folder: Path, track: str) -> Iterator[Campaign]:
    for name in SCREENS if track == "screens" else ():
        table, features = _screen(folder, name)
        yield Campaign(name, table, 50, 5, features)
    for name, sign in POOLS.items() if track == "pools" else ():
        table = pd.read_csv(folder / f"{name}.csv").astype(float)
        yield Campaign(name, table.iloc[:, :-1].assign(result=sign * table.iloc[:, -1]), 30, 1)
    if track == "transfer":
        table, features = _screen(folder, "amination")
        del features["aryl_halide"]
        parts = [rows.drop(columns="aryl_halide") for _, rows in table.groupby("aryl_halide")]
        for i in range(0, len(parts), 2):
            yield Campaign(
                f"substrate-{i}", parts[i], 24, 2, features, [parts[i - 1], parts[i - 7]]
            )
