"""Quantile sketches: the values that a feature's bins are chosen from, and how they are sampled."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I64, Mask
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.maths.fixed_point import scale_for
from hornbeam._engine.maths.random import uniform
from hornbeam._engine.runtime.cluster import ALONE, Cluster
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import inline

SAMPLE_KEY = 0x6375747321
EMPTY_SLOT = 1  # In a hash table of values. No value's entry for row 0 equals this.
LEAST_SAMPLE = 2**17
_SAMPLE_PER_BIN = 64
_COPIED_AT_ONCE = 2**16
_WEIGHT_BITS = 29  # Leaves an int64 room to sum 2**31 rows, each standing for several.

Survey = tuple[I64, F32]
"""Each feature's count of present values, and the highest of them or else -inf."""


class CutRequest(NamedTuple):
    """The inputs to choosing cuts. `weights` and `key` are for the rows at hand, not all rows."""

    counts: I64
    highest: F32
    weights: F32
    categorical: Mask
    max_bins: I64  # By feature.
    mean_weight: float
    weight_scale: float
    sample_size: int
    rows: int
    key: int = SAMPLE_KEY


class Sketch(NamedTuple):
    """Each feature's values with their masses. A value outside the sample has a mass of 0."""

    starts: I64
    sizes: I64
    values: F32
    masses: I64


def _run_positions(starts: I64, sizes: I64) -> I64:
    """The positions in runs of these sizes, one run after another."""
    joined = starts_from(sizes)
    return np.repeat(starts - joined[:-1], sizes) + np.arange(joined[-1])


def copy_runs(source: Sketch, starts: I64, target: Sketch) -> None:
    """Copy each feature's run to its place in `starts`. Within one sketch, runs may move down.

    It takes a few features at a time, as the positions of all would outweigh the sketch.
    """
    blocks = starts_from(source.sizes)[:-1] // _COPIED_AT_ONCE
    for features in np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(blocks)) + 1):
        sizes = source.sizes[features]
        old, new = (_run_positions(each[features], sizes) for each in (source.starts, starts))
        target.values[new], target.masses[new] = source.values[old], source.masses[old]


def compacted(sketch: Sketch, *, in_place: bool = False) -> Sketch:
    """The sketch without the spare room after each feature."""
    starts = starts_from(sketch.sizes)
    values, masses = sketch.values[: starts[-1]], sketch.masses[: starts[-1]]
    if not in_place:
        values, masses = np.empty_like(values), np.empty_like(masses)
    compact = Sketch(starts[:-1], sketch.sizes, values, masses)
    copy_runs(sketch, compact.starts, compact)
    return compact


def request_cuts(
    counts: I64,
    highest: F32,
    weights: F32,
    total_weight: float,
    max_bin: int,
    categorical: Mask,
    cluster: Cluster = ALONE,
) -> CutRequest:
    """Make a `CutRequest` from each feature's count of present values and its highest one."""
    max_bins = np.minimum(counts, np.where(categorical, np.maximum(highest, 0) + 1, max_bin))
    rows, heaviest = cluster.count(len(weights)), cluster.combine(weights.max(initial=0), max)
    return CutRequest(
        counts,
        highest,
        weights,
        categorical,
        max_bins.astype(np.int64),
        mean_weight=total_weight / rows if total_weight else math.inf,
        weight_scale=scale_for(float(heaviest), _WEIGHT_BITS),
        sample_size=max(LEAST_SAMPLE, _SAMPLE_PER_BIN * max_bin),
        rows=rows,
    )


@inline
def sample_rate(request: CutRequest, feature: int) -> float:
    return float(request.sample_size / request.counts[feature])


@inline
def _sample_probability(weight: float, rate: float, request: CutRequest) -> float:
    """A row's probability of being sampled. It is higher for heavy rows, which matter most."""
    return float(min(1.0, rate * max(1.0, float(np.float64(weight)) / request.mean_weight)))


@inline
def is_in_sample(row: int, rate: float, request: CutRequest) -> bool:
    weight = request.weights[unsigned(row)]
    return bool(
        (uniform(request.key, row) < _sample_probability(weight, rate, request)) & (weight > 0)
    )


@inline
def mass_of(row: int, rate: float, request: CutRequest) -> int:
    """The weight that a row of the sample stands for, in fixed point."""
    weight = request.weights[unsigned(row)]
    return int(weight * request.weight_scale / _sample_probability(weight, rate, request)) + 1


@inline
def hash_slot(entry: int, capacity: int) -> int:
    """Where to look first in a hash table whose capacity is a power of two."""
    return int((np.int64(entry >> 32) * 0x1E3779B97F4A7C15) >> 40) & (capacity - 1)
