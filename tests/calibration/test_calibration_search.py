"""The search of a calibration, against SciPy's least squares and closed forms."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, least_squares, minimize

from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, calibrate

T, SIGMA, START = np.linspace(0, 4, 25), 0.05, [1.0, 2.0, 1.0]


def decay(x):
    return x[0] * np.exp(-x[1] * T) + x[2]


Y = decay([2, 1, 0.5]) + SIGMA * np.random.default_rng(0).standard_normal(len(T))


def chi2(x):
    return np.sum((decay(x) - Y) ** 2) / SIGMA**2


def scipy_fit(**keywords):
    return least_squares(lambda x: (decay(x) - Y) / SIGMA, START, ftol=1e-15, **keywords)


BEST = scipy_fit()
LEAST = 2 * BEST.cost


def stochastic(seed, noise=SIGMA):
    rng = np.random.default_rng(seed)
    return lambda x: decay(x) + noise * rng.standard_normal(len(T))


def test_an_exact_simulator_is_fitted_in_a_few_runs_and_then_confirmed():
    r = calibrate(decay, Y, START, sigma=SIGMA, tolerance=1e-6, rng=0)
    assert min(trial.value for trial in r.history[:16]) < LEAST + 1e-3
    assert r.status is Status.CONVERGED and r.nfev < 70 and r.fun_err == 0
    assert np.allclose(r.x, BEST.x, atol=1e-4) and r.fun == pytest.approx(chi2(r.x))


def test_a_perfect_fit_needs_no_restart():
    r = calibrate(lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], 0, [-1.2, 1], sigma=1, rng=0)
    assert r.success and r.nfev < 70 and np.allclose(r.x, 1, atol=1e-9)


@pytest.mark.parametrize(
    ("outputs", "inputs"), [(1e-9, 1), (1e9, 1), (1, np.array([1e-6, 1e6, 1]))]
)
def test_units_do_not_matter(outputs, inputs):
    r = calibrate(
        lambda x: outputs * decay(x / inputs),
        outputs * Y,
        START * np.ones(3) * inputs,
        budget=22,
        rng=0,
    )
    assert chi2(r.x / inputs) < LEAST + 1e-2
    assert np.allclose(r.sigma / outputs, SIGMA * np.sqrt(LEAST / 22), rtol=1e-3)


@pytest.mark.parametrize("budget", [1, 2, 3, 5, 7])
@pytest.mark.parametrize("noise", [0, SIGMA])
def test_a_tiny_budget_is_kept(budget, noise):
    r = calibrate(stochastic(0, noise), Y, START, sigma=SIGMA, budget=budget, rng=0)
    assert r.nfev == budget and not r.success and np.isfinite(r.fitted).all()


def test_a_fit_on_a_bound_with_a_log_scale_and_a_fixed_parameter():
    def simulate(p):
        assert p["size"] <= 1.8
        return decay([p["size"], p["rate"], p["floor"]])

    space = {"size": Real(0.5, 1.8), "rate": Real(1e-3, 100, log=True), "floor": Real(0.5, 0.5)}
    r = calibrate(simulate, Y, space=space, sigma=SIGMA, budget=25, rng=0)
    rate = least_squares(lambda k: decay([1.8, k[0], 0.5]) - Y, [1], ftol=1e-15).x[0]
    assert r.x == pytest.approx({"size": 1.8, "rate": rate, "floor": 0.5}, rel=1e-4)
    assert r.posterior.at_bound.tolist() == [True, False, False] and r.x_err["floor"] == 0


@pytest.mark.parametrize("noise", [0, 0.01])
def test_integers_and_choices(noise):
    shapes, rng = {"line": T / 4, "decay": np.exp(-T), "wave": np.cos(T)}, np.random.default_rng(0)

    def simulate(p):
        return p["n"] / 4 * shapes[p["shape"]] + p["floor"] + noise * rng.standard_normal(len(T))

    space = {"n": Integer(1, 20), "shape": Choice(list(shapes)), "floor": Real(0, 2)}
    r = calibrate(simulate, Y, space=space, sigma=SIGMA, budget=60, rng=0)
    floor = pytest.approx(np.mean(Y - 2 * shapes["decay"]), abs=0.005)
    assert r.x == {"n": 8, "shape": "decay", "floor": floor} and r.x_err["shape"] is None


def test_a_grid_is_used_up():
    r = calibrate(lambda x: x[0] * T + x[1], 2 * T + 1, bounds=[Integer(0, 2)] * 2, noise=0, rng=0)
    assert r.x.tolist() == [2, 1] and r.nfev <= 9 and r.success


@pytest.mark.parametrize("kind", ["linear", "equality", "nonlinear", "measured"])
def test_constraints(kind):
    limit = {
        "equality": LinearConstraint([[1, 0, 1]], 2.3, 2.3),
        "nonlinear": NonlinearConstraint(lambda x: x[0] + x[2], -np.inf, 2.3),
    }.get(kind, LinearConstraint([[1, 0, 1]], -np.inf, 2.3))

    def simulate(x):
        assert kind == "measured" or x[0] + x[2] <= 2.3 + 1e-8
        return Measurement(decay(x), constraints=[x[0] + x[2] - 2.3] * (kind == "measured"))

    known = () if kind == "measured" else limit
    r = calibrate(simulate, Y, START, sigma=SIGMA, constraints=known, budget=35, rng=0)
    assert r.x[0] + r.x[2] <= 2.3 + 1e-8
    assert r.fun == pytest.approx(
        minimize(chi2, BEST.x, bounds=[(0, 3)] * 3, constraints=limit).fun, abs=0.02
    )
    assert np.isfinite(r.x_err).all()
    if kind == "equality":
        assert r.posterior.correlation[0, 2] == pytest.approx(-1)


@pytest.mark.parametrize("failure", [np.nan, 1e30, 1e300, ValueError])
@pytest.mark.parametrize("noise", [0, SIGMA])
def test_it_steers_away_from_failures(failure, noise):
    works = stochastic(1, noise)

    def simulate(x):
        if x[1] > 0.85 and x[2] < 1.05:
            return works(x)
        if failure is ValueError:
            raise failure
        return np.full(len(T), failure)

    r = calibrate(simulate, Y, START, sigma=SIGMA, budget=45, rng=1)
    assert chi2(r.x) < LEAST + (1.5 if noise else 1e-3)


@pytest.mark.parametrize("noise", [0, SIGMA])
def test_batches_are_distinct_and_may_be_told_in_any_order(noise):
    simulate = stochastic(0, noise)
    optimizer = Optimizer(START, observed=Y, sigma=SIGMA, batch_size=6, rng=0)
    for _ in range(10):
        trials = optimizer.ask(6)
        assert noise or len({trial.x.tobytes() for trial in trials}) == 6
        for trial in reversed(trials):
            optimizer.tell(trial, simulate(trial.x))
    assert chi2(optimizer.result().x) < LEAST + (3 if noise else 1e-3)


def test_workers_and_vectorised_simulators():
    with ThreadPoolExecutor(3) as pool:
        r = calibrate(decay, Y, START, sigma=SIGMA, workers=pool, budget=45, rng=0)
    assert r.fun < LEAST + 1e-2
    keywords = {"sigma": SIGMA, "vectorized": True, "batch_size": 4, "budget": 40, "rng": 0}
    assert calibrate(lambda X: decay(X.T[..., None]), Y, START, **keywords).fun < LEAST + 1e-3


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_robust_loss_is_scipys(loss):
    y, bend = Y + 1.0 * (np.arange(len(T)) % 10 == 3), {"huber": 1.345, "cauchy": 2.385}[loss]
    expected = least_squares(
        lambda x: (decay(x) - y) / SIGMA, BEST.x, loss=loss, f_scale=bend, ftol=1e-14
    )
    r = calibrate(decay, y, START, sigma=SIGMA, loss=loss, budget=25, rng=0)
    assert r.fun == pytest.approx(2 * expected.cost, rel=1e-5)
    assert "3 of 25 observations" in r.message and not r.posterior.poor


def test_a_robust_loss_estimates_sigma_without_the_outliers():
    r = calibrate(decay, Y + 5.0 * (T[7] == T), START, loss="cauchy", budget=30, rng=0)
    assert np.allclose(r.sigma, SIGMA, rtol=0.25) and np.allclose(r.x, BEST.x, atol=0.02)


def test_noise_is_found_and_fun_is_that_of_the_mean():
    runs = [calibrate(stochastic(s), Y, START, sigma=SIGMA, budget=50, rng=s) for s in range(8)]
    true, fun, err = np.array([(chi2(r.x), r.fun, r.fun_err) for r in runs]).T
    assert np.mean(true) < LEAST + 0.5 and not any(r.success for r in runs)
    assert 0.4 < np.sqrt(np.mean(((fun - true) / err) ** 2)) < 1.5 and err.max() < 4
    assert np.mean([r.output_noise for r in runs]) == pytest.approx(SIGMA, rel=0.1)


def test_noise_that_grows_with_x_does_not_bias_the_fit():
    """The mean of single runs' χ² is least at 0.5."""
    rng = np.random.default_rng(0)
    r = calibrate(lambda x: x * (1 + rng.normal(size=40)), 1, [0.5], sigma=0.3, budget=80, rng=0)
    assert r.x[0] == pytest.approx(1, abs=0.07)


