import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def study_folder(tmp_path_factory):
    """In memory where possible, since a study waits for the disk at every commit."""
    if not os.access("/dev/shm", os.W_OK):
        yield tmp_path_factory.mktemp("study")
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)
