"""Writes the report's page, over nothing but an earlier one of the same study or sheet."""

import hashlib
import os
import tempfile
from pathlib import Path

from thalweg.cli.files import holds_data, write_bytes
from thalweg.cli.sheets.show import remarks
from thalweg.cli.sheets.written import other_numbers, written_cells
from thalweg.cli.sources import Source
from thalweg.plot import Findings
from thalweg.plot.sources import Sheet
from thalweg.report import write_report

NO_RESULTS = ""  # the origin of a page that has nothing to lose


def write_page(source: Source, out: Path, title: str, force: bool) -> None:
    source.check_apart(out)
    origin = _origin(source, out)
    if holds_data(out) and not force:
        page = out.read_bytes().rpartition(b"\n<!--")[0]
        if out.read_bytes() not in (_signed(page, origin), _signed(page, NO_RESULTS)):
            raise ValueError(
                f"{out} exists, and is not a report of these data, or has been edited since:"
                " --force replaces it, and --out names another file"
            )
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "page.html")
        write_report(_findings(source), draft, title=title)
        write_bytes(out, _signed(draft.read_bytes(), origin))


def _findings(source: Source) -> Findings:
    if (found := source.analysis) is None:
        data = source.result() if source.run and source.run.goals else source.data
        return Findings(data, source.objective)
    cells, numbers = written_cells(found.sheet), other_numbers(found.sheet)
    sheet = Sheet(source.rows or [], cells, numbers, remarks(found), found.optimizer)
    return Findings(found.result, source.objective, sheet=sheet)


def _origin(source: Source, out: Path) -> str:
    """What stays the same while the data grow: a sheet's place, or a study's first result."""
    if (table := source.table) is not None:
        place = os.path.relpath(table.path.resolve(), out.resolve().parent)
        return repr((place, table.worksheet, source.objective))
    times = [trial.finished for trial in source.answer().history if trial.finished is not None]
    return repr(min(times)) if times else NO_RESULTS


def _signed(page: bytes, origin: str) -> bytes:
    digest = hashlib.sha256(origin.encode() + page).hexdigest()
    return page + f"\n<!-- thalweg report {digest[:32]} -->\n".encode()
