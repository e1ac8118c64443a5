"""Goals as a TOML file or an option declares them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from thalweg import AtLeast, AtMost, Between, Match, Maximize, Minimize
from thalweg.base.multiobjective.kinds import Kind, Optimised
from thalweg.cli import checks
from thalweg.cli.expressions import Formula
from thalweg.cli.parameters import ParameterSpec

NUMBER = r"[\s(]*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(?: ?%)?[\s)]*"
FORMS: dict[Any, str] = {
    Minimize: r"min(?:imi[sz]e)?",
    Maximize: r"max(?:imi[sz]e)?",
    Match: rf"(?:match|target|==?){NUMBER}",
    AtMost: rf"(?:at[ _-]?most|under|below|<=?|≤){NUMBER}",
    AtLeast: rf"(?:at[ _-]?least|over|above|>=?|≥){NUMBER}",
    Between: rf"between{NUMBER}(?:and|,){NUMBER}",
}
NAMED = re.compile(
    rf"(.+?)\s*(?:[:=\s]\s*|(?=[<>≤≥=]))({'|'.join(FORMS.values())})", re.IGNORECASE | re.DOTALL
)
WORDS = '"maximize", "minimize", "match 7.4", "at most 3", "at least 95" or "between 6 and 8"'
OF_BALANCE = ("reference", "weight", "scale")


@dataclass(frozen=True)
class GoalSpec:
    """`error` names the column, or the printed number, that holds its standard error."""

    kind: Kind
    noise: float | None = None
    error: str | None = None
    pattern: str | None = None
    optional: bool = False


def kind_of(text: Any) -> Kind:
    words = " ".join(str(text).replace("−", "-").split())
    for kind, form in FORMS.items():
        if found := re.fullmatch(form, words, re.IGNORECASE):
            return kind(*map(float, found.groups()))
    raise ValueError(f"must be {WORDS}, not {text!r}")


def from_flag(flag: str, option: str) -> tuple[str, str]:
    """The name and the goal in "yield=max" or "cost <= 40"."""
    if not (found := NAMED.fullmatch(flag.strip())):
        raise ValueError(
            f"{option} {flag}: write a name and what is wanted of it, as in yield=max, pH=7.4 or"
            " 'cost <= 40'"
        )
    return found[1], found[2]


KEYS: dict[str, checks.Check] = {
    "goal": kind_of,
    "values": checks.by_name(checks.by_name(checks.number)),
    "optional": checks.switch,
    **dict.fromkeys(("noise", "reference", "scale"), checks.percentage),
    "weight": checks.number,
    **dict.fromkeys(("formula", "error", "pattern"), checks.text),
}


def as_table(entry: Any) -> dict[str, Any]:
    return entry if isinstance(entry, dict) else {"goal": entry}


def declare_goal(name: str, entry: Any, parameters: Mapping[str, ParameterSpec]) -> GoalSpec:
    try:
        return _from_table(as_table(entry), parameters)
    except ValueError as error:
        raise ValueError(f"goal {name!r}: {str(error).removeprefix('goal ')}") from None


def _from_table(entry: dict[str, Any], parameters: Mapping[str, ParameterSpec]) -> GoalSpec:
    if "goal" not in entry:
        raise ValueError(f"it needs goal = {WORDS}")
    given = checks.checked(entry, KEYS, "key")
    kind, text, values = given.pop("goal"), given.pop("formula", None), given.pop("values", {})
    keywords = {key: given.pop(key) for key in OF_BALANCE if key in given}
    if keywords and not isinstance(kind, Optimised):
        raise ValueError(f"a limit is met or not, so it takes no {next(iter(keywords))}")
    if text is None and values:
        raise ValueError("values are for a formula")
    if text is not None:
        if given:
            raise ValueError(f"a formula is not measured, so it takes no {next(iter(given))}")
        try:
            keywords["formula"] = Formula(text, parameters, values)
        except ValueError as error:
            raise ValueError(f"formula {text!r}: {error}") from None
    return GoalSpec(replace(kind, **keywords), **given)
