"""Base classes for a user's objective that needs more than a function of margins and data."""

from abc import ABC, abstractmethod
from typing import Any

__all__ = ["Objective", "TreeObjective"]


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
