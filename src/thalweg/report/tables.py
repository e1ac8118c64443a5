"""The page's words and numbers. They are plain text here, and the template escapes them."""

import math
import re
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from thalweg.base.multiobjective.kinds import in_words
from thalweg.base.result import with_error
from thalweg.plot.course import answer_text, error_bar
from thalweg.plot.findings import Findings
from thalweg.plot.fitted import Fitted
from thalweg.plot.scales import Scale, number, rounded
from thalweg.plot.wishes import losses
from thalweg.report import fit_tables, goal_tables
from thalweg.report.listings import value_text
from thalweg.space.parameters import Fidelity

MOST_CAUSES, MOST_IDS = 20, 8
MOST_NAMED = 12  # options, in the answer
LONGEST_ERROR = 4000  # characters, half from each end: a traceback has its point at the bottom


class Setting(NamedTuple):
    """A parameter's line. `place` and `bars` are shares of the stretch `low` to `high`."""

    name: str
    value: str
    kind: str
    low: str
    high: str
    place: float | None
    bars: list[tuple[float, float]]


class Cause(NamedTuple):
    """Failures whose messages differ only in their numbers."""

    ids: list[int]
    headline: str
    text: str


def headings(run: Findings | None, fitted: Fitted | None) -> tuple[str, str]:
    """The page's title if it is given none, and which way each goal is optimised."""
    if fitted:
        heading = fit_tables.goal(fitted)
        return heading, heading + f", by minimising its {run.objective}" if run else heading
    assert run is not None
    goals = run.goals
    kinds = dict(zip(goals.names, goals.kinds, strict=True)) if goals else {run.objective: run.kind}
    goal = "Tuning by paired comparisons" if run.paired else in_words(kinds)
    return f"Optimising {len(kinds)} goals" if len(kinds) > 1 else goal, goal


def has_answer(run: Findings) -> bool:
    valued = run.valued.any() or (run.goals and np.isfinite(run.outcomes).any())
    return bool(valued and not np.isnan(run.x).all())


def facts(run: Findings | None, fitted: Fitted | None) -> list[tuple[str, str, str]]:
    """The headline figures, each as its label, its value and a remark."""
    cards = fit_tables.facts(fitted) if fitted else []
    if run is None:
        return cards
    result, plain = run.result, not (run.paired or run.goals or fitted)
    if run.goals:
        cards += goal_tables.facts(run)
    elif math.isfinite(result.fun) and not run.paired:
        if result.fun_err > 0:
            value = with_error(float(result.fun), result.fun_err)
            cards.insert(0, (f"Expected {run.objective}", value, "± one standard error"))
        else:
            label = "Expected" if run.sheet and math.isnan(result.fun_err) else "Best"
            cards.insert(0, (f"{label} {run.objective}", number(result.fun), ""))
    if result.best_step is not None:
        cards.append(("Best at step", number(result.best_step), ""))
    if run.sheet and not run.goals and len(good := np.flatnonzero(run.contending)):
        best = good[losses(run.kind, run.values[good]).argmin()]
        cards.append(("Best measured", value_text(run, best), f"in row {run.number(best)}"))
    marks = {"failed": run.failed, "penalised": run.penalty, run.infeasible_label: run.infeasible}
    marks |= {"stopped early": run.stopped, "at coarser levels": run.coarse}
    marks |= {"known only as a limit": run.valued & (run.censored != 0)}
    counts = [(int(m.sum()), name) for name, m in (marks | {"pending": run.pending}).items()]
    remark = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    cards.append((f"{run.noun.capitalize()}s", f"{len(run.trials):,}", remark))
    if result.cost:
        cards.append(("Cost", f"{result.cost:,.6g}", ""))
    if result.noise > 0 and plain:
        cards.append(("Noise", rounded(result.noise), "of one measurement"))
    if own := [t for t in run.trials if not t.added and t.finished]:
        seconds = max(t.finished or 0 for t in own) - min(t.started for t in own)
        cards.append(("Time", _duration(seconds), "first trial to last"))
    return cards


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def settings(run: Findings) -> list[Setting]:
    """Those that are inactive at the answer come last."""
    named = (name for name in run.labels if run.result.x[name] is not None)
    lines = [Setting(name, str(run.result.x[name]), "", "", "", None, []) for name in named]
    for j in np.argsort(np.isnan(run.x), kind="stable").tolist():
        if (scale := run.scales[j]).name in run.labels:
            continue
        ranged = scale.free and not scale.options and not math.isnan(run.x[j])
        ends = [
            f"{end:.0f}" if scale.step and end % 1 == 0 else f"{end:.4g}"
            for end in (scale.low, scale.high)
        ]
        place = float(np.clip(scale.to_unit(run.x[j]), 0, 1)) if ranged else None
        text, bars = answer_text(run, j), error_bar(run, j)
        lines.append(
            Setting(
                scale.name,
                text,
                "; ".join(filter(None, [_kind(scale, run.x[j], run.x_err[j]), scale.condition])),
                ends[0],
                ends[1],
                place,
                bars,
            )
        )
    return lines


def _kind(scale: Scale, value: float, error: float) -> str:
    parameter = scale.parameter
    if math.isnan(value):
        return ""
    if not (scale.free or isinstance(parameter, Fidelity)):
        return "fixed"
    if options := scale.options:
        listed = (
            ", ".join(map(str, options))
            if len(options) <= MOST_NAMED
            else f"{len(options):,} options"
        )
        return f"{'of' if scale.free else 'the last of'} {listed}"
    bounds = Scale.of_bounds(scale.name, parameter)
    at_bound = value in (bounds.low, bounds.high) and not scale.periodic
    marks = {f"one of {len(scale.values):,} levels": bool(scale.values)}
    marks |= {"log": scale.log, "periodic": scale.periodic, "at a bound": at_bound}
    marks["not determined"] = error == math.inf
    marks["range searched"] = (scale.low, scale.high) != (bounds.low, bounds.high)
    return ", ".join(name for name, holds in marks.items() if holds)


def causes(run: Findings) -> list[Cause]:
    """The commonest first, each with the text of its latest failure."""
    groups = defaultdict(list)
    for i in np.flatnonzero(run.failed).tolist():
        groups[re.sub(r"-?\d[\d.e+-]*", "0", run.trials[i].error or "")].append(i)
    found = []
    for group in sorted(groups.values(), key=len, reverse=True):
        text, half = (run.trials[group[-1]].error or "").strip(), LONGEST_ERROR // 2
        text = f"{text[:half]}\n…\n{text[-half:]}" if len(text) > LONGEST_ERROR else text
        found.append(Cause([run.trials[i].id for i in group], text.partition("\n")[0][:200], text))
    return found
