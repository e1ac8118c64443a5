"""The time to write the report."""

import io
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from optuna.visualization import matplotlib as optuna_plots

import thalweg
from benchmarks.peers.optuna import study_of
from benchmarks.tables import Rows
from benchmarks.timing import timed
from thalweg.report import write_report

CASES = [  # parameters, trials, method, and whether Optuna's plots are timed too
    (1, 5, "auto", True),
    (5, 100, "auto", True),
    (20, 2000, "spsa", True),
    (2, 100_000, "spsa", False),
    (200, 100_000, "spsa", False),
]


def writing(largest: int = 100_000) -> Rows:
    """CPU time, for runs of up to --largest trials.

    Optuna draws its history, slices, importances and contours with Matplotlib, of as many
    parameters as the report shows, and saves them as SVG.
    """
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report(_noisy_run(2, 10, "auto"), page)  # loads the fonts, for both
        for size, budget, method, compared in (case for case in CASES if case[1] <= largest):
            result, peer = _noisy_run(size, budget, method), None
            _, own = timed(partial(write_report, result, page))
            if compared:
                X, y = zip(*((trial.x, trial.value) for trial in result.history), strict=True)
                _, peer = timed(partial(_draw_with_optuna, study_of(np.array(X), y)))
            row = {"parameters": size, "trials": budget, "report (s)": own}
            yield row | {"page (MB)": page.stat().st_size / 1e6, "Optuna (s)": peer}


def goals_and_fits(growth: int = 10) -> Rows:
    """CPU time for pages of goals, calibrations and curve fits: usual, and --growth times it."""
    plt.switch_backend("agg")
    cases = [
        ("2 goals", "trials", 60, partial(_goals, 2)),
        ("10 goals", "trials", 100, partial(_goals, 10)),
        ("calibration", "outputs", 1000, _calibration),
        ("curve fit", "points", 100_000, _curve_fit),
    ]
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report(_curve_fit(10), page)  # loads the fonts
        for name, unit, usual, make in cases:
            for size in sorted({usual, growth * usual}):
                _, own = timed(partial(write_report, make(size), page))
                row = {"page": name, "size": f"{size:,} {unit}", "report (s)": own}
                yield row | {"page (MB)": page.stat().st_size / 1e6}


def _goals(count, trials):
    rng = np.random.default_rng(0)
    centres = rng.random((count, 5))
    optimizer = thalweg.Optimizer(bounds=[(0, 1)] * 5, goals=["min"] * count, noise=0, rng=0)
    for x in rng.random((trials, 5)):
        optimizer.add(x, ((x - centres) ** 2).sum(1))
    return optimizer.result()


def _decay(t, amplitude, rate, background):
    return amplitude * np.exp(-rate * t) + background


def _decay_data(size):
    t = np.linspace(0, 10, size)
    return t, np.random.default_rng(0).normal(_decay(t, 5, 0.6, 1), 0.2)


def _curve_fit(size):
    return thalweg.curve_fit(_decay, *_decay_data(size))


def _calibration(size):
    t, y = _decay_data(size)
    return thalweg.calibrate(lambda x: _decay(t, *x), y, bounds=[(0, 9)] * 3, budget=40, rng=0)


def _noisy_run(size, budget, method):
    rng, weights = np.random.default_rng(0), np.geomspace(10, 0.1, size)

    def f(X):
        return (X - 0.3) ** 2 @ weights + 0.1 * rng.normal(size=len(X))

    options = {"budget": budget, "method": method, "vectorized": True, "rng": 0}
    return thalweg.minimize(f, np.full(size, 0.7), bounds=(0, 1), **options)


def _draw_with_optuna(study):
    names = list(study.best_params)
    optuna_plots.plot_optimization_history(study)
    optuna_plots.plot_slice(study, names[:12])
    if len(names) > 1:
        optuna_plots.plot_param_importances(study)
        optuna_plots.plot_contour(study, names[:4])
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="svg")
    plt.close("all")
