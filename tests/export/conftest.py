from contextlib import nullcontext

import pytest

from hornbeam._engine import HornbeamError
from hornbeam._export.databases import PostgreSQLServer
from tests.export.routes import ROUTES


@pytest.fixture(scope="session")
def server():
    try:
        PostgreSQLServer.programs()
    except HornbeamError as error:
        pytest.skip(str(error))
    with PostgreSQLServer.temporary() as server:
        yield server


@pytest.fixture
def postgresql(server, monkeypatch):
    """An empty database. Checks use it too, since starting a server for each would be slow."""
    server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    monkeypatch.setattr(PostgreSQLServer, "temporary", lambda: nullcontext(server))
    return server


@pytest.fixture(params=ROUTES)
def route(request):
    if request.param == "postgresql":
        request.getfixturevalue("postgresql")
    return request.param
