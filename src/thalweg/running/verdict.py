"""What a result may claim, whichever method made it: only what the history and an audit show."""

import math
from dataclasses import replace

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.result import Status
from thalweg.methods.protocol import Estimate
from thalweg.running.audit import SURE, Audit
from thalweg.running.ledger import Ledger
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.error_bars import replicates_error
from thalweg.surrogate.noise import UNREPEATED

LOUDER = 2.0  # times the noise that an audit has reckoned with, from which it says nothing
PRECISE = 0.5  # of the tolerance
SMALL_STEPS = "The first steps, guessed from x0, may be too small: give `scale`."
UNTESTED = "The method took x for the optimum, but that has not been confirmed."
SHORT_OF_TARGET = "The target was not reached."
UNPROVEN = "Equal repeats do not yet rule out noise; if there is none, give noise=0."
FROZEN = (
    "Values repeat exactly, yet jump by about {:.2g} between points that are almost the same, as"
    " with a frozen seed. x may be a lucky dent: let the seed vary."
)
SPIKES = "Rare extreme values move fun by about {:.2g}; they are taken to be as likely anywhere."
DRIFT = "Values drift by about {:.2g} in 100 trials; fun is the value as of the last."


def judged(
    claim: Estimate, history: RawTrials | None, audit: Audit | None, guessed: bool
) -> Estimate:
    """`history` is None where it can add nothing. `guessed` says that the first steps were."""
    found = claim if history is None else _by_history(claim, history)
    converged = stands(audit, found)
    if audit is not None and audit.upheld:
        lower = converged and not audit.noise and audit.value < found.value
        found = _audited(found, audit) if lower or audit.target is not None else found
    notes = list(found.notes)
    if claim.converged and not converged:
        notes.insert(0, UNTESTED)
    if found.drift:
        notes.insert(0, DRIFT.format(100 * abs(found.drift)))
    if not found.trend:
        trendless = "No trend was found" + " above the noise" * (found.noise > 0) + "."
        notes = [trendless, *[SMALL_STEPS] * guessed, *notes]
    return replace(found, converged=converged, notes=tuple(dict.fromkeys(notes)))


def verdict(reason: Status | None, ledger: Ledger, estimate: Estimate) -> Status:
    """From the reason for which the run ended, if it has, and an estimate that is `judged`."""
    natural = reason in (Status.BUDGET_SPENT, Status.COST_SPENT, Status.EXHAUSTED, Status.STALLED)
    if reason is None or (natural and ledger.pending):
        return Status.RUNNING
    if natural and not ledger.successes:
        return Status.FAILED
    if natural and not estimate.feasible:
        return Status.INFEASIBLE
    if natural and estimate.converged and reason is not Status.EXHAUSTED:
        return Status.CONVERGED
    return reason


def stands(audit: Audit | None, found: Estimate) -> bool:
    """Whether the audit found a minimum, and this answer is as good and no better."""
    if audit is None or audit.poll is None or not audit.upheld or not found.feasible:
        return False
    if found.noise > LOUDER * audit.noise or (not audit.noise and found.value_err > 0):
        return False  # it has since turned out to be noisier
    doubt = SURE * math.hypot(audit.value_err, found.value_err) if audit.noise else 0.0
    return found.trend and abs(found.value - audit.value) <= audit.poll.allowed + doubt


def premature(claim: Estimate, tolerance: float | None) -> bool:
    """Under noise, what is left to gain is known no better than the value itself."""
    if not claim.noise > 0 or tolerance is None:
        return False
    return not claim.converged or claim.value_err > PRECISE * tolerance


def meets(found: Estimate, target: float) -> bool:
    """Whether the answer seems to. Where noise is only feared, an audit will rule it out."""
    if not found.feasible or math.isnan(found.value_err):
        return False
    return found.value + SURE * found.value_err * (found.noise != 0) <= target


def _by_history(claim: Estimate, history: RawTrials) -> Estimate:
    """A value is exact only while every trial agrees that it is."""
    data, noise, samples = history.data, history.data.noise, history.data.samples
    claim = replace(claim, trend=claim.trend or data.varies, drift=data.drift.slope or claim.drift)
    if (spikes := history.spikes).missed_by(claim.noise):
        return replace(
            claim,
            value=claim.value + spikes.excess,
            value_err=math.hypot(claim.value_err, spikes.err),
            noise=math.hypot(claim.noise, spikes.noise),
            notes=(SPIKES.format(abs(spikes.excess)), *claim.notes),
        )
    if claim.value_err > 0 or (noise.stated and not noise.size):
        return claim
    if noise.size:
        here = samples.at(to_numpy(claim.point))
        value = float(samples.values[here][0]) if here.any() else claim.value
        freedom = math.inf if noise.stated else noise.repeats
        err = replicates_error(noise.size, max(samples.counts[here].sum(), 1), freedom)
        return replace(claim, value=value, value_err=err, noise=noise.size, cov=None)
    if not noise.known:
        return replace(claim, value_err=math.nan, notes=(*claim.notes, UNREPEATED))
    if history.matters(size := history.jump):
        notes = (FROZEN.format(size), "No x_err: the values are not smooth.")
        return replace(claim, value_err=size, noise=size, cov=None, notes=notes)
    if hidden := noise.hidden(samples.values):
        return replace(claim, value_err=hidden, notes=(*claim.notes, UNPROVEN))
    return claim


def _audited(found: Estimate, audit: Audit) -> Estimate:
    """The answer moved to the point that the audit has measured."""
    offset = audit.point - to_numpy(found.point)
    if offset.any():
        cov = None if found.cov is None else found.cov + np.outer(offset, offset)
        found = replace(found, point=audit.point, cov=cov, trial=None, feasible=True)
    return replace(found, value=audit.value, value_err=audit.value_err, noise=audit.noise)
