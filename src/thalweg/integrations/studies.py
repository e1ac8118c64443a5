"""Reads another library's study, if that is what a user has given."""

import os
import sys
from typing import Any

from thalweg.base.result import Result
from thalweg.integrations.files import optuna_format, path_of


def from_optuna(source: Any, name: str | None = None) -> Result | None:
    """None, unless the source is an Optuna study or its file."""
    if isinstance(source, str | os.PathLike):
        if optuna_format(path_of(source)) is None:
            return None
    elif not isinstance(source, getattr(sys.modules.get("optuna"), "Study", ())):
        return None
    try:
        from thalweg.integrations.optuna import read_study
    except ModuleNotFoundError as missing:
        message = f"{os.fspath(source)!r} is an Optuna study, which only Optuna can read. {missing}"
        raise ModuleNotFoundError(message, name=missing.name) from None
    return read_study(source, name)
