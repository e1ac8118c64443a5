import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import chi2

import thalweg
from tests.report.reading import line
from thalweg import Integer, Measurement, Optimizer, Real, gp, plot
from thalweg.plot.course import error_bar
from thalweg.plot.scales import scales_for


def told(f, X, **options):
    optimizer = Optimizer(bounds=[(0, 1)] * X.shape[1], rng=0, **options)
    for x in X:
        optimizer.add(x, f(x))
    return optimizer


def uniform(*shape):
    return np.random.default_rng(0).random(shape)


@pytest.mark.parametrize("sign", [1, -1])
def test_every_source_gives_the_same_progress(tmp_path, sign):
    values = sign * np.array([5, 3, math.nan, 1e30, 0, 4, 2])
    optimizer = Optimizer(bounds=[(0, 1)], maximize=sign < 0, noise=0, study=tmp_path / "s.db")
    for i, value in enumerate(values):
        optimizer.add([i / 10], Measurement(value, constraints=[1 if i == 4 else -1]))
    optimizer.add([0.9])
    for source in (
        optimizer,
        optimizer.result(),
        tmp_path / "s.db",
        thalweg.load(tmp_path / "s.db"),
    ):
        (ax,) = plot.progress(source).axes
        assert line(ax, "best so far").tolist() == [[0, 1, 6, 7], [sign * v for v in (5, 3, 2, 2)]]
        for label, trial in {
            "failed": 2,
            "off the scale": 3,
            "infeasible": 4,
            "pending": 7,
        }.items():
            assert line(ax, label)[0].tolist() == [trial]
        assert np.ptp(ax.get_ylim()) < 7


@pytest.mark.parametrize("maximize", [False, True])
def test_a_result_keeps_its_goal_whatever_its_values(maximize):
    result = told(lambda x: 1.0, uniform(4, 1), maximize=maximize).result()
    assert plot.Findings(result).goal.maximize == maximize


def test_slices_are_the_optimizers_predictions(campaign):
    axes, x = plot.slices(campaign).axes, campaign.result().x
    assert [ax.get_xlabel() for ax in axes] == ["heat", "dose", "stirs", "solvent", "phase"]
    assert [ax.get_xscale() for ax in axes[:2]] == ["linear", "log"]
    assert line(axes[2], "model")[0].tolist() == list(range(1, 10))
    assert [label.get_text() for label in axes[3].get_xticklabels()] == ["water", "ethanol"]
    assert np.diff(line(axes[3], "model")[1]) == pytest.approx(3, abs=0.3)
    assert line(axes[4], "model")[1, 0] == pytest.approx(line(axes[4], "model")[1, -1])

    doses, drawn = line(axes[1], "model")
    mean, std = campaign.predict([x | {"dose": dose} for dose in doses])
    assert (doses[0], doses[-1]) == pytest.approx((0.01, 10)) and drawn == pytest.approx(mean)
    band = axes[1].collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((mean + 1.96 * std).max())


def test_importance_is_the_root_of_the_total_effect():
    # Var(3u) = 9/12, and for 4(v − ½)(w − ½), which has no main effects, 16/144.
    optimizer = told(lambda x: 3 * x[3] + 4 * (x[0] - 0.5) * (x[1] - 0.5), uniform(50, 4))
    findings = plot.Findings(optimizer.result())
    (ax,) = plot.importance(findings).axes
    widths = [bar.get_width() for bar in ax.patches]
    assert widths == pytest.approx([0.75**0.5, 1 / 3, 1 / 3, 0], abs=0.02)
    assert [label.get_text() for label in ax.get_yticklabels()][::3] == ["x[3]", "x[2]"]
    assert findings.model.agreement > 0.9


def test_predictions_come_from_models_that_have_not_seen_the_point():
    # An exact model reproduces white noise at its own points, and repeats must not give it away.
    X = np.repeat(uniform(30, 2), 2, axis=0)
    findings = plot.Findings(told(lambda x: math.sin(1e6 * x.sum()), X))
    assert findings.model.held_out.explained < 0.2
    assert len(plot.predictions(findings).axes[0].lines[0].get_xdata()) == 60


