"""The least sum of squares, and whether it has been shown to be one.

Forward differences serve most fits, and two calls confirm them. Where those do not, the search goes
on with fitted central differences. What is still in doubt then, such as a plateau, a saddle or a
flat direction, goes to the verdict that `newton.minimize` has.
"""

import math
from functools import cache

import numpy as np
from scipy.linalg import lapack

from thalweg.base.result import Status
from thalweg.base.sigma import Sigma
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.fits.intervals import REFIT_STEPS, Mode, Refit
from thalweg.newton.iteration import NOT_FINITE, Breakdown, Move, Point, Termination
from thalweg.newton.minimisation import CRAWLING
from thalweg.newton.regression.jacobians import FittedJacobians, Jacobians
from thalweg.newton.regression.linearisation import CLEAR
from thalweg.newton.regression.marquardt import FIRST_RADIUS, Marquardt
from thalweg.newton.regression.residuals import ResidualFunction, ResidualIterate
from thalweg.newton.vectors.checked_search import CheckedSearch
from thalweg.newton.vectors.objective import MAX_DENSE, SmoothObjective
from thalweg.newton.vectors.valleys import MAX_STEPS
from thalweg.newton.verdict import FAULTS, SINGULAR, Floor, Verdict

# The Jacobian is checked over this many standard errors, and far enough for noise to be this share
# of what is allowed.
PROBE, NOISE_SHARE = 1e-3, 0.03
# Forward differences must be right to the first share along the axes of the covariance, and fitted
# ones to the second.
EXACT, ROUGH = 3e-4, 0.03
# At a saddle the residuals' bend outweighs the Jacobian on some axis. This much of that is suspect.
SUSPECT = 0.5
# The mixture dilutes a fault on one axis. Beyond so many, their slight faults would add up to one.
DILUTION = 10
# Residuals within this many times their rounding are no misfit.
ROUNDED = 1e3
# Newton's own steps cost d² calls. They crawl along a kink, so a verdict follows each run of them.
# Where so many in all have not settled, the search is running away.
TOL, NEWTON_RUN, NEWTON_STEPS = 1e-8, 10, 40
# A search that is in doubt, or unfinished after so many steps, starts again with these first radii.
PATIENCE, OTHER_RADII = 250, (0.03, 100.0)
# A parameter without effect is tried at these multiples of its start.
ENLARGEMENTS = 10.0 ** np.arange(4, 61, 4)
FOUND = "found the least sum of squares"
UNEXAMINED = f"a minimum is in doubt here, and that is examined for up to {MAX_DENSE} parameters"


