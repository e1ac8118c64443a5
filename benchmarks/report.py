"""CPU time to write the report, beside Optuna's Matplotlib plots of the same trials.

Run it with ``OMP_NUM_THREADS=1 python benchmarks/report.py``. Optuna draws its history, slices,
importances and contours, of as many parameters as the report shows, and saves them as SVG.
"""

import io
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optuna
from optuna.visualization import matplotlib as optuna_plots

import thalweg
from thalweg.report import write_report

# Parameters, trials, method, and whether Optuna's plots are timed too.
CASES = [
    (1, 5, "auto", True),
    (5, 100, "auto", True),
    (20, 2000, "spsa", True),
    (2, 100_000, "spsa", False),
    (200, 100_000, "spsa", False),
]


def noisy_run(size, budget, method):
    rng, weights = np.random.default_rng(0), np.geomspace(10, 0.1, size)

    def f(X):
        return (X - 0.3) ** 2 @ weights + 0.1 * rng.normal(size=len(X))

    options = {"budget": budget, "method": method, "vectorized": True, "rng": 0}
    return thalweg.minimize(f, np.full(size, 0.7), bounds=(0, 1), **options)


def as_optuna_study(result):
    study = optuna.create_study()
    space = {f"x{j}": optuna.distributions.FloatDistribution(0, 1) for j in range(len(result.x))}
    for trial in result.history:
        params = dict(zip(space, trial.x.tolist(), strict=True))
        study.add_trial(optuna.create_trial(params=params, distributions=space, value=trial.value))
    return study


def draw_with_optuna(study):
    names = list(study.best_params)
    optuna_plots.plot_optimization_history(study)
    optuna_plots.plot_slice(study, names[:12])
    if len(names) > 1:
        optuna_plots.plot_param_importances(study)
        optuna_plots.plot_contour(study, names[:4])
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="svg")
    plt.close("all")


def seconds(function, *args):
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def main():
    plt.switch_backend("agg")
    optuna.logging.disable_default_handler()
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    print(f"parameters   trials  report (s)  page (MB)  Optuna {optuna.__version__} (s)")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report(noisy_run(2, 10, "auto"), page)  # loads the fonts, for both
        for size, budget, method, compared in CASES:
            result = noisy_run(size, budget, method)
            own = seconds(write_report, result, page)
            peer = f"{seconds(draw_with_optuna, as_optuna_study(result)):.2f}" if compared else "-"
            megabytes = page.stat().st_size / 1e6
            print(f"{size:10} {budget:8} {own:11.2f} {megabytes:10.1f} {peer:>16}", flush=True)


if __name__ == "__main__":
    main()
