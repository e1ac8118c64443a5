"""Bayesian optimisation: its acquisitions against closed forms, and its runs."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import OptimizeResult

import thalweg
from thalweg import (
    Bayesian,
    Choice,
    ExpectedImprovement,
    Integer,
    LowerConfidenceBound,
    Measurement,
    Optimizer,
    Real,
    Status,
    minimize,
)
from thalweg.surrogate.models import OBJECTIVE
from thalweg.surrogate.windows import GLOBAL_WINDOW

SQUARE = [(0, 1), (0, 1)]
MIXED = {
    "x": Real(0, 1),
    "rate": Real(1e-5, 1, log=True),
    "phase": Real(0, 2 * math.pi, periodic=True),
    "depth": Integer(1, 9),
    "kind": Choice(["a", "b", "c"]),
}


def q(x):
    return float(np.sum((x - [0.3, 0.4]) ** 2))


def mixed(p):
    smooth = (p["x"] - 0.3) ** 2 + math.log10(p["rate"] / 1e-3) ** 2 / 9 - math.cos(p["phase"] - 6)
    return smooth + (p["depth"] - 4) ** 2 / 20 + {"a": 1, "b": 0.5, "c": 0}[p["kind"]]


def points(result):
    return np.array([trial.x for trial in result.history])


@pytest.mark.parametrize("xi", [0, 0.7])
def test_expected_improvement_is_the_closed_form(xi):
    gain, std = np.linspace(-5, 30, 36), np.geomspace(1, 4, 36)
    z = (gain - xi) / std
    expected = (gain - xi) * stats.norm.cdf(z) + std * stats.norm.pdf(z)
    score, by_gain, by_std = ExpectedImprovement(xi)(gain, std)
    assert np.exp(score) == pytest.approx(expected, rel=1e-11)
    assert by_gain * expected == pytest.approx(stats.norm.cdf(z), rel=1e-11)
    assert by_std * expected == pytest.approx(stats.norm.pdf(z), rel=1e-11)


@pytest.mark.parametrize("z", [-10, -40, -99.9, -100.1, -1e4, -1e9])
def test_log_expected_improvement_far_in_the_tail(z):
    # With t = −z·improvement, EI = φ(z)/z² ∫ t·exp(−t − t²/2z²) dt.
    integral = integrate.quad(lambda t: t * math.exp(-t - t * t / (2 * z * z)), 0, math.inf)[0]
    (score,), (by_gain,), _ = ExpectedImprovement()(np.array([z], float), np.ones(1))
    assert score == pytest.approx(stats.norm.logpdf(z) + math.log(integral / z**2), rel=1e-12)
    assert by_gain == pytest.approx(-z - 2 / z, rel=1e-3)


def chance_of_improvement(gain, std, step):
    return stats.norm.cdf((gain - 1e-3) / std)


@pytest.mark.parametrize(
    "acquisition",
    [
        ExpectedImprovement(xi=1e-3),
        LowerConfidenceBound(),
        LowerConfidenceBound(lambda step: 3 / step**0.5),
        chance_of_improvement,
    ],
)
def test_each_acquisition_finds_a_constrained_minimum(acquisition):
    r = minimize(
        lambda x: Measurement(q(x), constraints=[0.5 - x[0]]),
        bounds=SQUARE,
        budget=25,
        method=Bayesian(acquisition),
        rng=0,
    )
    assert r.x == pytest.approx([0.5, 0.4], abs=0.04)


@pytest.mark.parametrize(
    ("timid", "bold"),
    [
        (ExpectedImprovement(0), ExpectedImprovement(5)),
        (LowerConfidenceBound(0.5), LowerConfidenceBound(1e4)),
    ],
)
def test_a_larger_setting_explores_more(timid, bold):
    runs = (minimize(q, bounds=SQUARE, budget=20, method=Bayesian(a), rng=0) for a in (timid, bold))
    near, far = (np.median([trial.value for trial in r.history[10:]]) for r in runs)
    assert far > 10 * near


def test_an_acquisition_sees_the_objectives_units_and_counts_steps():
    def spy(gain, std, step):
        seen.setdefault(step, (gain.copy(), std.copy()))
        return gain + std

    seen, both = {}, []
    for run, f in ((minimize, q), (thalweg.maximize, lambda x: 7 - 1024 * q(x))):
        method = Bayesian(spy)
        seen.clear()
        run(f, bounds=SQUARE, budget=15, noise=0, method=method, rng=0)
        assert list(seen) == list(range(1, 11))
        both.append(np.array(seen[1]))
    assert both[1] == pytest.approx(1024 * both[0], rel=1e-4, abs=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ExpectedImprovement(-1), "xi must be"),
        (lambda: LowerConfidenceBound(math.nan), "kappa must be"),
        (lambda: Bayesian("ei"), "acquisition must be"),
        (lambda: Bayesian(ExpectedImprovement), "acquisition must be"),
        (lambda: Bayesian(LowerConfidenceBound(lambda step: None)), "kappa must be"),
        (lambda: Bayesian(lambda gain, std, step: 1.0), "one score for each point"),
        (lambda: Bayesian(lambda gain, std, step: None), "one score for each point"),
        (lambda: Bayesian(lambda gain, std, step: gain * math.nan), "none of them NaN"),
    ],
)
def test_bad_settings_are_named_before_any_evaluation(make, message):
    calls = []
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(calls.append, bounds=SQUARE, method=make())
    assert not calls


def test_a_line_never_underflows():
    r = minimize(lambda x: 2 * x[0], bounds=(1, 3), budget=100, method="bo", rng=0)
    assert np.all((points(r) >= 1) & (points(r) <= 3))
    assert (r.x.tolist(), r.fun, r.fun_err, r.nfev) == ([1], 2, 0, 100)


def test_it_leaves_a_local_minimum():
    def wells(x):
        return -np.exp(-20 * np.sum((x - 0.2) ** 2)) - 2 * np.exp(-20 * np.sum((x - 0.8) ** 2))

    r = minimize(wells, [0.2, 0.2], bounds=SQUARE, budget=40, method="bo", rng=0)
    assert r.x == pytest.approx([0.8, 0.8], abs=0.01)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_every_kind_of_parameter_together(batch_size):
    r = minimize(mixed, space=MIXED, budget=60, method="bo", batch_size=batch_size, rng=0)
    assert (r.x["kind"], r.x["depth"], r.fun) == ("c", 4, pytest.approx(-1, abs=0.01))


def test_it_follows_an_open_side_far_from_the_start():
    r = minimize(lambda x: (x[0] - 500) ** 2, 1, bounds=(0, None), budget=40, method="bo", rng=0)
    assert r.x == pytest.approx([500], abs=1)


def test_pending_points_are_kept_clear_of():
    def fresh():
        opt = Optimizer(bounds=SQUARE, noise=0, method="bo", rng=0)
        for x in np.random.default_rng(0).random((8, 2)):
            opt.add(x, math.sin(7 * x[0]) * math.cos(5 * x[1]))
        return opt

    wanted, opt = fresh().ask().x, fresh()
    opt.add(wanted)
    batch = np.array([wanted, *(trial.x for trial in opt.ask(3))])
    assert np.sort(np.linalg.norm(batch[:, None] - batch, axis=2))[:, 1].min() > 0.02


def test_failures_at_random_do_not_keep_it_from_the_minimum():
    luck = np.random.default_rng(0)
    r = minimize(
        lambda x: math.nan if luck.random() < 0.3 else q(x),
        bounds=SQUARE,
        budget=40,
        method="bo",
        rng=0,
    )
    assert r.x == pytest.approx([0.3, 0.4], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_constraint_is_not_met_by_luck(seed):
    noise = np.random.default_rng(seed)

    def f(x):
        return Measurement(q(x), constraints=[0.5 - x[0] + 0.05 * noise.standard_normal()])

    r = minimize(f, bounds=SQUARE, budget=40, method="bo", rng=seed)
    assert 0.5 <= r.x[0] < 0.58


@pytest.mark.parametrize("seed", range(6))
def test_wins_and_losses_are_recognised_as_noise(seed):
    games = np.random.default_rng(seed)
    r = minimize(
        lambda x: float(games.random() < 0.3 + q(x)),
        bounds=SQUARE,
        budget=20,
        method="bo",
        rng=seed,
    )
    assert min(r.noise, r.fun_err) > 0.05


def test_faint_noise_costs_no_accuracy():
    noise = np.random.default_rng(0)
    r = minimize(
        lambda x: 1 + q(x) + 1e-12 * noise.normal(), bounds=SQUARE, budget=30, method="bo", rng=0
    )
    assert q(r.x) < 1e-7
    assert 0 < r.fun_err < 1e-11


def test_a_tolerance_stops_the_run():
    r = minimize(q, bounds=SQUARE, tolerance=1e-4, budget=100, method="bo", rng=0)
    assert (r.status, r.nfev < 40, r.fun < 1e-4) == (Status.CONVERGED, True, True)


def test_a_long_history_does_not_enlarge_the_model():
    opt = Optimizer(bounds=SQUARE, budget=5, noise=0, method="bo", rng=0)
    for x in np.random.default_rng(0).random((3000, 2)):
        opt.add(x, q(x))
    while not opt.done:
        opt.tell(trial := opt.ask(), q(trial.x))
    assert opt._run.driver.search.state.episode.learned[OBJECTIVE].learned == GLOBAL_WINDOW
    assert opt.result().x == pytest.approx([0.3, 0.4], abs=1e-3)


def test_the_error_of_fun_is_honest_at_a_cusp():
    misses = []
    for seed in range(16):
        noise = np.random.default_rng(seed)
        r = minimize(
            lambda x, noise=noise: q(x) ** 0.5 + 0.05 * noise.exponential(),
            bounds=SQUARE,
            budget=30,
            method="bo",
            rng=seed,
        )
        misses.append(abs(r.fun - q(r.x) ** 0.5 - 0.05) / r.fun_err)
    assert np.sum(np.array(misses) > 2) <= 2
    assert np.median(misses) > 0.3


def test_an_ascent_that_strays_overflows_no_model(monkeypatch):
    """SLSQP has been seen to step 1e96 radii off, where the acquisition is steep."""

    def straying(objective, origin, constraints, **_):
        far = np.full(len(origin), 1e200)
        assert np.isfinite(objective(far))
        assert all(np.isfinite(constraint["fun"](far)).all() for constraint in constraints)
        return OptimizeResult(x=far)

    def f(x):
        return thalweg.Measurement(np.sum((x - 0.3) ** 2), constraints=[x[0] - 0.9])

    monkeypatch.setattr("thalweg.acquisition.maximise.minimize", straying)
    r = thalweg.minimize(f, bounds=[(0, 1)] * 2, budget=12, method="bo", rng=0)
    assert r.nfev == 12 and r.fun < 0.05


def test_it_leaves_the_well_that_it_starts_in_for_a_deeper_one():
    def wells(x):
        return -np.exp(-20 * np.sum((x - 0.2) ** 2)) - 2 * np.exp(-20 * np.sum((x - 0.8) ** 2))

    result = thalweg.minimize(wells, [0.2, 0.2], bounds=[(0, 1)] * 2, budget=40, method="bo", rng=0)
    assert np.allclose(result.x, 0.8, atol=0.02)
