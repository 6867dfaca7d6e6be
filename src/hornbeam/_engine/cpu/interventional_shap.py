"""Interventional SHAP values, from counts of decision patterns (Nadel and Wettenstein's Woodelf).

A forest is a constant plus a term for each split. The rows that reach the split's right child get a
step in value, from the split's leftmost leaf to that child's. These paths are shorter than leaves'.

Take one term, a row to explain and a background row. Say that the background row fails the path's
splits on a features, and the explained row those on b. If both fail on one feature, no mix of the
two rows reaches the node. Otherwise each of those a gains

    step * (a - 1)! b! / (a + b)!,

and those b share a loss equally, so that the values add up to the difference between the rows.

The rows enter only through their patterns. So each term counts the background's patterns once, and
solves each pattern of the explained rows once, and no pair of rows is ever visited.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.cpu.decision_patterns import (
    Patterns,
    fails,
    find_patterns,
    group_rows,
    patterns_for,
)
from hornbeam._engine.cpu.predict import block_loader
from hornbeam._engine.data.layouts import Matrix, shape_of
from hornbeam._engine.data.reshaping import row_range
from hornbeam._engine.kernels.flat_forest import FlatForest
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.kernels.shap import split_levels
from hornbeam._engine.maths.fixed_point import scale_for, to_fixed
from hornbeam._engine.runtime.interrupts import interruptible_ranges
from hornbeam._engine.runtime.intrinsics import count_bits, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.parallel import ThreadPool, parallel, size, span
from hornbeam._engine.runtime.vectors import fill, load, store

_LANES = 8
_SET_BITS = 64
_SUM_BITS = 62
_CELLS_AT_ONCE = 2**22  # Rows by what is kept for each. This bounds a thread's memory.
_LEAST_ROWS_AT_ONCE = 8192  # More rows share more patterns, but fall out of the cache.


class _Paths(NamedTuple):
    """What a forest's terms have in common. Only the features that it splits on are numbered."""

    parents: I64  # Of each node, or -1.
    features: I64  # Of each column of a row block.


class _Terms(NamedTuple):
    """One output's terms."""

    nodes: I64
    steps: F64
    scale: float  # At which their SHAP values are summed, as integers, and so in any order.


class _Rows(NamedTuple):
    """Row blocks: those of the background, and then those to explain."""

    blocks: F32
    shares: F64  # Of the whole background's weight, for each of its rows here.
    start: int  # The range of the rows to explain.
    stop: int


class _Counts(NamedTuple):
    """The background's patterns on one path."""

    shares: F64  # For each pattern.
    failures: I64  # Likewise.
    failed_shares: F64  # (patterns, features): its share where it fails, and 0 elsewhere.
    passing: I64  # For each feature, the bit set of the patterns that pass.


class _Sums(NamedTuple):
    """SHAP values on their way from a pattern to its rows."""

    matches: I64  # A bit set of the background's patterns.
    factors: F64  # The Shapley weight for each number of the background's failures.
    gains: F64  # For each feature on the path.
    by_pattern: I64  # (features on the path, patterns)
    totals: I64  # (features, rows)


