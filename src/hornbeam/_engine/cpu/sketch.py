"""The cuts of `cuts.py`, for rows that come in pages or lie with several workers.

A sketch holds what the choice of a feature's bins depends on: the values of its sample, each with
the mass that it stands for, and enough other values to show whether there are more than bins.
Masses are integers, so sketches merge in any order into that of all the rows.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from hornbeam._engine.arrays import F32, I64, Mask
from hornbeam._engine.cpu import cuts
from hornbeam._engine.cpu.columns import merge_surveys, survey
from hornbeam._engine.cpu.cuts import CandidateRows, CutScratch, PaddedCuts
from hornbeam._engine.cpu.reduce import CpuReducer
from hornbeam._engine.data.layouts import Columns, Cuts, Dense, starts_from
from hornbeam._engine.kernels.sketch import (
    CutRequest,
    Sketch,
    Survey,
    compacted,
    copy_runs,
    request_cuts,
    sample_rate,
)
from hornbeam._engine.kernels.sorting import sort_entries
from hornbeam._engine.maths import random
from hornbeam._engine.maths.ordering import entry_row, entry_value, make_entry
from hornbeam._engine.runtime.cluster import Cluster
from hornbeam._engine.runtime.parallel import ThreadPool, parallel

Parts = Callable[[], Iterable[tuple[slice, Columns]]]
"""Iterates over this worker's rows, a page at a time."""

Sketchers = Callable[[], Iterable[tuple[slice, Callable[[CutRequest], Sketch]]]]
"""Likewise, with a function that sketches each page in place of its columns."""

_MIN_MERGED = 2**22


def _empty_sketch(room: I64) -> Sketch:
    starts = starts_from(room)
    values, masses = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int64)
    return Sketch(starts[:-1], np.zeros(len(room), np.int64), values, masses)


@parallel
def _sketch_feature(
    feature: int,
    worker: int,
    columns: Columns,
    request: CutRequest,
    candidates: CandidateRows,
    scratch: CutScratch,
    out: Sketch,
) -> None:
    entries, spare = scratch.entries[worker], scratch.spare[worker]
    values, masses = out.values[out.starts[feature] :], out.masses[out.starts[feature] :]
    listed, sampled = cuts.list_distinct(columns, feature, request, entries, spare), 0
    for index in range(listed):
        values[index], masses[index] = entry_value(entries[index]), 0
    if not request.categorical[feature]:
        sampled = cuts.draw_sample(columns, feature, request, candidates, entries)
        sort_entries(entries[:sampled], spare, scratch.counters[worker])
        sampled = cuts.weigh_distinct(
            entries[:sampled], sample_rate(request, feature), request, spare
        )
    for index in range(sampled):
        values[listed + index], masses[listed + index] = entry_value(entries[index]), spare[index]
    out.sizes[feature] = listed + sampled


def _sketch(pool: ThreadPool, columns: Columns, request: CutRequest) -> Sketch:
    width, rows = len(request.counts), len(request.weights)
    lengths = np.full(width, rows) if isinstance(columns, Dense) else np.diff(columns.starts)
    candidates = cuts.candidate_rows(pool, columns, request)
    # Room that is never written still costs memory where the system gives huge pages.
    is_listed = request.sample_size / np.maximum(request.counts, 1) <= candidates.rate
    most_sampled = np.where(is_listed, len(candidates.rows), lengths)
    out = _empty_sketch(most_sampled + np.minimum(lengths, request.max_bins + 1))
    scratch = cuts.make_scratch(pool, request, rows)
    _sketch_feature(pool, width, columns, request, candidates, scratch, out)
    return compacted(out)


@parallel
def _merge_feature(
    feature: int, worker: int, max_bins: I64, scratch: CutScratch, sketch: Sketch
) -> None:
    """Sort a feature's sketch in place, and join equal values.

    Unsampled values are dropped once there are more values than bins, as they show nothing more.
    """
    values = sketch.values[sketch.starts[feature] :]
    masses = sketch.masses[sketch.starts[feature] :]
    entries, given = scratch.entries[worker, : sketch.sizes[feature]], scratch.spare[worker]
    for index in range(len(entries)):
        entries[index] = make_entry(values[index], index)
    sort_entries(entries, given, scratch.counters[worker])
    for index in range(len(entries)):
        given[index] = masses[index]
    count = 0
    for entry in entries:
        value, mass = entry_value(entry), given[entry_row(entry)]
        if count and values[count - 1] == value:
            masses[count - 1] += mass
        elif mass or count <= max_bins[feature]:
            values[count], masses[count] = value, mass
            count += 1
    sketch.sizes[feature] = count