def test_a_noisy_target_and_tolerance_are_of_the_means_misfit():
    """One run's χ² is higher by 25."""
    r = calibrate(stochastic(0), Y, START, sigma=SIGMA, target=LEAST + 15, budget=150, rng=0)
    assert r.status is Status.TARGET_REACHED and abs(r.fun - chi2(r.x)) < 3 * r.fun_err
    r = calibrate(stochastic(0), Y, START, sigma=SIGMA, target=LEAST - 3, budget=80, rng=0)
    assert not r.success
    r = calibrate(stochastic(0), Y, START, sigma=SIGMA, tolerance=0.5, budget=300, rng=0)
    assert r.status is Status.CONVERGED and chi2(r.x) < LEAST + 0.5


@pytest.mark.parametrize("stated", ["noise", "err"])
def test_stated_noise(stated):
    works = stochastic(0)
    simulate = works if stated == "noise" else lambda x: Measurement(works(x), err=SIGMA)
    noise = SIGMA if stated == "noise" else None
    r = calibrate(simulate, Y, START, sigma=SIGMA, noise=noise, budget=40, rng=0)
    assert chi2(r.x) < LEAST + 1.5 and abs(r.fun - chi2(r.x)) < 3 * r.fun_err


@pytest.mark.parametrize("noise", [0, 1])
def test_outputs_that_ignore_the_parameters_are_no_success(noise):
    rng = np.random.default_rng(0)
    r = calibrate(lambda x: noise * rng.normal(size=25), Y, START, budget=40, tolerance=1, rng=0)
    assert not r.success and "No trend" in r.message and not np.isfinite(r.x_err).any()


