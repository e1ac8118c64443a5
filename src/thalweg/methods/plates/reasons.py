"""Why a point is suggested, in an experimenter's words."""

import numpy as np

from thalweg.base.outcome import Details
from thalweg.methods.protocol import Plan
from thalweg.methods.spreading import among
from thalweg.space.domain import Domain

FIRST = "first plate: spreads over the options and ranges"
SPREAD = "spreads over the options and ranges, until results show a trend"
EARLIER = "settings like these did well in an earlier campaign"
FOR_NOISE = "a repeat, to learn how much results vary"
CHECK = "a check that the best so far is as good as it seems"
REPEAT = "a repeat of a promising experiment, to be surer of it"
BETTER = "expected to beat the best so far"
CLOSE = "expected to come close to the best so far, and could beat it"
TRADE_OFF = "expected to be a trade-off that no experiment so far beats"
FEASIBLE = "the best chance of meeting the limits"
UNCERTAIN = "uncertain: it could beat the best so far"
MAYBE_TRADE_OFF = "uncertain: it could be a better trade-off than those so far"
UNKNOWN = "uncertain: unlikely to be the best, but it fills a gap in what is known"
UNTRIED = "first try of {}"
DOUBTFUL = (UNCERTAIN, MAYBE_TRADE_OFF, UNKNOWN)
MOST_NAMED = 2  # options in one reason
NEAR, FAR = 0.5, 2.0  # standard deviations short of the best: close, and unlikely


def outlook(gain: np.ndarray, std: np.ndarray, spread: float) -> list[str]:
    """For points that are expected to gain so much on the best, of results with this `spread`."""
    kinds = (
        gain[:, None] <= -np.column_stack([0 * std, NEAR * std.clip(max=spread), FAR * std])
    ).sum(1)
    return [(BETTER, CLOSE, UNCERTAIN, UNKNOWN)[kind] for kind in kinds]


def as_plans(reasons: dict[int, str]) -> dict[int, Plan]:
    return {trial: Plan(details=Details(reason=reason)) for trial, reason in reasons.items()}


def unmodelled(results: int) -> str:
    return SPREAD if results else FIRST


def explained(domain: Domain, U: np.ndarray, taken: np.ndarray, prospects: list[str]) -> list[str]:
    """The reasons for the points that a model has chosen, after those `taken`."""
    before = np.vstack([taken, U])
    return [_reason(domain, u, before[: len(taken) + k], prospects[k]) for k, u in enumerate(U)]


def _reason(domain: Domain, point: np.ndarray, taken: np.ndarray, prospect: str) -> str:
    if among(point, taken):
        return REPEAT
    if not (domain.categorical.any() and domain.naming):
        return prospect
    known = ((taken == point) & domain.active(taken)).any(0)
    new = np.flatnonzero(domain.categorical & domain.active(point) & ~known)[:MOST_NAMED]
    if not len(new):
        return prospect
    untried = UNTRIED.format(" and ".join(domain.naming(j, point) for j in new.tolist()))
    return untried if prospect in DOUBTFUL else f"{prospect}; {untried}"
