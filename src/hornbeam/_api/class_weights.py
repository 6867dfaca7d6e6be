"""`class_weight`, for the classifiers and the command line."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam._api.signed_weights import read_signed_weights
from hornbeam._engine import (
    ALONE,
    F32,
    F64,
    Array,
    Cluster,
    HornbeamError,
    listed,
    parse_in,
    ranges,
)


def class_factors(class_weight: Any, classes: Sequence[Any], totals: F64) -> F64:
    """Each class's multiplier for its rows' weights. `totals` has each class's weight so far."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise HornbeamError(
            f"class_weight must be 'balanced' or a dict of weights by class, not {class_weight!r}."
        )
    unknown = [label for label in class_weight if label not in classes]
    # One fold may lack a class. But with a class left over too, a key is likely misspelt.
    if unknown and any(label not in class_weight for label in classes):
        raise HornbeamError(
            f"class_weight names {listed(unknown)}, but the classes are {listed(classes)}."
        )
    return np.array(
        [
            parse_in(ranges.number(), f"class_weight[{label!r}]", class_weight.get(label, 1))
            for label in classes
        ]
    )


def _class_totals(places: Array, weights: F32, count: int, cluster: Cluster) -> F64:
    """Each class's total weight, the same in any order and on any workers.

    Weights are summed by exponent first, and those of one exponent add up without rounding.
    """
    cells = 256 * places + (weights.view(np.uint32) >> 23 & 255)
    sums = cluster.combine(np.bincount(cells, weights, 256 * count), np.add)
    return np.asarray(sums.reshape(count, 256).sum(axis=1), np.float64)


def class_weighted(
    class_weight: Any,
    classes: Sequence[Any],
    codes: Array,
    sample_weight: Any,
    cluster: Cluster = ALONE,
) -> F64:
    """The rows' weights, if any, times their classes'. `codes` are places in `classes`."""
    if codes.ndim > 1:
        raise HornbeamError("class_weight needs one column of labels. Use sample_weight.")
    given = np.ones(len(codes)) if sample_weight is None else sample_weight
    weights = read_signed_weights(given, "sample_weight", len(codes))
    places = codes.astype(np.intp)
    totals = _class_totals(places, weights, len(classes), cluster)
    if totals.min() < 0:
        raise HornbeamError(
            f"The weights of class {classes[int(totals.argmin())]!r} add up to less than 0."
        )
    return np.asarray(class_factors(class_weight, classes, totals)[places] * weights)
