"""What `show`, `export` and `report` look at: a study, or a spreadsheet."""

from pathlib import Path
from typing import Any, NamedTuple

import thalweg
from thalweg.cli.config import Config, read_config, read_sheet_config
from thalweg.cli.settings import is_toml
from thalweg.cli.sheets.model import Analysis
from thalweg.cli.sheets.notes import notes_on
from thalweg.cli.sheets.others import read_others
from thalweg.cli.sheets.reader import read_sheet
from thalweg.cli.tables.columns import Place
from thalweg.cli.tables.table import Table
from thalweg.cli.terminal import inform
from thalweg.cli.text import listed
from thalweg.integrations.studies import from_optuna
from thalweg.running.settings import Settings
from thalweg.running.study import open_study
from thalweg.running.summary import result_of


class Source(NamedTuple):
    data: Path | thalweg.Optimizer | thalweg.Result
    objective: str = "objective"
    table: Table | None = None  # where the data are a sheet's
    run: Config | None = None  # where they were found through the TOML file of a run
    rows: list[int] | None = None  # of the sheet, for each trial
    analysis: Analysis | None = None  # of the sheet
    file: Path | None = None  # where the data are Optuna's

    def check_apart(self, out: Path | None) -> None:
        """Not even --force writes over the data themselves."""
        files = [self.data, self.file, self.table and self.table.path]
        if config := self.run or (self.analysis and self.analysis.config):
            places = (config.candidates, *config.related)
            files += [config.observed, *(p.file for p in places if isinstance(p, Place))]
        own = [file for file in files if isinstance(file, Path) and file.exists()]
        if out is not None and out.exists() and any(map(out.samefile, own)):
            raise ValueError(f"{out} is where the data come from: write to another file")

    def result(self) -> thalweg.Result:
        """A study does not hold the formulas of its goals, but the TOML file does."""
        if isinstance(self.data, Path):
            today = self.run.goal_keywords() if self.run and self.run.goals else {}
            return result_of(open_study(self.data, Settings(**today)))
        if self.analysis is not None:
            return self.analysis.result
        return self.data if isinstance(self.data, thalweg.Result) else self.data.result()

    def answer(self) -> thalweg.Result:
        """A study learns of an edit to its TOML file only when that is run."""
        result = self.result()
        if self.run is not None and isinstance(x := result.x, dict):
            parameters = self.run.parameters.items()
            outside = [name for name, p in parameters if name in x and not p.spans(x[name])]
            if outside:
                raise ValueError(
                    f"the answer in {self.data} has {outside[0]} = {x[outside[0]]!r}, which the"
                    " TOML file no longer allows. Run it again, or name the study for its answer"
                )
        return result


def open_source(
    path: Path, sheet: Path | None = None, study: str | None = None, **flags: Any
) -> Source:
    """`study` names one in a file of Optuna's. The `flags` are settings of a sheet."""
    if sheet is None and flags.get("fixed"):
        raise ValueError("--fixed is for a spreadsheet")
    if sheet is None and (read := from_optuna(path, study)) is not None:
        return Source(read, read.details.objective, file=path)
    if study is not None:
        raise ValueError(
            f"--study names one of the studies in a file of Optuna's, and {path} is none"
        )
    if sheet is None and not is_toml(path):
        return Source(path)
    if sheet is not None:
        return _open_sheet(read_sheet_config(path, flags, sheet), sheet)
    config = read_config(path, {})
    if config.study is None or not config.study.exists():
        raise ValueError(
            f"there is no study {config.study}: run {path} first, or add a spreadsheet (for"
            " export, with --sheet)"
        )
    return Source(config.study, config.objective, run=config)


def _open_sheet(config: Config, path: Path) -> Source:
    sheet = read_sheet(path, config)
    inform(*notes_on(sheet, config))
    if sheet.layout is None or not any(e.measured for e in sheet.experiments):
        raise ValueError(f"{path} has no measured {listed(config.results)} yet, and so no answer")
    found = Analysis(config, sheet, read_others(config, sheet))
    rows = [e.row for e in sheet.experiments]
    return Source(found.optimizer, config.objective, sheet.layout.table, rows=rows, analysis=found)
