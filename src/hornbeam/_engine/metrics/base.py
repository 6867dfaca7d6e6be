"""What every metric provides."""

from collections.abc import Callable
from typing import NamedTuple

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.numbers import require, require_classes
from hornbeam._engine.errors import HornbeamError


class Scored(NamedTuple):
    """What a metric judges. Predictions are rows by outputs, and some row has weight."""

    predictions: F32
    labels: F32
    weights: F32


class Metric(NamedTuple):
    score: Callable[[Device, Scored], float]
    maximize: bool = False
    needs_probabilities: bool = False


def require_one_output(name: str, scored: Scored) -> None:
    if scored.predictions.shape[1] != 1:
        raise HornbeamError(
            f"The metric {name} needs one prediction a row, but this model has several classes. "
            "Use mlogloss, merror or auc."
        )


def require_binary(name: str, scored: Scored) -> None:
    require_one_output(name, scored)
    labels = scored.labels
    require((labels >= 0) & (labels <= 1), labels, f"The metric {name} needs labels from 0 to 1")


def require_multiclass(name: str, scored: Scored) -> None:
    classes = scored.predictions.shape[1]
    if classes == 1:
        raise HornbeamError(f"The metric {name} needs a multi: objective. Use {name[1:]}.")
    require_classes(scored.labels, classes, f"The metric {name}")
