"""A `method` for `scipy.optimize.minimize`, which is also an optimiser for Qiskit's algorithms."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, OptimizeResult

from thalweg.base.result import Result, Status
from thalweg.base.signatures import signature
from thalweg.methods.choose import FEW_PARAMETERS, SCANT
from thalweg.running.minimize import minimize
from thalweg.space.declaration import declare, numbers
from thalweg.space.parameters import Integer, Real

# A success is 0. SciPy's methods agree on that, and on 99 for a callback's StopIteration.
STATUS_CODES = {
    Status.RUNNING: -1,
    Status.BUDGET_SPENT: 1,
    Status.COST_SPENT: 1,
    Status.TIME_SPENT: 2,
    Status.STALLED: 3,
    Status.INFEASIBLE: 4,
    Status.FAILED: 5,
    Status.INTERRUPTED: 6,
    Status.STOPPED: 99,
}
BUDGET_NAMES = ("budget", "maxfev", "maxfun", "maxiter")


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    *,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    tol: float | None = None,
    period: Any = None,
    disp: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Run `thalweg.minimize`, as ``scipy.optimize.minimize(f, x0, method=scipy_method)``.

    Parameters
    ----------
    fun, x0, args, bounds, constraints
        As for SciPy, constraints as dicts included. A start outside the bounds is moved onto them.
    jac, hess, hessp
        Not used, with a warning, as in SciPy's own methods without derivatives.
    callback
        ``callback(x)`` or ``callback(intermediate_result)``, after each evaluation, with the answer
        so far. Raising StopIteration ends the run.
    tol
        Stop once less than this is left to gain nearby, in the units of the objective.
    period
        Makes parameters periodic, unless their bounds are narrower: one number, or one for each
        with None for those that are not. Qiskit passes `bounds` itself, so this is how to say that
        its parameters are angles. Without it, `(None, None)` for each of over 20 parameters, as
        Qiskit passes, has the search begin by testing whether they act as angles in radians.
    disp
        Print the result.
    **options
        `maxfev`, the most evaluations; `maxfun` and `maxiter` mean the same, and the least counts.
        Any keyword of `thalweg.minimize` too, such as `rng`, `noise`, `scale` or `workers`.

    Returns
    -------
    OptimizeResult
        With the fields of `Result`. `status` is a number, and 0 for a success.
    """
    if any(derivative is not None for derivative in (jac, hess, hessp)):
        advice = "scipy_method does not use derivatives; thalweg.newton.minimize does"
        warnings.warn(advice, RuntimeWarning, stacklevel=3)
    caps = [cap for name in BUDGET_NAMES if (cap := options.pop(name, None)) is not None]
    options.setdefault("tolerance", tol)
    start, constraints = numbers(x0, "x0"), _constraint_objects(constraints)
    plain = not (constraints or options.get("pass_seed")) and options.get("scale") is None
    if period is None and plain and _may_be_circuit(bounds, min(caps, default=np.inf)):
        options.setdefault("method", "sinusoid")
    if isinstance(bounds, Sequence | np.ndarray):
        bounds = _for_each_parameter(bounds, len(start))
    table = declare(x0, bounds, None)
    if len(start) == len(table.low):  # else `minimize` says what is wrong
        inside = table.periodic | ~np.isfinite(start)
        start = np.where(inside, start, start.clip(table.low, table.high))
        if period is not None:
            bounds = _periodic(list(table.parameters().values()), start, period)
    result = minimize(
        fun,
        start,
        args=args,
        bounds=bounds,
        constraints=constraints,
        budget=min(caps, default=None),
        callback=None if callback is None else _scipy_callback(callback),
        **options,
    )
    if disp:
        print(result)
    return _converted(result)


def _may_be_circuit(bounds: Any, budget: Any) -> bool:
    """Qiskit spells out that no angle has bounds, where SciPy's users leave them out.

    What `auto` gives to GP-Newton stays there: the far probes of a wrong guess would mislead it.
    """
    many = isinstance(bounds, list) and FEW_PARAMETERS < len(bounds) < budget / SCANT
    return many and all(type(pair) is tuple and all(e is None for e in pair) for pair in bounds)


def _for_each_parameter(bounds: Any, size: int) -> list[Any]:
    """SciPy takes one pair for all parameters, and an array of one number for a bound."""
    entries = [
        [edge.item() if isinstance(edge, np.ndarray) else edge for edge in entry]
        if isinstance(entry, list | tuple)
        else entry
        for entry in bounds
    ]
    return entries * size if len(entries) == 1 else entries


def _periodic(parameters: list[Any], start: np.ndarray, period: Any) -> list[Real | Integer]:
    """Each period is centred on the start, or as near to that as the bounds allow."""
    lengths = numbers(period, "period")
    if len(lengths) not in (1, len(start)) or (lengths <= 0).any() or np.isinf(lengths).any():
        raise ValueError(f"period must be a positive number, or {len(start)} of them, not {period}")
    for i, length in enumerate(np.broadcast_to(lengths, start.shape).tolist()):
        old = parameters[i]
        low = -np.inf if old.low is None else old.low
        high = np.inf if old.high is None else old.high
        if isinstance(old, Real) and (high - low > length or np.isclose(high - low, length)):
            low = max(min(start[i] - length / 2, high - length), low)
            parameters[i] = replace(old, low=low, high=min(low + length, high), periodic=True)
    return parameters


def _constraint_objects(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    listed = constraints if isinstance(constraints, list | tuple | np.ndarray) else [constraints]
    return [_from_dict(c) if isinstance(c, Mapping) else c for c in listed]


def _from_dict(constraint: Mapping[str, Any]) -> NonlinearConstraint:
    kind, function = str(constraint.get("type")).lower(), constraint.get("fun")
    if kind not in ("eq", "ineq") or not callable(function):
        raise ValueError(f"a constraint needs a 'type', 'eq' or 'ineq', and a 'fun': {constraint}")
    args = constraint.get("args", ())
    return NonlinearConstraint(lambda x: function(x, *args), 0, 0 if kind == "eq" else np.inf)


def _scipy_callback(callback: Callable[..., Any]) -> Callable[[Result], None]:
    """SciPy tells the two forms apart by the parameter's name, and ignores what they return."""
    takes_result = set(signature(callback).parameters) == {"intermediate_result"}

    def call(result: Result) -> None:
        if takes_result:
            callback(intermediate_result=_converted(result))
        else:
            callback(result.x)

    return call


def _converted(result: Result) -> OptimizeResult:
    own = {f.name: getattr(result, f.name) for f in fields(result) if not f.name.startswith("_")}
    # SciPy cannot print an empty dict, or keys that are not text.
    for name in ("related", "plates"):
        own[name] = {str(key): value for key, value in own[name].items()} or None
    status = 0 if result.success else STATUS_CODES[result.status]
    return OptimizeResult(own | {"success": result.success, "status": status})