def _merged(pool: ThreadPool, request: CutRequest, *sketches: Sketch) -> Sketch:
    out = _empty_sketch(sum((each.sizes for each in sketches), np.zeros_like(request.counts)))
    for each in sketches:
        copy_runs(each, out.starts + out.sizes, out)
        out.sizes[:] += each.sizes
    scratch = cuts.make_scratch(pool, request, int(out.sizes.max(initial=0)))
    _merge_feature(pool, len(out.sizes), request.max_bins, scratch, out)
    return compacted(out, in_place=True)


@parallel
def _cut_from_sketch(
    feature: int,
    worker: int,
    sketch: Sketch,
    request: CutRequest,
    scratch: CutScratch,
    out: PaddedCuts,
) -> None:
    entries, masses = scratch.entries[worker], scratch.spare[worker]
    start, count = sketch.starts[feature], 0
    is_lossless = sketch.sizes[feature] <= request.max_bins[feature]
    for place in range(start, start + sketch.sizes[feature]):
        if is_lossless or sketch.masses[place]:
            entries[count] = make_entry(sketch.values[place], 0)
            masses[count] = sketch.masses[place]
            count += 1
    cuts.write_edges(feature, entries, masses, count, is_lossless, request, out)


def _own_sketch(pool: ThreadPool, parts: Sketchers, request: CutRequest, first_row: int) -> Sketch:
    """Sketch this worker's rows.

    Pages' sketches are merged only when they outgrow the last merged one, which takes linear time.
    """
    sketches: list[Sketch] = []
    waiting, limit = 0, _MIN_MERGED
    for rows, sketcher in parts():
        key = random.skipped(request.key, first_row + rows.start)
        own = request._replace(weights=request.weights[rows], key=key)
        sketches.append(sketcher(own))
        waiting += len(sketches[-1].values) + len(request.counts)
        if waiting > limit:
            sketches = [_merged(pool, request, *sketches)]
            waiting, limit = 0, max(limit, len(sketches[0].values))
    return _merged(pool, request, *sketches)


def _find_cuts(
    pool: ThreadPool,
    cluster: Cluster,
    parts: Sketchers,
    surveyed: Survey,
    weights: F32,
    max_bin: int,
    categorical: Mask,
) -> Cuts:
    total_weight = float(CpuReducer(pool, cluster).totals(weights[None])[0])
    request = request_cuts(*surveyed, weights, total_weight, max_bin, categorical, cluster)
    first_row = sum(cluster.gather(len(weights))[: cluster.rank])
    own = _own_sketch(pool, parts, request, first_row)
    sketch = cluster.combine(own, partial(_merged, pool, request))
    padded = cuts.make_padded_cuts(request)
    scratch = cuts.make_scratch(pool, request, int(sketch.sizes.max(initial=0)))
    _cut_from_sketch(pool, len(categorical), sketch, request, scratch, padded)
    return cuts.cuts_from(padded, categorical, not cluster.any(not weights.all()))


def cuts_from_sketches(
    pool: ThreadPool,
    cluster: Cluster,
    parts: Sketchers,
    surveyed: Survey,
    weights: F32,
    max_bin: int,
    like: Cuts | Mask,
) -> Cuts:
    """Choose the cuts from the merged sketches of all pages of all workers.

    `surveyed` and `weights` cover all of this worker's pages. `like` is a reference to borrow cuts
    from, or else says which features are categorical.
    """
    surveyed = cluster.combine(surveyed, merge_surveys)
    find = partial(_find_cuts, pool, cluster, parts, surveyed, weights)
    if isinstance(like, Cuts):
        return cuts.borrow_cuts(like, surveyed[1], partial(find, 2, like.categorical))
    return find(max_bin, like)


def cuts_over(
    pool: ThreadPool,
    cluster: Cluster,
    parts: Parts,
    surveyed: Survey,
    weights: F32,
    max_bin: int,
    like: Cuts | Mask,
) -> Cuts:
    """`cuts_from_sketches` for pages in host memory."""

    def sketchers() -> Iterator[tuple[slice, Callable[[CutRequest], Sketch]]]:
        for rows, columns in parts():
            yield rows, partial(_sketch, pool, columns)

    return cuts_from_sketches(pool, cluster, sketchers, surveyed, weights, max_bin, like)


def cuts_of(
    pool: ThreadPool,
    cluster: Cluster,
    columns: Columns,
    weights: F32,
    max_bin: int,
    like: Cuts | Mask,
) -> Cuts:
    """Choose the cuts for rows in memory. Outside a cluster, they need no sketch."""
    if cluster.size > 1:
        parts = [(slice(0, len(weights)), columns)]
        return cuts_over(
            pool, cluster, lambda: parts, survey(pool, columns), weights, max_bin, like
        )
    find = partial(cuts.find_cuts, pool, columns, weights)
    if isinstance(like, Cuts):
        return cuts.borrow_cuts(like, survey(pool, columns)[1], partial(find, 2, like.categorical))
    return find(max_bin, like)
