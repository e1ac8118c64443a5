"""The one place that turns a run into a `Result`."""

from thalweg.base.arrays import Array
from thalweg.base.result import Problem, Result, Status
from thalweg.methods.protocol import Estimate
from thalweg.running.ledger import Ledger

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
MAX_QUOTED = 200  # characters of a failure's text in the message; the trial has it whole


def recommended_row(ledger: Ledger, estimate: Estimate) -> Array:
    """The very numbers that were evaluated, where the recommendation is a trial."""
    row = None if estimate.trial is None else ledger.trials[estimate.trial].row
    return ledger.space.decode(estimate.point[None, :])[0] if row is None else row


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= MAX_QUOTED else line[:MAX_QUOTED] + "…"


def summarise(ledger: Ledger, estimate: Estimate, status: Status, method: str) -> Result:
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
        x=space.present(recommended_row(ledger, estimate)),
        fun=goal.to_values(float(estimate.value)),
        fun_err=float(estimate.value_err),
        x_err=x_err,
        cov=cov,
        noise=float(estimate.noise),
        best_step=best_step,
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
