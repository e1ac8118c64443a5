"""Fills in {name} in arguments, variables and input files, and leaves other braces alone."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from thalweg.cli.text import nearest, spelled

SIDES = ("plus", "minus")
FORMAT = r"[<>^]?\+?\d*(?:\.\d+)?[deEfFgGs]"
WORD = re.compile(rf"(?<![${{])\{{(\w[\w.]*)(?::{FORMAT})?\}}")
TYPO = 0.8  # how like a placeholder a word in braces must be, to be taken for a slip


class Placeholders:
    """`{{name}}` gives `{name}`, and the shell's `${name}` is left as it is."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        name = "|".join(map(re.escape, self.names))
        self._pattern = re.compile(
            rf"\{{(?P<escaped>\{{(?:{name})\}})\}}"
            rf"|(?<!\$)\{{(?P<name>{name})(?::(?P<format>{FORMAT}))?\}}"
        )

    def used(self, text: str) -> list[str]:
        return [found["name"] for found in self._pattern.finditer(text) if found["name"]]

    def sole(self, text: str) -> str | None:
        """The name, if the text is one placeholder and nothing else."""
        return found["name"] if (found := self._pattern.fullmatch(text)) else None

    def check(self, text: str, where: str) -> None:
        for word in dict.fromkeys(WORD.findall(text)):
            if word not in self.names and (close := nearest(word, self.names, TYPO)):
                raise ValueError(f"{where} has {{{word}}}: did you mean {{{close}}}?")

    def fill(self, text: str, values: Mapping[str, Any]) -> str:
        def replacement(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found["escaped"]
            value = values[found["name"]]
            try:
                return format(value, found["format"]) if found["format"] else spelled(value)
            except ValueError:
                raise ValueError(f"{found[0]} cannot show {value!r}") from None

        return self._pattern.sub(replacement, text)

    def expand(self, text: str, values: Mapping[str, Any]) -> list[str]:
        """The text filled in: once, or for each parameter where it has {plus} or {minus}."""
        if "{" not in text:
            return [text]
        used = self.used(text)
        if not any(isinstance(values.get(name), dict) for name in used):
            return [self.fill(text, values)]
        copies = []
        for name in values["plus"]:
            own = {side: values[side][name] for side in SIDES}
            if "name" not in used:
                own = {side: f"{name}={spelled(value)}" for side, value in own.items()}
            copies.append(self.fill(text, {**values, **own, "name": name}))
        return copies
