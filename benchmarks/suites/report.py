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
