"""Metrics of the curve that a falling threshold traces through the predictions."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array, as_ndarray
from hornbeam._engine.backend import Device
from hornbeam._engine.cpu.curves import running_sums
from hornbeam._engine.cpu.ranking import ordered_pairs
from hornbeam._engine.cpu.relevance import QueryGroups
from hornbeam._engine.maths.links import Log
from hornbeam._engine.metrics.base import MetricInput

_AMS_REGULARISER = 10.0  # The challenge's b_reg.
_MARKS_PER_WORKER = 256


class Curve(NamedTuple):
    """What lies above each distinct score, and then at or above the last one.

    Each worker has one stretch of the curve, which begins at the point where the last one ends.
    """

    hits: F64  # The weight of positive rows.
    misses: F64
    rows: I64
    all_hits: float
    all_misses: float


def _own_stretch(device: Device, scores: F32, sums: I64) -> I64:
    """Deal the scores out in ranges of about equal counts, so that none holds all of them."""
    cluster = device.cluster
    marks = np.concatenate(cluster.gather(-scores[:: 1 + len(scores) // _MARKS_PER_WORKER]))
    bounds = np.sort(marks)[np.arange(1, cluster.size) * len(marks) // cluster.size]
    places = np.searchsorted(-scores, bounds)
    parts = zip(np.split(scores, places), np.split(np.diff(sums).T, places), strict=True)
    received = zip(*cluster.exchange(list(parts)), strict=True)
    _, sums = running_sums(device.pool, *map(np.concatenate, received))
    before = np.array(cluster.gather(sums[:, -1]))[: cluster.rank].sum(axis=0)
    return np.asarray(sums + before[:, None])


class RowAmounts(NamedTuple):
    """What each row adds to a curve, in fixed point."""

    by_row: I64  # Its weight as a hit, its weight as a miss, and 1.
    scales: F64  # Of the first two, as a column.


def in_fixed_point(device: Device, planes: F64) -> RowAmounts:
    """A plane of hits and one of misses as integers, so that tied rows may come in any order."""
    scales = np.array([[spread.scale] for spread in device.measure(planes)])
    amounts = np.ones((planes.shape[1], 3), np.int64)
    amounts[:, :2] = np.rint(planes * scales).T
    return RowAmounts(amounts, scales)


def _amounts(device: Device, labels: Array, weights: F32) -> RowAmounts:
    hit_weights = labels.astype(np.float64) * weights
    return in_fixed_point(device, np.stack([hit_weights, weights - hit_weights]))


def trace_curve(device: Device, scores: F32, rows: RowAmounts) -> Curve:
    """This worker's stretch of the curve."""
    (amounts, scales), cluster = rows, device.cluster
    distinct, sums = running_sums(device.pool, scores, amounts)
    totals = sums[:2, -1:].copy()
    cluster.sum(totals)
    if cluster.size > 1:
        sums = _own_stretch(device, distinct, sums)
    hits, misses = sums[:2] / scales
    return Curve(hits, misses, sums[2], *(totals / scales).ravel().tolist())


def _roc_area(device: Device, curve: Curve) -> float:
    hits, misses = curve.hits, curve.misses
    ordered = device.total(np.diff(misses) * (hits[1:] + hits[:-1]) / 2)  # A tie counts half.
    return ordered / (curve.all_hits * curve.all_misses)


def _precision_area(device: Device, curve: Curve) -> float:
    """Between two points the counts are interpolated, not the precision (Keilwagen, 2014)."""
    gained, selected = np.diff(curve.hits), curve.hits + curve.misses
    steps = np.flatnonzero(gained > 0)
    before, after = selected[steps], selected[steps + 1]
    purity = gained[steps] / np.maximum(after - before, gained[steps])
    growth = device.link(Log(), after / np.where(before > 0, before, after))
    areas = purity * (gained[steps] + (curve.hits[steps] - purity * before) * growth)
    return device.total(areas) / curve.all_hits


def _widest_gap(device: Device, curve: Curve) -> float:
    gaps = abs(curve.hits / curve.all_hits - curve.misses / curve.all_misses)
    return float(device.cluster.combine(gaps.max(), max))


Area = Callable[[Device, Curve], float]


