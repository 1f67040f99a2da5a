import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("MMSPORE_DATA")
    if not folder:
        pytest.skip("MMSPORE_DATA does not name the folder of public data sets")
    return Path(folder).resolve()
