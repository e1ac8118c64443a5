"""The moves of a search for a root, by direct, Krylov and least-squares solves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator

from thalweg.base.result import Status
from thalweg.maths.step import newton_step
from thalweg.newton import linear
from thalweg.newton.calls import Calls
from thalweg.newton.iteration import (
    NOISE_LIMITED,
    NOT_FINITE,
    Breakdown,
    Move,
    Termination,
    iterate,
)
from thalweg.newton.linear import Linear
from thalweg.newton.vectors.objective import MAX_DENSE
from thalweg.newton.vectors.root_restarts import restarts
from thalweg.newton.vectors.step_norm import MAX_RESCALINGS, SMALLEST_SHARE, StepNorm
from thalweg.newton.verdict import NO_ROOT, RESIDUAL_SHARE, judge_root

# Products by differences are good to about this, so neither test nor solve can ask for more.
PRODUCT_ERROR = 1e-4
# The last Krylov solve is spared where the fall of the residual foretells this share of `tol`.
FORESIGHT = 0.1
# After this many Krylov solves in a row that fall short, more would only waste time.
MAX_UNSOLVED = 5


class Iterate(NamedTuple):
    """A point, its residual, and the next step as the last linearisation would have it."""

    x: np.ndarray
    residual: np.ndarray
    correction: np.ndarray | None = None


def norm(v: np.ndarray) -> float:
    """Without the underflow of v·v."""
    return float(blas.dnrm2(v))


def natural_move(
    F: Linear,
    solve: Linear,
    x: np.ndarray,
    step: np.ndarray,
    weights: Any,
    length: tuple[float, bool],
) -> Move[Iterate]:
    """A move judged by ‖F′(x)⁻¹F‖, Deuflhard's merit, which the equations' scales cannot affect.

    `length` is the move's size, and whether it is blurred.
    """

    def attempt(damping: float) -> tuple[Iterate, float]:
        trial = x + damping * step
        residual = F(trial)
        correction = -solve(residual)
        return Iterate(trial, residual, correction), norm(correction * weights)

    merit = norm(step * weights)
    return Move(attempt, merit, -merit, length[0], blurred=length[1], longest=1)


class RootSearch:
    """Offers the iteration one move at each point."""

    def __init__(
        self,
        calls: Calls,
        jacobian: Callable[[np.ndarray, np.ndarray], Any],
        preconditioner: Linear | None,
        tol: float,
    ) -> None:
        self.calls, self.jacobian, self.preconditioner = calls, jacobian, preconditioner
        self.tol, self.step_norm = tol, StepNorm(calls.x0, tol)
        self.forcing = linear.Forcing(PRODUCT_ERROR)
        self.solver, self.try_definite = "dense", True
        self.solve: Linear | None = None
        self.weights: Any = 1.0
        self.sizes = np.ones(calls.size)
        self.small_enough, self.unsolved = 0.0, 0

    def run(self, max_iter: int) -> Termination[Iterate]:
        start = Iterate(self.calls.x0, self.calls.residual(self.calls.x0))
        if not np.isfinite(start.residual).all():
            return Termination(start, Status.FAILED, "the function is not finite at the start", 0)
        end = self._search(start, max_iter)
        for _ in range(MAX_RESCALINGS):
            if not (end.success and self._lacks_scale(end.point, start)):
                break
            start = Iterate(*end.point[:2])
            end = self._from(start, max_iter, end.nit)
        return end

    def _lacks_scale(self, point: Iterate, start: Iterate) -> bool:
        """Whether unknowns that were taken to tend to zero may only be tiny, as in SI units."""
        x, residual, _ = point
        if not (tiny := np.abs(x) < SMALLEST_SHARE * np.abs(start.x)).any() or not residual.any():
            return False
        F, zeroed = self.calls.residual, np.where(tiny, 0.0, x)
        if not judge_root(F, x, residual, np.abs(x), start.residual):
            return False
        # Where they are lost in the rounding of other terms, a nudge of them changes nothing.
        if (F(x * (1 + SMALLEST_SHARE * tiny)) == residual).all() or not (left := F(zeroed)).any():
            return False
        return bool(judge_root(F, zeroed, left, np.abs(zeroed), start.residual))

    def _search(self, start: Iterate, max_iter: int) -> Termination[Iterate]:
        first = self._from(start, max_iter, 0)
        if first.success or first.status is Status.BUDGET_SPENT:
            return first
        nit, dense = first.nit, self.solver.startswith("dense")
        slopes = self._balanced_jacobian if dense else None
        for x in restarts(self._balanced, slopes, start.x, first.point.x, max_iter):
            if nit >= max_iter:
                break
            end = self._from(Iterate(x, self.calls.residual(x)), max_iter, nit, start)
            if end.success:
                return end
            nit = end.nit
        return first._replace(nit=nit)

    def _balanced(self, x: np.ndarray) -> np.ndarray:
        return self.calls.residual(x) / self.sizes

    def _balanced_jacobian(self, x: np.ndarray, balanced: np.ndarray) -> np.ndarray:
        return self.jacobian(x, balanced * self.sizes) / self.sizes[:, None]

    def _balance(self, start: Iterate) -> None:
        """Finds each equation's size, without which a sum of their squares hears only some."""
        slopes = np.nan_to_num(np.abs(self.jacobian(start.x, start.residual)), posinf=0.0)
        sizes = np.maximum(np.abs(start.residual), slopes @ np.abs(start.x))
        sizes = np.where(sizes > 0, sizes, slopes.max(axis=1))
        self.sizes = np.ldexp(1.0, np.frexp(sizes)[1])  # powers of two, which divide exactly

    def _from(
        self, point: Iterate, max_iter: int, nit: int, start: Iterate | None = None
    ) -> Termination[Iterate]:
        """Newton's method and then least squares, on the way from `start`."""
        start, self.solve, self.small_enough, self.unsolved = start or point, None, 0.0, 0
        self.step_norm = StepNorm(start.x, self.tol)
        end = self._judge(iterate(self.linearise, point, self.tol, max_iter, nit), start)
        if end.success or self.solver != "dense" or end.nit == max_iter:
            return end
        if point is start:
            self._balance(start)
        # Newton's path ends where the Jacobian is singular. Least squares can go round.
        self.step_norm, self.solver = StepNorm(start.x, self.tol), "dense, after least squares"
        return self._judge(iterate(self.least_squares, point, self.tol, max_iter, end.nit), start)

    def _judge(self, end: Termination[Iterate], start: Iterate) -> Termination[Iterate]:
        x, residual, _ = end.point
        left, fault = np.abs(residual).max(), ""
        began_there = np.abs(x - start.x).max() <= NOISE_LIMITED * np.abs(x).max()
        fell = left <= max(RESIDUAL_SHARE, self.tol) * np.abs(start.residual).max()
        if end.success and (fell or began_there):
            spans = self.step_norm.spans(x)
            scales = (np.abs(x) + SMALLEST_SHARE * spans) * max(self.tol / NOISE_LIMITED, 1.0)
            fault = judge_root(self.calls.residual, x, residual, scales, start.residual)
        elif end.success or (end.status is Status.STALLED and end.message != NOT_FINITE):
            fault = NO_ROOT.format(left)
        return end._replace(status=Status.STALLED, message=fault) if fault else end

    def linearise(self, point: Iterate) -> Move[Iterate]:
        x, residual, step = point
        if not residual.any():
            return _stay(point)
        # The last factorisation will do for a final, negligible step.
        if step is None or self.step_norm.measure(x, step, self.weights)[0] > self.tol:
            jacobian = self.jacobian(x, residual)
            if self.preconditioner is not None or isinstance(jacobian, LinearOperator):
                return self._krylov_move(point, jacobian.dot)
            step = self._direct_step(point, jacobian)
        assert self.solve is not None
        length = self.step_norm.measure(x, step, self.weights)
        return natural_move(self.calls.residual, self.solve, x, step, self.weights, length)

    def _direct_step(self, point: Iterate, jacobian: Any) -> np.ndarray:
        self.solver = "dense" if isinstance(jacobian, np.ndarray) else "sparse"
        slopes, rtol = abs(jacobian), self.forcing(point.residual)
        # Each equation has the same say, whatever its scale.
        changes = slopes @ self.step_norm.spans(point.x)
        self.weights = 1 / np.where(changes > 0, changes, np.inf) @ slopes
        if self.solver == "sparse" and len(point.x) > MAX_DENSE and self.solve is not None:
            assert point.correction is not None
            linear.require_finite(jacobian, "Jacobian")
            step = linear.with_old_factors(jacobian, self.solve, point.correction, rtol)
            if step is not None:
                return step
        self.solve = linear.factorise(jacobian)
        return -self.solve(point.residual)

    def _krylov_move(self, point: Iterate, product: Linear) -> Move[Iterate]:
        if norm(point.residual) <= self.small_enough:
            return _stay(point)
        step, solved, _ = self._krylov_solve(product, -point.residual)
        if not step.any():
            raise Breakdown("the Jacobian is singular")
        self.unsolved = 0 if solved else self.unsolved + 1
        if self.unsolved >= MAX_UNSOLVED:
            raise Breakdown(
                "the Krylov solves do not converge: pass jac, sparsity or preconditioner"
            )
        move = self._residual_move(point, lambda damping: damping * step, step, may_end=solved)
        if solved and move.size < 1:
            self.small_enough = FORESIGHT * move.merit * self.tol / move.size
        return move

    def _krylov_solve(self, product: Linear, b: np.ndarray) -> linear.KrylovSolution:
        """Conjugate gradients while the Jacobian seems symmetric and definite, else LGMRES."""
        rtol = self.forcing(b)
        if self.try_definite and (sign := _sign_if_symmetric(product, len(b))):
            self.solver, M = "conjugate gradients", self.preconditioner
            signed = product if sign > 0 else lambda v: -product(v)
            solution = linear.conjugate_gradients(signed, sign * b, rtol, M)
            if solution.solved:
                return solution
        self.solver, self.try_definite = "LGMRES", False
        return linear.minimal_residual(product, b, rtol, self.preconditioner)

    def least_squares(self, point: Iterate) -> Move[Iterate]:
        """A move along Levenberg and Marquardt's curve, which bends towards steepest descent."""
        residual = point.residual / self.sizes
        jacobian = self._balanced_jacobian(point.x, residual)
        linear.require_finite(jacobian, "Jacobian")
        self.weights = np.linalg.norm(jacobian, axis=0)
        self.weights[self.weights == 0] = self.weights.max() or 1.0
        scaled = jacobian / self.weights
        gradient, hessian = residual @ scaled, scaled.T @ scaled
        whole = newton_step(gradient, hessian).step

        def path(damping: float) -> np.ndarray:
            return newton_step(gradient, hessian, radius=damping * norm(whole)).step / self.weights

        # Least squares have other minima than roots, where the step explains none of the residual.
        explained = norm(scaled @ whole) >= norm(residual) / 2
        return self._residual_move(point, path, whole / self.weights, may_end=explained)

    def _residual_move(
        self, point: Iterate, path: Callable[[float], np.ndarray], step: np.ndarray, may_end: bool
    ) -> Move[Iterate]:
        def attempt(damping: float) -> tuple[Iterate, float]:
            trial = point.x + path(damping)
            residual = self.calls.residual(trial)
            return Iterate(trial, residual), norm(residual / self.sizes)

        merit = norm(point.residual / self.sizes)
        size, blurred = self.step_norm.measure(point.x, step, self.weights)
        return Move(attempt, merit, -merit, size, 0.0, blurred, longest=1, may_end=may_end)


def _stay(point: Iterate) -> Move[Iterate]:
    return Move(lambda _: (point, 0.0), 0.0, 0.0, 0.0)


def _sign_if_symmetric(product: Linear, size: int) -> float:
    """The sign of uᵀAu if vᵀAu = uᵀAv for random u and v, else 0."""
    u, v = np.random.default_rng(0).standard_normal((2, size))
    image = product(u)
    symmetric = abs(v @ image - u @ product(v)) <= PRODUCT_ERROR * norm(image)
    return float(np.sign(u @ image)) if symmetric else 0.0
