"""The candidates of a run as JSON, and back."""

import base64
import zlib
from typing import Any

import numpy as np

from thalweg.space.candidates import Candidates
from thalweg.storage.layout import label, option_from

EFFORT = 1  # of the compression: more takes seconds on a large table, and saves little


def saved(candidates: Candidates) -> dict[str, Any]:
    cells = np.array(list(candidates.columns.values()), "<f8")
    return {
        "columns": list(candidates.columns),
        "cells": base64.b64encode(zlib.compress(cells.tobytes(), EFFORT)).decode(),
        "labels": {name: list(map(label, names)) for name, names in candidates.labels.items()},
        "inferred": candidates.inferred,
    }


def restored(table: dict[str, Any]) -> Candidates:
    cells = np.frombuffer(zlib.decompress(base64.b64decode(table["cells"])), "<f8")
    columns = dict(zip(table["columns"], cells.reshape(len(table["columns"]), -1), strict=True))
    labels = {name: tuple(map(option_from, texts)) for name, texts in table["labels"].items()}
    return Candidates(columns, labels, tuple(table["inferred"]))
