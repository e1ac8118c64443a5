"""The words and numbers of a run with goals."""

import math

import numpy as np

from thalweg.base.multiobjective.kinds import Limit, Match
from thalweg.base.result import with_error
from thalweg.plot.findings import Findings
from thalweg.plot.scales import number, rounded
from thalweg.plot.tradeoffs import ShownFront
from thalweg.plot.wishes import wish

MOST_SETTINGS = 30  # columns of the front's table


def facts(run: Findings) -> list[tuple[str, str, str]]:
    """Each goal at the answer, as its name, its value and a remark."""
    cards = []
    for one in map(run.for_goal, run.leading_goals()):
        kind, result = one.kind, one.result
        broken = isinstance(kind, Limit) and kind.excess(kind.sign * result.fun) > 0
        remark = wish(kind) + ": not met" * bool(broken)
        remark += f"; noise {rounded(result.noise)}" if result.noise > 0 else ""
        known = math.isfinite(result.fun)
        cards.append((one.objective, _cell(result.fun, result.fun_err) if known else "–", remark))
    return cards


def _cell(value: float, error: float) -> str:
    return with_error(float(value), error) if error > 0 else number(value)


def front_table(run: Findings) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The header, and each shown trade-off's class and cells: its trial, goals and settings."""
    shown, goals = ShownFront.of(run), run.with_goals().goals
    columns = run.leading(MOST_SETTINGS)
    header = [
        "row" if run.sheet else "#",
        *goals.names,
        *run.labels,
        *(run.scales[j].name for j in columns),
    ]
    lines, rows = [], run.rows_of([point.x for point in shown.points]).tolist()
    for i, (point, row) in enumerate(zip(shown.points, rows, strict=True)):
        cells = ["" if point.trial is None else str(run.number(point.trial))]
        cells += map(_cell, shown.values[i].tolist(), shown.errors[i].tolist())
        cells += ["" if point.x[name] is None else str(point.x[name]) for name in run.labels]
        cells += [run.scales[j].text(row[j]) for j in columns]
        lines.append(("chosen" if i == shown.answer else "", cells))
    return header, lines


def reference(run: Findings) -> str:
    """The corner from which hypervolumes are measured."""
    whole, parts = run.with_goals(), []
    for name, value in whole.front.reference.items():
        kind = whole.goals.kinds[whole.goals.index(name)]
        if isinstance(kind, Match):
            parts.append(f"{name} = {kind.target:g} ± {abs(value - kind.target):.3g}")
        else:
            parts.append(f"{name} = {value:.4g}")
    return ", ".join(parts)


def doubtful(run: Findings) -> list[str]:
    """The goals whose models should not be trusted."""
    views = (one for one in map(run.for_goal, run.leading_goals()) if not one.why_no_model)
    return [one.objective for one in views if one.model.predicts_poorly or one.model.unsettled]


def is_noisy(run: Findings) -> bool:
    return bool(np.any(run.with_goals().front.errors > 0))
