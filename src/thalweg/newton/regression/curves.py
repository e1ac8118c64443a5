"""The function `curve_fit`: a model's signature and the user's data, made into residuals."""

import math
import numbers
from collections.abc import Mapping
from functools import partial
from itertools import takewhile
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from thalweg.base.sigma import Sigma, by_label
from thalweg.base.signatures import signature
from thalweg.newton.calls import Callback, start_array
from thalweg.newton.fits import Fit, Parameters
from thalweg.newton.fits.curve import Curve, model_input
from thalweg.newton.fits.parameters import either_bounds
from thalweg.newton.fits.portable import Portable
from thalweg.newton.regression.residuals import DOUBLE, ResidualFunction, flat_output, matrix_output
from thalweg.newton.regression.squares import fit_squares, precision_of

# Reading a signature takes as long as several calls of a small model.
_SIGNATURES: WeakKeyDictionary[Callback, Any] = WeakKeyDictionary()


def curve_fit(
    model: Callback,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = True,
    *,
    bounds: Any = None,
    fixed: Any = None,
    jac: Callback | None = None,
    max_iter: int = 1000,
) -> Fit:
    """Fit ``model(xdata, *p)`` to `ydata` by least squares, with errors for the parameters.

    Parameters
    ----------
    model
        Its arguments after the first are the parameters, and give them their names.
    xdata
        Lists and arrays of numbers reach the model as float arrays, and all else as it is.
    ydata
        An array, Series or frame. An observation is left out where it or its x is missing.
    p0
        The start: d numbers, or a dict by name. A parameter without one starts at its default in
        the signature, or else at 1, or else within its bounds.
    sigma
        The standard deviations of `ydata`, one or one each, or its (n, n) covariance. Left out,
        one σ for all is estimated from the residuals.
    absolute_sigma
        False if `sigma` gives only relative sizes, so that its scale is estimated.
    bounds
        A dict of (low, high) by name, with None for no limit; a pair for each parameter; or SciPy's
        (lows, highs) or ``Bounds``. The model is never called outside them.
    fixed
        The names of parameters that stay at their start, or a dict of their values.
    jac
        ``jac(xdata, *p)``, the (n, d) Jacobian. Left out, it is found by differences.
    """
    parameters = _parameters(model, p0, bounds, fixed)
    x, shape = model_input(xdata), np.shape(ydata)
    if hasattr(x, "iloc") or type(x) is np.ndarray:
        x = x.copy()  # intervals and bands come later, when a buffer may hold other data
    if hasattr(x, "iloc") and hasattr(ydata, "iloc") and len(x) == len(ydata):
        x = _in_order_of(ydata, x)
    plain = shape if len(shape) == 1 else None  # the usual result, which needs no conversion
    if hasattr(ydata, "columns"):
        model = partial(_by_column, model, ydata.iloc[:0])

    def predict(p: np.ndarray) -> np.ndarray:
        y = model(x, *p)
        if type(y) is np.ndarray and y.shape == plain and y.dtype is DOUBLE:
            return y
        return flat_output(y, shape, "the model")

    def slopes(p: np.ndarray) -> np.ndarray:
        assert jac is not None
        return matrix_output(jac(x, *p), math.prod(shape), len(p))

    with np.errstate(all="ignore"):
        returned = model(x, *parameters.x0)
    first = flat_output(returned, shape, "the model")
    errors = Sigma(sigma, ydata, "ydata", _lacking(x, first.reshape(shape)))

    def curve(residual: np.ndarray, scale: float) -> Curve:
        name = getattr(ydata, "name", None) if len(shape) == 1 else None
        labels = tuple(map(str, getattr(ydata, "columns", () if name is None else [name])))
        return Curve(Portable(model), x, errors, residual, scale, labels)

    gateway = ResidualFunction(predict, jac and slopes, errors, parameters.x0, parameters.limits)
    precision = precision_of(returned)
    return fit_squares(gateway, parameters, first, precision, absolute_sigma, max_iter, curve)


