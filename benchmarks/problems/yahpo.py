"""XGBoost's error on OpenML data sets, by a surrogate from YAHPO Gym (Pfisterer et al. 2022).

The folder holds the scenario rbv2_xgboost of github.com/slds-lmu/yahpo_data: its model as
rbv2_xgboost.onnx, and its encoding as rbv2_xgboost.json.
"""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from benchmarks.problems.problem import quantile
from thalweg import Choice, Integer, Real

TASKS = range(1, 120, 10)  # by their codes in the encoding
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


class Booster:
    """One data set. Settings are read only where they are active."""

    def __init__(self, folder: Path, task: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.task, path = task, folder / "rbv2_xgboost.onnx"
        self._session = onnxruntime.InferenceSession(path, options)
        self._codes = json.loads(path.with_suffix(".json").read_text())["booster"]

    def errors(self, settings: list[dict], share: float = 1.0) -> np.ndarray:
        """After training on this share of the data."""
        kinds = [(self.task, self._codes[x["booster"]], IMPUTATION) for x in settings]
        numbers = [[*_numbers(x), share, REPLICATION] for x in settings]
        inputs = {"x_cat": np.int32(kinds), "x_cont": np.float32(numbers)}
        return 1.0 - self._session.run(None, inputs)[0][:, 0]

    def __call__(self, x: dict, share: float = 1.0) -> float:
        return float(self.errors([x], share)[0])

    def digits(self, errors) -> np.ndarray:
        """3 where one random setting in 1,000 is as good: the very lowest values are artefacts."""
        return np.log10((RANDOM_SETTINGS + 1) / (np.searchsorted(self._reference, errors) + 1))

    @cached_property
    def _reference(self) -> np.ndarray:
        return np.sort(self.errors(_random_settings()))


@cache
def _random_settings() -> list[dict]:
    rng, shares = np.random.default_rng(0), (np.arange(1000) + 0.5) / 1000
    levels = ([quantile(kind, share) for share in shares] for kind in BOOSTER.values())
    columns = [rng.choice(values, RANDOM_SETTINGS).tolist() for values in levels]
    return [dict(zip(BOOSTER, row, strict=True)) for row in zip(*columns, strict=True)]


def _numbers(x: dict) -> list[float]:
    return [
        x[name] if not kind.when or x["booster"] in kind.when["booster"] else 0
        for name, kind in list(BOOSTER.items())[1:]
    ]
