import sys

import pytest

from tests import gpu_emulator
from tests.engine.cuda.devices import IS_EMULATED

if IS_EMULATED and sys.platform != "linux":
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def _driver():
    if IS_EMULATED:
        gpu_emulator.install()


@pytest.fixture(autouse=True)
def _first_gpu(monkeypatch):
    """Whichever GPU this process may have taken as a cluster's worker."""
    monkeypatch.setattr("hornbeam._engine.devices._default_ordinal", 0)


@pytest.fixture
def packed(monkeypatch):
    """Packed sums, however few the rows."""
    monkeypatch.setattr("hornbeam._engine.grow.grower.LEAST_PACKED_ROWS", 0)
