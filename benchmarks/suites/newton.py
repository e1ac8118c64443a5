"""Newton's method and Laplace's approximation, beside SciPy and iminuit."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import optimize

import thalweg
from benchmarks.peers.scipy import slsqp, solve_bvp, trust_exact
from benchmarks.problems.data import LINEAR_MODELS, linear_model, mixtures
from benchmarks.problems.equations import bratu, bratu_square, layer
from benchmarks.tables import Rows
from benchmarks.timing import race, timed
from thalweg import newton

TOLERANCES = 10.0 ** -np.arange(2, 14)
SIMPLEX_GAP = 1e-8


def minimize(factors: Sequence[int] = (1, 10, 100), problems: str = "") -> Rows:
    """On problems of Moré, Garbow and Hillstrom, from --factors times the standard start.

    All get the same function, gradient and Hessian, compiled by JAX.
    """
    from benchmarks.problems.more_garbow_hillstrom import PROBLEMS, is_solved, objective

    solvers = {
        "thalweg": lambda *given: newton.minimize(*given).fun,
        "trust-exact, gtol=1e-8": partial(trust_exact, gtol=1e-8, maxiter=1000),
        "trust-exact, defaults": trust_exact,
    }

    def compare(problem, x0, f, jac, hess):
        calls = {name: partial(solve, f, x0, jac, hess) for name, solve in solvers.items()}
        values, times = race(calls, rounds=7, seconds=0.5)
        return [(is_solved(values[name], problem.minima), times[name]) for name in solvers]

    chosen = [(p, objective(p.residuals)) for n, p in PROBLEMS.items() if re.search(problems, n)]
    for problem, functions in chosen:
        for function in functions:
            function(problem.x0)  # compiles it
    for factor in factors if chosen else ():
        solved, times = np.transpose([compare(p, factor * p.x0, *fs) for p, fs in chosen])
        for i, name in enumerate(solvers):
            both = solved[0] * solved[i] > 0
            yield {
                f"{len(chosen)} problems, start ×{factor}": name,
                "solved": solved[i].sum(),
                "ms": 1e3 * times[i].sum(),
                "× where both solve": times[i, both].sum() / times[0, both].sum(),
            }


def root(size: int = 300) -> Rows:
    """Bratu's equation with λ = 6, on a square grid of this --size."""
    (F, jac, pattern), u0 = bratu_square(size), np.zeros(size * size)
    calls = {
        "root, sparse jac": lambda: newton.root(F, u0, jac).x,
        "root, sparsity only": lambda: newton.root(F, u0, sparsity=pattern).x,
        "root, F only": lambda: newton.root(F, u0).x,
        "newton_krylov, defaults": lambda: optimize.newton_krylov(F, u0),
        "newton_krylov, f_tol=1e-9": lambda: optimize.newton_krylov(F, u0, f_tol=1e-9),
    }
    roots, times = race(calls, rounds=2, seconds=10)
    for name, u in roots.items():
        yield {"solver": name, "s": times[name], "largest residual": np.abs(F(u)).max()}


def boundary_values(errors: Sequence[float] = (1e-12, 1e-9, 1e-6)) -> Rows:
    """Each gets the fastest of its settings that reaches the error, and solve_bvp exact Jacobians.

    Errors are the largest over 2,000 points, against closed forms.
    """

    def solve(problem, tol):
        def equation(u):
            return u.diff(2) - problem.second(u, u.diff())

        ends = lambda u: [u(0), u(1) - problem.end]  # noqa: E731
        return newton.solve_operator(equation, (0, 1), ends, tol=tol).u

    def fastest(solvers, problem, wanted):
        """Of each solver's loosest tolerance that is accurate enough, the quickest call."""
        families = ([partial(solver, problem, tol) for tol in TOLERANCES] for solver in solvers)
        loosest = (next((c for c in f if problem.error(c()) <= wanted), None) for f in families)
        _, times = race({call: call for call in loosest if call}, rounds=3, seconds=4)
        return min(times, key=times.get)

    yield {"first call": "with its grids", "ms": 1e3 * timed(lambda: solve(bratu(), None))[1]}
    entrants = {"thalweg": [solve], "solve_bvp": [partial(solve_bvp, nodes=n) for n in (5, 50)]}
    layers = {f"layer {width:.0e}": layer(width) for width in (1e-2, 1e-3, 1e-4)}
    for name, problem in ({"Bratu": bratu()} | layers).items():
        for wanted in errors:
            calls = {who: fastest(solvers, problem, wanted) for who, solvers in entrants.items()}
            found, times = race(calls, rounds=150, seconds=0.6)
            row = {"problem": name, "wanted": wanted}
            for who, u in found.items():
                row |= {f"{who} (ms)": 1e3 * times[who], f"{who} error": problem.error(u)}
            yield row | {"×": times["solve_bvp"] / times["thalweg"]}


