"""Each solver as a careful user would call it: solve(f, x0, budget, noisy, seed) -> x.

Peers are told whether there is noise and are restarted when they stop early; thalweg is told
nothing. The point returned is scored, except that without noise a peer gets its best evaluation.
So does one that returns nothing. Only thalweg and Optuna take problems with named parameters.
"""

import numpy as np

from benchmarks.peers import optuna
from thalweg import minimize


def thalweg(f, x0, budget, noisy, seed, **options):
    where = {"bounds": (0, 1)} if f.problem.on_cube else {"space": f.problem.space}
    return minimize(f, x0, budget=budget, rng=seed, **where, **options).x


def _restarted(once, f, x0, budget, noisy, seed):
    rng = np.random.default_rng(seed)
    x = once(x0)
    while not noisy and f.count < budget:
        once(rng.uniform(0.1, 0.9, len(x0)))
    return x


def pybads(f, x0, budget, noisy, seed):
    """Its defaults assume noise of about 1, so a noisy objective is rescaled to that."""
    from pybads import BADS

    unit = (np.std([f(x0) for _ in range(5)], ddof=1) or 1.0) if noisy else 1.0
    options = {"max_fun_evals": budget, "uncertainty_handling": noisy, "display": "off"}
    box = [np.full(len(x0), edge) for edge in (0, 1, 0.1, 0.9)]

    def once(start):
        own = options | {"random_seed": seed + f.count}
        return BADS(lambda x: f(x) / unit, start, *box, options=own).optimize().x

    return _restarted(once, f, x0, budget, noisy, seed)


def cobyqa(f, x0, budget, noisy, seed):
    from scipy import optimize

    options = {"maxfev": budget, "initial_tr_radius": 0.2, "final_tr_radius": 1e-8}

    def once(start):
        box = [(0, 1)] * len(x0)
        return optimize.minimize(f, start, method="COBYQA", bounds=box, options=options).x

    return _restarted(once, f, x0, budget, noisy, seed)


def bobyqa(f, x0, budget, noisy, seed):
    import pybobyqa

    np.random.seed(seed)  # noqa: NPY002 - it has no generator of its own
    box = (np.zeros(len(x0)), np.ones(len(x0)))

    def once(start):
        return pybobyqa.solve(
            f, start, bounds=box, maxfun=budget, rhobeg=0.2, objfun_has_noise=noisy
        ).x

    return _restarted(once, f, x0, budget, noisy, seed)


def _cma_options(budget, seed):
    return {"bounds": [0, 1], "maxfevals": budget, "seed": seed, "verbose": -9, "verb_log": 0}


def cma(f, x0, budget, noisy, seed, population=1):
    import cma

    options = _cma_options(budget, seed) | {
        "CMA_diagonal": len(x0) > 30,
        "popsize_factor": population,
    }
    return cma.fmin2(f, x0, 0.2, options, restarts=0 if noisy else 9)[1].result.xfavorite


def cma_double(f, x0, budget, noisy, seed):
    """With twice the population, the usual advice under noise."""
    return cma(f, x0, budget, noisy, seed, population=2)


def lq_cma(f, x0, budget, noisy, seed):
    import cma

    _, es = cma.fmin_lq_surr2(f, x0, 0.2, _cma_options(budget, seed), restarts=0 if noisy else 9)
    return es.result.xfavorite


def ngopt(f, x0, budget, noisy, seed):
    import nevergrad as ng

    space = ng.p.Array(init=x0, lower=0, upper=1)
    space.random_state.seed(seed)
    space.function.deterministic = not noisy
    optimizer = ng.optimizers.NGOpt(space, budget=budget)
    for _ in range(budget):
        candidate = optimizer.ask()
        optimizer.tell(candidate, f(candidate.value))
    return optimizer.provide_recommendation().value


def optuna_tpe(f, x0, budget, noisy, seed):
    optuna.tune(optuna.sampler("optuna_tpe", seed), f, x0, budget)


def optuna_gp(f, x0, budget, noisy, seed):
    optuna.tune(optuna.sampler("optuna_gp", seed, deterministic_objective=not noisy), f, x0, budget)


def sampler(f, x0, budget, noisy, seed, **options):
    """thalweg as a sampler of Optuna's."""
    from thalweg.integrations.optuna import ThalwegSampler

    optuna.tune(ThalwegSampler(seed=seed, **options), f, x0, budget)


def sampler_told(f, x0, budget, noisy, seed):
    """The same, given `n_trials` and `periodic`, which `minimize` also knows."""
    space = {} if f.problem.on_cube else f.problem.space
    angles = [name for name, kind in space.items() if getattr(kind, "periodic", False)]
    sampler(f, x0, budget, noisy, seed, n_trials=budget, periodic=angles)


def botorch(f, x0, budget, noisy, seed):
    """LogEI on the default model, refitted after each evaluation, from 2d Sobol points."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from botorch.utils.sampling import draw_sobol_samples
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    box = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, len(x0))
    X = torch.cat(
        [torch.tensor(x0)[None], draw_sobol_samples(box, 2 * len(x0), 1, seed=seed)[:, 0]]
    )
    Y = torch.tensor([[-f(x.numpy())] for x in X], dtype=torch.float64)
    while len(X) < budget:
        model = SingleTaskGP(X, Y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        acquisition = LogExpectedImprovement(model, best_f=Y.max())
        x, _ = optimize_acqf(acquisition, box, q=1, num_restarts=10, raw_samples=512)
        X, Y = torch.cat([X, x]), torch.cat([Y, Y.new_tensor([[-f(x[0].numpy())]])])
    return X[Y.argmax()].numpy()


def calibrated_spsa(budget, seed):
    """Qiskit's optimiser, which spends 50 evaluations on its gains and one on its answer."""
    from qiskit_algorithms.optimizers import SPSA
    from qiskit_algorithms.utils import algorithm_globals

    algorithm_globals.random_seed = seed
    return SPSA(maxiter=(budget - 51) // 2)


def qiskit_spsa(f, x0, budget, noisy, seed):
    """The cube is stretched to the range of angles that it is tuned for."""
    turn = 2 * np.pi
    return calibrated_spsa(budget, seed).minimize(lambda a: f(a / turn), x0 * turn).x / turn


SOLVERS = {
    solver.__name__: solver
    for solver in (
        *(thalweg, sampler, sampler_told, pybads, cobyqa, bobyqa, cma, cma_double, lq_cma),
        *(ngopt, optuna_tpe, optuna_gp, botorch, qiskit_spsa),
    )
}
