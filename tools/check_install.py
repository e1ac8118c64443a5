"""Installs the wheel, and then the last commit by its git URL, each into an empty environment.

Outside the checkout and with no extras, each must run `thalweg demo`, the README's first example
and a report, whose template is package data.
"""

import os
import re
import subprocess
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
REPORT = """
import sys
import thalweg

assert thalweg.__file__.startswith(sys.prefix), thalweg.__file__
result = thalweg.minimize(lambda x: x[0] ** 2, bounds=[(-1, 2)], budget=10, rng=0)
thalweg.report.write_report(result, "report.html")
"""


def run(*command: str | Path, folder: Path) -> None:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(command, cwd=folder, env=variables, check=True)


def check(source: str, example: str, folder: Path) -> None:
    print(f"\nInstalling {source}", flush=True)
    venv.create(folder / "env", symlinks=True, with_pip=True)
    programs = folder / "env" / "bin"
    run(programs / "pip", "install", "--quiet", "--no-compile", source, folder=folder)
    run(programs / "thalweg", "demo", folder=folder)
    run(programs / "python", "-c", example, folder=folder)
    run(programs / "python", "-c", REPORT, folder=folder)


def main() -> None:
    example = PYTHON_BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8"))[0]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        venv.create(scratch / "builder", symlinks=True, with_pip=True)
        run(scratch / "builder/bin/pip", "wheel", "--quiet", "--no-deps", ROOT, folder=scratch)
        (wheel,) = scratch.glob("thalweg-*.whl")
        check(str(wheel), example, scratch / "wheel")
        check(f"git+{ROOT.as_uri()}", example, scratch / "git")


if __name__ == "__main__":
    main()
