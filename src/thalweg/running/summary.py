"""The one place that turns a run into a `Result`."""

from dataclasses import replace
from functools import partial

from thalweg.base.outcome import as_count
from thalweg.base.result import Problem, Result, Status
from thalweg.methods.protocol import Estimate
from thalweg.running import answers
from thalweg.running.campaign_result import with_campaign
from thalweg.running.ledger import Ledger
from thalweg.running.run import Run
from thalweg.running.stops import UNFINISHED
from thalweg.running.verdict import SHORT_OF_TARGET, verdict

HEADLINES = {
    Status.CONVERGED: "Converged to a {goal.extremum}.",
    Status.TARGET_REACHED: "The target was reached.",
    Status.EXHAUSTED: "Every allowed point has been tried.",
    Status.RUNNING: "The run has not ended.",
    Status.BUDGET_SPENT: "The budget is spent; x is the best point found with it.",
    Status.COST_SPENT: "max_cost pays for no further trial; x is the best point found with it.",
    Status.TIME_SPENT: "The time is spent; x is the best point found in it.",
    Status.STOPPED: "The callback stopped the run.",
    Status.INTERRUPTED: "Interrupted; the results so far are kept.",
    Status.INFEASIBLE: "No feasible point was found; x is the one that comes nearest.",
    Status.STALLED: "The search can make no more progress.",
    Status.FAILED: "No evaluation succeeded.",
}
LATE = (
    "Results that came after their trial had been issued again are not counted; the study's table"
    " late_results keeps them ({})."
)
MAX_QUOTED = 200  # characters of a failure's text in the message; the trial has it whole


def result_of(run: Run) -> Result:
    return summary(run, run.estimate())


def concluded(run: Run, unless_running: bool = False) -> Result:
    """The result, which the storage keeps for code that cannot restore this search."""
    estimate, ledger = run.refreshed().estimate(), run.ledger
    result, saved = summary(run, estimate), answers.current(run.storage.answer, ledger)
    if not (unless_running and (saved or result.status in UNFINISHED)):
        answer = partial(answers.write, ledger, estimate, result, run.checkpoints.settings)
        run.storage.conclude(answer, result.status)
    return result


def summary(run: Run, estimate: Estimate, reason: Status | None = None) -> Result:
    status, driver = verdict(reason or run.reason(), run.ledger, estimate), run.driver
    status = (status is Status.RUNNING and run.storage.ending()) or status
    late = run.storage.late // (1 + run.paired)
    notes = (*estimate.notes, *run.checkpoints.notes, *[LATE.format(late)] * bool(late))
    short = status is Status.CONVERGED and run.stops.target is not None
    estimate = replace(estimate, notes=(*[SHORT_OF_TARGET] * short, *notes))
    result = _plain(run.ledger, estimate, status, driver.selection.description)
    if driver.task.laboratory:
        result = replace(result, _campaign=run.related_tables)
    result = with_campaign(result, estimate, driver)
    return driver.analysis.completed(result, estimate, driver.selection.by_goals)


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= MAX_QUOTED else line[:MAX_QUOTED] + "…"


def _plain(ledger: Ledger, estimate: Estimate, status: Status, method: str) -> Result:
    space, goal = ledger.space, ledger.goal
    trials_per_evaluation, best_step = 1 + goal.paired, None
    if ledger.curves.trials:
        estimate, best_step = ledger.curves.explained(estimate)
    x_err, cov = None, None
    if estimate.cov is not None:
        x_err, cov = space.present_errors(estimate.point, estimate.cov)
    headline = HEADLINES[status] if space.domain.dim else "Every parameter is fixed."
    sentences = [headline.format(goal=goal)]
    sentences += estimate.notes
    if not estimate.feasible and status is not Status.INFEASIBLE:
        sentences.append("No feasible point has been found.")
    nfev = ledger.told // trials_per_evaluation
    if failures := (ledger.failures + ledger.ignored_failures) // trials_per_evaluation:
        last = _shortened(ledger.last_error or "")
        sentences.append(f"{failures} of {nfev} evaluations failed (last: {last}).")
    if ledger.ignored:
        sentences.append(f"{len(ledger.ignored)} earlier trials are set aside.")
    return Result(
        x=space.present(ledger.recommended_row(estimate)),
        fun=goal.to_values(float(estimate.value)),
        fun_err=float(estimate.value_err),
        x_err=x_err,
        cov=cov,
        noise=float(estimate.noise),
        best_step=None if best_step is None else as_count(best_step),
        nfev=nfev,
        cost=ledger.costs.spent if ledger.costs.tariff.counts else None,
        nit=estimate.steps,
        status=status,
        message=" ".join(sentences),
        method=method,
        details=estimate.details,
        history=ledger.history(),
        problem=Problem(space.declared, goal),
    )
