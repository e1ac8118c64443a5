import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import thalweg
from tests.report.reading import check, line, pictures
from thalweg import Optimizer, newton, plot
from thalweg.plot.fitted import Fitted, ShownParameter
from thalweg.report import write_report

T = np.linspace(0, 2, 30)
SCRIPT = "<script>console.log(1)</script>"


def noise(*shape):
    return 0.1 * np.random.default_rng(0).normal(size=shape)


def straight(x, start, slope):
    return start + slope * x


def test_a_line_with_its_band_residuals_intervals_and_correlation():
    y, order = 1 + 2 * T + noise(30), np.random.default_rng(0).permutation(30)
    y[4] = math.nan
    fit = thalweg.curve_fit(straight, pd.Series(T[order], name="t"), pd.Series(y[order], name="v"))
    kept = ~np.isnan(y)
    p, cov = np.polyfit(T[kept], y[kept], 1, cov=True)
    score, misses = stats.t.ppf(0.975, 27), (y - np.polyval(p, T))[kept]

    (ax,) = plot.fit(fit).axes
    x, drawn = line(ax, "fit")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("t", "v") and line(ax, "missing")[0] == T[4]
    assert len(x) > 400 and drawn == pytest.approx(np.polyval(p, x))
    x, edge = ax.collections[0].get_paths()[0].vertices.T
    spread = np.sqrt(cov[0, 0] * x**2 + 2 * cov[0, 1] * x + cov[1, 1])
    assert abs(edge - np.polyval(p, x)) == pytest.approx(score * spread, rel=1e-4)

    residuals = line(plot.residuals(fit).axes[0], "residual")
    assert residuals[1] == pytest.approx(misses / np.sqrt(misses @ misses / 27), abs=1e-5)
    ends = line(plot.intervals(fit, ["slope"]).axes[0], "95% interval")[0]
    assert ends == pytest.approx([-score, score], rel=1e-3)
    (text,) = plot.correlations(fit).axes[0].texts
    assert text.get_text() == f"−{-cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]):.2f}"


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a: a * np.cumsum(x),  # depends on the spacing
        lambda x, a: a * np.arange(30),  # takes only its own x
        lambda x, a: a * stats.poisson.pmf(x, 9),  # is 0 between counts
    ],
)
def test_a_model_that_cannot_be_drawn_between_its_data_is_not(model):
    x = np.arange(30.0)
    fit = thalweg.curve_fit(model, x, model(x, 2) + noise(30))
    assert line(plot.fit(fit).axes[0], "fit") == pytest.approx(np.array([x, model(x, *fit.x)]))


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        ((5.0, 4.8012, 5.2), ["4.80", "5.20"]),
        ((6e10, 2.04e9, 1.183e11), ["2e+09", "1.18e+11"]),
        ((3e-9, 2.512e-9, math.inf), ["2.51e-09", "∞"]),
        ((0.0, 0.0, 1234.0), ["0", "1200"]),
    ],
)
def test_an_intervals_ends_have_the_digits_that_matter(numbers, texts):
    value, *ends = numbers
    assert ShownParameter("a", value, 1.0, *ends, "").ends() == texts


def test_several_inputs_are_drawn_against_the_fit():
    X = np.array([T, np.cos(9 * T)])
    fit = thalweg.curve_fit(lambda X, a, b: a * X[0] + b * X[1], X, X.sum(0) + noise(30))
    (ax,) = plot.fit(fit).axes
    assert ax.get_xlabel() == "fitted"
    assert line(ax, "observed ± σ")[0] == pytest.approx(np.sort(fit.x @ X))


def test_a_million_points_keep_their_peak_and_their_outlier(tmp_path):
    def peak(x, height):
        return height * np.exp(-(((x - 0.31234) / 1e-5) ** 2))

    x = np.linspace(0, 1, 10**6)
    y = peak(x, 5) + noise(len(x))
    y[900_000] = -3
    fit = thalweg.curve_fit(peak, x, y, sigma=0.1)
    (ax,) = plot.fit(fit).axes
    assert line(ax, "fit")[1].max() == pytest.approx(fit.x[0], rel=0.01)
    assert min(own.get_ydata().min() for own in ax.lines if len(own.get_ydata())) == -3
    path = write_report(fit, tmp_path / "r.html")
    assert path.stat().st_size < 1e6


def test_least_squares_and_laplace_get_what_applies(tmp_path):
    y = 1 + 2 * T + noise(30)
    fit = newton.least_squares(lambda p: straight(T, *p) - y, [0.0, 0.0], sigma=0.1)
    drawn = line(plot.residuals(fit).axes[0], "residual")[1]
    assert drawn == pytest.approx((straight(T, *fit.x) - y) / 0.1)
    shown = pictures(write_report(fit, tmp_path / "r.html"))
    assert list(shown) == ["residuals", "intervals", "ellipses"]

    # A Poisson count of 4: its profile is lopsided, and fails where the rate is negative.
    fit = thalweg.laplace(lambda p: p[0] - 4 * np.log(p[0]), [1.0], bounds=[(1e-3, None)])
    rates = 4 + 2 * line(plot.intervals(fit).axes[0], "95% interval")[0]
    assert rates - 4 - 4 * np.log(rates / 4) == pytest.approx(1.96**2 / 2, rel=2e-3)
    assert list(pictures(write_report(fit, tmp_path / "r.html"))) == ["intervals"]
    for draw, text in [(plot.fit, "no residuals"), (plot.correlations, "need two")]:
        with pytest.raises(ValueError, match=text):
            draw(fit)


