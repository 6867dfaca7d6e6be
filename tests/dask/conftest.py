import pytest

from tests.cli.conftest import refusal, run  # noqa: F401
from tests.dask.clusters import local_client


@pytest.fixture(scope="module")
def client():
    """Three workers in this process, which start at once and have the kernels loaded."""
    with local_client(3, processes=False, protocol="tcp://") as client:
        yield client
