"""Learning curves: what a run's first steps say of its end, and whether it is worth going on."""

from thalweg.surrogate.curves.curve import Curve
from thalweg.surrogate.curves.stopping import EarlyStopping

__all__ = ["Curve", "EarlyStopping"]
