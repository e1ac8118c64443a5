"""The tables that a result holds, each as a header and rows of plain values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from thalweg import CalibrationResult, Fit, GoalsResult, History, Result
from thalweg.base.outcome import as_count

Rows = list[list[Any]]
LEVEL = 0.95  # of the parameters' intervals


def by_name(x: Any) -> Mapping[str, Any]:
    return x if isinstance(x, Mapping) else {f"x[{i}]": v for i, v in enumerate(x.tolist())}


def table_of(result: Result, name: str, sheet_rows: Sequence[int] | None) -> Rows:
    """`sheet_rows` has the row of each trial, where they come from a sheet."""
    if name == "trials":
        return trial_rows(result.history)
    if name == "reports":
        rows = [[t.id, as_count(s), _finite(v)] for t in result.history for s, v in t.reports]
        return [["trial", "step", "value"], *rows]
    if name == "front":
        if not isinstance(result, GoalsResult):
            raise ValueError("only goals have a front, and this has a single objective")
        frame = result.front.to_frame()
        ids = [place_of(point.trial, sheet_rows) for point in result.front]
        return _rows(frame, "trial" if sheet_rows is None else "row", ids)
    if not isinstance(result, CalibrationResult):
        raise ValueError(f"only a calibration has the table {name!r}")
    if name == "fit":
        return _rows(result.to_frame())
    if result.posterior is None:
        raise ValueError("there are too few runs to say anything of the parameters")
    found, errors = intervals(result.posterior), result.posterior.std.tolist()
    errors = [math.nan] * len(errors) if result.posterior.poor else errors
    stds = dict(zip(result.posterior.names, errors, strict=True))  # with those that are inactive
    return [
        ["parameter", "value", "std", "low", "high"],
        *(
            [name, value, *map(_finite, (stds[name], *found.get(name, (math.nan, math.nan))))]
            for name, value in by_name(result.x).items()
        ),
    ]


def place_of(trial: int | None, sheet_rows: Sequence[int] | None) -> int | None:
    return trial if trial is None or sheet_rows is None else sheet_rows[trial]


def intervals(fit: Fit) -> dict[str, Any]:
    """Of each parameter that is fitted, unless the fit has no errors, or they mean nothing."""
    if fit.poor or (all(map(math.isnan, fit.std)) and not fit.at_bound.any()):
        return {}
    free = (name for name, std in zip(fit.names, fit.std, strict=True) if std != 0)
    try:
        return {name: fit.interval(name, LEVEL) for name in free}
    except ValueError:  # as its message says
        return {}


def trial_rows(history: History) -> Rows:
    frame = history.to_frame()
    for name in ("started", "finished"):
        frame[name] = frame[name].dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return _rows(frame, "id", frame.index.tolist())


def _rows(frame: Any, heading: str | None = None, first: Sequence[Any] = ()) -> Rows:
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    simple = (str, int, float, type(None))
    rows = [list(frame), *([c if isinstance(c, simple) else str(c) for c in row] for row in cells)]
    if heading is None:
        return rows
    column = [heading + "_" * (heading in frame), *first]
    return [[cell, *row] for cell, row in zip(column, rows, strict=True)]


def _finite(value: float) -> float | str | None:
    return None if math.isnan(value) else value if math.isfinite(value) else str(value)
