import pytest


@pytest.fixture
def path(study_folder):
    return study_folder / "run.db"