def simplex(components: int = 100) -> Rows:
    """Mixture weights for 2,000 points. The gap is the largest column mean of L/(Lp), less one.

    SLSQP gets the gradient. It is timed twice: cut short at the first step with a gap under 1e-8,
    and left to stop by the loosest of its own tolerances that gets there.
    """
    with np.errstate(all="ignore"):
        for name, L in mixtures(np.random.default_rng(10), components).items():
            yield from _mixture_weights(name, L)


def _mixture_weights(title, L) -> Rows:
    def J(p):
        return -np.log(L @ p).mean()

    def jac(p):
        return -(1 / (L @ p)) @ L / len(L)

    def hess(p):
        scaled = L / (L @ p)[:, None]
        return scaled.T @ scaled / len(L)

    def gap(p):
        return -jac(p / p.sum()).min() - 1

    def cut_short():
        upcoming = iter(gaps)

        def stop(p):
            if next(upcoming) <= SIMPLEX_GAP:
                raise StopIteration

        return peer(callback=stop)

    start, gaps = np.full(L.shape[1], 1 / L.shape[1]), []
    peer = partial(slsqp, J, start, jac)
    peer(callback=lambda p: gaps.append(gap(p)))
    ftol = next((t for t in (1e-12, 1e-13, 1e-14, 1e-15) if gap(peer(t).x) <= SIMPLEX_GAP), 1e-16)
    calls = {
        "thalweg": partial(newton.minimize_simplex, J, start, jac, hess),
        "SLSQP, cut short": cut_short,
        "SLSQP, own stop": partial(peer, ftol),
    }
    found, times = race(calls, rounds=9, seconds=3)
    for name in calls:
        yield {title: name, "ms": 1e3 * times[name], "gap": gap(found[name].x)}


def laplace(seeds: Sequence[int] = range(100, 120)) -> Rows:
    """Calls, and the worst error of a standard error, against the exact Hessian at the exact mode.

    Neither gets a derivative.
    """
    from iminuit import Minuit

    def with_thalweg(f, x0):
        fit = thalweg.laplace(f, x0)
        return fit.nfev, fit.std

    def with_minuit(f, x0):
        fit = Minuit(f, x0)
        fit.errordef = Minuit.LIKELIHOOD
        fit.migrad().hesse()
        return fit.nfcn, np.array(fit.errors)

    solvers = {"thalweg": with_thalweg, "iminuit": with_minuit}

    @np.errstate(over="ignore", invalid="ignore")
    def measure(seed, settings):
        f, x0, exact = linear_model(np.random.default_rng(seed), **settings)
        fits, times = race({name: partial(fit, f, x0) for name, fit in solvers.items()}, rounds=1)
        return [(n, np.abs(std / exact - 1).max(), times[name]) for name, (n, std) in fits.items()]

    for title, settings in LINEAR_MODELS.items():
        calls, errors, times = np.transpose([measure(seed, settings) for seed in seeds])
        for i, name in enumerate(solvers):
            yield {
                title: name,
                "median calls": np.median(calls[i]),
                "most": calls[i].max(),
                "fewest in": f"{sum(calls[i] == calls.min(0))} of {len(seeds)}",
                "worst error": f"{errors[i].max():.3%}",
                "median ms": 1e3 * np.median(times[i]),
            }
