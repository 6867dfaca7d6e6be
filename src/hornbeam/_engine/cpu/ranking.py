"""LambdaMART (Burges, 2010): a logistic loss on pairs of rows, weighted by what a swap would cost.

One task does all of a group's pairs in a fixed order, so its sums do not depend on the threads.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64
from hornbeam._engine.kernels.sorting import SORT_COUNTERS, sort_entries
from hornbeam._engine.maths.elementary import LN2, log1p, sigmoid, softplus
from hornbeam._engine.maths.losses import TINY
from hornbeam._engine.maths.ordering import entry_row, make_entry
from hornbeam._engine.maths.random import uniform
from hornbeam._engine.runtime.intrinsics import signed
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span

PAIRWISE, NDCG, MAP = range(3)
GRAD, HESS, WON, LOST, _RANK, _HITS, _PRECISIONS, COLUMNS = range(8)
_SCORE_GAP = 0.01  # XGBoost's: it keeps a tied pair's weight finite.


class PairSettings(NamedTuple):
    """How pairs of rows are chosen and weighted."""

    swap_cost: int  # PAIRWISE, NDCG or MAP.
    partners: int  # The top rows that meet all below them, or the partners that each row draws.
    samples_pairs: bool
    normalizes_groups: bool
    normalizes_scores: bool
    key: int


class Queries(NamedTuple):
    """The query groups, with all that stays the same from round to round."""

    starts: I64
    labels: F32
    gains: F64  # As a share of the best discounted gain that the row's group can reach.
    discounts: F64  # By rank.
    weights: F64  # By group.
    by_label: I32  # Each group's rows, the most relevant first.


class _Group(NamedTuple):
    start: int
    stop: int
    has_gaps: bool


@parallel
def _sort_groups(
    task: int, worker: int, tasks: int, starts: I64, scores: F32, scratch: I64, order: I32
) -> None:
    first, last = span(task, tasks, len(starts) - 1)
    for group in range(first, last):
        start = starts[group]
        entries = scratch[worker, 0, : starts[group + 1] - start]
        for index in range(len(entries)):
            entries[index] = make_entry(-scores[start + index], start + index)
        sort_entries(entries, scratch[worker, 1], scratch[worker, 2])
        for index in range(len(entries)):
            order[start + index] = entry_row(entries[index])


def _tasks(pool: ThreadPool, starts: I64) -> int:
    return max(1, min(len(starts) - 1, int(starts[-1]) // 512, 16 * size(pool)))


def sort_groups(pool: ThreadPool, starts: I64, scores: F32) -> I32:
    """The order of each group's rows, from the highest score down. Ties keep their order."""
    scratch = np.empty(
        (size(pool), 3, max(SORT_COUNTERS, np.diff(starts).max(initial=0))), np.int64
    )
    order, tasks = np.empty(len(scores), np.int32), _tasks(pool, starts)
    _sort_groups(pool, tasks, tasks, starts, scores, scratch, order)
    return order


@inline
def _swap_cost(
    kind: int, queries: Queries, group: _Group, better: int, worse: int, rows: F64
) -> float:
    """How far the group's metric would move if the two rows changed places."""
    if kind == PAIRWISE:
        return 1.0
    one, two = rows[better, _RANK], rows[worse, _RANK]
    if kind == NDCG:
        discount = queries.discounts[int(one)] - queries.discounts[int(two)]
        return float(abs((queries.gains[better] - queries.gains[worse]) * discount))
    upper, lower = int(min(one, two)), int(max(one, two))
    ranked = rows[group.start : group.stop]  # These two columns go by rank.
    at_upper = (ranked[upper, _HITS] + (one > two)) / (upper + 1)
    between = ranked[lower - 1, _PRECISIONS] - ranked[upper, _PRECISIONS]
    change = at_upper + between - ranked[lower, _HITS] / (lower + 1)
    return float(abs(change) / ranked[len(ranked) - 1, _HITS])


@inline
def _add_pair(
    pairing: PairSettings,
    queries: Queries,
    group: _Group,
    pair: tuple[int, int],
    margins: F32,
    bias: F32,
    rows: F64,
) -> float:
    """Add one pair's derivatives to both rows, and return the size of its gradient."""
    if queries.labels[pair[0]] == queries.labels[pair[1]]:
        return 0.0
    is_first = queries.labels[pair[0]] > queries.labels[pair[1]]
    better, worse = pair if is_first else (pair[1], pair[0])
    gap = np.float64(margins[better]) - margins[worse]
    weight = _swap_cost(pairing.swap_cost, queries, group, better, worse, rows)
    if pairing.normalizes_scores and group.has_gaps:
        weight /= abs(gap) + _SCORE_GAP
    if max(better, worse) - group.start < bias.shape[1]:  # Hu, Wang, Peng and Li, 2019.
        clicked, passed = bias[0, better - group.start], bias[1, worse - group.start]
        loss = softplus(gap) * weight  # XGBoost's cost, which grows with a rightly ordered gap.
        rows[better, WON] += loss / passed if passed >= TINY else 0.0
        rows[worse, LOST] += loss / clicked if clicked >= TINY else 0.0
        if min(clicked, passed) >= TINY:
            weight /= np.float64(clicked) * passed
    wrong = sigmoid(-gap)
    grad, hess = wrong * weight, 2.0 * max(wrong * (1.0 - wrong), TINY) * weight
    rows[better, GRAD] -= grad
    rows[worse, GRAD] += grad
    rows[better, HESS] += hess
    rows[worse, HESS] += hess
    return grad


