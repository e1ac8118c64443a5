"""Saves a run's search, and tells whether a saved one belongs to this code and these settings."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import thalweg
from thalweg.base.errors import StudyError
from thalweg.base.trial import Trial
from thalweg.running.driver import Driver
from thalweg.storage.plain import NotPlain
from thalweg.storage.protocol import Changes, Checkpoint


@cache
def release() -> str:
    """The version with a hash of the source, since a field can change its meaning in any edit."""
    source = hashlib.sha256()
    for path in sorted(Path(thalweg.__file__).parent.rglob("*.py")):
        source.update(path.read_bytes())
    return f"{thalweg.__version__}+{source.hexdigest()[:16]}"


@dataclass
class Checkpoints:
    """Of one run.

    Attributes
    ----------
    settings, problem
        Digests of its settings, with the budget and without.
    missing
        By keyword, what settings that were read from the `study` lack.
    planned
        The budget of another run's search, where this run has taken that on.
    notes
        For the result: why a search that should have been restored was not.
    """

    study: str = ""
    settings: str = ""
    problem: str = ""
    missing: dict[str, str] = field(default_factory=dict)
    planned: int = 0
    notes: tuple[str, ...] = ()

    def require_settings(self) -> None:
        if self.missing:
            lacking = " or ".join(self.missing.values())
            raise StudyError(
                f"{self.study!r} does not hold {lacking}: give the settings to get new trials"
            )

    def make(self, driver: Driver, budget: int, extra: dict[str, Any]) -> Checkpoint:
        saved = {"release": release(), "problem": self.problem, "budget": self.planned or budget}
        try:
            saved |= extra | {"driver": driver.snapshot()}
        except NotPlain as error:
            saved["unsaved"] = str(error)
        ledger, search = driver.ledger, driver.search
        keeps_model = search is None or search.keeps_model
        pending = list(ledger.pending)
        return Checkpoint(len(ledger.trials), pending, driver.task.paired, keeps_model, saved)

    @staticmethod
    def split(changes: Changes) -> tuple[list[Trial], list[Trial]]:
        """The finished trials of which the checkpoint has heard, and the rest."""
        if (checkpoint := changes.checkpoint) is None:
            return changes.finished, []
        pending, count = set(checkpoint.pending), checkpoint.trials
        heard = [t for t in changes.finished if t.id < count and t.id not in pending]
        return heard, [t for t in changes.finished if t.id >= count or t.id in pending]

    def restore(self, driver: Driver, changes: Changes, budget: int) -> dict[str, Any] | None:
        """What `make` saved, once the driver has its search; None if that has to be rebuilt."""
        self.planned = 0
        if changes.checkpoint is None:
            return self._lose(changes.lost)
        saved = changes.checkpoint.search
        if (saved["release"], saved["problem"]) != (release(), self.problem):
            return None
        # Runs that share a study keep to the plan of the one that will go on longest.
        if saved["budget"] < budget or (saved["budget"] > budget and not changes.company):
            return None
        if self.missing.keys() - {"space"}:  # a search never sees the options themselves
            return None
        if "unsaved" in saved:
            return self._lose(saved["unsaved"])
        try:
            driver.restore(saved["driver"])
        except NotPlain as error:
            return self._lose(str(error))
        self.planned = saved["budget"]
        return saved

    def _lose(self, why: str | None) -> Any:
        if why is not None:
            self.notes = (f"The search was rebuilt from the trials, not from its state: {why}.",)
