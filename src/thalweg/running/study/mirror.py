"""A run that follows its file, whoever writes to it.

The search's state is saved when trials are issued, with the number of results that it has seen.
A result is saved alone. So a run is brought up to date by taking the last state, and showing it
the later results in their order. A state that does not fit is dropped, and the trials remain.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg.base.errors import IdentityError
from thalweg.base.result import Status
from thalweg.base.trial import Trial
from thalweg.methods.protocol import Estimate
from thalweg.running.ledger import Ledger
from thalweg.running.run import Run
from thalweg.running.settings import Settings
from thalweg.running.study import answers, codec
from thalweg.running.study.columns import Columns, layout_of, mismatch
from thalweg.running.study.description import describe, digest, release
from thalweg.running.study.reading import enter_rows, recaller
from thalweg.running.study.store import Row, Store, Transaction


class News(NamedTuple):
    """What a file holds beyond what a run has seen."""

    head: dict[str, Any]
    layout: dict[str, Any]
    rows: list[Row]
    search: tuple[Any, bytes]
    answer: Any
    afresh: bool


class Mirror(Run):
    """`missing` is what settings that were read from the file lack; `saved` is their description.

    Attributes
    ----------
    head
        The file's small, ever-changing entry as last seen; None while memory may differ from it.
    left_running
        The ids of pending trials that a `minimize` issued.
    """

    def __init__(
        self, settings: Settings, store: Store, missing: dict[str, str], saved: Any
    ) -> None:
        super().__init__(settings)
        self.store, self.missing = store, missing
        self.description = saved or describe(self)
        self.digest, self.layout = digest(self.description), layout_of(self.space)
        self.head: dict[str, Any] | None = None
        self.left_running: set[int] = set()
        self.answer: Any = None

    def refreshed(self) -> Self:
        with self.store.reading() as file:
            news = self.fetch(file)
        self.absorb(news)  # outside the transaction, so that writers do not wait
        return self

    def fetch(self, file: Transaction) -> News | None:
        with self.store.understanding():
            head, seen, ledger = file.fact("head"), self.head, self.ledger
            if head == seen:
                return None
            afresh = seen is None or any(head[k] != seen[k] for k in ("seeds", "set_aside"))
            layout = file.fact("layout")
            if difference := mismatch(layout, self.layout):
                raise self.store.error(f"{difference}; other parameters need another study")
            if head["maximize"] != self.goal.maximize:
                goal = "maximize" if head["maximize"] else "minimize"
                raise self.store.error(f"was made to {goal}; the opposite needs another study")
            self.identity, given = head.get("identity"), self.settings.identity
            if seen is None and head["trials"] and given not in (None, self.identity or given):
                error = IdentityError(
                    f"{self.store.name!r} measured {self.identity!r}, not {given!r}. Use another"
                    " study, or if they are the same, set Optimizer(study=...).identity"
                )
                error.saved, error.given = head["identity"], str(given)
                raise error
            start, pending = (0, {}) if afresh else (len(ledger.trials), ledger.pending)
            rows = file.rows(start, pending, ledger.kept)
            search = file.fact_and_data("search")
            return News(head, layout, rows, search, file.fact("answer"), afresh)

    def absorb(self, news: News | None) -> None:
        if news is None:
            return
        head, seen, self.head = news.head, self.head, None
        with self.store.understanding():
            self.columns = Columns(self.space, news.layout)
            if news.afresh:
                recall = partial(recaller, self.store, self.columns)
                self.ledger = Ledger(self.space, self.goal, recall)
            finished = enter_rows(self.ledger, self.columns, news.rows, head["set_aside"])
            told = self.ledger.told + len(finished)
            if (len(self.ledger.trials), told) != (head["trials"], head["told"]):
                raise ValueError("trials are missing")
        running = (row for row in news.rows if row.told is None and row.source == "minimize")
        self.left_running, self.answer = {row.id for row in running}, news.answer
        if self.ledger.asked or self.settings.rng is None:
            self.seed, self.search_seed = head["seeds"]
        if news.afresh or seen is None or head["issued"] != seen["issued"]:
            self._resume(news, finished)
        else:
            for trial in finished:
                self.learn(self.ledger.settle(trial))
        self.head = head

    def _resume(self, news: News, finished: list[Trial]) -> None:
        ledger, paired = self.ledger, news.head["paired"]
        if self.ended is Status.TARGET_REACHED:
            self.ended = None
        try:
            saved, contents = news.search
            if (saved["release"], saved["settings"]) != (release(), self.digest):
                raise ValueError("it belongs to other code or other settings")
            if self.missing.keys() - {"space"}:  # a search never sees the options themselves
                raise ValueError("it needs settings that the file lacks")
            state, seen = codec.decode(saved["state"], contents), saved["told"] - ledger.told
            for trial in finished[:seen]:
                ledger.settle(trial)
            self.restart(paired)
            self.driver.restore(state)
            self.target_checked = state["target_checked"] if state["target"] == self.target else 0
            for trial in finished[seen:]:
                self.learn(ledger.settle(trial))
        except Exception:
            for trial in finished:
                if trial.id in ledger.pending:
                    ledger.settle(trial)
            self._rebuild(news)

    def _rebuild(self, news: News) -> None:
        ledger, seed = self.ledger, self.search_seed
        rng = np.random.default_rng([seed, ledger.asked] if ledger.asked else seed)
        self.driver.task = replace(self.driver.task, rng=rng)
        self.restart(news.head["paired"])
        if ledger.successes:
            if (answer := self._current_answer()) is not None:
                self.driver.inherited = self._read_answer(answer)
            if self.driver.inherited is None and not news.head["keeps_model"]:
                self.driver.inherited = answers.recent_centre(self)
            self.target_checked = 0
            self.check_target(hint=True)

    def _current_answer(self) -> dict[str, Any] | None:
        answer = self.answer
        return (
            answer if isinstance(answer, dict) and answer.get("told") == self.ledger.told else None
        )

    def _read_answer(self, answer: dict[str, Any]) -> Estimate | None:
        with suppress(ValueError, TypeError, LookupError):
            return answers.read_answer(
                self, self.columns, answer, answer["settings"] == self.digest
            )
        return None

    def standing_answer(self) -> dict[str, Any] | None:
        """The saved answer, if there is no search and nothing has changed since it was given."""
        answer = self._current_answer()
        if answer is None or self.driver.search is not None or self.driver.inherited is None:
            return None
        return answer if answer["settings"] == self.digest else None

    def estimate(self) -> Estimate:
        driver = self.driver
        if (answer := self.standing_answer()) is not None and driver.inherited is not None:
            driver.description = answer["method"]
            return driver.inherited
        estimate = super().estimate()
        if "constraints" in self.missing and self.ledger.successes:
            if estimate.trial is None or self.ledger.trials[estimate.trial].added:
                return answers.best_evaluated(self)
            return replace(estimate, cov=None)
        return estimate

    def snapshot(self) -> tuple[Any, bytes]:
        """The search's state for the file; none where it is not plain data."""
        own = {"target": self.target, "target_checked": self.target_checked}
        try:
            outline, contents = codec.encode(self.driver.snapshot() | own)
        except (TypeError, RecursionError):
            return None, b""
        header = {"release": release(), "settings": self.digest, "told": self.ledger.told}
        return header | {"state": outline}, contents