def _area(area: Area, device: Device, scores: F32, rows: RowAmounts) -> float:
    """NaN where the rows are all of one class."""
    curve = trace_curve(device, scores, rows)
    return float(area(device, curve)) if curve.all_hits and curve.all_misses else math.nan


def _over_outputs(area: Area, scored: MetricInput) -> float:
    """Several labels count equally. Classes count by their weight, each against the rest."""
    device, weights = scored.device, scored.dataset.weights
    columns = as_ndarray(scored.predictions).T
    if len(columns) == 1:
        [labels] = scored.binary_labels()
        amounts = partial(_amounts, device, labels, weights)
        return _area(
            area, device, columns[0], scored.dataset.derived("curve", amounts, device.cluster)
        )
    if len(scored.dataset.labels(scored.purpose)) > 1:
        rows = (_amounts(device, each, weights) for each in scored.binary_labels())
        return math.fsum(map(partial(_area, area, device), columns, rows)) / len(columns)
    labels, total, count = scored.class_labels(), 0.0, 0.0
    for label, column in enumerate(columns):
        if mass := device.total(weights * (labels == label)):
            share = mass if area is _roc_area else 1.0  # As in XGBoost.
            total += share * _area(area, device, column, _amounts(device, labels == label, weights))
            count += share
    return total / count


def _mean_of_valid(device: Device, areas: F64) -> float:
    valid = np.concatenate(device.cluster.gather(areas[~np.isnan(areas)]))
    return math.fsum(valid) / len(valid) if len(valid) else math.nan


def auc(scored: MetricInput) -> float:
    """With groups, as in XGBoost: the share of pairs in the labels' order, over groups of 3 up."""
    device, dataset = scored.device, scored.dataset
    if "group_ptr" not in dataset.fields:
        return _over_outputs(_roc_area, scored)
    lists, sizes = QueryGroups.of(device, dataset), np.diff(dataset.group_starts)
    by_label = lists.ranked(device, dataset.label(scored.purpose))
    scores = as_ndarray(scored.only_prediction())[by_label]
    pairs = np.where(sizes >= 3, sizes * (sizes - 1) / 2, np.nan)
    return _mean_of_valid(device, ordered_pairs(device.pool, lists.starts, scores) / pairs)


def aucpr(scored: MetricInput) -> float:
    if "group_ptr" not in scored.dataset.fields:
        return _over_outputs(_precision_area, scored)
    scores, [labels] = as_ndarray(scored.only_prediction()), scored.binary_labels()
    alone, weights = scored.device.local(), scored.dataset.weights  # A group lies with one worker.
    groups = starmap(slice, pairwise(scored.dataset.group_starts.tolist()))
    areas = [
        _area(_precision_area, alone, scores[rows], _amounts(alone, labels[rows], weights[rows]))
        for rows in groups
        if rows.start < rows.stop
    ]
    return _mean_of_valid(scored.device, np.array(areas))


def ks(scored: MetricInput) -> float:
    """The Kolmogorov-Smirnov distance between the scores of the two classes."""
    scored.only_prediction()
    return _over_outputs(_widest_gap, scored)


def ams(scored: MetricInput) -> float:
    """The approximate median significance of the top share of the rows, with weights as given.

    Rows that tie at the cut count in proportion. A share of 0 or 1 asks for the best cut.
    """
    device, scores = scored.device, as_ndarray(scored.only_prediction())
    is_signal = scored.binary_labels()[0] > 0.5
    curve = trace_curve(device, scores, _amounts(device, is_signal, scored.dataset.weights))
    rows = device.count_rows(scored.dataset)
    top = int(np.float32(scored.argument or 0) * np.float32(rows))
    if 0 < top < rows:
        cuts = [top] * bool(curve.rows[0] < top <= curve.rows[-1])
        signal, background = (np.interp(cuts, curve.rows, each) for each in curve[:2])
    else:
        signal, background = curve.hits[:-1], curve.misses[:-1]
    background = background + _AMS_REGULARISER
    squares = 2 * ((signal + background) * device.link(Log(), 1 + signal / background) - signal)
    return math.sqrt(device.cluster.combine(squares.max(initial=0.0), max))
