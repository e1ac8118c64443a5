"""Laboratory campaigns: how good the best experiment gets, and whether predictions hold."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.problems.campaigns import Campaign, campaigns
from benchmarks.tables import Row, Rows

# For each track, its descriptors and earlier campaigns.
VARIANTS = {
    "screens": [(kind, "none") for kind in ("true", "none", "shuffled", "noise")],
    "pools": [("none", "none")],
    "transfer": [("true", kind) for kind in ("true", "shuffled", "none")],
}


class Played(NamedTuple):
    """`scores` are the errors of predictions, and `answer` that of the answer, over their bars."""

    means: np.ndarray
    seconds: float
    scores: list[float]
    answer: float


def published(folder: Path, seeds: int = 20, tracks: Sequence[str] = tuple(VARIANTS)) -> Rows:
    """Two digits: one candidate in 100 is as good as the best experiment so far.

    `folder` has arylation.csv, suzuki.csv and amination.csv, with the column "yield", and each
    factor's descriptors as in arylation-ligand.csv (github.com/b-shields/edbo); and barrels.csv,
    nanoparticles.csv, polymer.csv, perovskite.csv and printing.csv, whose last column is the
    result (github.com/PV-Lab/Benchmarking). In "transfer", every other substrate of the amination
    is new, after 30% of two others.
    """
    for track in tracks:
        problems = list(campaigns(folder, track))
        for descriptors, earlier in VARIANTS[track]:
            runs = [
                (p, _play(p, seed, descriptors, earlier))
                for p in problems
                for seed in _from_1(seeds)
            ]
            yield {"track": track, "descriptors": descriptors, "earlier": earlier, **_summary(runs)}


def yields(folder: Path, seeds: int = 100) -> Rows:
    """The best yield of the arylation so far. `folder` is as for `campaigns`."""
    problem = next(campaigns(folder, "screens"))
    runs = [_play(problem, seed, "true", "none").means for seed in _from_1(seeds)]
    for count in (10, 20, 30, 50):
        yield {"experiments": count, "best yield": _with_error(np.array(runs)[:, :count].max(1))}


def predictions(folder: Path, seeds: int = 10) -> Rows:
    """How often a suggestion's true mean is within two errors of what was predicted for it, and
    over four below; and the first of these for the answer. `folder` is as for `campaigns`."""
    for track, ((descriptors, earlier), *_) in VARIANTS.items():
        problems = list(campaigns(folder, track))
        runs = [_play(p, s, descriptors, earlier, True) for p in problems for s in _from_1(seeds)]
        scores = np.concatenate([run.scores for run in runs])
        yield {
            "track": track,
            "within two": np.mean(abs(scores) < 2),
            "four below": np.mean(scores < -4),
            "answers within two": np.mean([abs(run.answer) < 2 for run in runs]),
        }


def _from_1(count: int) -> range:
    return range(1, count + 1)


def _play(
    problem: Campaign, seed: int, descriptors: str, earlier: str, predicting: bool = False
) -> Played:
    rng, start, means, scores = np.random.default_rng(seed), time.process_time(), [], []
    optimizer = problem.optimizer(seed, descriptors, earlier)
    while trials := optimizer.ask(problem.batch):
        results = [problem.results(trial.x) for trial in trials]
        true = [each.mean() for each in results]
        if predicting and len(means) >= 3:  # as a sheet does
            mean, std = optimizer.predict([trial.x for trial in trials])
            scores += list((true - mean) / std)
        for trial, each in zip(trials, results, strict=True):
            optimizer.tell(trial, {"result": rng.choice(each)})
        means += true
    seconds, answer = time.process_time() - start, np.nan
    if predicting:
        result = optimizer.result()
        answer = (problem.results(result.x).mean() - result.fun) / result.fun_err
    return Played(np.array(means), seconds, scores, answer)


def _summary(runs: list[tuple[Campaign, Played]]) -> Row:
    curves = [problem.digits(run.means) for problem, run in runs]
    shares = {"digits at a third": 3, "at half": 2, "at the end": 1}
    row = {name: _with_error([c[len(c) // k - 1] for c in curves]) for name, k in shares.items()}
    return row | {"seconds": np.mean([run.seconds for _, run in runs])}


def _with_error(values: Sequence[float] | np.ndarray) -> str:
    return f"{np.mean(values):.2f} ± {np.std(values) / max(len(values) - 1, 1) ** 0.5:.2f}"
