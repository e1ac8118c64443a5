"""The page's words and numbers. They are plain text here, and the template escapes them."""

import math
import re
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.multiobjective.kinds import in_words
from thalweg.base.result import with_error
from thalweg.plot.course import answer_text, error_bar
from thalweg.plot.findings import Findings
from thalweg.plot.fitted import Fitted
from thalweg.plot.scales import Scale, number, rounded
from thalweg.plot.wishes import losses
from thalweg.report import fit_tables, goal_tables
from thalweg.space.parameters import Choice

MOST_LISTED = 500  # trials; of more, a selection is listed
BEST, LATEST, UNFINISHED = 200, 200, 50
MOST_COLUMNS, MOST_CAUSES, MOST_IDS = 12, 20, 8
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
    return bool(run.measured.any() or (run.goals and np.isfinite(run.outcomes).any()))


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
            cards.insert(0, (f"Best {run.objective}", number(result.fun), ""))
    marks = {"failed": run.failed, "penalised": run.penalty, "infeasible": run.infeasible}
    counts = [(int(m.sum()), name) for name, m in (marks | {"pending": run.pending}).items()]
    remark = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    cards.append(("Comparisons" if run.paired else "Trials", f"{len(run.trials):,}", remark))
    if result.noise > 0 and plain:
        cards.append(("Noise", rounded(result.noise), "of one measurement"))
    if own := [t for t in run.trials if not t.added and t.finished]:
        seconds = max(t.finished or 0 for t in own) - min(t.started for t in own)
        cards.append(("Time", _duration(seconds), "first trial to last"))
    return cards


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def settings(run: Findings) -> list[Setting]:
    lines = []
    for j, scale in enumerate(run.scales):
        ranged = scale.free and not scale.options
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
                _kind(scale, run.x[j], run.x_err[j]),
                ends[0],
                ends[1],
                place,
                bars,
            )
        )
    return lines


def _kind(scale: Scale, value: float, error: float) -> str:
    parameter = scale.parameter
    if not scale.free:
        return "fixed"
    if isinstance(parameter, Choice):
        return "of " + ", ".join(map(str, scale.options))
    bounds = Scale.of_bounds(scale.name, parameter)
    at_bound = value in (bounds.low, bounds.high) and not scale.periodic
    marks = {"log": scale.log, "periodic": scale.periodic, "at a bound": at_bound}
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


def trial_table(run: Findings) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """The header, and each listed trial's state and cells."""
    chosen, columns = _listed(run), run.leading(MOST_COLUMNS)
    numbers = []
    for one in map(run.for_goal, range(len(run.goals.names))) if run.goals else [run]:
        numbers.append(("advantage of plus" if run.paired else one.objective, one.values))
        numbers += [("±", one.errors)] * bool(np.isfinite(one.errors).any())
    numbers += [(f"constraints[{k}]", c) for k, c in enumerate(run.constraints.T[:MOST_COLUMNS])]
    timed = not all(trial.added for trial in run.trials)
    header = ["#", "state", *(name for name, _ in numbers), *(run.scales[j].name for j in columns)]
    lines = []
    for i, row in zip(chosen.tolist(), run.rows(chosen).tolist(), strict=True):
        trial = run.trials[i]
        state = "penalty" if run.penalty[i] else "infeasible" if run.infeasible[i] else trial.state
        cells = [str(trial.id), state, *(number(column[i]) for _, column in numbers)]
        cells += [run.scales[j].text(row[j]) for j in columns]
        seconds = "" if trial.added or trial.duration is None else f"{trial.duration:.3f}"
        lines.append((str(state), cells + [seconds] * timed))
    return header + ["seconds"] * timed, lines


def _listed(run: Findings) -> np.ndarray:
    everything = np.arange(len(run.trials))
    if len(everything) <= MOST_LISTED:
        return everything
    good = everything[run.measured & ~run.infeasible & (not run.paired)]
    best = good[ranking(losses(run.kind, run.values[good]))[:BEST]]
    if run.goals and len(front := run.with_goals().front) > 1:
        best = np.array([point.trial for point in front[:: math.ceil(len(front) / BEST)]])
    unfinished = (everything[marked][-UNFINISHED:] for marked in (run.failed, run.pending))
    return np.unique(np.concatenate([best, everything[-LATEST:], *unfinished]))
