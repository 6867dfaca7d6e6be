"""Where XGBoost's C library is. hornbeam has none, and says so to a tool that wants to load it."""

from typing import NoReturn


class XGBoostLibraryNotFound(Exception):
    """There is no shared library to load."""


def find_lib_path() -> NoReturn:
    raise XGBoostLibraryNotFound(
        "xgboost is an alias for hornbeam here, which has no C library. Save the model with "
        "save_model, and give the tool that file."
    )