@pytest.mark.parametrize("sign", [1, -1])
def test_the_darkest_contour_holds_the_optimum(sign):
    optimizer = told(lambda x: sign * sum((x - [0.3, 0.7]) ** 2), uniform(25, 2), maximize=sign < 0)
    ax = plot.contours(optimizer).axes[0]
    (bands,) = ax.collections
    darkest = bands.get_paths()[bands.get_facecolor().sum(1).argmin()]
    assert darkest.vertices.mean(0) == pytest.approx([0.3, 0.7], abs=0.02)


def test_contours_are_greyed_only_away_from_the_trials():
    X = uniform(19, 2) * [0.4, 1]
    ax = plot.contours(told(lambda x: math.sin(14 * x[0]) * math.cos(4 * x[1]), X)).axes[0]
    grey = ax.collections[1].get_paths()[1]
    assert grey.contains_point((0.9, 0.5)) and not grey.contains_point(np.median(X, axis=0))


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 1e12)])
def test_units_do_not_matter(scale, offset):
    optimizer = told(lambda x: scale * sum((x - 0.4) ** 2) + offset, uniform(20, 2))
    findings = plot.Findings(optimizer)
    assert 0.3 < np.ptp(plot.slices(findings).axes[0].get_ylim()) / scale < 1.5
    labels = [label.get_text() for label in plot.contours(findings).axes[-1].get_yticklabels()]
    assert len(set(labels)) == len(labels) > 4


@pytest.mark.parametrize(
    "penalty", [lambda x: 1e300, lambda x: 1e30 * x[0], lambda x: 1e10 if x[1] > 0.5 else 1e30]
)
def test_penalties_stay_out_of_the_model(penalty):
    X = uniform(30, 2)
    findings = plot.Findings(told(lambda x: penalty(x) if x[0] > 0.7 else x @ x - 1, X))
    assert findings.penalty.tolist() == (X[:, 0] > 0.7).tolist()
    x, mean = line(plot.slices(findings).axes[0], "model")
    assert mean == pytest.approx(x**2 + findings.x[1] ** 2 - 1, abs=0.05)


def test_sudden_convergence_of_large_values_is_no_penalty():
    values = iter([4e19, 9e19, 2e19, 3.0, 1.0])
    assert not plot.Findings(told(lambda x: next(values), uniform(5, 1))).penalty.any()


def test_scales_cover_what_was_tried():
    space = {"open": Real(), "count": Integer(1, None, log=True), "wide": Integer(0, 10**6, step=5)}
    rows = np.column_stack([np.linspace(-2, 3, 30), np.arange(1, 31), 500 + 5 * np.arange(30)])
    for scale, column in zip(scales_for(space, rows), rows.T, strict=True):
        assert scale.low <= column.min() and column.max() <= scale.high
        assert scale.high - scale.low < 4 * np.ptp(column)
    assert scale.low % 5 == 0


def test_an_error_bar_wraps_round_a_period(campaign):
    findings = plot.Findings(campaign)
    findings.x[4], findings.x_err[4] = 0.1 * math.pi, 0.2 * math.pi
    assert np.ravel(error_bar(findings, 4)) == pytest.approx([0, 0.15, 0.95, 1])
    assert "ethanol" in [text.get_text() for text in plot.answer(findings).axes[0].texts]


def test_the_path_of_comparisons_lies_between_the_sides():
    optimizer, middles = Optimizer([0.5, 0.5], bounds=(0, 1), rng=0), []
    for _ in range(6):
        pair = optimizer.ask_pair()
        optimizer.tell_pair(pair, pair.plus[0] - pair.minus[0])
        middles.append((pair.plus[0] + pair.minus[0]) / 2)
    assert line(plot.paths(optimizer, [0]).axes[0], "middle of a pair")[1] == pytest.approx(middles)
    with pytest.raises(ValueError, match="comparisons say"):
        plot.slices(optimizer)


