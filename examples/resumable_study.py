"""A parallel run that is stopped half-way, resumed from its file, and read as a table."""

import tempfile
import time
from pathlib import Path

import numpy as np

import thalweg


def simulate(settings, seed):
    """A slow and noisy simulator, which diverges where the step is too large."""
    time.sleep(0.02)
    if settings["step"] > 0.5:
        raise RuntimeError("the solver diverged")
    misfit = (np.log10(settings["step"]) + 2) ** 2 + (settings["damping"] - 0.7) ** 2
    return misfit + np.random.default_rng(seed).normal(0, 0.01)


def calibrate(study, **more):
    space = {"step": thalweg.Real(1e-4, 1, log=True), "damping": thalweg.Real(0, 2)}
    return thalweg.minimize(
        simulate, space=space, budget=40, workers=2, timeout=60, pass_seed=True, study=study, **more
    )


with tempfile.TemporaryDirectory() as folder:
    study = Path(folder) / "calibration.db"
    first = calibrate(study, callback=lambda result: result.nfev >= 15)
    print(f"Stopped after {first.nfev} evaluations. Resuming.\n")
    print(calibrate(study), end="\n\n")
    print(thalweg.load(study).history.to_frame()[["step", "damping", "value", "state"]].tail())