def _parameters(model: Callback, p0: Any, bounds: Any, fixed: Any) -> Parameters:
    defaults, rest = _signature_of(model)
    names = list(defaults)
    if hasattr(p0, "keys") and all(isinstance(key, str) for key in p0.keys()):  # noqa: SIM118
        p0 = dict(p0)
    if p0 is not None and not isinstance(p0, Mapping):
        start = start_array(p0, "p0").ravel()
        needed = sum(defaults[name] is math.nan for name in names)
        if len(start) < needed or (len(start) > len(names) and not rest):
            raise ValueError(f"p0 has {len(start)} entries, but the model takes {names}")
        names = names[: len(start)] + [f"{rest}[{i}]" for i in range(len(start) - len(names))]
        return Parameters(start, names, either_bounds(bounds, start), fixed)
    # An argument whose default is no number is an option, and so are those after it.
    names = list(takewhile(lambda name: _is_number(defaults[name]), names))
    given = dict(p0 or {})
    names += [name for name in given if rest and name not in names]
    if not names:
        raise ValueError("the model's signature names no parameters after x, so p0 is needed")
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"p0 has {unknown[0]!r}, but the model takes {names}")
    start = np.array([(defaults | given)[name] for name in names], float)
    return Parameters(start, names, either_bounds(bounds, start), fixed, guess=True)


def _is_number(default: Any) -> bool:
    return isinstance(default, numbers.Real) and not isinstance(default, bool)


def _signature_of(model: Callback) -> tuple[dict[str, Any], str | None]:
    """The positional arguments after x with their defaults, or NaN, and the name of any *args."""
    if (plain := type(model) is FunctionType) and model in _SIGNATURES:
        return _SIGNATURES[model]
    try:
        taken = list(signature(model).parameters.values())
    except ValueError:
        return {}, "p"  # compiled code
    named = [p for p in taken if p.kind < p.VAR_POSITIONAL][1:]
    defaults = {p.name: math.nan if p.default is p.empty else p.default for p in named}
    found = defaults, next((p.name for p in taken if p.kind == p.VAR_POSITIONAL), None)
    return _SIGNATURES.setdefault(model, found) if plain else found


def _by_column(model: Callback, like: Any, x: Any, *p: float) -> Any:
    y = model(x, *p)
    return _in_order_of(like.T, y.T, "the model's frame").T if hasattr(y, "columns") else y


def _in_order_of(like: Any, labelled: Any, name: str = "xdata") -> Any:
    """The rows of a Series or frame, matched with those of `like` by label."""
    import pandas as pd

    if labelled.index.equals(like.index):
        return labelled
    rows = pd.Series(range(len(labelled)), labelled.index)
    return labelled.iloc[by_label(rows, pd.Series(0, like.index), name).to_numpy()]


def _lacking(x: Any, first: np.ndarray) -> np.ndarray | None:
    """The observations whose x is missing, shaped like the `first` prediction."""
    if type(x) is np.ndarray and x.dtype.kind == "f" and not math.isnan(np.vdot(x, x)):
        return None
    import pandas as pd

    lacking = np.zeros(first.shape, bool)
    for part in x.values() if isinstance(x, Mapping) else x if isinstance(x, list | tuple) else [x]:
        gaps: Any = np.asarray(pd.isna(part))
        if gaps.shape == first.shape or gaps.shape == first.shape[:1]:
            gaps = gaps.T
        elif gaps.shape[1:] == first.shape:
            gaps = gaps.any(axis=0).T
        elif gaps.ndim == 2 and len(gaps) == len(first):
            gaps = gaps.any(axis=1)
        else:
            continue
        # A table may have gaps in columns that the model never reads.
        table = isinstance(x, Mapping) or hasattr(x, "columns")
        lacking |= (gaps & (np.isnan(first.T) | (not table))).T
    return lacking
