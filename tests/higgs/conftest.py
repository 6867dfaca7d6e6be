from pathlib import Path

import pytest

from hornbeam import higgs

SHARED = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def real(shared):
    return higgs.load(shared / "higgs_atlas.parquet")


@pytest.fixture
def toys():
    return higgs.simulate(600)
