import pytest


@pytest.fixture
def tmp_path(study_folder):
    return study_folder
