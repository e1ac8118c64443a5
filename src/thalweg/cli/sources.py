"""What `show`, `export` and `report` look at: a study, or a spreadsheet."""

from pathlib import Path
from typing import NamedTuple

import thalweg
from thalweg.cli.config import is_toml, read_config
from thalweg.cli.sheets.reader import read_sheet
from thalweg.cli.sheets.suggest import modelled, print_notes

SHEETS = (".csv", ".tsv", ".xlsx", ".xlsm")


class Source(NamedTuple):
    data: Path | thalweg.Optimizer
    objective: str = "objective"

    def optimizer(self) -> thalweg.Optimizer:
        return thalweg.Optimizer(study=self.data) if isinstance(self.data, Path) else self.data

    def result(self) -> thalweg.Result:
        return thalweg.load(self.data) if isinstance(self.data, Path) else self.data.result()


def open_source(path: Path, sheet: Path | None = None, worksheet: str | None = None) -> Source:
    if path.suffix.lower() in SHEETS:
        raise ValueError(f"a spreadsheet comes after its TOML file, as in: space.toml {path}")
    if sheet is None and not is_toml(path):
        return Source(path)
    config = read_config(path, {"worksheet": worksheet})
    if sheet is not None:
        experiments = read_sheet(sheet, config)
        print_notes(config, experiments)
        optimizer = modelled(config, experiments)
        if not any(trial.state is thalweg.TrialState.COMPLETE for trial in optimizer.history):
            raise ValueError(f"{sheet} has no measured {config.objective!r} yet, and so no answer")
        return Source(optimizer, config.objective)
    if config.study is None or not config.study.exists():
        raise ValueError(
            f"there is no study {config.study}: run {path} first, or add a spreadsheet"
        )
    return Source(config.study, config.objective)
