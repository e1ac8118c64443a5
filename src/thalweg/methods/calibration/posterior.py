"""What the data say of the parameters, from the runs that have been made.

To first order the precision is JᵀJ, for the Jacobian J of the whitened residuals. The fit itself is
uncertain too, as the emulator's mean and slopes are, and that is added to the covariance.
Intervals and draws follow the emulator's curved mean.
"""

import math
import warnings
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import eigh

from thalweg.base.calibration.losses import LEAST_VARIANCE
from thalweg.base.result import Result, Status
from thalweg.maths.ensemble import ensemble_draws
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.calibration.limits import Limits
from thalweg.methods.calibration.rounding import rounding_in
from thalweg.methods.calibration.scatter import uneven_scatter
from thalweg.newton.fits import Fit, Gaussian, Parameters, fit_at
from thalweg.newton.fits.assembly import NEAR_BOUND
from thalweg.newton.fits.intervals import Mode, ProfileLikelihood
from thalweg.newton.iteration import EPS
from thalweg.space.space import Space

# A slope is real if its square is so many times its expected error's, without and with noise.
CLEAR, CLEAR_IN_NOISE = 30.0, 1.5
ROUNDING = 1e-7  # of the largest slope: the least error of any
IDLE, IDLE_SHARE = 0.3, 1e-5  # what its whole range does to the outputs: in σ, or of the most
HIDDEN = 4.0  # σ over a range: the emulator's doubt could hide a slope that the data would fix
STRAIGHT = 1e-9  # search units: with smaller errors, a profile would only follow rounding
SLIGHT = 1e-3  # the least that is assumed when an undetermined change is put into words
IN_RANGE = 2.0  # standard deviations that the bounds span, where nothing else limits a parameter
OUTLYING, MOST_OUTLIERS = 4.0, 0.3  # standard deviations; and the share that a robust fit bears
REFIT = 1e-5, 60  # tolerance and iterations
RIVAL, RIVAL_DISTANCE = 4.0, 6.0  # a fit within this χ², so many errors away, is worth a word
DOUBTFUL = 1.5  # times the variance that the data leave, from which more runs are advised
WALKERS, MOST_SAMPLED = 128, 30  # with more parameters, so many would not mix in time
ASTRAY, MOST_ASTRAY = 1.0, 0.15  # nats by which the Gaussian errs at a draw, and the share that may
NEAR_LIMIT = f"within {NEAR_BOUND:g} standard errors of a constraint, which the Gaussian ignores"
UNEVEN = "the errors allow for observations that scatter unevenly; a sigma for each fits better"
FOUND = "from the emulator of the runs"


