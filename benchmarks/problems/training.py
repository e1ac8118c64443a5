"""Real training jobs, small enough to be tuned many times over.

`job.train(settings)` yields the validation error after each step, and reads only the settings that
are active. So it takes thalweg's dict, or `Suggested(trial, job.space)` from peers/optuna.py. The
same settings always give the same curve. scikit-learn and PyTorch are imported on first use.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from thalweg import Choice, Integer, Real

STEPS = 27


@dataclass(frozen=True)
class Job:
    space: dict
    train: Callable[[dict], Iterator[float]]
    steps: int = STEPS


@cache
def _digits():
    """600 images to train on and 1,197 to validate on, each with its labels."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return [(np.float32(X[rows] / 16), y[rows]) for rows in np.split(order, [600])]


@cache
def _friedman():
    """The same for Friedman's first regression problem, with five inputs that do not matter."""
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(1600, noise=1.0, random_state=0)
    X, y = np.float32(2 * X - 1), np.float32((y - y.mean()) / y.std())
    return (X[:600], y[:600]), (X[600:], y[600:])


def digits(p):
    """Gradient boosting, an MLP or a linear model: the share of digits that it gets wrong."""
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.linear_model import SGDClassifier
    from sklearn.neural_network import MLPClassifier

    (X, y), (X_valid, y_valid) = _digits()
    if boosting := p["model"] == "boosting":
        model = GradientBoostingClassifier(
            learning_rate=p["shrinkage"], max_depth=p["depth"], min_samples_leaf=p["leaf"],
            subsample=0.5, max_features=4, warm_start=True, random_state=0,
        )  # fmt: skip
    elif p["model"] == "mlp":
        model = MLPClassifier(
            [p["width"]], p["activation"], alpha=p["alpha"], learning_rate_init=p["rate"],
            batch_size=100, random_state=0,
        )  # fmt: skip
    else:
        model = SGDClassifier(p["loss"], alpha=p["alpha"], random_state=0)
    for step in range(1, STEPS + 1):
        if boosting:
            model.set_params(n_estimators=step).fit(X, y)
        else:
            model.partial_fit(X, y, classes=np.arange(10))
        yield float(np.mean(model.predict(X_valid) != y_valid))


def trees(p):
    """Boosted regression trees, four more at each step: the mean squared error. It can overfit."""
    from sklearn.ensemble import GradientBoostingRegressor

    (X, y), (X_valid, y_valid) = _friedman()
    model = GradientBoostingRegressor(
        learning_rate=p["shrinkage"], max_depth=p["depth"], min_samples_leaf=p["leaf"],
        subsample=p["rows"], max_features=p["columns"], warm_start=True, random_state=0,
    )  # fmt: skip
    for step in range(1, STEPS + 1):
        model.set_params(n_estimators=4 * step).fit(X, y)
        yield float(np.mean((model.predict(X_valid) - y_valid) ** 2))


def _epochs(network, data, loss, error, p):
    import torch

    (X, y), (X_valid, y_valid) = (map(torch.from_numpy, part) for part in data)
    weights, shared = network.parameters(), {"lr": p["rate"], "weight_decay": p["decay"]}
    if p["optimiser"] == "sgd":
        optimiser = torch.optim.SGD(weights, momentum=p["momentum"], **shared)
    else:
        optimiser = torch.optim.Adam(weights, **shared)
    order = torch.Generator().manual_seed(0)
    for _ in range(STEPS):
        for rows in torch.randperm(len(y), generator=order).split(p["batch"]):
            optimiser.zero_grad()
            loss(network(X[rows]), y[rows]).backward()
            optimiser.step()
        with torch.no_grad():
            value = float(error(network(X_valid), y_valid))
        yield value if math.isfinite(value) else math.nan


def layers(p):
    """One to three layers, each with its width: the mean squared error, or NaN once it diverges."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    network, width = nn.Sequential(), 10
    for k in range(1, p["layers"] + 1):
        network += nn.Sequential(nn.Linear(width, width := p[f"width{k}"]), nn.SiLU())
    network += nn.Sequential(nn.Linear(width, 1), nn.Flatten(0))
    yield from _epochs(network, _friedman(), nn.functional.mse_loss, nn.functional.mse_loss, p)


def convolution(p):
    """A small convolutional network on the digits: its cross-entropy, or NaN once it diverges."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, p["channels"], 4, stride=2), nn.ReLU(),
        nn.Flatten(), nn.Linear(9 * p["channels"], 10),
    )  # fmt: skip
    loss = nn.CrossEntropyLoss(label_smoothing=p["smoothing"])
    yield from _epochs(network, _digits(), loss, nn.functional.cross_entropy, p)


def _boosting(**keywords):
    return {
        "shrinkage": Real(0.01, 1, log=True, **keywords),
        "depth": Integer(1, 8, **keywords),
        "leaf": Integer(1, 64, log=True, **keywords),
    }


_DESCENT = {
    "optimiser": Choice(["sgd", "adam"]),
    "momentum": Real(0, 0.99, when={"optimiser": ["sgd"]}),
    "rate": Real(1e-4, 1, log=True),
    "decay": Real(1e-6, 0.1, log=True),
    "batch": Integer(64, 300, log=True),
}
_FAMILIES = {
    "model": Choice(["boosting", "mlp", "linear"]),
    **_boosting(when={"model": ["boosting"]}),
    "width": Integer(8, 128, log=True, when={"model": ["mlp"]}),
    "activation": Choice(["relu", "tanh", "logistic"], when={"model": ["mlp"]}),
    "rate": Real(1e-5, 1, log=True, when={"model": ["mlp"]}),
    "alpha": Real(1e-6, 1, log=True, when={"model": ["mlp", "linear"]}),
    "loss": Choice(["hinge", "log_loss", "modified_huber"], when={"model": ["linear"]}),
}
_WIDTHS = {f"width{k}": Integer(4, 96, log=True, when={"layers": range(k, 4)}) for k in (1, 2, 3)}
JOBS = {
    "digits": Job(_FAMILIES, digits),
    "trees": Job(_boosting() | {"rows": Real(0.2, 1), "columns": Real(0.1, 1)}, trees),
    "layers": Job({"layers": Integer(1, 3)} | _WIDTHS | _DESCENT, layers),
    "convolution": Job(
        {"channels": Integer(2, 24, log=True), "smoothing": Real(0, 0.2)} | _DESCENT, convolution
    ),
}
