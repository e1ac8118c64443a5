"""Arithmetic on the parameters, written as text. It is parsed and walked, and never run as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.text import is_number, listed, spelled, unknown

SYMBOLS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "×": "*", "·": "*", "^": "**"})
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
# No "log", which is to base 10 in a spreadsheet and to base e in a program.
OF_ONE = {"abs": abs, "sqrt": math.sqrt, "exp": math.exp, "ln": math.log, "log10": math.log10}
OF_SEVERAL = {"min": min, "max": max}
FUNCTIONS = [*OF_ONE, *OF_SEVERAL]
FORM = f"write numbers and parameters, with + - * / ^, brackets and {', '.join(FUNCTIONS)}"
Term = Callable[[Mapping[str, Any]], float]


def parse(text: str, names: list[str]) -> ast.expr:
    """Raises SyntaxError. `position` tells which parameter a name in the tree stands for."""

    def numbered(found: re.Match[str]) -> str:
        called = found[0] in FUNCTIONS and text[found.end() :].lstrip().startswith("(")
        return found[0] if called else f"_{names.index(found[0])}"

    # Names may hold spaces or be keywords, so Python's parser gets their numbers instead.
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    code = re.sub(rf"(?<![\w.])({longest_first})(?!\w)", numbered, text).translate(SYMBOLS)
    if "#" in code:  # Python would drop the rest
        raise SyntaxError
    code = " ".join(re.sub(r"(?<![<>=!])=(?!=)", "==", code).split())
    return ast.parse(code, mode="eval").body


def position(name: str, names: list[str]) -> int:
    if not re.fullmatch(r"_\d+", name) or int(name[1:]) >= len(names):
        raise unknown("parameter", name, names)
    return int(name[1:])


class Formula:
    """A function of the parameters, which is NaN where it is not defined.

    `values` has, for each choice that it uses, the number that each option stands for. An
    inactive parameter counts as 0.
    """

    def __init__(
        self, text: str, parameters: Mapping[str, ParameterSpec], values: Mapping[str, Any]
    ) -> None:
        self.text, self._parameters, self._values = text, parameters, values
        self._used: set[str] = set()
        try:
            self._term = self._walk(parse(text.strip().removeprefix("="), list(parameters)))
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"{FORM}, and check the names") from None
        if not self._used:
            raise ValueError("it involves no parameter")
        if unused := [name for name in values if name not in self._used]:
            raise ValueError(f"values has {unused[0]!r}, which the formula does not use")

    def __call__(self, x: Mapping[str, Any]) -> float:
        try:
            return self._term(x)
        except (ArithmeticError, ValueError, KeyError):  # the last for an option of the past
            return math.nan

    def __repr__(self) -> str:
        tables = {name: dict(sorted(table.items())) for name, table in sorted(self._values.items())}
        return " ".join(self.text.split()) + f" with {tables}" * bool(tables)

    def _walk(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as value) if is_number(value):
                return lambda x: float(value)
            case ast.Name(name):
                names = list(self._parameters)
                return self._parameter(names[position(name, names)])
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return self._call(OPERATORS[type(sign)], [operand])
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return self._call(OPERATORS[type(sign)], [left, right])
            case ast.Call(ast.Name(name), [argument], []) if name.lower() in OF_ONE:
                return self._call(OF_ONE[name.lower()], [argument])
            case ast.Call(ast.Name(name), [_, _, *_] as several, []) if name.lower() in OF_SEVERAL:
                return self._call(OF_SEVERAL[name.lower()], several)
        raise ValueError(FORM)

    def _call(self, function: Any, arguments: list[ast.expr]) -> Term:
        terms = list(map(self._walk, arguments))
        return lambda x: function(*[term(x) for term in terms])

    def _parameter(self, name: str) -> Term:
        self._used.add(name)
        parameter = self._parameters[name]
        options = parameter.options or parameter.levels
        if name not in self._values and all(map(is_number, options)):
            return lambda x: float(x.get(name, 0))
        if not options:
            raise ValueError(f"values has {name!r}, which is neither a choice nor uneven levels")
        table = self._values.get(name, {})
        if lacking := [spelled(o) for o in options if spelled(o) not in table]:
            raise ValueError(
                f"it needs a number for {listed(lacking)} of {name!r}, as in"
                f' values."{name}" = {{ "{lacking[0]}" = 1.5 }}'
            )
        by_option = table | {option: table[spelled(option)] for option in options}
        return lambda x: float(by_option[x[name]]) if name in x else 0.0
