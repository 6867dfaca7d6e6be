"""The errors and warnings that users see."""

import inspect
import warnings


class HornbeamError(ValueError):
    """Bad input: a parameter, a table, a label or a model file."""


class NotBuiltError(HornbeamError, NotImplementedError):
    """A feature of XGBoost that hornbeam does not have."""


def not_built(what: str, remedy: str = "") -> NotBuiltError:
    return NotBuiltError(f"hornbeam does not support {what} yet. {remedy}".rstrip())


def refuse_unbuilt(**arguments: object) -> None:
    """Refuse, by name, any of these arguments that the caller has set."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise not_built(f"the argument {name!r}")


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "hornbeam":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
