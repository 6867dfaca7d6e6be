"""Choosing each feature's bins.

A feature with few distinct values gets a bin for each, however rare it is. Any other gets weighted
quantiles of a sample that a hash of the row number picks. Neither depends on how rows are shared
among threads, nor on whether they came dense or sparse. Rows of weight 0 do not count,
except that every category gets its bin.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, FLOAT32_MAX, I64, Mask
from hornbeam._engine.cpu.columns import column_length, prefetch_value, row_at, survey, value_at
from hornbeam._engine.cpu.reduce import CpuReducer
from hornbeam._engine.data.layouts import Columns, Cuts, Dense, starts_from
from hornbeam._engine.kernels.sketch import (
    EMPTY_SLOT,
    CutRequest,
    hash_slot,
    is_in_sample,
    mass_of,
    request_cuts,
    sample_rate,
)
from hornbeam._engine.kernels.sorting import SORT_COUNTERS, sort_entries
from hornbeam._engine.maths.ordering import (
    HIST_MARGIN,
    entry_row,
    entry_value,
    make_entry,
    threshold_above,
)
from hornbeam._engine.runtime.cluster import ALONE
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.intrinsics import prefetch, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span, tasks_for

_LOOKAHEAD = 32


class CandidateRows(NamedTuple):
    """The rows that are sampled at `rate`. Any sample at a lower rate is among them."""

    rate: float
    rows: I64


class CutScratch(NamedTuple):
    """Scratch space for sorting one feature, with a first axis for the workers."""

    entries: I64
    spare: I64
    counters: I64


class PaddedCuts(NamedTuple):
    """Cuts under construction, with room for the most bins that each feature could get."""

    starts: I64
    edges: F32
    bins: I64
    lossless: Mask


@inline
def list_distinct(
    columns: Columns, feature: int, request: CutRequest, found: I64, table: I64
) -> int:
    """Collect the distinct values through a hash table, giving up once they outnumber the bins."""
    most, min_weight = request.max_bins[feature], -1 if request.categorical[feature] else 0
    weights, capacity = request.weights, 2
    while capacity <= 2 * most:
        capacity *= 2
    for place in range(capacity):
        table[place] = EMPTY_SLOT
    count = 0
    for index in range(column_length(columns, feature)):
        value = value_at(columns, feature, index)
        if value == value and weights[unsigned(row_at(columns, feature, index))] > min_weight:
            entry = make_entry(value, 0)
            place = hash_slot(entry, capacity)
            while table[unsigned(place)] != entry and table[unsigned(place)] != EMPTY_SLOT:
                place = (place + 1) & (capacity - 1)
            if table[unsigned(place)] == EMPTY_SLOT:
                table[place] = found[count] = entry
                count += 1
                if count > most:
                    break
    return count


@parallel
def _mark_sampled(
    task: int, worker: int, tasks: int, rate: float, request: CutRequest, sampled: Mask
) -> None:
    start, stop = span(task, tasks, len(sampled))
    for row in range(start, stop):
        sampled[unsigned(row)] = is_in_sample(row, rate, request)


def candidate_rows(pool: ThreadPool, columns: Columns, request: CutRequest) -> CandidateRows:
    """List the rows that the mostly present dense columns could sample.

    That spares each such column a hash of every row.
    """
    rows = len(request.weights)
    counts = request.counts[request.counts > max(request.rows // 2, request.sample_size)]
    if not isinstance(columns, Dense) or not len(counts):
        return CandidateRows(0.0, np.empty(0, np.int64))
    rate, sampled = request.sample_size / int(counts.min()), np.empty(rows, np.bool_)
    tasks = tasks_for(pool, rows)
    _mark_sampled(pool, tasks, tasks, rate, request, sampled)
    return CandidateRows(rate, np.flatnonzero(sampled))


@inline
def draw_sample(
    columns: Columns, feature: int, request: CutRequest, candidates: CandidateRows, out: I64
) -> int:
    """Write an entry for each of a feature's sampled values, and return their count."""
    count, rate = 0, sample_rate(request, feature)
    is_listed = rate <= candidates.rate
    turns = len(candidates.rows) if is_listed else column_length(columns, feature)
    for turn in range(turns):
        index, later = turn, min(turn + _LOOKAHEAD, turns - 1)
        if is_listed:
            index, later = candidates.rows[turn], candidates.rows[unsigned(later)]
        prefetch_value(columns, feature, later)
        row = row_at(columns, feature, index)
        if rate == candidates.rate or is_in_sample(row, rate, request):
            value = value_at(columns, feature, index)
            if value == value:
                out[unsigned(count)] = make_entry(value, row)
                count += 1
    return count


@inline
def weigh_distinct(entries: I64, rate: float, request: CutRequest, masses: I64) -> int:
    """Merge equal neighbours in place, summing their masses. Returns how many are left."""
    count = 0
    for index in range(len(entries)):
        entry, later = entries[index], entries[unsigned(min(index + _LOOKAHEAD, len(entries) - 1))]
        prefetch(request.weights, entry_row(later))
        mass = mass_of(entry_row(entry), rate, request)
        if count and entries[count - 1] >> 32 == entry >> 32:
            masses[count - 1] += mass
        else:
            entries[count], masses[count] = entry, mass
            count += 1
    return count


@inline
def _mass_of_a_bin(masses: I64, bins: int) -> tuple[int, int]:
    """The mass above which a value gets a bin to itself, and the total with masses so capped."""
    cap, heavy_before = 2**62, -1
    while True:
        heavy = light_mass = 0
        for index in range(len(masses)):
            heavy += masses[index] >= cap
            light_mass += masses[index] if masses[index] < cap else 0
        if heavy == heavy_before or heavy >= bins:
            return cap, light_mass + heavy * cap
        cap, heavy_before = light_mass // (bins - heavy) + 1, heavy