def test_a_frozen_seed_is_smoothed():
    def simulate(x):
        return stochastic(zlib.crc32(x.tobytes()))(x)

    r = calibrate(simulate, Y, START, sigma=SIGMA, budget=80, rng=0)
    assert chi2(r.x) < LEAST + 1.5 and abs(r.fun - chi2(r.x)) < 3 * r.fun_err
    assert "frozen seed" in r.message and not r.success


@pytest.mark.parametrize(
    "rounded",
    [lambda y: y.round(4), lambda y: [float(f"{v:.4g}") for v in y], np.float32],
    ids=["decimals", "digits", "single"],
)
def test_outputs_that_are_printed_with_few_digits(rounded):
    r = calibrate(lambda x: rounded(decay(x)), Y, START, sigma=SIGMA, budget=80, rng=0)
    errors = np.linalg.inv(BEST.jac.T @ BEST.jac).diagonal() ** 0.5
    assert chi2(r.x) < LEAST + 0.05 and np.allclose(r.x_err, errors, rtol=0.05)
    assert r.success


def test_coarse_rounding_is_smoothed_like_noise():
    r = calibrate(lambda x: decay(x).round(2), Y, START, sigma=SIGMA, budget=60, rng=0)
    errors = np.linalg.inv(BEST.jac.T @ BEST.jac).diagonal() ** 0.5
    assert chi2(r.x) < LEAST + 0.3 and np.allclose(r.x_err, errors, rtol=0.15)
    assert "outputs are rounded" in r.message and r.fun_err > 0


