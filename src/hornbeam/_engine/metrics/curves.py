"""Metrics that depend on the order of the predictions."""

import math

import numpy as np

from hornbeam._engine.arrays import F32, F64
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.errors import warn
from hornbeam._engine.metrics.base import Scored, require_binary, require_multiclass


def masses_by_score(device: Device, scores: F32, planes: F64) -> tuple[F64, F64]:
    """Each plane's sum at each distinct score, highest first, and its running sum up to there.

    The sums are of integers, so the order of tied rows does not matter.
    """
    order = np.argsort(-scores)
    ranked = scores[order]
    firsts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
    scales = np.array([[spread.scale] for spread in device.measure(planes)])
    masses = np.add.reduceat(np.rint(planes * scales).astype(np.int64)[:, order], firsts, axis=1)
    return masses / scales, np.cumsum(masses, axis=1) / scales


def _area(device: Device, scores: F32, hits: F32, weights: F32) -> tuple[float, float]:
    """The area under the ROC curve, and the positives' weight."""
    hit_weights = hits.astype(np.float64) * weights
    planes = np.stack([hit_weights, weights - hit_weights])
    (positives, negatives), (positives_so_far, negatives_so_far) = masses_by_score(
        device, scores, planes
    )
    pairs = positives_so_far[-1] * negatives_so_far[-1]
    ordered = negatives * (positives_so_far - positives / 2)  # A tie counts half.
    area = float(device.totals(ordered[None])[0] / pairs) if pairs else math.nan
    return area, float(positives_so_far[-1])


def auc(device: Device, scored: Scored) -> float:
    """With several classes, each against the rest, weighted by its share of the rows' weight."""
    predictions, labels, weights = scored
    if predictions.shape[1] == 1:
        require_binary("auc", scored)
        area, _ = _area(device, predictions[:, 0], labels, weights)
    else:
        require_multiclass("auc", scored)
        areas = [
            _area(device, column, (labels == label).astype(np.float32), weights)
            for label, column in enumerate(predictions.T)
        ]
        weighted = math.fsum(area * mass for area, mass in areas if mass)
        area = weighted / math.fsum(mass for _, mass in areas)
    if math.isnan(area):
        warn("auc is NaN, because the data holds only one class.")
    return area
