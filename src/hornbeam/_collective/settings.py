"""A worker's settings, from the arguments of `init` and else from the environment."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from hornbeam._collective.secret import SECRET_ARGUMENT
from hornbeam._engine import HornbeamError, listed, not_built, parse_in, ranges, warn

PORT = ranges.integer(0, 65535)

_DEFAULT_TIMEOUT = 1800
_DEFAULT_RETRIES = 3
_LONGEST_TIMEOUT = 2e6  # The system's calls take milliseconds, in 32 bits.
_ANY_TIMEOUT = ranges.number(-1)


class Settings(NamedTuple):
    tracker_host: str
    tracker_port: int
    secret: str | None
    task_id: str
    timeout: float
    retries: int
    worker_port: int
    size: int | None  # What the launcher expects.


def read_seconds(name: str, value: Any) -> float:
    """A timeout. As in XGBoost, 0 or -1 stands for none, and gives 0."""
    return min(max(float(parse_in(_ANY_TIMEOUT, name, value)), 0), _LONGEST_TIMEOUT)


def read_settings(arguments: Mapping[str, Any]) -> Settings | None:
    """The checked settings, or None if they name no tracker. Names may be in either case."""
    given = {name.lower(): value for name, value in arguments.items() if value is not None}

    def take(name: str, default: Any = None) -> Any:
        return given.pop(name, os.environ.get(name.upper()) or default)

    if (kind := take("dmlc_communicator", "rabit")) != "rabit":
        raise not_built(f"dmlc_communicator={kind!r}", "Use 'rabit'.")
    host, port = take("dmlc_tracker_uri"), take("dmlc_tracker_port")
    if not (host or port):
        return None
    if not (host and port):
        raise HornbeamError("Give both dmlc_tracker_uri and dmlc_tracker_port, or neither.")
    secret, size = given.pop(SECRET_ARGUMENT, None), given.pop("dmlc_num_worker", None)
    size = given.pop("n_workers", size)
    settings = Settings(
        str(host),
        parse_in(PORT, "dmlc_tracker_port", port),
        str(secret) if secret else None,
        str(take("dmlc_task_id", "")),
        read_seconds("dmlc_timeout", take("dmlc_timeout", _DEFAULT_TIMEOUT)) or _LONGEST_TIMEOUT,
        parse_in(ranges.integer(), "dmlc_retry", take("dmlc_retry", _DEFAULT_RETRIES)),
        parse_in(PORT, "dmlc_worker_port", take("dmlc_worker_port", 0)),
        None if size is None else parse_in(ranges.integer(1), "n_workers", size),
    )
    if given:
        warn(f"These settings of the communicator are not used: {listed(sorted(given))}.")
    return settings
