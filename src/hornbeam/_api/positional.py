"""Keyword-only arguments that are also taken by position, with a warning, as in XGBoost."""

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
    positional_count = sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters)
    keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    call: Callable[..., R] = function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> R:
        if not positional_count < len(args) <= positional_count + len(keywords):
            return call(*args, **kwargs)
        moved = dict(zip(keywords, args[positional_count:], strict=False))
        # Programs filter this warning by XGBoost's wording.
        warnings.warn(f"Pass `{', '.join(moved)}` as keyword args.", FutureWarning, stacklevel=2)
        return call(*args[:positional_count], **moved, **kwargs)

    return wrapper
