"""Errors on OpenML data sets, by surrogates from YAHPO Gym (Pfisterer et al. 2022).

The folder holds two scenarios of github.com/slds-lmu/yahpo_data: the model of rbv2_xgboost as
rbv2_xgboost.onnx, with its encoding as rbv2_xgboost.json; and that of lcbench (Zimmer et al. 2021)
as lcbench.onnx.
"""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from benchmarks.problems.problem import quantile
from thalweg import Choice, Integer, Real

TASKS, NETWORK_TASKS = range(1, 120, 10), range(1, 36, 3)  # by their codes in the encodings
RANDOM_SETTINGS = 30_000
IMPUTATION, REPLICATION = 2, 10  # inputs of the surrogate that are not tuned

_TREES, _DART = {"booster": ["dart", "gbtree"]}, {"booster": ["dart"]}
BOOSTER = {
    "booster": Choice(["dart", "gblinear", "gbtree"]),
    "nrounds": Integer(7, 2981, log=True),
    "eta": Real(1e-3, 1, log=True, when=_TREES),
    "gamma": Real(5e-5, 7.3, log=True, when=_TREES),
    "lambda": Real(1e-3, 1000, log=True),
    "alpha": Real(1e-3, 1000, log=True),
    "subsample": Real(0.1, 1),
    "max_depth": Integer(1, 15, when=_TREES),
    "min_child_weight": Real(2.72, 148, log=True, when=_TREES),
    "colsample_bytree": Real(0.01, 1, when=_TREES),
    "colsample_bylevel": Real(0.01, 1, when=_TREES),
    "rate_drop": Real(0, 1, when=_DART),
    "skip_drop": Real(0, 1, when=_DART),
}
NETWORK = {
    "batch_size": Integer(16, 512, log=True),
    "learning_rate": Real(1e-4, 0.1, log=True),
    "momentum": Real(0.1, 0.99),
    "weight_decay": Real(1e-5, 0.1),
    "num_layers": Integer(1, 5),
    "max_units": Integer(64, 1024, log=True),
    "max_dropout": Real(0, 1),
}


class _Task:
    """One data set."""

    _reference: np.ndarray  # the errors of random settings, in order

    def __init__(self, path: Path, task: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.task, self._session = task, onnxruntime.InferenceSession(path, options)

    def digits(self, errors) -> np.ndarray:
        """3 where one random setting in 1,000 is as good: the very lowest values are artefacts."""
        return np.log10((RANDOM_SETTINGS + 1) / (np.searchsorted(self._reference, errors) + 1))


class Network(_Task):
    space, steps = NETWORK, 50

    def __init__(self, folder: Path, task: int) -> None:
        super().__init__(folder / "lcbench.onnx", task)

    def _errors(self, rows) -> np.ndarray:
        """Each row has an epoch, and then the settings."""
        kinds = np.full((len(rows), 1), self.task, np.int32)
        accuracy = self._session.run(None, {"x_cat": kinds, "x_cont": np.float32(rows)})[0][:, 1]
        return 1 - accuracy / 100

    def train(self, x: dict):
        settings = [x[name] for name in NETWORK]
        yield from self._errors([[k + 1, *settings] for k in range(self.steps)]).tolist()

    @cached_property
    def _reference(self) -> np.ndarray:
        rows = np.array([list(x.values()) for x in _random_settings("network")])
        errors = [self._errors(np.insert(rows, 0, epoch, axis=1)) for epoch in (10, 25, self.steps)]
        return np.sort(np.min(errors, axis=0))


class Booster(_Task):
    """Settings are read only where they are active."""

    def __init__(self, folder: Path, task: int) -> None:
        super().__init__(path := folder / "rbv2_xgboost.onnx", task)
        self._codes = json.loads(path.with_suffix(".json").read_text())["booster"]

    def errors(self, settings: list[dict], share: float = 1.0) -> np.ndarray:
        """After training on this share of the data."""
        kinds = [(self.task, self._codes[x["booster"]], IMPUTATION) for x in settings]
        numbers = [[*_numbers(x), share, REPLICATION] for x in settings]
        inputs = {"x_cat": np.int32(kinds), "x_cont": np.float32(numbers)}
        return 1.0 - self._session.run(None, inputs)[0][:, 0]

    def __call__(self, x: dict, share: float = 1.0) -> float:
        return float(self.errors([x], share)[0])

    @cached_property
    def _reference(self) -> np.ndarray:
        return np.sort(self.errors(_random_settings("booster")))


@cache
def _random_settings(model: str) -> list[dict]:
    space = {"booster": BOOSTER, "network": NETWORK}[model]
    rng, shares = np.random.default_rng(0), (np.arange(1000) + 0.5) / 1000
    levels = ([quantile(kind, share) for share in shares] for kind in space.values())
    columns = [rng.choice(values, RANDOM_SETTINGS).tolist() for values in levels]
    return [dict(zip(space, row, strict=True)) for row in zip(*columns, strict=True)]


def _numbers(x: dict) -> list[float]:
    return [
        x[name] if not kind.when or x["booster"] in kind.when["booster"] else 0
        for name, kind in list(BOOSTER.items())[1:]
    ]
