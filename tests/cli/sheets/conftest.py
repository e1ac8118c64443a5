from pathlib import Path

import pytest

from thalweg.cli.config import read_sheet_config
from thalweg.cli.sheets.reader import read_sheet


@pytest.fixture
def read():
    """The sheet in a file, as space.toml describes it."""
    return lambda name: read_sheet(Path(name), read_sheet_config(Path("space.toml"), {}))