@inline
def _record_ranks(ranked: I32, start: int, labels: F32, rows: F64) -> None:
    hits = precisions = 0.0
    for rank in range(len(ranked)):
        label = labels[ranked[rank]]
        hits, precisions = hits + label, precisions + label / (rank + 1)
        rows[ranked[rank], _RANK] = rank
        rows[start + rank, _HITS], rows[start + rank, _PRECISIONS] = hits, precisions


@subroutine
def _add_group(
    pairing: PairSettings,
    queries: Queries,
    group: _Group,
    order: I32,
    margins: F32,
    bias: F32,
    rows: F64,
) -> float:
    """Add all of one group's pairs, and return the factor that normalises its gradients."""
    ordered = (queries.by_label if pairing.samples_pairs else order)[group.start : group.stop]
    count, total, tie_start, tie_stop = len(ordered), 0.0, 0, 0
    for place in range(count if pairing.samples_pairs else min(count, pairing.partners)):
        row, partners = signed(ordered[place]), count - place - 1
        if pairing.samples_pairs:  # Partners come from outside the run of rows with this label.
            if place == tie_stop:
                tie_start = place
                while tie_stop < count and queries.labels[ordered[tie_stop]] == queries.labels[row]:
                    tie_stop += 1
            partners = pairing.partners if tie_stop - tie_start < count else 0
        for turn in range(partners):
            other = place + 1 + turn
            if pairing.samples_pairs:
                draw = uniform(pairing.key, row * pairing.partners + turn)
                other = int(draw * (count - tie_stop + tie_start))
                other += tie_stop - tie_start if other >= tie_start else 0
            pair = (row, signed(ordered[other]))
            total += 2.0 * _add_pair(pairing, queries, group, pair, margins, bias, rows)
    if not pairing.normalizes_groups or total == 0:
        return 1.0
    return 1.0 / pairing.partners if pairing.samples_pairs else log1p(total) / (LN2 * total)


@parallel
def _add_groups(
    task: int,
    worker: int,
    tasks: int,
    pairing: PairSettings,
    queries: Queries,
    order: I32,
    margins: F32,
    bias: F32,
    rows: F64,
) -> None:
    first, last = span(task, tasks, len(queries.weights))
    for index in range(first, last):
        start, stop = queries.starts[index], queries.starts[index + 1]
        if start < stop:
            _record_ranks(order[start:stop], start, queries.labels, rows)
            group = _Group(start, stop, margins[order[start]] != margins[order[stop - 1]])
            factor = _add_group(pairing, queries, group, order, margins, bias, rows)
            for row in range(start, stop):
                rows[row, GRAD] *= factor * queries.weights[index]
                rows[row, HESS] *= factor * queries.weights[index]


def pair_sums(
    pool: ThreadPool, pairing: PairSettings, queries: Queries, margins: F32, bias: F32
) -> F64:
    """Sums over each row's pairs: GRAD, HESS, and the loss of those it should have WON and LOST."""
    rows, tasks = np.zeros((len(margins), COLUMNS)), _tasks(pool, queries.starts)
    order = sort_groups(pool, queries.starts, margins)
    _add_groups(pool, tasks, tasks, pairing, queries, order, margins, bias, rows)
    return rows


@parallel
def _count_ordered(task: int, worker: int, tasks: int, starts: I64, scores: F32, out: I64) -> None:
    first, last = span(task, tasks, len(out))
    for group in range(first, last):
        own, halves = scores[starts[group] : starts[group + 1]], 0
        for index in range(len(own)):
            later = own[index + 1 :]
            for other in range(len(later)):
                halves += signed(own[index] > later[other]) + signed(own[index] >= later[other])
        out[group] = halves


def ordered_pairs(pool: ThreadPool, starts: I64, scores: F32) -> F64:
    """Count, in each group, the pairs whose earlier row scores higher. A tie counts half."""
    halves, tasks = np.empty(len(starts) - 1, np.int64), _tasks(pool, starts)
    _count_ordered(pool, tasks, tasks, starts, scores, halves)
    return halves / 2