class ParameterPosterior:
    """About the point of an `Assessment`. Arrays are in search coordinates."""

    def __init__(self, assessment: Assessment, space: Space, value: float, err: float) -> None:
        self.assessment, self.space, self.value = assessment, space, value
        self.goal, self.domain, self.point = assessment.goal, assessment.domain, assessment.point
        self.misfit, self.moving = assessment.misfit, assessment.moving
        goal, slopes = self.goal, self._slopes()
        residuals, emulator = assessment.residuals, self.misfit.emulator
        loss, factors = self.goal.weighed(residuals)
        data = self.goal.parted(residuals)[0]
        # An output that always equals its observation, as a column of times does, tells nothing.
        self.telling = self.goal.parted(emulator.outputs)[0].any(0) | (len(emulator.outputs) < 2)
        self.count = int(self.telling.sum())
        self.variance, self.unit = self.goal.variance(residuals), 1.0
        if self.goal.sigma is None:
            assumed = self.goal.freedom(len(data))
            fitted = int(self.domain.active(self.point).sum())
            share = max(len(data) - self.goal.parameters, 1) / max(self.count - fitted, 1)
            # Noise may hide a small σ, and so may rounding: of the outputs, or of any float.
            blur = goal.parted(EPS * abs(slopes) @ (1 + abs(self.point)))[0]
            rounded = len(data) * rounding_in(assessment.data, goal).error ** 2
            hidden = err, rounded, blur @ blur, LEAST_VARIANCE
            squares = share * max(value, *hidden)
            self.unit = squares / assumed
            self.variance = self.variance * squares / loss if loss else self.unit
        self.factors = factors / math.sqrt(self.unit)
        self.jacobian = self.factors[:, None] * slopes

    def _slopes(self) -> np.ndarray:
        """The prior's are known, even in directions that no run has tried."""
        slopes, prior = self.misfit.emulator.jacobian(self.point), self.goal.prior
        if prior is not None:
            known = prior.jacobian(len(self.space.free))[:, self.space.free]
            slopes[-len(known) :] = known * self.domain.transform.slope(self.point)
        return slopes

    @property
    def by_data(self) -> Gaussian:
        """What the data would say if the emulator were right. Slopes within its doubt are none."""
        return self._seen[0]

    @cached_property
    def _seen(self) -> tuple[Gaussian, bool]:
        """`by_data`, and whether more runs might find a slope where it has none."""
        domain, noisy, basis = self.domain, self.assessment.noisy, self.assessment.allowed_moves
        if not basis.size:
            return Gaussian(*np.empty((2, 0, domain.dim))), False
        data, prior = (part.T for part in self.goal.parted((self.jacobian @ basis).T))
        ranges = np.where(domain.period, domain.period, domain.upper - domain.lower)
        spans = np.where(np.isfinite(ranges), ranges, 1 + abs(self.point)) + 1e-300
        sizes, doubt = np.linalg.norm(data, axis=0), basis.T @ self._slopes_doubt() @ basis
        # What is left of the slope of a parameter that does nothing would taint all the others.
        blurs = np.sqrt(CLEAR * abs(doubt.diagonal()))
        faint = (blurs * (spans @ abs(basis)) < IDLE) | (blurs < IDLE_SHARE * sizes.max())
        live = ~(faint & (sizes <= np.maximum(blurs, ROUNDING * sizes.max())))
        data, sizes = data * live, np.where(live, sizes, sizes.max())
        sizes = np.maximum(sizes, ROUNDING * sizes.max()) + 1e-150
        # The scaling magnifies rounding, along parameters that the runs have hardly varied.
        variances, axes = np.linalg.eigh(doubt * np.outer(live / sizes, live / sizes))
        doubt = (axes * abs(variances)) @ axes.T
        doubt += ROUNDING**2 * (1 + doubt.trace()) * np.eye(len(sizes))
        ratios, axes = eigh((data / sizes).T @ (data / sizes), doubt)
        clear = ratios > (CLEAR_IN_NOISE if noisy else CLEAR)
        if noisy and not clear.all() and np.isfinite(ranges).all():
            # Noise may only hide the slope. The bounds then keep the other errors finite.
            clear, prior = ratios > 1, np.vstack([prior, IN_RANGE * basis / ranges[:, None]])
        # Noise adds its own square to that of a slope.
        rows = (axes.T @ doubt)[clear] * np.sqrt(ratios[clear] - noisy)[:, None] * sizes
        rows = np.vstack([rows, prior, np.zeros(len(sizes))])
        strengths = np.linalg.svd(rows / (abs(rows).max(0) + 1e-300), compute_uv=False)
        blur = max(np.sqrt(np.linalg.eigvalsh(doubt)[-1]), SLIGHT)
        blur = min(blur, strengths[strengths > 1e-12].min(initial=1) / 2)
        root, loose = Gaussian.from_jacobian(rows, error=blur)
        # By how much the outputs might change along what is loose, across a range.
        ways = loose / abs(loose @ basis.T / spans).max(1, keepdims=True)
        hidden = np.vecdot(ways @ (live * basis).T @ self._slopes_doubt(), ways @ (live * basis).T)
        unseen = len(self.assessment.data.samples) <= len(sizes) or (hidden > HIDDEN**2).any()
        return Gaussian(root @ basis.T, loose @ basis.T), bool(unseen and len(loose))

    def _slopes_doubt(self) -> np.ndarray:
        """What the errors of the emulator's slopes are expected to add to JᵀJ, (d, d)."""
        (whole, noise), emulator = self.assessment.doubts, self.misfit.emulator
        cov, root = (noise, emulator.noise) if self.assessment.noisy else (whole, emulator.doubt)
        return np.asarray(cov[1:, 1:] * np.sum(self.goal.parted(root * self.factors)[0] ** 2))

    @cached_property
    def gaussian(self) -> Gaussian:
        """With the doubt about where the best fit lies."""
        assessment, (root, loose) = self.assessment, self.by_data
        residuals, slopes = self.factors * assessment.residuals, assessment.doubts.whole[1:, 1:]
        # In coordinates in which the data alone give the identity:
        by_mean = (assessment.errors * self.factors) @ (self.jacobian @ root.T)
        lever = np.sum(((self.misfit.emulator.doubt * self.factors) @ residuals) ** 2)
        ahead = np.linalg.lstsq(root.T, self.domain.offsets(self.optimum, self.point))[0]
        cov = np.eye(len(root)) + by_mean.T @ by_mean + np.outer(ahead, ahead)
        cov += 0 if self._uneven is None else self._uneven
        sizes, axes = np.linalg.eigh(cov + assessment.noisy * lever * root @ slopes @ root.T)
        least = 1.0 if self._uneven is None else EPS
        return Gaussian((axes * np.sqrt(np.maximum(sizes, least))).T @ root, loose)

    @cached_property
    def _uneven(self) -> np.ndarray | None:
        if self.goal.sigma is not None:
            return None
        root, residuals = self.by_data.root, self.factors * self.assessment.residuals
        basis, residuals = (self.goal.parted(a)[0] for a in (root @ self.jacobian.T, residuals))
        return uneven_scatter(basis.T, residuals, root)

    @cached_property
    def optimum(self) -> np.ndarray:
        """Of the emulator, as far as its samples reach."""
        bounds = np.array([self.domain.lower, self.domain.upper])
        found = self._descended(self.point, self.moving, bounds, self._reach)
        return self.point if found is None else found

    @cached_property
    def limits(self) -> Limits:
        root, loose = self.by_data
        errors = np.linalg.norm(root, axis=0)
        errors = np.where(loose.any(0) | (errors == 0), 1.0, errors)
        return Limits(self.misfit, self.point, errors, self.unit)

    def _descended(
        self, u: np.ndarray, moving: np.ndarray, bounds: np.ndarray, reach: float
    ) -> np.ndarray | None:
        """The least misfit from u on. None if the constraints cannot be met."""
        found = self.misfit.descended(u, u, reach, bounds, moving, REFIT) if moving.any() else u
        if not self.limits.any or self.limits.nearly_hold(found):
            return found
        found = self.limits.refitted(u, moving, bounds) if moving.any() else u
        return found if self.limits.nearly_hold(found) else None

    @property
    def _reach(self) -> float:
        emulator = self.misfit.emulator
        return float(
            emulator.learned.lengths(self.domain, emulator.samples.points, self.point).max()
        )

    def fit(self, result: Result) -> Fit:
        """In the user's units, about its answer."""
        space, table = self.space, self.space.declared
        row = self._with_options(space.read(result.x))
        low, high = (
            np.where(table.periodic, s * np.inf, e) for s, e in ((-1, table.low), (1, table.high))
        )
        held = [*table.options, *np.flatnonzero(space.free)[~self.moving].tolist()]
        low[held] = high[held] = row[held]
        start: Any = (
            row if table.names is None else dict(zip(table.names, row.tolist(), strict=True))
        )
        self.parameters = Parameters(start, bounds=np.column_stack([low, high]))
        fields, gaussian = self._goodness(), Gaussian(*map(self._to_user, self.gaussian))
        lacking = self.goal.sigma is None and fields["dof"] < 1
        fit = fit_at(
            self.parameters,
            row,
            None if lacking else gaussian,
            fun=self.value,
            method="Gauss–Newton on an emulator",
            nfev=result.nfev,
            nit=result.nit,
            unfinished=result.status is not Status.CONVERGED,
            unseen=self._seen[1],
            status=Status.STALLED if lacking else Status.CONVERGED,
            message="there are too few observations to estimate sigma" if lacking else FOUND,
            remarks=[] if lacking else [*fields.pop("remarks"), *self._remarks()],
            intervals=None if lacking else self._interval,
            **{name: value for name, value in fields.items() if name != "remarks"},
        )
        self._dof = fit.dof if fit.sigma_estimated else math.inf
        return replace(fit, at_bound=((row == low) | (row == high)) & space.free & (low < high))

    def draws(self) -> np.ndarray | None:
        """Rows drawn on the emulator, where the Gaussian's would leave its valley or the bounds."""
        domain, rng, (root, loose) = self.domain, np.random.default_rng(0), self.by_data
        endless = loose[:, np.isinf(domain.upper - domain.lower)].any()
        held = domain.region is not None and domain.region.equality.any()
        if endless or held or not 0 < self.moving.sum() <= MOST_SAMPLED:
            return None
        normals = rng.standard_normal((WALKERS, len(root)))
        least, offsets = self._energy(self.optimum[None])[0], normals @ root
        excess = self._energy(self.optimum + offsets) - least - np.sum(normals**2, axis=1) / 2
        if not len(loose) and np.mean(abs(excess) > ASTRAY) < MOST_ASTRAY:
            return None
        if len(loose):
            offsets += rng.standard_normal((WALKERS, len(loose))) @ loose / abs(loose).max()
        for _ in range(40):  # until every walker starts in the valley
            astray = self._energy(self.optimum + offsets) > least + 2 * domain.dim + 3
            offsets[astray] *= rng.uniform(-0.7, 0.7, (astray.sum(), 1))
        warmth = float(np.median(self._inflation[self.moving]))
        draws = ensemble_draws(lambda U: self._energy(U) / warmth, self.optimum + offsets, rng)
        return self._with_options(self.space.decode(draws))

    def _with_options(self, rows: np.ndarray) -> np.ndarray:
        """An option that is a number, as a fidelity's level is, in place of its index."""
        rows = np.array(rows)
        for i, options in self.space.declared.options.items():
            if all(isinstance(option, Real) and math.isfinite(option) for option in options):
                rows[..., i] = np.array(options, float)[np.nan_to_num(rows[..., i]).astype(int)]
        return rows

    def _energy(self, U: np.ndarray) -> np.ndarray:
        """The negative log density, which is flat in search coordinates before the data."""
        domain, losses = self.domain, self.misfit.losses(U)
        inside = np.asarray(((domain.lower <= U) & (domain.upper >= U)).all(1))
        if self.limits.any:
            inside[inside] = self.limits.holding(U[inside])
        if self.goal.sigma is None:  # with σ integrated out
            losses = self.count * np.log(losses + 1e-300)
        return np.where(inside, losses / 2, 1e300)

    def _to_user(self, rows: np.ndarray) -> np.ndarray:
        full = np.zeros((len(rows), len(self.space.free)))
        full[:, self.space.free] = rows * self.domain.transform.slope(self.point)
        return full

    def _goodness(self) -> dict[str, Any]:
        """A robust fit is judged without its outliers."""
        goal, (data, offsets) = self.goal, self.goal.parted(self.assessment.residuals)
        dof = self.count + len(offsets) - len(self.by_data.root)
        fields = {"chi2": self.value, "sigma_estimated": goal.sigma is None, "remarks": []}
        if goal.robust == "linear":
            return fields | {"dof": dof}
        outlying = abs(data) > OUTLYING * math.sqrt(self.variance)
        if count := int(outlying.sum()):
            said = f"{count} of {self.count} observations lie over {OUTLYING:g} σ from the fit"
            fields |= {"poor": said} if count > MOST_OUTLIERS * self.count else {"remarks": [said]}
        chi2 = float(data[~outlying] @ data[~outlying] + offsets @ offsets)
        return fields | {"chi2": chi2, "dof": dof - count}

    def _remarks(self) -> list[str]:
        remarks, (root, loose), samples = [], self.by_data, self.assessment.data.samples
        inflation = self._inflation[~loose.any(0)].max(initial=1)
        resolved = np.linalg.norm(root) < STRAIGHT
        if self._uneven is not None and not resolved:
            remarks.append(UNEVEN)
        elif inflation > DOUBTFUL and not resolved:
            remarks.append(f"more runs could narrow the errors by up to {1 - inflation**-0.5:.0%}")
        if self.limits.any and self.limits.within(NEAR_BOUND * self.gaussian.root):
            remarks.append(NEAR_LIMIT)
        if not (self.assessment.noisy or resolved) and len(root):
            rivals = samples.points[samples.values < self.value + RIVAL * self.unit]
            offsets = self.domain.offsets(rivals, self.point)
            errors = np.where(loose.any(0) | ~self.moving, np.inf, np.linalg.norm(root, axis=0))
            if (abs(offsets) > RIVAL_DISTANCE * errors).any():
                remarks.append("a run far outside these errors fits about as well")
        return remarks

    @cached_property
    def _inflation(self) -> np.ndarray:
        """Of each parameter's variance, by the doubt about the best fit."""
        whole, by_data = (np.sum(each.root**2, axis=0) for each in (self.gaussian, self.by_data))
        return np.where(by_data > 0, whole / np.where(by_data > 0, by_data, 1), 1)

    def _interval(self, index: int, level: float) -> tuple[float, float]:
        space, parameters, root = self.space, self.parameters, self._to_user(self.by_data.root)
        x = space.decode(self.optimum[None])[0]
        if parameters.low[index] == parameters.high[index]:
            return parameters.low[index], parameters.high[index]
        score = special.stdtrit(self._dof, 0.5 + level / 2)
        score *= math.sqrt(self._inflation[axis := space.free[:index].sum()])
        if self.limits.errors[axis] < STRAIGHT:
            ends = x[index] + score * np.linalg.norm(root[:, index]) * np.array([-1, 1])
            low, high = ends.clip(parameters.low[index], parameters.high[index]).tolist()
            return low, high
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            low, high = ProfileLikelihood(self._refit, parameters, x, index, root).interval(score)
        return float(low), float(high)

    def _refit(self, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Mode:
        space, transform = self.space, self.domain.transform
        encoded = space.encode(np.array([start, low, high]))
        u, *bounds = np.where(self.moving, encoded, self.point)
        moving = self.moving & (bounds[0] < bounds[1])
        if (u := self._descended(u, moving, np.array(bounds), 10 * self._reach)) is None:
            return Mode(start, math.inf)
        row = start.copy()
        row[space.free] = np.where(moving, transform.to_user(u, rounded=False), start[space.free])
        return Mode(row, float(self.misfit.losses(u[None])[0]) / self.unit / 2)