class SquaresSearch:
    """After a success, `gaussian` is the spread for σ = 1, and `error` its relative error."""

    gaussian: Gaussian | None = None
    jacobians: Jacobians
    error, wrong_jac = 0.0, False
    influential: np.ndarray | bool = False

    def __init__(self, residuals: ResidualFunction, max_iter: int) -> None:
        self.residuals, self.max_iter, self.path = residuals, max_iter, list[Point]()

    def run(self, start: ResidualIterate) -> Termination[ResidualIterate]:
        if not start.value < math.inf:
            wrong = np.flatnonzero(self.residuals.sigma.present)[~np.isfinite(start.residual)]
            fault = f"residual {wrong[0]} is not finite" if len(wrong) else "the squares overflow"
            return Termination(start, Status.FAILED, f"{fault} at the start", 0)
        if not len(start.x):
            self.gaussian = Gaussian(np.empty((0, 0)), np.empty((0, 0)))
            return Termination(start, Status.CONVERGED, "every parameter is fixed", 0)
        end = self.descend(start, min(PATIENCE, self.max_iter))
        if self.gaussian is None:
            end = self._start_again(start, end)
        # With one parameter woken, the next may show that it sleeps.
        while self.gaussian is None and (woken := self._awaken(end)):
            end = woken
        if end.status is Status.BUDGET_SPENT and end.nit < self.max_iter:
            end = self.descend(end.point, self.max_iter, end.nit)
        if self.gaussian is None and end.status is not Status.BUDGET_SPENT:
            end = self._examine(end)
        return Termination(end.point, end.status, FOUND if end.success else end.message, end.nit)

    def descend(
        self, start: ResidualIterate, max_iter: int, nit: int = 0, boldness: float = FIRST_RADIUS
    ) -> Termination[ResidualIterate]:
        """Sets `gaussian` if the end is plainly a minimum."""
        residuals, self.gaussian = self.residuals, None
        self.jacobians = Jacobians(residuals)
        search = Marquardt(self.jacobians, self.path, boldness)
        end = search.run(start, max_iter, nit)
        if end.status is Status.BUDGET_SPENT or self._confirm(search, end, EXACT):
            return end
        self.influential = self.influential | (np.array(search.weights) > 0)
        fitted = FittedJacobians(self.jacobians, end.point)
        if residuals.jac:
            self.wrong_jac = fitted.denies(residuals.given_slopes(end.point.x))
        search = Marquardt(fitted, self.path)
        self._confirm(search, end := search.run(end.point, max_iter, end.nit), ROUGH)
        return end

    def _start_again(
        self, start: ResidualIterate, best: Termination[ResidualIterate]
    ) -> Termination[ResidualIterate]:
        """Which valley a search falls into is settled by its first steps, so others are tried."""
        kept, nit = (self.path, self.jacobians), best.nit
        for boldness in OTHER_RADII if nit < self.max_iter else ():
            self.path = [Point(start.x, start.value)]
            end = self.descend(start, min(nit + PATIENCE, self.max_iter), nit, boldness)
            gain, nit = best.point.value - end.point.value, end.nit
            if self.gaussian is not None and gain >= -TOL * best.point.value:
                return end
            if gain > TOL * best.point.value and not self.is_exact(best.point):
                best, kept = end, (self.path, self.jacobians)
        (self.path, self.jacobians), self.gaussian = kept, None
        return best._replace(nit=nit)

    def _awaken(self, end: Termination[ResidualIterate]) -> Termination[ResidualIterate] | None:
        """A parameter that has had no effect may only be far too small, as 1 is for 10²³ atoms."""
        if end.status is Status.BUDGET_SPENT or end.nit >= self.max_iter:
            return None
        residuals, point, kept = self.residuals, end.point, (self.path, self.jacobians)
        x, length = point.x.copy(), math.sqrt(2 * point.value)
        visible = max(ROUNDED * self.jacobians.noise, PROBE * length)
        for i in range(len(x)):
            for factor in (0.1, *ENLARGEMENTS):
                far = residuals.within(point.x + np.eye(1, len(x), i)[0] * factor * (x[i] or 1.0))
                if not (change := np.linalg.norm(far.residual - point.residual)) <= visible:
                    x[i] = far.x[i] if factor > 1 and change < math.inf else x[i]
                    break
        if (x != point.x).any():
            self.path = self.path.copy()
            woken = self.descend(residuals.within(x), self.max_iter, end.nit)
            if woken.point.value < (1 - TOL) * point.value and not self.is_exact(point):
                return woken
        (self.path, self.jacobians), self.gaussian = kept, None
        return None

    def is_exact(self, point: ResidualIterate) -> bool:
        return not len(point.x) or math.sqrt(2 * point.value) <= ROUNDED * self.jacobians.noise

    def _confirm(
        self, search: Marquardt, end: Termination[ResidualIterate], allowed: float
    ) -> bool:
        """Whether the residuals change as foretold along a mixture of the covariance's axes."""
        if not (end.success and search.model.regular):
            return False
        model, centre, residuals = search.model, search.centre, self.residuals
        if residuals.bounded and not (free := residuals.free_at(end.point.x)).all():
            gaussian = Gaussian.from_jacobian(model.R, free)
        else:
            gaussian = Gaussian(lapack.dtrtri(model.R)[0].T, model.R[:0])
        if d := len(gaussian.root):
            noise, deviation, axes = search.jacobians.noise, centre.deviation, min(d, DILUTION)
            least = max(noise / allowed, math.sqrt(noise * deviation * axes / NOISE_SHARE))
            step = _mixture(d).dot(gaussian.root) * max(PROBE * deviation, least / NOISE_SHARE)
            step = (centre.x + step) - centre.x
            if residuals.bounded and not residuals.has_room(centre.x, step):
                return False
            ahead, behind = residuals(centre.x + step), residuals(centre.x - step)
            ahead -= centre.residual
            behind -= centre.residual
            miss = step.dot(model.slopes)
            change = miss.dot(miss) / axes
            bend = (centre.residual.dot(ahead) + centre.residual.dot(behind)) / change
            ahead -= behind
            miss -= ahead / 2
            self.error = math.sqrt(miss.dot(miss) / change)
            if not (self.error < allowed and bend > -SUSPECT):
                return False
        self.gaussian = gaussian
        return True

    def _examine(self, end: Termination[ResidualIterate]) -> Termination[ResidualIterate]:
        residuals = self.residuals
        if len(end.point.x) > MAX_DENSE:
            return end._replace(status=Status.STALLED, message=UNEXAMINED)
        x, value, _ = end.point
        search = _Examination(self)
        (x, _), status, message, nit = search.run(Point(x, value), self.max_iter, end.nit)
        point, self.gaussian, self.error = residuals.within(x), None, 0.0
        if status is Status.CONVERGED:
            fitted = FittedJacobians(self.jacobians, point)
            if not np.isfinite(slopes := fitted.rows[:-1]).all():
                return Termination(point, Status.STALLED, NOT_FINITE, nit)
            free, error = residuals.free_at(x), CLEAR * fitted.error
            # A peak that has left the data is level in every direction, as an unused one would be.
            lost = self.influential & ~slopes.any(axis=1)
            if SINGULAR in message and lost.any() and free.all() and not self.is_exact(point):
                return Termination(point, Status.STALLED, FAULTS[Floor.TAIL], nit)
            self.gaussian = Gaussian.from_jacobian(slopes.T, free, error)
            self.error = fitted.error
        return Termination(point, Status.STALLED if message == CRAWLING else status, message, nit)


