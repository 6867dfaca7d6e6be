import os
from pathlib import Path

import pytest
from hypothesis import settings

# Numba reads this as it is imported. `make test-gpu` sets it to 0.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

pytest.register_assert_rewrite("tests.models")

# The same examples in every run, and no deadline, since a first call may have to compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder
