"""What a run brings to a study, and whether the study can take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from thalweg.base.errors import IdentityError
from thalweg.space.space import Space
from thalweg.storage.connection import Connection
from thalweg.storage.database import Database
from thalweg.storage.layout import Columns, keys_of, layout_of
from thalweg.storage.named_values import names_of
from thalweg.storage.schema import INCIDENTAL, Head

MOST_NAMED = 5  # parameters in a message
# What the user calls an entry of the settings.
KEYWORDS = {
    **dict.fromkeys(("names", "options", "step", "log", "periodic", "whole"), "parameters"),
    **dict.fromkeys(("levels", "features", "when", "fidelity"), "parameters"),
    **dict.fromkeys(("low", "high"), "bounds"),
    **dict.fromkeys(("linear", "nonlinear", "forbidden", "at_most"), "constraints"),
    **dict.fromkeys(("start", "tensor"), "x0"),
    "method_settings": "method",
}


@dataclass(frozen=True)
class Request:
    """All after `goal` is asked for once. `seeds` are for a study that has proposed nothing."""

    database: Database
    settings: dict[str, Any]
    goal: dict[str, Any] | None = None
    identity: str | None = None
    previously: Mapping[Any, Any] = field(default_factory=dict)
    seeds: list[int] | None = None

    def granted(self) -> "Request":
        return Request(self.database, self.settings, self.goal)

    def columns(self, file: Connection, head: Head, space: Space) -> Columns:
        """Raises StudyError unless the study is about the same problem."""
        with self.database.understanding():
            saved = file.fact("layout")
            if difference := _mismatch(saved, layout_of(space), self.previously):
                raise self.database.error(difference)
            if difference := _other_outputs(file.fact("goal"), self.goal):
                raise self.database.error(difference)
        if self.goal is None and head.maximize != self.settings["maximize"]:
            goal = "maximize" if head.maximize else "minimize"
            raise self.database.error(f"was made to {goal}; the opposite needs another study")
        self.check_identity(head)
        return Columns(space, saved, self.previously)

    def check_identity(self, head: Head, running: bool = False) -> None:
        saved, given = head.identity, self.identity
        if saved is not None and given not in (None, saved) and (head.trials or running):
            error = IdentityError(
                f"{self.database.name!r} measured {saved!r}, not {given!r}. Use another study, or"
                " if they are the same, set Optimizer(study=...).identity"
            )
            error.saved, error.given = saved, str(given)
            raise error

    def enter(
        self,
        file: Connection,
        head: Head,
        columns: Columns,
        company: list[str],
        release: str | None,
        broken: int,
    ) -> None:
        """Change the head as asked, so far as that does not disturb the runs in `company`."""
        gains = columns.layout.get("gained") != columns.saved.get("gained")
        seeds = (not head.issued and self.seeds) or head.seeds
        if company:
            self.check_identity(head, running=True)
            differing = ["parameters"] if gains else self._differences(file, head, release)
            if differing:
                raise self.database.error(
                    f"is in use by a minimize ({company[0]}) that differs in its"
                    f" {', '.join(differing)}. Give the same to join it, or wait for it to end"
                )
        elif gains or broken or seeds != head.seeds:
            head.seeds, head.set_aside, head.epoch = seeds, broken or head.set_aside, head.epoch + 1
            file.drop("search")
        if gains and (answer := file.spare_fact("answer")):
            file.set("answer", answer | {"settings": None})
        head.identity = head.identity if self.identity is None else self.identity

    def _differences(self, file: Connection, head: Head, release: str | None) -> list[str]:
        """Every `minimize` on a study drives one search, which has to mean the same to them all."""
        if release is None:
            return []
        saved, free = file.fact("settings"), (*INCIDENTAL, "budget")
        names = [k for k, value in self.settings.items() if k not in free and value != saved.get(k)]
        names += ["release of thalweg"] * (release != head.release)
        return list(dict.fromkeys(KEYWORDS.get(name, name) for name in names))


def _mismatch(saved: dict[str, Any], own: dict[str, Any], gained: Mapping[Any, Any]) -> str | None:
    """How the parameters differ from the saved ones, beyond their order, bounds and options."""
    if saved["count"] == own["count"] and saved["names"] is own["names"] is None:
        return None
    old, new = keys_of(saved), keys_of(own)
    if set(old) - set(new):
        return f"has {_summary(saved)}, not {_summary(own)}; other parameters need another study"
    if lacking := sorted(set(new) - set(old) - gained.keys())[:MOST_NAMED]:
        example = ", ".join(f"{key!r}: ..." for key in lacking)
        return (
            f"has {_summary(saved)}, not {_summary(own)}. To add a parameter, say what it was in"
            f" the trials so far: previously={{{example}}} in Python, or for the command,"
            " previously = ... among the parameter's keys"
        )
    for name in (saved["options"].keys() ^ own["options"].keys()) & set(old):
        kind = "choice" if name in saved["options"] else "number"
        return f"has {name!r} as a {kind}; other parameters need another study"
    return None


def _other_outputs(saved: dict[str, Any] | None, own: dict[str, Any] | None) -> str | None:
    """How today's goal would misread the values that are saved."""

    def words(goal: dict[str, Any] | None) -> str:
        if goal is None:
            return "one value"
        labels = goal["labels"]
        named = ", ".join(map(repr, labels[:MOST_NAMED])) + ", …" * (len(labels) > MOST_NAMED)
        return f"the {len(labels)} values {named}" if labels else "unnamed values"

    if names_of(saved) and names_of(own):
        if set(names_of(saved)) & set(names_of(own)):
            return None
    elif (saved and saved["labels"], names_of(saved)) == (own and own["labels"], names_of(own)):
        return None
    return f"has {words(saved)} for each trial, not {words(own)}; those need another study"


def _summary(layout: dict[str, Any]) -> str:
    if layout["names"] is None:
        return f"{layout['count']} unnamed parameters"
    return "the parameters " + ", ".join(map(repr, layout["names"]))
