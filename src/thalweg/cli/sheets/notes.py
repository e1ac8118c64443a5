"""Says what was read, so that a row that was taken in another sense than meant gets noticed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from thalweg.base.censored import Censored
from thalweg.cli.config import Config
from thalweg.cli.output import aim_of
from thalweg.cli.sheets.listing import QUESTION, is_whole
from thalweg.cli.sheets.model import broken_constraints
from thalweg.cli.sheets.reader import Sheet
from thalweg.cli.text import numbered


def notes_on(sheet: Sheet, config: Config) -> Iterator[str]:
    results = [experiment.result for experiment in sheet.experiments]
    pending = results.count(None)
    failed = sum(experiment.failed for experiment in sheet.experiments)
    measured = [experiment for experiment in sheet.experiments if experiment.measured]
    counts = f"Read {len(results) - pending - failed} results, {pending} pending, {failed} failed."
    yield f"{aim_of(config)}. {counts if results else 'There are no experiments yet.'}"
    unsaid = config.candidates is None and not sheet.is_listing
    if pending > len(measured) and unsaid and sheet.layout and is_whole(sheet.layout, config):
        yield f"Every combination has a row. Of the {pending} without a result: {QUESTION}."
    for name in config.results:
        limits = [e.row for e in measured if isinstance(e.values(name)[name], Censored)]
        if limits:
            yield f"{name!r} is only a limit in {numbered('row', limits)}, and is used as that."
        if lacking := [e.row for e in sheet.experiments if e.lacks(name)]:
            yield f"{name!r} was not measured in {numbered('row', lacking)}."
    if sheet.layout is not None and sheet.layout.skipped:
        yield f"Skipped {numbered('row', sheet.layout.skipped)}: no experiment there."
    for reason, rows in _grouped(sorted(sheet.summaries.skipped.items())):
        yield f"Skipped {rows}: {reason}."
    for doubt, rows in _grouped(sheet.summaries.doubts.items()):
        yield f"Counted {rows}, although {doubt}. To leave a row out, begin it with '# '."
    yield from _outside_the_space(sheet, config)


def _outside_the_space(sheet: Sheet, config: Config) -> Iterator[str]:
    experiments = sheet.experiments
    for name, parameter in config.parameters.items():
        beyond = [e for e in experiments if name in e.x and not parameter.spans(e.x[name])]
        if parameter.options:
            retired = ((e.row, e.x[name]) for e in beyond)
            for option, rows in _grouped(retired):
                yield (
                    f"{name!r} is {option!r} in {rows}, which the model uses. It is not among"
                    " today's choices, so it is never proposed."
                )
            continue
        if outside := [e.row for e in beyond]:
            yield f"{name!r} is out of bounds in {numbered('row', outside)}, which the model uses."
    for text, rows in _grouped(broken_constraints(config, sheet)):
        yield f"{text!r} does not hold in {rows}, which the model uses, but never as the answer."
    if rows_ := [e.row for e in experiments if config.forbids(e.x)]:
        yield f"There is a forbidden combination in {numbered('row', rows_)}, which the model uses."


def _grouped(rows: Iterable[tuple[int, str]]) -> list[tuple[str, str]]:
    """Each text once, with its rows."""
    groups = defaultdict(list)
    for row, text in rows:
        groups[text].append(row)
    return [(text, numbered("row", numbers)) for text, numbers in groups.items()]