def test_own_figures_and_axes_are_used(campaign):
    figure = Figure()
    assert plot.progress(campaign, ax=figure.subplots()) is figure
    assert len(plot.paths(campaign, ["dose", 0], figure=Figure()).axes) == 2
    assert not plt.get_fignums()


def test_mistakes_are_named(campaign, tmp_path):
    for call, error, text in [
        (lambda: plot.slices(campaign, ["Heat"]), ValueError, "no parameter 'Heat'.* heat"),
        (lambda: plot.slices(campaign, "volume"), ValueError, "is fixed"),
        (lambda: plot.contours(campaign, ["heat"]), ValueError, "two free"),
        (lambda: plot.constraints(campaign), ValueError, "no measured"),
        (lambda: plot.progress([1, 2]), TypeError, "not a list"),
        (lambda: plot.progress(tmp_path / "absent.db"), FileNotFoundError, "absent"),
        (lambda: plot.progress(thalweg.laplace(lambda x: x @ x, [1.0])), ValueError, "no trials"),
    ]:
        with pytest.raises(error, match=text):
            call()
    assert not plt.get_fignums() and not list(tmp_path.iterdir())


def test_posterior_of_one_point():
    fit = gp.GaussianProcess(gp.RBF(1.0, 1.0), noise=0.5, mean=0.0).condition([[0.0]], [2.0])
    (ax,) = plot.posterior(fit, (-3, 3), samples=2).axes
    x, mean = line(ax, "mean")
    assert (x[0], x[-1]) == (-3, 3) and mean == pytest.approx(2 * np.exp(-(x**2) / 2) / 1.25)
    assert sum(line.get_label() == "sample" for line in ax.lines) == 2


def test_posterior_of_labels_is_a_probability():
    X = np.linspace(-2, 2, 30)[:, None]
    labels = (uniform(30) < expit(4 * X[:, 0])).astype(int)
    fit = gp.GaussianProcess(gp.RBF(1.0, 4.0), likelihood=gp.Bernoulli()).condition(X, labels)
    band = plot.posterior(fit).axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert 0 <= band.min() < 0.1 and 0.9 < band.max() <= 1


@pytest.mark.parametrize(("inputs", "panels"), [(2, 4), (3, 3), (20, 12)])
def test_posterior_of_several_inputs(inputs, panels):
    X = uniform(15, inputs)
    figure = plot.posterior(gp.GaussianProcess(gp.RBF(), noise=0.1).condition(X, X[:, 0]))
    assert len(figure.axes) == panels  # with two colour bars for two inputs
    with pytest.raises(ValueError, match=f"each of {inputs} inputs"):
        plot.posterior(gp.GaussianProcess(gp.RBF(), noise=0.1).condition(X, X[:, 0]), [1, 2, 3])


def test_laplace_ellipses_hold_their_mass():
    mean, precision = np.array([1.0, -50.0]), np.linalg.inv([[0.01, -0.8], [-0.8, 100]])
    fit = thalweg.laplace(lambda x: (x - mean) @ precision @ (x - mean) / 2, [0.0, 0.0])
    ax = plot.laplace(fit, ["a", "b"]).axes[1]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    for patch, mass in zip(ax.patches, (0.95, 0.68), strict=True):
        offsets = patch.get_xy() - mean
        assert (offsets @ precision * offsets).sum(1) == pytest.approx(chi2.ppf(mass, 2), rel=1e-3)


def test_laplace_says_where_there_is_no_gaussian():
    bounds = [(0, 1), (None, None), (None, None), (2, 2)]
    fit = thalweg.laplace(lambda x: x[0] + x[2] ** 2, [0.5, 1.0, 1.0, 2.0], bounds=bounds)
    texts = [text.get_text() for ax in plot.laplace(fit).axes for text in ax.texts]
    assert texts == ["at a bound", "not determined", "fixed"]