def test_a_fit_that_was_pickled_without_its_model(tmp_path):
    unpicklable = (i for i in ())
    fit = thalweg.curve_fit(lambda x, a: unpicklable and a * x, T, T + noise(30))
    path = write_report(pickle.loads(pickle.dumps(fit)), tmp_path / "r.html")
    assert list(pictures(path)) == ["fit", "residuals", "intervals"]
    assert "A profile is in doubt." in path.read_text()


def test_a_calibration_to_a_frame(browser, tmp_path):
    days = pd.date_range("2026-03-01", periods=30)

    def simulate(x):
        return pd.DataFrame({SCRIPT: x[0] + x[1] * T, "$b$": x[1] * T**2}, days)

    observed = simulate([1, 2]) + noise(30, 2)
    observed.iloc[5:8, 1] = math.nan
    options = {"bounds": [(0, 3)] * 2, "sigma": 0.1, "budget": 12, "study": tmp_path / "s.db"}
    result = thalweg.calibrate(simulate, observed, rng=0, **options)
    (ax,) = plot.fit(result, ["$b$"]).axes
    assert line(ax, "observed ± σ")[1] == pytest.approx(observed["$b$"].dropna())
    drawn = line(ax, "fit")[1]
    assert np.isnan(drawn[5])  # the simulator was not seen in the gap
    assert np.delete(drawn, 5) == pytest.approx(np.delete(result.x[1] * T**2, [5, 6, 7]))

    shown = check(browser, write_report(tmp_path / "s.db", tmp_path / "r.html"))
    assert shown == ["fit", "residuals", "intervals", "ellipses", "progress", "paths"]
    assert "minimising its χ²" in browser.each("header p")[0] and not browser.each(".warning")
    assert "in 2 curves, 3 missing" in browser.each(".remark") and len(browser.each("script")) == 1
    row, column = divmod(np.nanargmax(abs(result.residuals)), 2)
    worst = browser.each("#observations tbody tr:first-child td")
    assert worst[:2] == [observed.columns[column], str(days[row].date())]

    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", **phone)
    heights = browser.each(".setting b", "e.offsetHeight")
    spare = browser.each("html", "e.clientWidth - e.scrollWidth")
    browser.call("Emulation.clearDeviceMetricsOverride")
    assert max(heights) < 30 and spare == [0]


@pytest.mark.parametrize(
    ("observed", "curves"),
    [
        (np.ones((30, 2)), {"[:, 0]": 30, "[:, 1]": 30}),
        (np.ones((2, 30)), {"[0, :]": 30, "[1, :]": 30}),
        ({"a": np.ones(4), "b": np.ones(9)}, {"a": 4, "b": 9}),
        ({"peak": 1.0, "width": 1.0, "lost": math.nan}, {"": 2}),
        (1.0, {"": 3}),
    ],
)
def test_observations_of_any_shape_become_curves(observed, curves):
    optimizer = Optimizer(bounds=[(0, 2)], observed=observed, sigma=1, rng=0)
    for x in (0.5, 0.9):
        if isinstance(observed, dict):
            optimizer.add([x], {name: x * np.ones_like(part) for name, part in observed.items()})
        else:
            optimizer.add([x], x * np.ones(np.shape(observed) or 3))
    assert {series.name: len(series.rows) for series in Fitted(optimizer).series} == curves
    for ax in plot.residuals(optimizer).axes[: len(curves)]:
        assert line(ax, "residual")[1] == pytest.approx(0.1)


@pytest.mark.parametrize("sigma", [0.1, None])
def test_the_page_says_what_is_poor_and_what_is_not_determined(tmp_path, sigma):
    options = {"bounds": [(-3, 3)] * 2, "sigma": sigma, "budget": 15, "rng": 0}
    result = thalweg.calibrate(lambda x: (x[0] + x[1]) * T, T**2 + noise(30), **options)
    page = write_report(result, tmp_path / "r.html").read_text()
    assert "<b>The fit is poor.</b>" in page
    assert "<b>The data do not determine a change of x[0], x[1] in the ratio 1 : -1" in page


def test_exact_data_are_no_poor_fit():
    result = thalweg.calibrate(lambda x: np.exp(x[0] * T), np.exp(T / 3), [0.0], budget=25, rng=0)
    assert not Fitted(result).poor


@pytest.mark.parametrize(("runs", "shown"), [([], []), ([math.nan], []), ([T], ["fit"])])
def test_a_calibration_that_has_hardly_begun(tmp_path, runs, shown):
    optimizer = Optimizer(bounds=[(0, 1)], observed=2 * T, rng=0)
    for outputs in runs:
        optimizer.tell(optimizer.ask(), outputs)
    path = write_report(optimizer, tmp_path / "r.html")
    assert [name for name in pictures(path) if name == "fit"] == shown
    assert "errors are not known" in path.read_text()
    with pytest.raises(ValueError, match="too few runs"):
        plot.intervals(optimizer)
