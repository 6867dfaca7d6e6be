"""Settings that hold for every booster that the calling thread uses."""

from contextvars import ContextVar
from typing import NamedTuple


class Config(NamedTuple):
    verbosity: int = 1
    nthread: int = 0


CONFIG: ContextVar[Config] = ContextVar("config", default=Config())  # noqa: B039
