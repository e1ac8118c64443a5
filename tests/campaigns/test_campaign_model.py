"""The campaign model's maths, against differences and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import thalweg
from thalweg import Above, Below, Choice, Real
from thalweg.surrogate.campaign import kernel as kernels
from thalweg.surrogate.campaign.evidence import Evidence
from thalweg.surrogate.campaign.model import PLAIN, fit_campaign
from thalweg.surrogate.campaign.prior import CampaignPrior


def told(limits=False):
    """Every kind of feature at once: numbers, an angle, descriptors, plates and a related one."""
    rng = np.random.default_rng(0)
    space = {
        "x": Real(0, 1),
        "angle": Real(0, 6, periodic=True),
        "ligand": Choice(list("abcde"), features=rng.normal(size=(5, 2))),
    }

    def draw():
        x = {"x": rng.random(), "angle": 6 * rng.random(), "ligand": rng.choice(list("abcde"))}
        return x | {"ligand": str(x["ligand"])}, np.sin(4 * x["x"]) + rng.normal(0, 0.2)

    earlier = [x | {"value": value} for x, value in (draw() for _ in range(20))]
    optimizer = thalweg.Optimizer(space=space, related=[earlier], rng=0)
    for i, (x, value) in enumerate(draw() for _ in range(18)):
        optimizer.add(x, Above(0.8) if limits and value > 0.8 else value, plate=i % 3)
    return optimizer._run.driver.task.training_data()


def evidence_of(data, model):
    prior = CampaignPrior(model.inputs.encoding, model.targets.features, 1, 3)
    rows, sides = np.arange(len(model.samples)), data.wells[2]
    return Evidence(prior, model.targets, rows, model.inputs.samples, sides, PLAIN, False)


@pytest.mark.parametrize("at_once", [kernels.AT_ONCE, 100])
def test_the_gradient_of_the_evidence_matches_differences(at_once, monkeypatch):
    monkeypatch.setattr(kernels, "AT_ONCE", at_once)
    model = fit_campaign(data := told(), None, PLAIN)
    evidence, logs = evidence_of(data, model), model.learned.campaign.logs
    evidence.update(logs)
    gradient, y = evidence.gradient(), evidence.posterior.y
    V, amplitude, trend = evidence.V, evidence.posterior.amplitude, evidence.posterior.trend

    def log_density(logs):
        evidence.update(logs)
        K = evidence.prior.kernel(logs)(V) + np.diag(evidence.nugget)
        return stats.multivariate_normal(V @ trend, amplitude * K).logpdf(y)

    steps = 1e-5 * np.eye(len(logs))
    expected = [(log_density(logs + step) - log_density(logs - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, expected, atol=1e-4)


def test_gradients_at_a_point_pass_through_the_earlier_campaign():
    model, u = fit_campaign(told(), None, PLAIN), np.array([0.13, -0.2, 1.0])
    slopes = model.predict_with_gradients(u)[2:]
    steps = 1e-5 * np.eye(3)[:2]
    expected = np.subtract(model.predict(u + steps), model.predict(u - steps)) / 2e-5
    found = [model.inputs.pull_back(u, slope)[:2] for slope in slopes]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def test_one_limit_gives_the_moments_of_a_truncated_normal():
    data = told()
    censored = 1.0 * (np.arange(18) == (row := data.seen.values.argmin()))
    data = type(data)(
        data.domain, replace(data.seen, censored=censored), None, False, data.campaign
    )
    evidence = evidence_of(data, model := fit_campaign(data, None, PLAIN))
    for _ in range(30):
        evidence.update(model.learned.campaign.logs)
    posterior, others = evidence.posterior, np.arange(18) != row
    K = posterior.amplitude * (posterior.kernel(evidence.V) + np.diag(evidence.nugget))
    prior, weights = (
        evidence.V @ posterior.trend,
        np.linalg.solve(K[others][:, others], K[row, others]),
    )
    mean = prior[row] + weights @ (posterior.y - prior)[others]
    std = np.sqrt(K[row, row] - weights @ K[row, others])
    edge = model.targets.warped[0, row] - evidence.offset
    expected = stats.truncnorm((edge - mean) / std, np.inf, mean, std).mean()
    noise = evidence.nugget[row] * posterior.weights[row]
    assert posterior.mean(evidence.V[[row]])[0] + noise == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_limits_are_not_taken_for_their_numbers(sign):
    optimizer = thalweg.Optimizer(bounds=[(0, 1)], maximize=sign > 0, rng=0)
    for x in np.linspace(0, 1, 15):
        optimizer.add([x], Below(3) if 10 * x < 3 else Above(8) if 10 * x > 8 else 10 * x)
    (low, middle, high), _ = optimizer.predict([0.1, 0.5, 0.95])
    assert low < 2.2 and high > 8.7 and middle == pytest.approx(5, abs=0.1)
    result = optimizer.result()
    assert "only a limit" in result.message and result.fun_err > 0
    assert result.fun > 8 if sign > 0 else result.fun < 3


def test_a_good_day_does_not_pick_the_answer():
    rng, shifts, right = np.random.default_rng(0), {"mon": -2.0, "tue": 12.0, "wed": -10.0}, []
    for _ in range(5):
        optimizer = thalweg.Optimizer(bounds=[(0, 1)], maximize=True, rng=0)
        for plate, xs in zip(shifts, ([0, 0.5, 0.9], [0, 0.2, 0.55], [0.3, 0.7, 1]), strict=True):
            for x in [*xs, *(rng.random(4) * max(xs))]:
                optimizer.add([x], 50 + 10 * x + shifts[plate] + rng.normal(0, 0.3), plate=plate)
        result = optimizer.result()
        assert result.plates == pytest.approx(shifts, abs=2)
        right.append(result.x[0] > 0.75 and abs(result.fun - 50 - 10 * result.x[0]) < 1.5)
        assert result.noise < 1.5
    assert sum(right) >= 4


def test_three_levels_give_no_certainty_about_a_fourth():
    space = {"x": Real(0, 1), "t": Real(10, 110, log=True)}
    optimizer = thalweg.Optimizer(space=space, method=thalweg.Bayesian(laboratory=True), rng=0)
    for x in np.linspace(0, 1, 5):
        for t in (20, 50, 80):
            optimizer.add({"x": x, "t": t}, 92 - 40 * (x - 0.3) ** 2 - (t - 80) ** 2 / 49)
    (mean,), (std,) = optimizer.predict({"x": 0.3, "t": 110})
    assert abs(mean - 73.6) < 6 * std


def test_two_errors_hold_most_suggestions_and_are_not_uselessly_wide():
    scores, widths = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        effects = [rng.normal(size=shape) for shape in ((8, 1, 1), (5, 1), (4,), (8, 5, 1))]
        truth = 100 / (1 + np.exp(1 - sum(effects)))
        space = {name: Choice(range(size)) for name, size in zip("abc", truth.shape, strict=True)}
        optimizer = thalweg.Optimizer(space=space, maximize=True, rng=seed)
        for plate in range(5):
            trials = optimizer.ask(6)
            values = np.array([truth[tuple(trial.x.values())] for trial in trials])
            if plate:
                mean, std = optimizer.predict([trial.x for trial in trials])
                scores += list((values - mean) / std)
                widths += list(std / truth.std())
            for trial, value in zip(trials, values, strict=True):
                optimizer.tell(trial, value + rng.normal(0, 2))
    assert np.mean(np.abs(scores) < 2) > 0.85 and np.median(widths) < 1.3


def test_a_limit_is_a_success_only_if_all_beyond_it_would_be():
    def high(x):
        return Above(5) if x[0] < 0.5 else 7 + x[1]

    square = [(0, 1)] * 2
    result = thalweg.minimize(high, bounds=square, target=6, budget=16, noise=0, rng=0)
    assert not result.success
    assert len({tuple(trial.x.round(2)) for trial in result.history}) > 10
    goals = {"impurity": thalweg.AtMost(2)}
    for told, success in ((Above(2), False), (Below(2), True)):
        result = thalweg.optimize(
            lambda x, v=told: v, bounds=square, goals=goals, budget=6, noise=0, rng=0
        )
        assert result.success == success


def test_a_study_keeps_limits_when_its_goals_change_places(tmp_path):
    keywords = {"bounds": [(0, 1)], "study": tmp_path / "a.db"}
    optimizer = thalweg.Optimizer(goals={"a": "min", "b": "max"}, **keywords)
    optimizer.tell(optimizer.ask(), {"a": 3, "b": thalweg.Measurement(Above(99), 1.0)})
    (trial,) = thalweg.Optimizer(goals={"b": "max", "a": "min"}, **keywords).history
    assert trial.censored == (1, 0) and trial.values.tolist() == [99, 3]
    with pytest.raises(ValueError, match="finite number"):
        Below("1")
