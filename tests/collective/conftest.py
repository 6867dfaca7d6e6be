import os

import pytest

from hornbeam._collective import secret


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No launcher's variables, and a user's key that is not the developer's."""
    for name in list(os.environ):
        if name.startswith(("DMLC_", "HORNBEAM_TRACKER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(secret, "_key_file", lambda: tmp_path / "state/hornbeam/loopback.key")
