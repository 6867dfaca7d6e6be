"""Metrics of the curve that a falling threshold traces through the predictions."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, Array
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.cpu.ranking import ordered_pairs
from hornbeam._engine.cpu.relevance import Lists
from hornbeam._engine.maths.links import Log
from hornbeam._engine.metrics.base import Scored

_AMS_REGULARISER = 10.0  # The challenge's b_reg.


class Curve(NamedTuple):
    """The weight of the positive and the negative rows above each distinct score, then of all."""

    hits: F64
    misses: F64


def _curve(device: Device, scores: F32, labels: Array, weights: F32) -> Curve:
    """The sums are of integers, so the order of tied rows does not matter."""
    order = np.argsort(-scores)
    ranked = scores[order]
    lasts = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hit_weights = labels.astype(np.float64) * weights
    planes = np.stack([hit_weights, weights - hit_weights])
    scales = np.array([[spread.scale] for spread in device.measure(planes)])
    sums = np.cumsum(np.rint(planes * scales).astype(np.int64)[:, order], axis=1)[:, lasts]
    return Curve(*np.pad(sums / scales, ((0, 0), (1, 0))))


def _roc_area(device: Device, curve: Curve) -> float:
    hits, misses = curve
    ordered = device.total(np.diff(misses) * (hits[1:] + hits[:-1]) / 2)  # A tie counts half.
    return ordered / float(hits[-1] * misses[-1])


def _precision_area(device: Device, curve: Curve) -> float:
    """Between two points the counts are interpolated, not the precision (Keilwagen, 2014)."""
    gained, selected = np.diff(curve.hits), curve.hits + curve.misses
    steps = np.flatnonzero(gained > 0)
    before, after = selected[steps], selected[steps + 1]
    purity = gained[steps] / np.maximum(after - before, gained[steps])
    growth = device.link(Log(), after / np.where(before > 0, before, after))
    areas = purity * (gained[steps] + (curve.hits[steps] - purity * before) * growth)
    return device.total(areas) / float(curve.hits[-1])


Area = Callable[[Device, Curve], float]


def _area(area: Area, device: Device, scores: F32, labels: Array, weights: F32) -> float:
    """NaN where the rows are all of one class."""
    curve = _curve(device, scores, labels, weights)
    return float(area(device, curve)) if curve.hits[-1] and curve.misses[-1] else math.nan


def _over_outputs(area: Area, scored: Scored) -> float:
    """Several labels count equally. Classes count by their weight, each against the rest."""
    device, weights, columns = scored.device, scored.dataset.weights, scored.predictions.T
    if len(columns) == 1 or len(scored.dataset.labels(scored.purpose)) > 1:
        pairs = zip(columns, scored.binary_labels(), strict=True)
        return math.fsum(_area(area, device, *pair, weights) for pair in pairs) / len(columns)
    labels, total, count = scored.class_labels(), 0.0, 0.0
    for label, column in enumerate(columns):
        if mass := device.total(weights * (labels == label)):
            share = mass if area is _roc_area else 1.0  # As in XGBoost.
            total += share * _area(area, device, column, labels == label, weights)
            count += share
    return total / count


def _mean_of_valid(areas: F64) -> float:
    valid = areas[~np.isnan(areas)]
    return math.fsum(valid) / len(valid) if len(valid) else math.nan


def auc(scored: Scored) -> float:
    """With groups, as in XGBoost: the share of pairs in the labels' order, over groups of 3 up."""
    device, dataset = scored.device, scored.dataset
    if "group_ptr" not in dataset.fields:
        return _over_outputs(_roc_area, scored)
    lists, sizes = Lists.of(device, dataset), np.diff(dataset.group_starts)
    scores = scored.only_prediction()[lists.ranked(device, dataset.label(scored.purpose))]
    pairs = np.where(sizes >= 3, sizes * (sizes - 1) / 2, np.nan)
    return _mean_of_valid(ordered_pairs(device.team, lists.starts, scores) / pairs)


def aucpr(scored: Scored) -> float:
    if "group_ptr" not in scored.dataset.fields:
        return _over_outputs(_precision_area, scored)
    rows = (scored.only_prediction(), scored.binary_labels()[0], scored.dataset.weights)
    areas = [
        _area(_precision_area, scored.device, *(each[start:stop] for each in rows))
        for start, stop in pairwise(scored.dataset.group_starts.tolist())
        if start < stop
    ]
    return _mean_of_valid(np.array(areas))


def ams(scored: Scored) -> float:
    """The approximate median significance of the top share of the rows, with weights as given.

    Rows that tie at the cut count in proportion. A share of 0 or 1 asks for the best cut.
    """
    device, scores = scored.device, scored.only_prediction()
    signal, background = _curve(
        device, scores, scored.binary_labels()[0] > 0.5, scored.dataset.weights
    )
    top = int(np.float32(scored.argument or 0) * np.float32(len(scores)))
    if 0 < top < len(scores):
        counts = np.append(0, np.cumsum(np.unique(-scores, return_counts=True)[1]))
        signal, background = (np.interp([top], counts, each) for each in (signal, background))
    else:
        signal, background = signal[:-1], background[:-1]
    background = background + _AMS_REGULARISER
    squares = 2 * ((signal + background) * device.link(Log(), 1 + signal / background) - signal)
    return math.sqrt(max(0.0, squares.max()))
