"""Prints pip constraints that hold each dependency at the floor that pyproject.toml gives it."""

import re
import tomllib
from itertools import chain
from pathlib import Path

FLOOR = re.compile(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)")

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    if floor := FLOOR.match(requirement):
        print(f"{floor[1]}=={floor[2]}")
