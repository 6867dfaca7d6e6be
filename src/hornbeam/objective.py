"""Base classes for a user's objective that needs more than a function of margins and data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hornbeam._engine import UserLoss, translate

__all__ = ["CompiledLoss", "Objective", "TreeObjective"]


class Objective(ABC):
    """The base class of a custom objective that is also told the round's number.

    Pass an instance as `obj` to `train`, or as an estimator's `objective`.

    Examples:
        >>> import numpy as np, hornbeam as xgb
        >>> class SquaredError(xgb.objective.Objective):
        ...     def __call__(self, iteration, y_pred, dtrain):
        ...         return y_pred - dtrain.get_label(), np.ones_like(y_pred)
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [2, 6] * 10)
        >>> xgb.train({}, data, 30, obj=SquaredError()).predict(data)[:2].round()
        array([2., 6.], dtype=float32)
    """

    @abstractmethod
    def __call__(self, iteration: int, y_pred: Any, dtrain: Any) -> tuple[Any, Any]:
        """Compute the loss's derivatives for one round.

        Args:
            iteration: The round's number, counting from 0.
            y_pred: The margins: one for each row, or a column for each output.
            dtrain: The training matrix, with the labels and the weights.

        Returns:
            The gradients and the Hessians, in the shape of `y_pred`, weights included.
        """


class TreeObjective(Objective):
    """A custom objective for trees with vector leaves, whose splits may use fewer gradients.

    Examples:
        >>> import numpy as np, hornbeam as xgb
        >>> class SplitOnTheMean(xgb.objective.TreeObjective):
        ...     def __call__(self, iteration, y_pred, dtrain):
        ...         return y_pred - dtrain.get_label(), np.ones_like(y_pred)
        ...     def split_grad(self, iteration, grad, hess):
        ...         return grad.mean(1, keepdims=True), hess.mean(1, keepdims=True)
        >>> data = xgb.DMatrix([[0.0], [1.0]] * 10, [[1, 2], [5, 8]] * 10)
        >>> params = {"multi_strategy": "multi_output_tree"}
        >>> xgb.train(params, data, 30, obj=SplitOnTheMean()).predict(data)[1].round()
        array([5., 8.], dtype=float32)
    """

    def split_grad(self, iteration: int, grad: Any, hess: Any) -> tuple[Any, Any] | None:
        """Reduce a round's derivatives to those that choose the splits. Leaves use all of them.

        Args:
            iteration: The round's number, counting from 0.
            grad: The gradients that the objective returned.
            hess: The Hessians that it returned.

        Returns:
            Gradients and Hessians with fewer columns, or None to use `grad` and `hess` themselves.
        """
        return None


class CompiledLoss(Objective):
    """A loss for one row, in plain Python, that is compiled into training as the built-in ones are.

    The class also serves as a decorator.

    Args:
        function: `function(margin, label, **settings)` returns the first and second derivatives
            by the margin, for a row of weight 1. It may use arithmetic, `if`, loops, `math`,
            NumPy's scalar functions, numbers from outside, and other such functions.
        **settings: Numbers, or tuples of numbers, for the function's other arguments.

    Attributes:
        function: The function, as given.
        settings: The settings, by name.

    Examples:
        >>> import hornbeam as xgb
        >>> def lopsided(margin, label, over=1.0):
        ...     weight = over if margin > label else 1.0
        ...     return weight * (margin - label), weight
        >>> loss = xgb.objective.CompiledLoss(lopsided, over=9.0)
        >>> X, y = [[0.0], [0.0], [1.0], [1.0]] * 10, [0, 10, 20, 30] * 10
        >>> xgb.XGBRegressor(objective=loss).fit(X, y).predict([[0.0], [1.0]]).round()
        array([ 1., 21.], dtype=float32)
    """

    def __init__(self, function: Callable[..., tuple[float, float]], /, **settings: Any) -> None:
        self.function, self.settings = function, settings
        self._loss()  # So that a mistake shows here.

    def _loss(self) -> UserLoss:
        return translate(self.function, self.settings)

    def __call__(self, iteration: int, y_pred: Any, dtrain: Any) -> tuple[Any, Any]:
        """Compute the derivatives in the interpreter, where a debugger can follow them.

        Args:
            iteration: The round's number, which is not used.
            y_pred: The margins: one for each row, or a column for each output.
            dtrain: The training matrix, with the labels and the weights.

        Returns:
            The gradients and the Hessians that the compiled loss gives, weights included.
        """
        derivatives = np.vectorize(partial(self.function, **self.settings))
        grad, hess = derivatives(np.float64(y_pred), np.float64(dtrain.get_label()))
        weights = dtrain.get_weight() if dtrain.get_weight().size else 1.0
        return (grad.T * weights).T, (hess.T * weights).T

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({self.function.__name__}{settings})"

    def __getstate__(self) -> dict[str, Any]:
        """Pickle support: a decorated function's name leads to this object, so qualify it."""
        function = self.function
        holder = function.__globals__.get(function.__qualname__)
        if isinstance(holder, CompiledLoss) and holder.function is function:
            function.__qualname__ += ".function"
        return vars(self)
