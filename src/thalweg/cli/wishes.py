"""`thalweg show --best --limit`: another question for the models of a run with goals."""

from collections.abc import Sequence

from thalweg import GoalsResult, Result
from thalweg.base.multiobjective.kinds import Kind, Limit, as_plain, read_kind
from thalweg.cli.goals import from_flag, kind_of
from thalweg.cli.tables.headings import named
from thalweg.cli.text import unknown


def read_wish(result: Result, best: Sequence[str], limits: Sequence[str]) -> dict[str, Kind]:
    """The run's own limits still hold. Without `best`, its other goals are balanced as before."""
    if not isinstance(result, GoalsResult):
        raise ValueError("--best, --limit and --tried are for goals, and this has one objective")
    goals = result.goals
    own = {
        name: read_kind(name, as_plain(k)) for name, k in zip(goals.names, goals.kinds, strict=True)
    }

    asked: dict[str, Kind] = {}
    for option, flag in (*(("--best", f) for f in best), *(("--limit", f) for f in limits)):
        if (name := named(flag, list(own))) is not None and option == "--best":
            if isinstance(kind := own[name], Limit):
                raise ValueError(f"{name!r} is a limit: write --best {name}=min or {name}=max")
        elif option == "--best" and not set("=:<>") & set(flag):
            raise unknown("goal", flag, own)
        else:
            written, text = from_flag(flag, option)
            if (name := named(written, list(own))) is None:
                raise unknown("goal", written, own)
            kind = kind_of(text)
        if asked.setdefault(name, kind) is not kind:
            raise ValueError(
                f"{name!r} is given twice; for two limits, write '{name} between 1 and 2'"
            )
    kept = {name: kind for name, kind in own.items() if isinstance(kind, Limit) or not best}
    return kept | asked
