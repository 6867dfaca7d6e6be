"""Base classes for a user's objective that needs more than a function of margins and data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from hornbeam._engine import UserLoss, translate

__all__ = ["CompiledLoss", "Objective", "TreeObjective"]


class Objective(ABC):
    """An objective that is also told the round's number."""

    @abstractmethod
    def __call__(self, iteration: int, y_pred: Any, dtrain: Any) -> tuple[Any, Any]:
        """Each row's gradient and Hessian at the margins `y_pred`, weights included."""


class TreeObjective(Objective):
    """An objective for trees with vector leaves, whose splits may be chosen more cheaply."""

    def split_grad(self, iteration: int, grad: Any, hess: Any) -> tuple[Any, Any] | None:
        """A gradient and a Hessian with fewer columns to choose splits by, or None for the same."""
        return None


class CompiledLoss(Objective):
    """A loss for one row, in plain Python, that is compiled into training as the built-in ones are.

    `function(margin, label, **settings)` returns the first and second derivatives by the margin,
    for a row of weight 1. It may use arithmetic, `if`, loops, `math`, NumPy's scalar functions,
    numbers from outside, and other such functions. The class also serves as a decorator.
    """

    def __init__(self, function: Callable[..., tuple[float, float]], /, **settings: Any) -> None:
        self.function, self.settings = function, settings
        self._loss()  # So that a mistake shows here.

    def _loss(self) -> UserLoss:
        return translate(self.function, self.settings)

    def __call__(self, iteration: int, y_pred: Any, dtrain: Any) -> tuple[Any, Any]:
        """The same numbers from the interpreter, where a debugger can follow them."""
        one = np.vectorize(lambda margin, label: self.function(margin, label, **self.settings))
        grad, hess = one(np.float64(y_pred), np.float64(dtrain.get_label()))
        weights = dtrain.get_weight() if dtrain.get_weight().size else 1.0
        return (grad.T * weights).T, (hess.T * weights).T

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({self.function.__name__}{settings})"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle finds a function by its name, which under the decorator leads to this object."""
        function = self.function
        holder = function.__globals__.get(function.__qualname__)
        if isinstance(holder, CompiledLoss) and holder.function is function:
            function.__qualname__ += ".function"
        return vars(self)
