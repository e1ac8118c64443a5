"""Every hand-derived gradient of the surrogate and the acquisitions, against differences."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from thalweg import (
    Choice,
    ExpectedImprovement,
    Integer,
    LowerConfidenceBound,
    Measurement,
    Optimizer,
    Real,
)
from thalweg.acquisition.constrained import ConstrainedAcquisition, confidence_bound
from thalweg.acquisition.improvement import Improvement
from thalweg.gp.kernels.regular import Bowl, Quartics
from thalweg.surrogate import models as fitted
from thalweg.surrogate.fitting import evidence_gradients
from thalweg.surrogate.hyperparameters import PRIORS
from thalweg.surrogate.inputs import InputTransform
from thalweg.surrogate.model import STATED_ERROR_WEIGHT, Surrogate

SPACE = {
    "x": Real(0, 1),
    "rate": Real(1e-5, 1, log=True),
    "kind": Choice(["a", "b", "c"]),
    "phase": Real(0, 2 * math.pi, periodic=True),
    "depth": Integer(1, 9),
    "held": Real(2, 2),
}


@pytest.fixture(scope="module")
def data():
    """Every kind of parameter, with repeats, stated errors, failures and six constraints."""
    search, rng = Optimizer(space=SPACE), np.random.default_rng(0)
    for i, row in enumerate(
        search.space.decode(search.space.domain.from_cube(rng.random((24, 5))))
    ):
        p = search.space.present(row) | {"held": 2 + (i % 5 == 0)}
        for _ in range(1 + (i % 4 == 0)):
            value = p["x"] + math.cos(p["phase"]) + p["depth"] / 9 + 0.2 * rng.normal()
            limits = [math.sin(k * p["x"]) + math.log(p["rate"]) / 9 for k in range(6)]
            err = 0.1 + 0.1 * (i % 2) if i % 3 else None
            search.add(p, Measurement(value if i % 7 != 3 else math.nan, err, limits))
    return search._run.driver.task.training_data()


@pytest.fixture(params=PRIORS.values(), ids=lambda p: f"local={p.local}, noisy={p.noisy}")
def models(request, data):
    prior = replace(request.param, robust=False)
    return fitted.fit_models(data, prior, {}, data.samples, data.samples.points[1], 2)


def differences(f, x, step=1e-5):
    return np.array([(f(x + h) - f(x - h)) / (2 * step) for h in step * np.eye(len(x))]).T


def log_likelihood(model):
    """Of the values, the repeats and the stated errors, at the likeliest amplitude."""
    posterior, samples, targets = model.posterior, model.samples, model.targets
    total = posterior.log_evidence
    if model.prior.noisy:
        variance = posterior.amplitude * model.noise / model.slopes() ** 2
        stated = STATED_ERROR_WEIGHT * (targets.stated > 0)
        squares = samples.scatter + stated * targets.stated * targets.unit**2
        total -= np.sum(squares / variance + (samples.counts - 1 + stated) * np.log(variance)) / 2
    return total


def test_the_evidence_by_the_hyperparameters_and_the_metric(models, monkeypatch):
    for model in (models.objective, models.measured[0].model):
        learned = replace(model.learned, warp=model.warp)
        model = Surrogate(model.targets, learned, model.levels, model.outliers)
        # A step holds the unit of length, and the variance of the offset, as they are.
        monkeypatch.setattr(InputTransform, "_spread", lambda *_, s=model.inputs.spread, local: s)
        monkeypatch.setattr(Surrogate, "_offset_variance", lambda _, v=1 + model._even: v)

        def at(model=model, learned=learned, **changes):
            changed = replace(learned, **changes)
            return log_likelihood(Surrogate(model.targets, changed, model.levels, model.outliers))

        by_logs, by_metric = evidence_gradients(model)
        ascent, size = learned.ascent, len(by_metric)
        numeric = differences(lambda v, a=ascent, at=at: at(ascent=replace(a, logs=v)), ascent.logs)
        assert by_logs == pytest.approx(numeric, abs=2e-3 * abs(numeric).max())
        if size:
            S = np.random.default_rng(0).normal(size=(size, size))
            S += S.T
            turned = [at(metric=linalg.expm(h * S) @ learned.metric) for h in (1e-5, -1e-5)]
            assert np.sum(by_metric * S) / 2 == pytest.approx(-np.diff(turned)[0] / 2e-5, rel=2e-3)
        monkeypatch.undo()


def chance_of_improvement(gain, std, step):
    return stats.norm.cdf((gain - 1e-3) / std)


@pytest.mark.parametrize(
    "criterion",
    [
        confidence_bound(0.7),
        *(
            Improvement(acquisition, 0.5, unit=2.0, step=1, noise=0.3)
            for acquisition in (
                ExpectedImprovement(0.1),
                LowerConfidenceBound(),
                chance_of_improvement,
            )
        ),
    ],
)
def test_an_acquisition_by_the_point(models, criterion):
    model = models.objective
    for u in model.domain.from_cube(np.random.default_rng(1).random((3, 5))):
        score, gradient = ConstrainedAcquisition(model, criterion).with_gradient(u)
        numeric = differences(lambda v: criterion(*model.predict(v[None]))[0][0], u)
        assert score == pytest.approx(criterion(*model.predict(u[None]))[0][0])
        assert gradient == pytest.approx(numeric, abs=1e-3 * abs(numeric).max())


def test_constraints_and_failure_by_the_point(models):
    assert [len(np.atleast_1d(c.threshold)) for c in models.constraints] == [2, 2, 1, 1, 1]
    u = models.objective.domain.from_cube(np.random.default_rng(1).random(5))
    for constraint in models.constraints:
        excess, gradient = constraint.excess_with_gradient(u)
        numeric = differences(lambda v, c=constraint: c.excess(v[None])[0], u)
        assert excess == pytest.approx(constraint.excess(u[None])[0])
        assert gradient == pytest.approx(numeric, abs=1e-3 * abs(numeric).max())


@pytest.mark.parametrize("kernel", [Bowl(0.7, 2.5), Quartics(0.7)])
def test_the_regular_kernels(kernel):
    rng = np.random.default_rng(0)
    A, B, W = rng.normal(size=(2, 3)), rng.normal(size=(5, 3)), rng.normal(size=(2, 5))
    derivatives = kernel.derivatives(A, B)
    assert kernel.diagonal(A) == pytest.approx(kernel(A).diagonal())
    for i, a in enumerate(A):
        slope = differences(lambda v: kernel.diagonal(v[None])[0], a)
        assert kernel.diagonal_gradient(A)[i] == pytest.approx(slope)
        jacobian = differences(lambda v: kernel(v[None], B)[0], a)
        assert derivatives.jacobian[i] == pytest.approx(jacobian)
        assert kernel.gram(A, B).input_gradient(W)[i] == pytest.approx(W[i] @ jacobian)
        bend = differences(lambda v, w=W[i]: w @ kernel.derivatives(v[None], B).jacobian[0], a)
        assert derivatives.hessian(W)[i] == pytest.approx(bend)
