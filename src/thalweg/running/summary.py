"""The one place that turns a run into a `Result`."""

from thalweg.base.result import Result, Status
from thalweg.methods.protocol import Estimate
from thalweg.running.ledger import Ledger

HEADLINES = {
    Status.CONVERGED: "Converged to a minimum.",
    Status.TARGET_REACHED: "The target was reached.",
    Status.EXHAUSTED: "Every allowed point has been tried.",
    Status.RUNNING: "The run has not ended.",
    Status.BUDGET_SPENT: "The budget is spent; x is the best point found with it.",
    Status.TIME_SPENT: "The time is spent; x is the best point found in it.",
    Status.STOPPED: "The callback stopped the run.",
    Status.INTERRUPTED: "Interrupted; the results so far are kept.",
    Status.INFEASIBLE: "No feasible point was found; x is the one that comes nearest.",
    Status.STALLED: "The search can make no more progress.",
    Status.FAILED: "No evaluation succeeded.",
}


def summarise(
    ledger: Ledger, estimate: Estimate, status: Status, method: str, trials_per_evaluation: int
) -> Result:
    space, known = ledger.space, None if estimate.trial is None else ledger.trials[estimate.trial]
    row = space.decode(estimate.point[None, :])[0] if known is None else known.row
    x_err, cov = None, None
    if estimate.cov is not None:
        x_err, cov = space.present_errors(estimate.point, estimate.cov)
    headline = HEADLINES[status] if space.domain.dim else "Every parameter is fixed."
    sentences = [headline.replace("minimum", "maximum") if ledger.sign < 0 else headline]
    sentences += estimate.notes
    if not estimate.feasible and status is not Status.INFEASIBLE:
        sentences.append("No feasible point has been found.")
    nfev = (ledger.successes + ledger.failures) // trials_per_evaluation
    if failures := ledger.failures // trials_per_evaluation:
        sentences.append(f"{failures} of {nfev} evaluations failed (last: {ledger.last_error}).")
    return Result(
        x=space.present(row),
        fun=ledger.sign * float(estimate.value),
        fun_err=float(estimate.value_err),
        x_err=x_err,
        cov=cov,
        noise=float(estimate.noise),
        nfev=nfev,
        nit=estimate.steps,
        status=status,
        message=" ".join(sentences),
        method=method,
        details=estimate.details,
        history=ledger.history(),
    )
