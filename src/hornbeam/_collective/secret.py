"""Choosing the secret that a tracker and its workers prove to each other.

Whoever knows it can send the workers pickles, so no connection goes without one unless the user
has asked for that.
"""

import hmac
import ipaddress
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from hornbeam._engine import HornbeamError, parse_in, ranges

SECRET_ARGUMENT = "hornbeam_tracker_secret"
SECRET_VARIABLE = SECRET_ARGUMENT.upper()
INSECURE_VARIABLE = "HORNBEAM_TRACKER_INSECURE"

_PUBLIC = "no secret"


def default_secret(address: str, port: int) -> str | None:
    """The secret for a tracker at this IP address that a worker can know without being told."""
    if given := os.environ.get(SECRET_VARIABLE):
        return given
    if parse_in(ranges.FLAG, INSECURE_VARIABLE, os.environ.get(INSECURE_VARIABLE) or False):
        return _PUBLIC
    if ipaddress.ip_address(address).is_loopback:
        # The home folder may be read-only, and the slim package cannot find it.
        with suppress(OSError, ModuleNotFoundError):
            # Launchers log `worker_args`, which therefore must not hold the user's key itself.
            return hmac.new(_user_key(), str(port).encode(), "sha256").hexdigest()
    return None


def no_secret_error(tracker: str) -> HornbeamError:
    return HornbeamError(
        f"There is no secret for the tracker at {tracker}. Pass all of its worker_args(), or set "
        f"{SECRET_VARIABLE} to the same long random text for it and for every worker. If anyone "
        f"who can reach their ports may run code on them, set {INSECURE_VARIABLE}=1 instead."
    )


def _user_key() -> bytes:
    """Random bytes in a file that only this user can read. They keep a machine's others out."""
    path = _key_file()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
            draft.write(secrets.token_bytes(32))
            with suppress(FileExistsError):  # Of workers that start together, the first one wins.
                os.link(draft.name, path)
    return path.read_bytes()


def _key_file() -> Path:
    import platformdirs

    return platformdirs.user_state_path("hornbeam") / "loopback.key"
