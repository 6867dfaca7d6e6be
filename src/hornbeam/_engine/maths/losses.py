"""The derivatives of a loss for one row, as kernels call them.

A loss is a `NamedTuple` of its settings. Its class selects a case of `derivatives` when a kernel
is compiled. The built-in cases are in `objectives`, each beside its objective.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from hornbeam._engine.runtime.jit import generic, inline

TINY = 1e-16  # The least Hessian of a probability, and the least probability in a log loss.

Loss = tuple[Any, ...]


class UserLoss(NamedTuple):
    """A user's function for one row's derivatives, which `compiled_loss.py` makes a loop of."""

    title: str
    address: Callable[[], int]
    """Compiles the loop on its first call, and returns the address of that C function."""


@generic
def derivatives(loss: Loss, margin: float, label: float) -> tuple[float, float]:
    """The loss's first and second derivatives by the margin, for a row of weight 1."""
    raise NotImplementedError


@inline
def huber_factor(error: float, scale: float) -> float:
    """The pseudo-Huber gradient over the error: 1 at no error, falling toward scale / |error|."""
    norm = math.sqrt(scale * scale + error * error)
    return scale / norm if norm > 0 else 1.0


@inline
def softmax_derivatives(probability: float, is_label: bool) -> tuple[float, float]:
    """The gradient for one class, and twice the Hessian's diagonal, which bounds the Hessian."""
    return probability - is_label, max(2.0 * probability * (1.0 - probability), TINY)
