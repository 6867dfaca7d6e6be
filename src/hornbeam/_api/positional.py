"""XGBoost still takes its keyword-only arguments by position, and much code passes them so."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def also_by_position(function: Callable[P, R]) -> Callable[P, R]:
    """Let surplus positional arguments fill the keyword-only ones, with a `FutureWarning`."""
    parameters = inspect.signature(function).parameters.values()
    usual = sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters)
    keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    call: Callable[..., R] = function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> R:
        if not usual < len(args) <= usual + len(keywords):
            return call(*args, **kwargs)
        moved = dict(zip(keywords, args[usual:], strict=False))
        warnings.warn(f"Pass `{', '.join(moved)}` by keyword.", FutureWarning, stacklevel=2)
        return call(*args[:usual], **moved, **kwargs)

    return wrapper
