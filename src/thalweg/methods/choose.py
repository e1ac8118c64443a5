"""The methods by name, and the choice that `auto` makes."""

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods import bayesian
from thalweg.methods.angles import periods
from thalweg.methods.bayesian import Bayesian
from thalweg.methods.calibration import GaussNewton
from thalweg.methods.conjugate import ConjugateSPSA
from thalweg.methods.gp_newton import MAX_PARAMETERS, GPNewton
from thalweg.methods.multiobjective import GOAL_METHODS
from thalweg.methods.protocol import Method, Task
from thalweg.methods.sinusoid import Sinusoid
from thalweg.methods.spsa import FDSA, SPSA, SecondOrderSPSA
from thalweg.methods.variational import Variational
from thalweg.space.domain import Domain
from thalweg.space.tree import most_active

# Where GP-Newton and the others drew level on BBOB functions, with noise and without:
FEW_PARAMETERS = 20  # at any budget
SOME_PARAMETERS, SCANT = 50, 4  # up to this many, with so few evaluations for each
SCANT_UNORDERED = 20  # the same against variational optimisation, which starts more slowly
MANY_ANGLES = 8  # with fewer, GP-Newton does as well on circuits and gives x_err
GUESSING_BUDGET = 100  # a wrong guess that parameters are radians costs about 15 evaluations
SCREEN_FACTORS, SCREEN_LEVELS = 10, 12
LABORATORY_BUDGET = 600  # the default for that many factors
LARGE_TENSOR = 1_000  # from here it pays to compute on the tensor's own device

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        GPNewton(),
        Bayesian(),
        SPSA(),
        FDSA(),
        SecondOrderSPSA(),
        ConjugateSPSA(),
        Sinusoid(),
        Variational(),
    )
}
NAMED = METHODS | GOAL_METHODS | {GaussNewton.name: GaussNewton()}  # with those for other goals


def named(method: str | Method) -> Method | None:
    """The settings that `method` stands for; None for "auto"."""
    if isinstance(method, Method):
        return method
    if method == "auto":
        return None
    if isinstance(method, str) and method in NAMED:
        return NAMED[method]
    names = ", ".join(map(repr, ["auto", *NAMED]))
    raise ValueError(f"unknown method {method!r}: use one of {names}, or a settings object")


def is_laboratory(task: Task, method: Method | None) -> bool:
    """Whether the task is a laboratory's campaign, as far as shows before any result."""
    domain = task.domain
    if task.related or domain.descriptors or domain.pool is not None:
        return True
    if isinstance(method, Bayesian):
        return method.laboratory or _screen(domain)
    return method is None and task.budget <= LABORATORY_BUDGET and _screen(domain)


def _screen(domain: Domain) -> bool:
    """A few factors, mostly choices among several options, and numbers only at a few levels."""
    if domain.conditions is not None or not 1 < domain.dim <= SCREEN_FACTORS:
        return False
    several = domain.categorical & (domain.counts > 2)
    return bool(several.mean() >= 0.5 and (domain.counts[~several] <= SCREEN_LEVELS).all())


def choose(task: Task, constrained: bool) -> tuple[Method, str]:
    """The method for a task, and why."""
    if isinstance(task.goal, Misfit):
        return GaussNewton(), "a simulator's outputs"
    domain = task.domain
    small = task.budget <= LABORATORY_BUDGET  # or a model of all the results would be slow
    if task.laboratory and small and not (task.paired or domain.conditions):
        return Bayesian(), "a campaign"
    # A local search keeps to the ingredients that it has.
    if domain.limits_ingredients and not task.paired:
        return Bayesian(), "a limit on ingredients"
    # Forecasts for stopped trials serve a model of the whole space far better than a descent.
    if task.steps and domain.conditions is None and domain.dim <= bayesian.MAX_PARAMETERS:
        return Bayesian(), "trials that can be stopped early"
    method, reason = _general(task, constrained)
    plain = not (task.paired or constrained or domain.conditions)
    if domain.dim < MANY_ANGLES or not (plain and periods(domain).all()):
        return method, reason
    if domain.period.all():
        return Sinusoid(otherwise=method), "many angles"
    scaled = (domain.anchored & (domain.period == 0)).any()  # the user has said how far to step
    if task.budget >= GUESSING_BUDGET and not scaled:
        return Sinusoid(otherwise=method), "bounds that span whole turns"
    return method, reason


def _general(task: Task, constrained: bool) -> tuple[Method, str]:
    domain, per_parameter = task.domain, task.budget / task.domain.dim
    if task.paired:
        return SPSA(), "comparisons"
    if most_active(domain) <= FEW_PARAMETERS:
        return GPNewton(), "few parameters"
    if domain.conditions is not None and most_active(domain) <= MAX_PARAMETERS:
        return GPNewton(), "conditions"
    if constrained:
        return GPNewton() if domain.dim <= MAX_PARAMETERS else Bayesian(), "constraints"
    unordered = domain.conditions or domain.categorical.any() or _two_valued(domain).mean() >= 0.5
    if domain.dim <= SOME_PARAMETERS and per_parameter <= (SCANT_UNORDERED if unordered else SCANT):
        return GPNewton(), "few evaluations per parameter"
    if unordered:
        return Variational(), "many parameters, with choices"
    if task.seeded:
        return SPSA(), "many parameters, with common random numbers"
    if task.template is not None and domain.dim > LARGE_TENSOR:
        return SPSA(), "a large tensor"
    return ConjugateSPSA(), "many parameters"


def _two_valued(domain: Domain) -> np.ndarray:
    t = domain.transform
    return domain.discrete & (t.high - t.low < 1.5 * t.step)
