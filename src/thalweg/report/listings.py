"""The page's tables of trials, plates and campaigns: each a header, and rows with their class."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.result import likeness, with_error
from thalweg.plot.findings import Findings
from thalweg.plot.scales import number, rounded
from thalweg.plot.wishes import losses

MOST_LISTED = 500  # trials; of more, a selection is listed
BEST, LATEST, UNFINISHED = 200, 200, 50
MOST_COLUMNS, LONGEST_NOTE = 12, 300  # of each kind, and characters

Table = tuple[list[str], list[tuple[str, list[str]]]]
Column = tuple[str, list[str]]


def trials(run: Findings) -> Table:
    """A sheet's are as they were written."""
    chosen = _listed(run)
    states = [_state(run, i) for i in chosen.tolist()]
    if (sheet := run.sheet) is None:
        columns = [("state", states), *_values(run, chosen), *_settings(run, chosen)]
        return _table(run, chosen, [*columns, *_details(run, chosen)])
    cells = [sheet.cells[i] for i in chosen]
    headings = dict.fromkeys(heading for own in cells for heading in own)
    columns = [(heading, [own.get(heading, "") for own in cells]) for heading in headings]
    remarks = [run.infeasible_label * bool(run.infeasible[i]) for i in chosen]
    return _table(run, chosen, [column for column in (*columns, ("", remarks)) if any(column[1])])


def suggestions(run: Findings) -> Table:
    """The pending trials of a sheet, or of a run that says why it suggested them."""
    chosen = np.flatnonzero(run.pending)[:MOST_LISTED]
    reasons = [run.trials[i].reason or "" for i in chosen]
    if not any(reasons) and not (run.sheet and reasons):
        return [], []
    columns = list(_settings(run, chosen))
    if not (run.why_no_model or run.calibration):
        mean, std = (part.tolist() for part in run.model.predict(run.rows(chosen)))
        columns.append((f"expected {run.objective}", list(map(with_error, mean, std))))
    header, lines = _table(run, chosen, columns + [("why", reasons)] * any(reasons))
    return header, [("", cells) for _, cells in lines]


def plates(run: Findings) -> Table:
    """Where there are several."""
    groups: dict[Any, list[int]] = defaultdict(list)
    for i in np.flatnonzero(run.measured).tolist():
        groups[run.trials[i].plate].append(i)
    groups.pop(None, None)
    shifts, lines = run.whole.plates, []
    for plate, own in groups.items() if len(groups) > 1 else ():
        best = own[ranking(losses(run.kind, run.values[own]), ~run.contending[own])[0]]
        shift = "" if plate not in shifts else "+" * (shifts[plate] > 0) + rounded(shifts[plate])
        lines.append(
            ("", [str(plate), str(len(own)), value_text(run, best), shift][: 3 + bool(shifts)])
        )
    return ["plate", "results", f"best {run.objective}", "shift"][: 3 + bool(shifts)], lines


def related(run: Findings) -> Table:
    lines = [("", [str(name), *likeness(own)]) for name, own in run.whole.related.items()]
    return ["campaign", "likeness", ""], lines


def value_text(run: Findings, i: int) -> str:
    """Of the goal in view, with "<" or ">" before a limit."""
    return {-1: "<", 0: "", 1: ">"}[int(run.censored[i])] + number(run.values[i])


def _table(run: Findings, chosen: np.ndarray, columns: Sequence[Column]) -> Table:
    numbers = [str(run.number(run.trials[i].id)) for i in chosen]
    header, texts = zip(("row" if run.sheet else "#", numbers), *columns, strict=True)
    rows = zip(chosen.tolist(), *texts, strict=True)
    return list(header), [(_state(run, i), cells) for i, *cells in rows]


def _state(run: Findings, i: int) -> str:
    marks = {
        "penalty": run.penalty,
        "infeasible": run.infeasible,
        "stopped": run.stopped & ~run.failed,
    }
    marks["coarse"] = run.coarse & run.valued
    return next((name for name, marked in marks.items() if marked[i]), str(run.trials[i].state))


def _values(run: Findings, chosen: np.ndarray) -> Iterator[Column]:
    for one in map(run.for_goal, range(len(run.goals.names))) if run.goals else [run]:
        name = "advantage of plus" if run.paired else one.objective
        yield name, [value_text(one, i) for i in chosen]
        if np.isfinite(one.errors).any():
            yield "±", list(map(number, one.errors[chosen]))
    for name, values in zip(run.constraint_names[:MOST_COLUMNS], run.constraints.T, strict=False):
        yield name, list(map(number, values[chosen]))


def _settings(run: Findings, chosen: np.ndarray) -> Iterator[Column]:
    """An inactive parameter's cell is empty."""
    rows = run.rows(chosen)
    for name in run.labels[:MOST_COLUMNS]:
        yield name, [_text(run.trials[i].x[name]) for i in chosen]
    for j in run.leading(MOST_COLUMNS) + ([] if run.fidelity is None else [run.fidelity]):
        yield run.scales[j].name, list(map(run.scales[j].text, rows[:, j].tolist()))


def _details(run: Findings, chosen: np.ndarray) -> Iterator[Column]:
    """Those that any of the trials has."""
    listed = [run.trials[i] for i in chosen]
    notes = [trial.outcome.notes or {} for trial in listed]
    names = [*dict.fromkeys(name for own in notes for name in own)][:MOST_COLUMNS]
    columns: list[tuple[str, Sequence[Any]]] = [
        ("best step", [t.best_step for t in listed]),
        ("last step", [t.reports[-1].step if t.reports else None for t in listed]),
        (
            "cost",
            run.costs[0][chosen].tolist()
            if run.costs and run.declared.costs
            else [t.cost for t in listed],
        ),
        ("plate", [t.plate for t in listed]),
        *((name, [own.get(name) for own in notes]) for name in names),
        (
            "seconds",
            [None if t.added or t.duration is None else f"{t.duration:.3f}" for t in listed],
        ),
        ("why", [t.reason for t in listed]),
    ]
    for name, cells in columns:
        if any(cell is not None for cell in cells):
            yield name, list(map(_text, cells))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return number(cell)
    return "" if cell is None else str(cell)[:LONGEST_NOTE]


def _listed(run: Findings) -> np.ndarray:
    everything = np.arange(len(run.trials))
    if len(everything) <= MOST_LISTED:
        return everything
    good = everything[run.contending & (not run.paired)]
    best = good[ranking(losses(run.kind, run.values[good]))[:BEST]]
    if run.goals and len(front := run.with_goals().front) > 1:
        best = np.array([point.trial for point in front[:: math.ceil(len(front) / BEST)]])
    unfinished = (everything[marked][-UNFINISHED:] for marked in (run.failed, run.pending))
    return np.unique(np.concatenate([best, everything[-LATEST:], *unfinished]))
