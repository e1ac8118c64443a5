"""The observations of a calibration or a curve fit, as curves with the fit beside them."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import dates

from thalweg.base.calibration.layout import text
from thalweg.newton.fits import Fit
from thalweg.newton.fits.curve import Curve
from thalweg.plot.canvas import BAND, suits_log
from thalweg.running.calibration_result import CalibrationResult

LINE_POINTS = 500
SAME = 1e-6  # of a curve's range: values this close are the same but for rounding

Band: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Places(NamedTuple):
    """Where observations lie along a panel. Labels lie at their positions."""

    name: str
    at: np.ndarray
    kind: Literal["number", "position", "date", "label", "fitted"] = "number"
    labels: Sequence[str] = ()

    @classmethod
    def counted(cls, count: int, name: str = "observation") -> Self:
        return cls(name, np.arange(count, dtype=float), "position")

    @classmethod
    def of(cls, name: str, values: Any) -> Self:
        index = pd.Index(values)
        if index.inferred_type == "string" and index.str.match(r"\d{4}-\d\d").all():
            with contextlib.suppress(ValueError, FutureWarning):
                index = pd.to_datetime(index, format="ISO8601")
        if isinstance(index, pd.DatetimeIndex):
            return cls(name, dates.date2num(index.tz_localize(None).to_numpy()), "date")
        if isinstance(index, pd.TimedeltaIndex):
            return cls(f"{name} (s)", index.total_seconds().to_numpy())
        if pd.api.types.is_any_real_numeric_dtype(index):
            return cls(name, index.to_numpy(float, na_value=np.nan))
        labels = [text(label) if isinstance(label, float) else str(label) for label in index]
        return cls(name, np.arange(len(index), dtype=float), "label", labels)

    def text(self, row: int) -> str:
        if self.kind == "date":
            moment = pd.Timestamp(dates.num2date(self.at[row])).round("ms").tz_localize(None)
            return str(moment).removesuffix(" 00:00:00")
        if self.kind == "number":
            return f"{self.at[row]:.10g}"
        return self.labels[row] if self.labels else str(row)


@dataclass(frozen=True, eq=False)
class Series:
    """The n observations of one quantity that are present, in the order of their places.

    Attributes
    ----------
    rows
        Their positions among the `places`, which have the `missing` ones too.
    band
        Gives the ends of the fit's 95% band at some positions.
    smooth
        Gives the fit and those ends at any places, if there is a model to call.
    """

    name: str
    places: Places
    rows: np.ndarray
    observed: np.ndarray
    sigma: np.ndarray
    fitted: np.ndarray
    missing: np.ndarray
    band: Band
    smooth: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def of(cls, name: str, places: Places | None, table: Iterable[np.ndarray], *more: Any) -> Self:
        """From the observations, their σ and the fit. Without `places`, they lie at the fit."""
        observed, sigma, fitted = table
        along = places or Places(f"fitted {name}".strip(), fitted, "fitted")
        present = np.isfinite(observed) & np.isfinite(fitted) & np.isfinite(along.at)
        rows = np.flatnonzero(present)
        rows = rows[along.at[rows].argsort(kind="stable")]
        steps = np.diff(fitted[rows])[np.diff(along.at[rows]) == 0]
        if len(steps) and abs(steps).max() > SAME * np.ptp(fitted[rows]):
            return cls.of(
                name, None, (observed, sigma, fitted), *more
            )  # the fit depends on more than the place
        missing = along.at[~present & np.isfinite(along.at)]
        return cls(name, along, rows, observed[rows], sigma[rows], fitted[rows], missing, *more)

    @cached_property
    def at(self) -> np.ndarray:
        return self.places.at[self.rows]

    @cached_property
    def log(self) -> bool:
        return self.places.kind in ("number", "fitted") and suits_log(self.at)

    @cached_property
    def scaled(self) -> bool:
        """Whether σ is known or could be estimated."""
        return bool((self.sigma > 0).all())

    @cached_property
    def residuals(self) -> np.ndarray:
        """The observations less the fit, over σ if they are `scaled`."""
        return (self.observed - self.fitted) / (self.sigma if self.scaled else 1)

    def line(self) -> np.ndarray:
        """The places, the fit and the ends of its band, (4, m), with the detail that shows."""
        kept = _outline(self.fitted)
        at, fitted = self.at[kept], self.fitted[kept]
        if self.smooth and self.places.kind == "number":
            spaced = np.geomspace if self.log else np.linspace
            grid = np.union1d(spaced(at[0], at[-1], LINE_POINTS), at)
            # A model may take only its own x, or depend on their spacing.
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                line, own = np.vstack([grid, self.smooth(grid)]), grid.searchsorted(at)
                between = np.delete(line[1], own)  # a model of counts is 0 between them
                same = abs(line[1, own] - fitted).max() <= SAME * np.ptp(fitted)
                if same and between.any() and np.isfinite(between).all():
                    return line
        return np.array([at, fitted, *self.band(self.rows[kept])])


def _outline(values: np.ndarray) -> np.ndarray:
    """The positions of the ends, and of the least and greatest value in each of many stretches."""
    size = math.ceil(len(values) / LINE_POINTS)
    stretches = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    extremes = size * np.arange(len(stretches)) + [stretches.argmin(1), stretches.argmax(1)]
    return np.union1d(extremes, [0, len(values) - 1])


def of_calibration(result: CalibrationResult) -> Iterator[Series]:
    assert result.problem is not None
    goal: Any = result.problem.goal
    columns, reach = goal.reader.layout.columns, BAND * result.band
    arrays = np.array(
        [result.observed, result.sigma, result.fitted, result.fitted - reach, result.fitted + reach]
    )
    if not columns:
        named, tables = _unlabelled(arrays)
    elif arrays.ndim == 3:
        tables = list(arrays.transpose(2, 0, 1))
    else:
        tables = np.split(arrays, np.cumsum([column.size for column in columns])[:-1], axis=1)
    read = cache(partial(Places.of, ""))  # a frame's columns share their rows
    for j, table in enumerate(tables):
        name, rows = columns[j][:2] if columns else (named[j], None)
        places = read(rows) if rows else Places.counted(table.shape[1])
        name = "" if name is None else text(name)
        yield Series.of(name, places, table[:3], partial(_at, table))


def _at(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return table[3:, rows]


def _unlabelled(arrays: np.ndarray) -> tuple[list[str], list[np.ndarray]]:
    """The curves in arrays of any shape run along their longest axis."""
    shape = arrays.shape[1:]
    axis = int(np.argmax(shape))
    others = np.ndindex(shape[:axis] + shape[axis + 1 :])
    names = [", ".join(map(str, (*i[:axis], ":", *i[axis:]))) for i in others]
    curves = np.moveaxis(arrays, 1 + axis, -1).reshape(len(arrays), -1, shape[axis])
    return [f"[{name}]" * (len(names) > 1) for name in names], list(curves.swapaxes(0, 1))


def of_curve(fit: Fit, curve: Curve) -> Iterator[Series]:
    y, sigma, residuals, model = curve.y, curve.sigma, curve.residuals, curve.model

    def band(x: Any = None) -> np.ndarray:
        with contextlib.suppress(ValueError):  # it has no errors, or was pickled without its model
            return np.array(fit.band(x))
        return np.full(2, np.nan)

    def smooth(pick: Any, x: np.ndarray) -> np.ndarray:
        assert model is not None
        fitted, ends = np.asarray(model(x, *fit.x), float), band(x)
        return np.array([np.broadcast_to(part, fitted.shape)[pick] for part in (fitted, *ends)])

    def at_own(pick: Any, rows: np.ndarray) -> list[np.ndarray]:
        return [np.broadcast_to(end, y.shape)[pick].ravel()[rows] for end in whole_band()]

    if model is None:  # least_squares has only residuals, which are those of observations of 0
        table = -residuals.ravel(), sigma.ravel(), np.zeros(y.size)
        yield Series.of("", Places.counted(y.size, "entry"), table, None)
        return
    whole_band, places = cache(band), _single_input(curve.x)
    picks: list[Any] = [...]
    names = [curve.labels[0] if len(curve.labels) == 1 else ""]
    if y.ndim == 2 and (count := len(places.at) if places else len(y) * bool(curve.labels)):
        if count == len(y):
            picks = [np.s_[:, j] for j in range(y.shape[1])]
            names = list(curve.labels) or [f"[:, {j}]" for j in range(len(picks))]
        elif count == y.shape[1]:
            picks, names = list(range(len(y))), [f"[{i}, :]" for i in range(len(y))]
    for name, pick in zip(names, picks, strict=True):
        own = [part[pick].ravel() for part in (y, sigma, residuals)]
        along = places if places and len(places.at) == len(own[0]) else None
        table = own[0], own[1], own[0] - own[2]
        yield Series.of(name, along, table, partial(at_own, pick), partial(smooth, pick))


def _single_input(x: Any) -> Places | None:
    """Those of a model's `x`, unless that holds several inputs."""
    if hasattr(x, "columns") and x.shape[1] == 1:
        x = x.iloc[:, 0]
    if isinstance(x, np.ndarray) and x.ndim == 2 and 1 in x.shape:
        x = x.ravel()
    if getattr(x, "ndim", 0) != 1:
        return None
    name = getattr(x, "name", None)
    return Places.of("x" if name is None else str(name), x if hasattr(x, "isna") else np.asarray(x))