@subroutine
def _keep_quantiles(entries: I64, masses: I64, bins: int) -> int:
    """Move the first value of each bin to the front. There are more values than bins."""
    cap, remaining = _mass_of_a_bin(masses, bins)
    kept, filled, share = 1, 0, remaining // bins
    for index in range(1, len(masses)):
        filled += min(masses[index - 1], cap)
        is_full = filled + min(masses[index], cap) // 2 > share
        stands_alone = max(masses[index - 1], masses[index]) >= cap and 2 * cap > share
        has_bins_to_spare = len(masses) - index <= bins - kept
        if kept < bins and (is_full or stands_alone or has_bins_to_spare):
            entries[kept] = entries[index]
            kept, remaining, filled = kept + 1, remaining - filled, 0
            share = remaining // (bins - kept + 1)
    return kept


@inline
def write_edges(
    feature: int,
    entries: I64,
    masses: I64,
    count: int,
    is_lossless: bool,
    request: CutRequest,
    out: PaddedCuts,
) -> None:
    """Write a feature's bin edges from `count` ascending values.

    If `is_lossless`, those are all of its distinct values. Otherwise they are a sample, with
    masses.
    """
    present, bins = request.counts[feature], request.max_bins[feature]
    # Give up one bin where that lets the code for "missing" fit the same integer type.
    if present < request.rows and bins in (256, 65_536):
        bins -= 1
    if not is_lossless and count > bins:
        count = _keep_quantiles(entries, masses[:count], bins)
    if present and not count:
        entries[0], count = make_entry(request.highest[feature], 0), 1

    edges = out.edges[out.starts[feature] :]
    for index in range(count):
        edges[index] = entry_value(entries[index])
    edges[count] = threshold_above(request.highest[feature], HIST_MARGIN) if count else -FLOAT32_MAX
    out.bins[feature], out.lossless[feature] = count, is_lossless


@parallel
def _cut_feature(
    task: int,
    worker: int,
    first: int,
    columns: Columns,
    request: CutRequest,
    candidates: CandidateRows,
    scratch: CutScratch,
    out: PaddedCuts,
) -> None:
    feature, entries, spare = first + task, scratch.entries[worker], scratch.spare[worker]
    count = list_distinct(columns, feature, request, entries, spare)
    is_lossless = count <= request.max_bins[feature]
    if not is_lossless:
        count = draw_sample(columns, feature, request, candidates, entries)
    sort_entries(entries[:count], spare, scratch.counters[worker])
    if not is_lossless:
        count = weigh_distinct(entries[:count], sample_rate(request, feature), request, spare)
    write_edges(feature, entries, spare, count, is_lossless, request, out)


def make_scratch(pool: ThreadPool, request: CutRequest, longest: int) -> CutScratch:
    """Allocate for the longest column. Pages that a sample never touches cost nothing."""
    room = (size(pool), longest + 4 * int(request.max_bins.max(initial=0)) + 4)
    counters = np.empty((size(pool), SORT_COUNTERS), np.int64)
    return CutScratch(np.empty(room, np.int64), np.empty(room, np.int64), counters)


def make_padded_cuts(request: CutRequest) -> PaddedCuts:
    starts, width = starts_from(request.max_bins + 1), len(request.counts)
    edges = np.full(starts[-1], np.nan, np.float32)
    return PaddedCuts(starts, edges, np.empty(width, np.int64), np.empty(width, np.bool_))


def cuts_from(padded: PaddedCuts, categorical: Mask, do_all_rows_count: bool) -> Cuts:
    """Drop the padding. A feature is not lossless if rows of weight 0 were left out."""
    edges, lossless = padded.edges, padded.lossless & (categorical | do_all_rows_count)
    return Cuts(starts_from(padded.bins + 1), edges[~np.isnan(edges)], lossless, categorical)


def find_cuts(
    pool: ThreadPool, columns: Columns, weights: F32, max_bin: int, categorical: Mask
) -> Cuts:
    """Choose the cuts for rows that are all in this process's memory."""
    total_weight = float(CpuReducer(pool, ALONE).totals(weights[None])[0])
    request = request_cuts(*survey(pool, columns), weights, total_weight, max_bin, categorical)
    scratch = make_scratch(pool, request, int(request.counts.max(initial=0)))
    padded, candidates = make_padded_cuts(request), candidate_rows(pool, columns, request)
    for own in interruptible_ranges(len(categorical), 4 * size(pool)):
        tasks = own.stop - own.start
        _cut_feature(pool, tasks, own.start, columns, request, candidates, scratch, padded)
    return cuts_from(padded, categorical, bool(weights.all()))


def borrow_cuts(reference: Cuts, highest: F32, own_cuts: Callable[[], Cuts]) -> Cuts:
    """Another matrix's cuts, with one more bin wherever values reach past its last threshold.

    Categories keep bins of their own, since the reference may lack some.
    """
    ends, categorical = reference.starts[1:], reference.categorical
    overflows = highest >= reference.edges[ends - 1]
    starts = reference.starts + starts_from(overflows)
    edges = np.insert(reference.edges, ends[overflows], np.float32("inf"))
    if categorical.any():
        own = own_cuts()
        parts, own_parts = np.split(edges, starts[1:-1]), np.split(own.edges, own.starts[1:-1])
        for feature in np.flatnonzero(categorical):
            parts[feature] = own_parts[feature]
        starts, edges = starts_from(np.array(list(map(len, parts)))), np.concatenate(parts)
    return Cuts(starts, edges, categorical, categorical)
