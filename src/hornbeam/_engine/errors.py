"""The errors and warnings that users see."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from hornbeam._engine.config import CONFIG

_HELD: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)


class HornbeamError(ValueError):
    """Bad input: a parameter, a table, a label or a model file."""


class NotBuiltError(HornbeamError, NotImplementedError):
    """A feature of XGBoost that hornbeam does not have."""


class NotFiniteError(HornbeamError):
    """A sum over rows met inf or NaN."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A gradient or a weight is too large for float32. Scale down the labels or the "
            "weights, or lower eta if training has diverged."
        )


class NoCardError(HornbeamError):
    """No GPU can be used, as opposed to the one that was asked for."""


class NewerFormatError(HornbeamError):
    """Stored data from a later release."""

    def __init__(self, what: str, found: object, newest: int) -> None:
        super().__init__(
            f"{what} has format {found}, from a newer hornbeam; this one reads formats up to "
            f"{newest}. Upgrade hornbeam."
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return HornbeamError, self.args


def not_built(what: str, remedy: str = "") -> NotBuiltError:
    return NotBuiltError(f"hornbeam does not support {what} yet. {remedy}".rstrip())


def listed(names: Sequence[object], most: int = 10) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """List this thread's warnings, once each, in place of issuing them."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


@contextmanager
def within(part: str) -> Iterator[None]:
    """Name the part of the data, if any, in which a mistake's message counts rows."""
    try:
        yield
    except HornbeamError as error:
        error.args = (f"{error} (In {part}.)",) if part else error.args
        raise


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line, unless the global verbosity is 0."""
    if not CONFIG.get().verbosity:
        return
    if (held := _HELD.get()) is not None:
        held += [message] * (message not in held)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "hornbeam":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