class _Examination(CheckedSearch):
    """Newton's method on the sum of squares, which hands any lower point back to `squares`."""

    def __init__(self, squares: SquaresSearch) -> None:
        residuals = squares.residuals
        objective = SmoothObjective(
            lambda x: residuals.within(x).value, residuals.x0, (), None, None, None
        )
        objective.set_bounds(residuals.low, residuals.high)
        super().__init__(objective, TOL)
        self.squares, self.dense = squares, True
        self.path, self.values = squares.path, [squares.path[0].value]

    def linearise(self, point: Point) -> Move[Point]:
        if len(self.values) > NEWTON_STEPS:
            raise Breakdown(CRAWLING)
        move = super().linearise(point)
        if len(self.values) % NEWTON_RUN:
            return move
        return Move(lambda _: (point, point.value), point.value, 0.0, 0.0)

    def descend_holding(self, start: Point, held: np.ndarray, level: float) -> Point:
        whole, x = self.squares.residuals, start.x
        limits = np.where(held, x, whole.low), np.where(held, x, whole.high)
        residuals = ResidualFunction(
            whole, None, Sigma(None, np.zeros(whole.sigma.size)), x, limits
        )
        residuals.precision, residuals.size = whole.precision, whole.size
        point = residuals.within(residuals.x0)
        if len(point.x):
            point = Marquardt(Jacobians(residuals), []).run(point, MAX_STEPS).point
        self.objective.nfev += residuals.nfev
        return Point(residuals.expand(point.x), point.value)

    def judge(self, end: Termination[Point]) -> Verdict:
        verdict, value = super().judge(end), end.point.value
        if verdict.onward and verdict.onward.value < value - self.rounding(value):
            start = self.squares.residuals.within(verdict.onward.x)
            x, value, _ = self.squares.descend(start, self.squares.max_iter, end.nit).point
            self.stencil = None
            return Verdict(Point(x, value))
        return verdict


@cache
def _mixture(d: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    mixture = rng.uniform(0.7, 1, d) * rng.choice([-1, 1], d)
    return mixture / np.linalg.norm(mixture)


def squares_refit(fitted: ResidualFunction, scale: float) -> Refit:
    """Fits again, for profiles. `scale` is a further factor of σ."""
    predict, jac, sigma, precision = fitted.predict, fitted.jac, fitted.sigma, fitted.precision

    def refit(start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Mode:
        residuals = ResidualFunction(predict, jac, sigma, start, (low, high))
        residuals.precision = precision
        search = SquaresSearch(residuals, REFIT_STEPS)
        with np.errstate(all="ignore"):
            point = residuals.within(residuals.x0)
            if len(point.x) and point.value < math.inf:
                point = search.descend(point, REFIT_STEPS).point
        gaussian = search.gaussian and residuals.widen(search.gaussian, scale)
        return Mode(
            residuals.expand(point.x), point.value / scale / scale if scale else 0.0, gaussian
        )

    return refit
