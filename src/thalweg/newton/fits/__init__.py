"""The result of fitting parameters to data, whichever search found it."""

from thalweg.newton.fits.assembly import fit_at
from thalweg.newton.fits.fit import Fit
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.fits.parameters import Parameters

__all__ = ["Fit", "Gaussian", "Parameters", "fit_at"]
