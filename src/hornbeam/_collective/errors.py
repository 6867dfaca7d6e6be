"""How one worker's failure reaches the others."""

from hornbeam._engine import HornbeamError

_MOST_CHARACTERS = 4000


class WorkerLostError(HornbeamError):
    """A worker has gone, or cannot be reached. The job may succeed if it is started again."""


def describe(error: BaseException) -> str:
    """An error as other workers report it. Only its text travels."""
    text = str(error)[:_MOST_CHARACTERS]
    if isinstance(error, HornbeamError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
