"""Linear constraints written as text, such as "water + 2*ethanol <= 100"."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, NonlinearConstraint

from thalweg.cli.expressions import parse, position
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.text import is_number

ROUNDING = 1e-12  # of the size of the terms
FORM = "write sums of numbers times parameters, compared by <=, >= or ="


@dataclass(frozen=True)
class Constraint:
    """Σ weights·x ≤ bound, or = bound. An inactive parameter counts as 0."""

    weights: dict[str, float]
    bound: float
    equal: bool
    text: str

    def total(self, x: Mapping[str, Any]) -> float:
        return sum(weight * x.get(name, 0) for name, weight in self.weights.items())

    def holds(self, x: Mapping[str, Any]) -> bool:
        excess = self.total(x) - self.bound
        size = sum(abs(weight * x.get(name, 0)) for name, weight in self.weights.items())
        return (abs(excess) if self.equal else excess) <= ROUNDING * size

    def for_scipy(
        self, parameters: Mapping[str, ParameterSpec]
    ) -> LinearConstraint | NonlinearConstraint:
        low = self.bound if self.equal else -np.inf
        if any(parameters[name].options for name in self.weights):
            return NonlinearConstraint(self.total, low, self.bound)
        return LinearConstraint([[self.weights.get(n, 0.0) for n in parameters]], low, self.bound)


def read_constraints(text: Any, parameters: Mapping[str, ParameterSpec]) -> list[Constraint]:
    try:
        constraints = _parse(str(text), list(parameters))
        for name in (name for constraint in constraints for name in constraint.weights):
            if parameters[name].options:
                raise ValueError(f"{name!r} is a choice; give numeric ones as levels")
    except SyntaxError:
        raise ValueError(f"constraint {text!r}: {FORM}, and check the names") from None
    except ValueError as error:
        raise ValueError(f"constraint {text!r}: {error}") from None
    return constraints


def _parse(text: str, names: list[str]) -> list[Constraint]:
    tree = parse(text, names)
    if not isinstance(tree, ast.Compare):
        raise ValueError(FORM)
    sides, constraints = [_linear(side, names) for side in (tree.left, *tree.comparators)], []
    for (left, right), relation in zip(pairwise(sides), tree.ops, strict=True):
        if not isinstance(relation, ast.LtE | ast.GtE | ast.Eq):
            raise ValueError(FORM)
        *row, constant = (right - left if isinstance(relation, ast.GtE) else left - right).tolist()
        if not any(row):
            raise ValueError("it involves no parameter")
        weights = {name: weight for name, weight in zip(names, row, strict=True) if weight}
        constraints.append(Constraint(weights, -constant, isinstance(relation, ast.Eq), text))
    return constraints


def _linear(node: ast.expr, names: list[str]) -> np.ndarray:
    """The weight of each parameter, and then the constant."""
    terms = np.zeros(len(names) + 1)
    match node:
        case ast.Constant(int() | float() as value) if is_number(value):
            terms[-1] = value
            return terms
        case ast.Name(name):
            terms[position(name, names)] = 1
            return terms
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _linear(operand, names) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, operator, right):
            a, b = _linear(left, names), _linear(right, names)
            if isinstance(operator, ast.Add | ast.Sub):
                return a + b if isinstance(operator, ast.Add) else a - b
            if isinstance(operator, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return a * b[-1] if a[:-1].any() else b * a[-1]
            if isinstance(operator, ast.Div) and not b[:-1].any() and b[-1]:
                return a / b[-1]
    raise ValueError(f"it is not linear: {FORM}")
