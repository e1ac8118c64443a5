import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from thalweg.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """Runs a command line in this process, and checks its exit code."""

    def invoke(line, *more, code=0):
        result = CliRunner().invoke(main, [*shlex.split(line), *more], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def script():
    def write(body, name="sim"):
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)

    return write


@pytest.fixture
def example():
    def copy(name, to="."):
        leftovers = shutil.ignore_patterns("*.db*")
        shutil.copytree(EXAMPLES / name, to, dirs_exist_ok=True, ignore=leftovers)

    return copy
