"""The examples, and the Python blocks of the README and the manual, run as they are written.

The reference pages leave nothing out.
"""

import inspect
import itertools
import re
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import thalweg
from thalweg.methods.choose import METHODS

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
OPTIONAL = {"torch", "jax"}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    """An example that gives no seed runs the same way each time."""
    fresh = np.random.default_rng
    seeds = itertools.count()
    monkeypatch.setattr(
        np.random, "default_rng", lambda seed=None: fresh(next(seeds) if seed is None else seed)
    )


def run(code):
    try:
        return code()
    except ModuleNotFoundError as missing:
        if missing.name not in OPTIONAL:
            raise
        pytest.skip(f"needs {missing.name}")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_page_runs(page, monkeypatch):
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for block in BLOCK.findall(page.read_text("utf-8")):
        run(lambda block=block: exec(compile(block, str(page), "exec"), vars(script)))
    assert any(not name.startswith("__") for name in vars(script))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_reports(script, capsys):
    run(lambda: runpy.run_path(str(script), run_name="__main__"))
    assert capsys.readouterr().out


def page_text(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_api_reference_has_every_public_name():
    public = [name for name in thalweg.__all__ if not inspect.ismodule(getattr(thalweg, name))]
    listed = re.findall(r"^::: thalweg\.(\w+)$", page_text("api.md"), re.MULTILINE)
    assert sorted(listed) == sorted([*public, "gp", "newton", "plot"])  # those list their own


@pytest.mark.parametrize("module", [thalweg.gp, thalweg.newton, thalweg.plot])
def test_a_listed_module_has_no_name_that_the_reference_would_skip(module):
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("running.md", list(inspect.signature(thalweg.minimize).parameters)),
        ("results.md", [status.name for status in thalweg.Status]),
        ("methods.md", [f'"{name}"' for name in METHODS]),
    ],
    ids=["keywords", "statuses", "methods"],
)
def test_the_manual_explains_each(page, names):
    assert [name for name in names if f"`{name}`" not in page_text(page)] == []


def test_the_scripts_that_the_manual_names_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    scripts = set(re.findall(r"\b(?:benchmarks|examples|tools)/[\w/]+\.\w+", text))
    assert scripts
    assert [script for script in scripts if not (ROOT / script).exists()] == []
