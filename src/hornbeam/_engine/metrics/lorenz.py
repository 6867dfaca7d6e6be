"""Metrics of the Lorenz curve: how much of the labels' total the highest predictions hold.

Where rows have an exposure, they are ordered by their predicted rate, and the curve runs over
shares of the exposure.
"""

import math

import numpy as np

from hornbeam._engine.arrays import F32, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.metrics.base import MetricInput
from hornbeam._engine.metrics.curves import Curve, RowAmounts, in_fixed_point, trace_curve

_DEFAULT_SHARE = 0.1
_RATE_STEPS = 2**14


def predicted_rates(predictions: F32, exposure: F32 | None) -> F32:
    """The predictions for one unit of exposure.

    They keep 14 bits. An offset leaves its own rounding error in each margin, which would
    otherwise put rows of one rate in an order that depends on their exposure.
    """
    if exposure is None:
        return predictions
    with np.errstate(all="ignore"):
        fractions, powers = np.frexp(predictions / exposure)
        return np.asarray(np.ldexp(np.rint(fractions * _RATE_STEPS) / _RATE_STEPS, powers))


def _amounts(scored: MetricInput) -> RowAmounts:
    """On these curves, a row's hits are its weighted label and its misses its weighted exposure."""
    device, dataset, exposure = scored.device, scored.dataset, scored.exposure

    def compute() -> RowAmounts:
        planes = np.tile(dataset.weights.astype(np.float64), (2, 1))
        planes[0] *= dataset.label(scored.purpose)
        if exposure is not None:
            planes[1] *= exposure
        return in_fixed_point(device, planes)

    return dataset.derived("lorenz", compute, (device.cluster, exposure is None))


def _predicted_curve(scored: MetricInput) -> Curve:
    rates = predicted_rates(as_ndarray(scored.only_prediction()), scored.exposure)
    return trace_curve(scored.device, rates, _amounts(scored))


def _area_over_diagonal(device: Device, curve: Curve) -> float:
    area = device.total(np.diff(curve.misses) * (curve.hits[1:] + curve.hits[:-1]) / 2)
    return area - curve.all_hits * curve.all_misses / 2


def gini(scored: MetricInput) -> float:
    """The Gini index, as a share of that of the labels' own order. For 0 and 1, 2 AUC - 1."""
    device, dataset, exposure = scored.device, scored.dataset, scored.exposure
    found = _area_over_diagonal(device, _predicted_curve(scored))

    def best_area() -> float:
        labels = dataset.label(scored.purpose)
        with np.errstate(all="ignore"):
            rates = labels if exposure is None else labels / exposure
        return _area_over_diagonal(device, trace_curve(device, rates, _amounts(scored)))

    best = dataset.derived("best lorenz", best_area, (device.cluster, exposure is None))
    return found / best if best > 0 else math.nan


def lift(scored: MetricInput) -> float:
    """The mean label in the top share of the weight or exposure, over the mean in all of it.

    Rows that tie at the cut count in proportion.
    """
    curve, share = _predicted_curve(scored), scored.argument or _DEFAULT_SHARE
    scored.checked_labels(lambda labels: labels >= 0, "from 0 up")
    reached, cut = np.maximum.accumulate(curve.misses), share * curve.all_misses
    own = np.interp(cut, reached, curve.hits) if reached[0] < cut <= reached[-1] else -math.inf
    top = float(scored.device.cluster.combine(own, max))
    return top / (share * curve.all_hits) if curve.all_hits > 0 else math.nan
