"""The errors and warnings that users see."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from hornbeam._engine.config import CONFIG

_HELD: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)
_OWN_FRAMES = ("hornbeam", "contextlib")  # The second runs our context managers and decorators.


class HornbeamError(ValueError):
    """The error for bad input: a parameter, a table, a label or a model file.

    `XGBoostError` is another name for it.

    Examples:
        >>> import hornbeam as xgb
        >>> try:
        ...     xgb.DMatrix([[1.0], [2.0]], label=[0, 1, 0])
        ... except xgb.core.HornbeamError as error:
        ...     print(error)
        label has ... 2 rows.
    """


class NotBuiltError(HornbeamError, NotImplementedError):
    """A feature, or a combination of features, that hornbeam does not have."""


# For some mistakes XGBoost raises its own error, and for others a built-in one. These classes are
# both, so that either `except` clause catches them.


class HornbeamTypeError(HornbeamError, TypeError):
    """An argument of the wrong type."""


class HornbeamIndexError(HornbeamError, IndexError):
    """A position past the end of a sequence."""


class HornbeamOSError(OSError, HornbeamError):
    """A file that cannot be read or written."""


class HornbeamFileNotFoundError(HornbeamOSError, FileNotFoundError):
    """A file or a folder that does not exist."""


class HornbeamFileExistsError(HornbeamOSError, FileExistsError):
    """A file that is in the way of a new one."""


class HornbeamIsADirectoryError(HornbeamOSError, IsADirectoryError):
    """A folder where a file was expected."""


class HornbeamNotADirectoryError(HornbeamOSError, NotADirectoryError):
    """A file where a folder was expected."""


class HornbeamPermissionError(HornbeamOSError, PermissionError):
    """A file that this user may not read or write."""


_FILE_ERRORS = {
    OSError: HornbeamOSError,
    FileNotFoundError: HornbeamFileNotFoundError,
    FileExistsError: HornbeamFileExistsError,
    IsADirectoryError: HornbeamIsADirectoryError,
    NotADirectoryError: HornbeamNotADirectoryError,
    PermissionError: HornbeamPermissionError,
}


class NotFiniteError(HornbeamError):
    """A sum over rows met inf or NaN."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A gradient or a weight is too large for float32. Scale down the labels or the "
            "weights, or lower eta if training has diverged."
        )


class NoGPUError(HornbeamError):
    """No GPU at all can be used, as opposed to the one that was asked for."""


NoCardError = NoGPUError  # Its name in the pickles of release 0.1.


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
    """The error that says that `what` is not supported."""
    return NotBuiltError(f"hornbeam does not support {what} yet. {remedy}".rstrip())


def listed(names: Sequence[object], most: int = 10) -> str:
    """The first `most` names, quoted for a message, and a count of the rest."""
    shown = ", ".join(map(repr, names[:most]))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings in a list, once each, in place of issuing them."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


@contextmanager
def within(part: str) -> Iterator[None]:
    """Add the name of a batch or a partition, if there is one, to the block's error."""
    try:
        yield
    except HornbeamError as error:
        if part and not isinstance(error, OSError):
            error.args = (f"{error} (In {part}.)",)
        raise


@contextmanager
def file_errors() -> Iterator[None]:
    """Make the block's `OSError` a `HornbeamError` too, with the same errno, text and file name."""
    try:
        yield
    except OSError as error:
        if type(error) not in _FILE_ERRORS:
            raise
        both = _FILE_ERRORS[type(error)](*error.args)
        if error.filename is not None:
            both.filename = error.filename
        raise both.with_traceback(error.__traceback__) from None


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line, unless the global verbosity is 0."""
    if not CONFIG.get().verbosity:
        return
    if (held := _HELD.get()) is not None:
        if message not in held:
            held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_FRAMES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
