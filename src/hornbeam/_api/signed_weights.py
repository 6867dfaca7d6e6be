"""Weights that may be negative, as event generators give."""

from typing import Any

import numpy as np

from hornbeam._engine import F32, Dataset, HornbeamError, read_margins


def read_signed_weights(given: Any, what: str, rows: int) -> F32:
    """A finite weight of either sign for each row."""
    weights = read_margins(given, what, rows)
    if weights.shape[1] != 1:
        raise HornbeamError(f"{what} has {weights.size:,} values, but the data has {rows:,} rows.")
    return weights[:, 0]


def refuse_negative_weights(given: Any, what: str) -> None:
    """Raise, and name the remedy, if any weight is below 0. Other faults are for the matrix."""
    weights = np.asarray(given) if hasattr(given, "__len__") and _is_on_host(given) else np.empty(0)
    if weights.dtype.kind in "if" and len(negative := np.flatnonzero(weights < 0)):
        raise HornbeamError(
            f"{what} must be finite, from 0 up, but row {negative[0]:,} has "
            f"{weights.flat[negative[0]]:g}. If negative weights are meant, as from an event "
            "generator, pass negative_weights='reweight' to the estimator."
        )


def _is_on_host(values: Any) -> bool:
    return not hasattr(values, "__cuda_array_interface__")


def set_signed_weights(dataset: Dataset, weights: Any) -> None:
    """Set weights of either sign, for metrics. Training needs `set_training_weights` first."""
    signed = read_signed_weights(weights, "weight", dataset.rows)
    if signed.min(initial=0) < 0 and signed.sum(dtype=np.float64) <= 0:
        raise HornbeamError("The signed weights add up to 0 or less, so they have no mean.")
    dataset.set_field("weight", np.abs(signed))
    dataset.fields["weight"] = signed
