"""The first derivatives of NumPy's functions.

Each rule takes the result y and the arguments. Rules use only functions that have rules, so tracing
a rule gives the second derivative.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

Rule = Callable[..., Any]


def _unary(*rules: tuple[Any, Rule]) -> dict[Any, tuple[Rule, ...]]:
    return {function: (rule,) for function, rule in rules}


# The exponent of a power stays at 0, so that 0·x⁻¹ does not arise at x = 0.
_POWER = (lambda y, a, b: b * a ** (b - (b != 0)), lambda y, a, b: y * np.log(a))

PARTIALS: dict[Any, tuple[Rule, ...]] = {
    np.add: (lambda y, a, b: 1.0, lambda y, a, b: 1.0),
    np.subtract: (lambda y, a, b: 1.0, lambda y, a, b: -1.0),
    np.multiply: (lambda y, a, b: b, lambda y, a, b: a),
    np.divide: (lambda y, a, b: np.divide(1, b), lambda y, a, b: -y / b),
    np.power: _POWER,
    np.float_power: _POWER,
    np.hypot: (lambda y, a, b: a / y, lambda y, a, b: b / y),
    np.arctan2: (lambda y, a, b: b / (a * a + b * b), lambda y, a, b: -a / (a * a + b * b)),
    np.logaddexp: (lambda y, a, b: np.exp(a - y), lambda y, a, b: np.exp(b - y)),
    np.maximum: (lambda y, a, b: 1.0 * (a >= b), lambda y, a, b: 1.0 * (a < b)),
    np.minimum: (lambda y, a, b: 1.0 * (a <= b), lambda y, a, b: 1.0 * (a > b)),
    np.where: (lambda y, c, a, b: 0.0, lambda y, c, a, b: 1.0 * c, lambda y, c, a, b: 1.0 - c),
    special.xlogy: (lambda y, a, b: np.log(b), lambda y, a, b: a / b),
    special.rel_entr: (lambda y, a, b: np.log(a / b) + 1, lambda y, a, b: -a / b),
} | _unary(
    (np.negative, lambda y, x: -1.0),
    (np.positive, lambda y, x: 1.0),
    (np.absolute, lambda y, x: np.sign(x)),
    (np.fabs, lambda y, x: np.sign(x)),
    (np.sign, lambda y, x: 0.0),
    (np.square, lambda y, x: 2 * x),
    (np.reciprocal, lambda y, x: -y * y),
    (np.sqrt, lambda y, x: 0.5 / y),
    (np.cbrt, lambda y, x: 1 / (3 * y * y)),
    (np.exp, lambda y, x: y),
    (np.exp2, lambda y, x: y * math.log(2)),
    (np.expm1, lambda y, x: np.exp(x)),
    (np.log, lambda y, x: 1 / x),
    (np.log2, lambda y, x: 1 / (x * math.log(2))),
    (np.log10, lambda y, x: 1 / (x * math.log(10))),
    (np.log1p, lambda y, x: 1 / (1 + x)),
    (np.sin, lambda y, x: np.cos(x)),
    (np.cos, lambda y, x: -np.sin(x)),
    (np.tan, lambda y, x: 1 + y * y),
    (np.arcsin, lambda y, x: 1 / np.sqrt(1 - x * x)),
    (np.arccos, lambda y, x: -1 / np.sqrt(1 - x * x)),
    (np.arctan, lambda y, x: 1 / (1 + x * x)),
    (np.sinh, lambda y, x: np.cosh(x)),
    (np.cosh, lambda y, x: np.sinh(x)),
    (np.tanh, lambda y, x: 1 - y * y),
    (np.arcsinh, lambda y, x: 1 / np.sqrt(x * x + 1)),
    (np.arccosh, lambda y, x: 1 / np.sqrt(x * x - 1)),
    (np.arctanh, lambda y, x: 1 / (1 - x * x)),
    (special.expit, lambda y, x: y * (1 - y)),
    (special.logit, lambda y, x: 1 / (x * (1 - x))),
    (special.entr, lambda y, x: -1 - np.log(x)),
    (special.erf, lambda y, x: 2 / math.sqrt(math.pi) * np.exp(-x * x)),
    (special.erfc, lambda y, x: -2 / math.sqrt(math.pi) * np.exp(-x * x)),
    (special.ndtr, lambda y, x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),
)

STRAIGHT = frozenset({np.add, np.subtract, np.negative, np.positive, np.where})
COMPARISONS = frozenset(
    {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
)
