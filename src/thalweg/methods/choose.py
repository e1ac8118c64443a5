"""The methods by name, and the choice that `auto` makes."""

from thalweg.methods.bayesian import Bayesian
from thalweg.methods.conjugate import ConjugateSPSA
from thalweg.methods.gp_newton import GPNewton
from thalweg.methods.protocol import Method, Task
from thalweg.methods.spsa import FDSA, SPSA, SecondOrderSPSA
from thalweg.methods.variational import Variational

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        GPNewton(),
        Bayesian(),
        SPSA(),
        FDSA(),
        SecondOrderSPSA(),
        ConjugateSPSA(),
        Variational(),
    )
}


def named(method: str | Method) -> Method | None:
    """The settings that `method` stands for; None for "auto"."""
    if isinstance(method, Method):
        return method
    if method == "auto":
        return None
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    names = ", ".join(map(repr, ["auto", *METHODS]))
    raise ValueError(f"unknown method {method!r}: use one of {names}, or a settings object")


def choose(task: Task) -> tuple[Method, str]:
    """The method for a task, and why."""
    if task.paired:
        return SPSA(), "comparisons"
    if task.domain.dim > 20 and task.domain.region is None:
        if task.domain.categorical.any():
            return Variational(), "many parameters, some of them choices"
        return ConjugateSPSA(), "many parameters"
    return GPNewton(), "few parameters"
