"""Opens a run on a study's file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from thalweg.base.result import Result
from thalweg.running.checkpoints import Checkpoints, release
from thalweg.running.description import describe, describe_goal, settings_from
from thalweg.running.related import Past
from thalweg.running.run import Run
from thalweg.running.settings import Settings
from thalweg.running.summary import result_of
from thalweg.storage.admission import Request
from thalweg.storage.database import Database
from thalweg.storage.schema import digest
from thalweg.storage.sqlite import SQLiteStorage


def load(path: str | os.PathLike[str]) -> Result:
    """The `Result` of a saved study, which may still be running. The file is not changed.

    ``load(path).history.to_frame()`` is its trials as a DataFrame. For its parameters, goal and
    `predict`, open it with ``Optimizer(study=path)``.
    """
    return result_of(open_study(path, Settings()))


def open_study(path: str | os.PathLike[str], settings: Settings) -> Run:
    """Open or create a study. Where `settings` declares no parameters, the file supplies them."""
    run, storage = _attached(Database(path), settings)
    given = settings.given().keys() - {"identity"}
    if given & {"x0", "bounds", "space", "previously", "rng"} and not run.checkpoints.missing:
        storage.register()
    elif settings.identity not in (None, storage.identity):
        storage.identify(settings.identity)
    return run.refreshed()


@contextmanager
def join_study(path: str | os.PathLike[str], settings: Settings) -> Iterator[Run]:
    """Open a study for a `minimize`, which holds a lease on its trials until it leaves."""
    run, storage = _attached(Database(path), settings)
    run.checkpoints.require_settings()
    ledger = run.ledger
    # If the objective was broken and has been mended, its failures say nothing about it.
    broken = not ledger.successes and ledger.failures and run.reason() is not None
    try:
        storage.register(release(), len(ledger.trials) if broken else 0)
        with storage.connected():
            yield run.refreshed()
    finally:
        storage.leases.give_up()


def with_related(settings: Settings, own: str | os.PathLike[str] | None) -> Settings:
    """With the earlier campaigns by name, and their studies read. `own` is this run's study."""
    if (given := settings.related) is None:
        return settings
    if not isinstance(given, Mapping):
        listed, given = given if isinstance(given, list | tuple) else [given], {}
        for number, each in enumerate(listed, 1):
            name = Path(each).name if isinstance(each, str | os.PathLike) else f"campaign {number}"
            given[name if name not in given else f"{name} ({number})"] = each
    return replace(settings, related={str(name): _past(each, own) for name, each in given.items()})


def _past(campaign: Any, own: str | os.PathLike[str] | None) -> Any:
    if isinstance(campaign, str | os.PathLike):
        if own is not None and Database(campaign).path == Database(own).path:
            raise ValueError(f"related has {os.fspath(own)!r}, which is this run's own study")
        ledger = open_study(campaign, Settings()).ledger
        return Past(ledger.history(), ledger.goal)
    if isinstance(campaign, Result) and campaign.problem is not None:
        return Past(campaign.history, campaign.problem.goal)
    return campaign


def as_saved(path: str | os.PathLike[str], settings: Settings) -> Settings:
    """Where `settings` declares no parameters, it with all else that the file holds."""
    if settings.declares_parameters:
        return settings
    return replace(settings_from(*Database(path).settings())[0], **settings.given())


def _attached(database: Database, settings: Settings) -> tuple[Run, SQLiteStorage]:
    """A run that has read the whole study, and written nothing to one that was there."""
    description, goal, missing, given = None, None, {}, settings.given()
    if not (declared := settings.declares_parameters):
        description, goal = database.settings()
        saved, lacking = settings_from(description, goal)
        missing = {name: what for name, what in lacking.items() if name not in given}
        settings = replace(saved, **given)
    run = Run(settings)
    if description is None or given.keys() - {"identity", "previously", "rng"}:
        description, goal = describe(run), describe_goal(run.goal)
    seeds = [run.seed, run.search_seed]
    own_seeds = None if settings.rng is None else seeds
    request = Request(database, description, goal, settings.identity, run.previously, own_seeds)
    storage = SQLiteStorage(request, run.space)
    if declared:
        storage.create(seeds)
    digests = digest(description), digest(description, "budget")
    run.storage, run.checkpoints = storage, Checkpoints(database.name, *digests, missing)
    return run.refreshed(), storage