def test_an_output_that_follows_a_whole_parameter_is_not_taken_for_rounded():
    def simulate(p):
        return np.append(decay([p["a"], p["k"], p["n"] / 10]), p["n"])

    space = {"a": (0, 5), "k": (0.1, 3), "n": Integer(0, 9)}
    r = calibrate(simulate, np.append(Y, 5), space=space, sigma=SIGMA, budget=50, rng=0)
    assert r.x["n"] == 5 and r.fun_err == 0 and "rounded" not in r.message


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_start_at_zero_finds_its_scale(unit):
    r = calibrate(
        lambda x: decay([x[0], x[1], x[2] / unit]), Y, [1, 2, 0], sigma=SIGMA, budget=25, rng=0
    )
    assert r.fun < LEAST + 0.01


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_poor_minimum_is_left_for_a_better_one(noise):
    rng = np.random.default_rng(0)

    def wave(x):
        return x[0] * np.cos(x[1] * T) + noise * rng.standard_normal(len(T))

    r = calibrate(
        wave, np.cos(1.5 * T), [1, 3.4], bounds=[(0.5, 2), (0.5, 4)], sigma=0.02, budget=150, rng=0
    )
    assert np.allclose(r.x, [1, 1.5], atol=0.01)


def test_another_method_may_search():
    r = calibrate(stochastic(0), Y, START, sigma=SIGMA, method="gp-newton", budget=50, rng=0)
    assert r.method == "gp-newton" and abs(r.fun - chi2(r.x)) < 4 * r.fun_err


def test_ten_thousand_noisy_outputs():
    t, rng = np.linspace(0, 4, 10_000), np.random.default_rng(0)
    y = 2 * np.exp(-t) + rng.normal(size=len(t))
    exact = least_squares(lambda x: x[0] * np.exp(-x[1] * t) - y, [2, 1])
    r = calibrate(
        lambda x: x[0] * np.exp(-x[1] * t) + 0.3 * rng.normal(size=len(t)),
        y,
        [1, 2],
        sigma=1,
        budget=30,
        rng=0,
    )
    errors = np.sqrt(np.linalg.inv(exact.jac.T @ exact.jac).diagonal())
    assert (abs(r.x - exact.x) < 2 * r.x_err).all() and (r.x_err < 3 * errors).all()
    assert abs(r.fun - 2 * exact.cost) < 3 * r.fun_err < 300


def test_noise_counts_even_if_a_repeat_has_almost_the_same_chi2():
    rng, last = np.random.default_rng(0), {}

    def simulate(x):
        noise = last[x[0]][::-1] * 1.00001 if x[0] in last else rng.normal(size=400)
        last[x[0]] = noise
        return x[0] - 1 + noise

    r = calibrate(simulate, 0, [2.0], sigma=1, budget=25, rng=0)
    assert r.x[0] == pytest.approx(1, abs=0.03)


def test_fewer_runs_than_parameters():
    """A blurred profile: the outputs depend on few combinations of the 80 parameters."""
    grid = np.linspace(0, 1, 80)
    blur = np.exp(-0.5 * ((grid[::2, None] - grid) / 0.15) ** 2) / 30
    y = np.tanh(blur @ (1 + 0.3 * np.sin(5 * grid)))
    r = calibrate(lambda x: np.tanh(blur @ x), y, np.ones(80), sigma=1e-3, budget=40, rng=0)
    assert r.fun < 1e-3 * r.history[0].value and "runs so far are too few" in r.message


def test_data_that_the_rounded_simulator_made_itself_have_the_errors_of_rounding():
    y = decay([2, 1, 0.5]).round(3)
    r = calibrate(lambda x: decay(x).round(3), y, START, budget=60, rng=0)
    errors = np.linalg.inv(BEST.jac.T @ BEST.jac).diagonal() ** 0.5 / SIGMA * 1e-3 / 12**0.5
    assert (0.5 * errors < r.x_err).all() and (r.x_err < 3 * errors).all()
    assert (abs(r.x - [2, 1, 0.5]) < 5 * r.x_err).all()