@subroutine
def _count_background(
    patterns: Patterns, length: int, groups: int, shares: F64, counts: _Counts
) -> float:
    """Fill `counts`, and return the share of the background that reaches the node.

    Here and below, `length` counts the path's features, and `groups` the background's patterns.
    """
    for group in range(groups):
        counts.shares[group], counts.failures[group] = 0, 0
    for row in range(len(shares)):
        counts.shares[patterns.group_of[row]] += shares[row]
    for place in range(length):
        passing = counts.passing[place]
        for word in range(-(-groups // _SET_BITS)):
            passing[word] = 0
        for group in range(groups):
            failed = fails(patterns, place, patterns.groups[group]["row"])
            counts.failures[group] += failed
            counts.failed_shares[group, place] = failed * counts.shares[group]
            passing[group // _SET_BITS] |= (1 - failed) << (group % _SET_BITS)
    for group in range(groups):
        if counts.failures[group] == 0:
            return float(counts.shares[group])
    return 0.0


@inline
def _find_matches(
    patterns: Patterns, length: int, row: int, groups: int, counts: _Counts, matches: I64
) -> int:
    """Find the background's patterns that pass wherever a row fails, and count its failures."""
    words, failures = -(-groups // _SET_BITS), 0
    for word in range(words):
        matches[word] = -1
    if groups % _SET_BITS:
        matches[words - 1] = ~(-1 << (groups % _SET_BITS))
    for place in range(length):
        failed, passing = fails(patterns, place, row), counts.passing[place]
        failures += failed
        excused = 0 if failed else -1
        for word in range(words):
            matches[word] &= passing[word] | excused
    return failures


@inline
def _sum_gains(length: int, failures: int, groups: int, counts: _Counts, sums: _Sums) -> None:
    """Sum each feature's gain over the matches, for a step of 1."""
    factors, width = sums.factors, counts.failed_shares.shape[1]
    factors[0], factors[1] = 0, 1 / (1 + failures)
    for count in range(2, length - failures + 1):
        factors[count] = factors[count - 1] * ((count - 1) / (count + failures))
    for first in range(0, length, _LANES):
        gains = fill(0.0, _LANES)
        for word in range(-(-groups // _SET_BITS)):
            remaining = unsigned(sums.matches[word])
            while remaining:
                below = remaining - unsigned(1)
                group = word * _SET_BITS + count_bits(below & ~remaining)  # The lowest bit.
                factor = factors[unsigned(counts.failures[unsigned(group)])]
                gains = gains + load(counts.failed_shares, group * width + first, _LANES) * factor
                remaining &= below
        store(sums.gains, first, gains)


@subroutine
def _explain_term(
    patterns: Patterns, length: int, step: float, rows: _Rows, counts: _Counts, sums: _Sums
) -> None:
    """Add a term's SHAP values to the totals. `step` is on their scale."""
    groups = group_rows(patterns, length, 0, len(rows.shares))
    reaching = _count_background(patterns, length, groups, rows.shares, counts)
    for group in range(group_rows(patterns, length, rows.start, rows.stop)):
        row = patterns.groups[group]["row"]
        failures = _find_matches(patterns, length, row, groups, counts, sums.matches)
        _sum_gains(length, failures, groups, counts, sums)
        loss = reaching
        for place in range(length):
            loss += sums.gains[place]
        loss /= max(failures, 1)
        for place in range(length):
            value = sums.gains[place] - loss * fails(patterns, place, row)
            sums.by_pattern[place, group] = to_fixed(value, step)
    group_of = patterns.group_of[rows.start : rows.stop]
    for place in range(length):
        totals, values = sums.totals[patterns.features[place]], sums.by_pattern[place]
        for row in range(len(group_of)):
            totals[row] += values[group_of[row]]


@parallel
def _explain_terms(
    task: int,
    worker: int,
    tasks: int,
    forest: FlatForest,
    paths: _Paths,
    terms: _Terms,
    rows: _Rows,
    all_patterns: Patterns,
    all_counts: _Counts,
    all_sums: _Sums,
) -> None:
    patterns = Patterns(
        all_patterns.features[worker],
        all_patterns.words[worker],
        all_patterns.group_of[worker],
        all_patterns.groups[worker],
        all_patterns.table[worker],
    )
    counts = _Counts(
        all_counts.shares[worker],
        all_counts.failures[worker],
        all_counts.failed_shares[worker],
        all_counts.passing[worker],
    )
    sums = _Sums(
        all_sums.matches[worker],
        all_sums.factors[worker],
        all_sums.gains[worker],
        all_sums.by_pattern[worker],
        all_sums.totals[worker],
    )
    start, stop = span(task, tasks, len(terms.nodes))
    for term in range(start, stop):
        node, step = terms.nodes[term], terms.steps[term] * terms.scale
        length = find_patterns(forest, paths.parents, paths.features, node, rows.blocks, patterns)
        _explain_term(patterns, length, step, rows, counts, sums)


class InterventionalExplainer:
    """A forest as its terms, ready to explain rows against a background."""

    def __init__(self, forest: FlatForest, outputs: int) -> None:
        self._forest = forest
        self._features, numbers = np.unique(forest.inputs.features, return_inverse=True)
        self._paths = _Paths(np.full(len(forest.leaves), -1, np.int64), numbers)
        self._most_on_path = min(int(forest.depths.max(initial=0)), len(self._features))
        children = forest.children.reshape(-1, 2).astype(np.int64)
        leftmost = forest.leaves.astype(np.float64)
        levels = split_levels(forest)
        for splits in reversed(levels):
            self._paths.parents[children[splits]] = splits[:, None]
            leftmost[splits] = leftmost[children[splits, 0]]
        splits = np.sort(np.concatenate([np.empty(0, np.int64), *levels]))
        nodes, trees = children[splits, 1], np.searchsorted(forest.roots, splits, "right") - 1
        steps = leftmost[nodes] - leftmost[splits]
        self._terms = [
            _terms_of(nodes, steps, output - forest.outputs[trees]) for output in range(outputs)
        ]

    def add_values(
        self, pool: ThreadPool, source: Matrix, background: Matrix, shares: F64, out: F32
    ) -> None:
        """Add SHAP values to `out`, which is (rows, outputs, features + 1).

        `shares` has each background row's share of the weight. The rows go in batches, whose sizes
        do not depend on the threads, since those of the background's decide how sums are rounded.
        """
        cells = len(self._paths.features) + len(self._features) + 2 * self._most_on_path + _LANES
        most_rows = max(BLOCK, _CELLS_AT_ONCE // cells)
        batch = min(most_rows, max(_LEAST_ROWS_AT_ONCE, len(shares)))
        for first in range(0, len(shares), most_rows):
            background_blocks = self._blocks(row_range(background, first, first + most_rows))
            for start in range(0, len(out), batch):
                own = out[start : start + batch]
                blocks = self._blocks(row_range(source, start, start + batch))
                rows = _Rows(
                    np.concatenate([background_blocks, blocks]),
                    shares[first : first + most_rows],
                    start=len(background_blocks) * BLOCK,
                    stop=len(background_blocks) * BLOCK + len(own),
                )
                self._add_batch(pool, rows, own)

    def _blocks(self, source: Matrix) -> F32:
        rows, inputs = shape_of(source)[0], self._forest.inputs
        blocks = np.zeros((-(-rows // BLOCK), len(inputs.features) * BLOCK), np.float32)
        for block in range(len(blocks)):
            block_loader(block * BLOCK, block, source, rows, inputs, blocks)
        return blocks

    def _add_batch(self, pool: ThreadPool, rows: _Rows, out: F32) -> None:
        workers, groups, features = size(pool), len(rows.shares), self._most_on_path
        words, lanes = -(-groups // _SET_BITS), -(-features // _LANES) * _LANES
        patterns = patterns_for(workers, len(rows.blocks) * BLOCK, features)
        counts = _Counts(
            np.empty((workers, groups)),
            np.empty((workers, groups), np.int64),
            np.zeros((workers, groups, lanes)),
            np.empty((workers, features, words), np.int64),
        )
        sums = _Sums(
            np.empty((workers, words), np.int64),
            np.empty((workers, features + 1)),
            np.empty((workers, lanes)),
            np.empty((workers, features, len(out)), np.int64),
            np.empty((workers, len(self._features), len(out)), np.int64),
        )
        for output, (nodes, steps, scale) in enumerate(self._terms):
            sums.totals[:] = 0
            for own in interruptible_ranges(len(nodes), 4 * workers):
                terms = _Terms(nodes[own], steps[own], scale)
                tasks = min(len(terms.nodes), 32 * workers)
                arguments = self._forest, self._paths, terms, rows, patterns, counts, sums
                _explain_terms(pool, tasks, tasks, *arguments)
            out[:, output, self._features] += sums.totals.sum(axis=0).T / scale


def _terms_of(nodes: I64, steps: F64, lanes: Array) -> _Terms:
    """The terms of one output, which is in this lane of each node's steps, if in any."""
    own = np.flatnonzero((lanes >= 0) & (lanes < steps.shape[1]))
    own = own[steps[own, lanes[own]] != 0]
    steps = steps[own, lanes[own]]
    return _Terms(nodes[own], steps, scale_for(float(np.abs(steps).sum()), _SUM_BITS))
