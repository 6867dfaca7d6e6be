"""Chen and He's Algorithm 1: every threshold of every feature, for a whole level at once.

Each row has a state of three int64: its gradient, its Hessian and its node. A scan meets rows in
no useful order, so one cache line must serve for all three. The node of a row that was not
sampled is stored inverted, which puts it outside every level.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I32, I64, U32, Array, Mask
from hornbeam._engine.backend import RowSample
from hornbeam._engine.cpu.gain_bound import Bar, bar_for, falls_short, penalty_in_units
from hornbeam._engine.data.layouts import SortedColumns
from hornbeam._engine.kernels.nodes import NONE, Nodes
from hornbeam._engine.kernels.split import keep_best_candidate
from hornbeam._engine.maths.fixed_point import to_fixed
from hornbeam._engine.maths.gain import SplitRules, bounded_split_score, node_score, split_score
from hornbeam._engine.maths.ordering import (
    EXACT_MARGIN,
    entry_row,
    entry_value,
    threshold_above,
    threshold_below,
    threshold_between,
)
from hornbeam._engine.maths.random import is_sampled
from hornbeam._engine.runtime.intrinsics import atomic_add, prefetch, signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel, subroutine
from hornbeam._engine.runtime.parallel import parallel, span
from hornbeam._engine.runtime.signatures import record

GRAD, HESS, NODE, STATE_WIDTH = range(4)
SPARE_SCANS = 64  # A page between two workers' scans, or each would prefetch the other's lines.
_LOOKAHEAD = 32

# One node's progress along one feature.
SCAN = record(
    "Scan",
    [(name, np.int64) for name in ("grad", "hess", "total_grad", "total_hess", "previous")]
    + [(name, np.float64) for name in ("score", "best", "slope", "excess", "limit")]
    + [(name, np.int32) for name in ("is_started", "started_node")],
)


class LevelScan(NamedTuple):
    """One level of the tree, with the scratch space for scanning its nodes."""

    first: int
    sums: I64  # (nodes in the level, 1, 2)
    bounds: F64
    allowed: Mask  # A row of features for each node, or one row for all.
    scans: Array  # (workers, nodes in the level + SPARE_SCANS), all zero.
    candidates: Array  # (workers, nodes in the level), all zero.
    parts: I64  # Scratch for each worker.


@parallel
def fill_states(
    task: int,
    worker: int,
    tasks: int,
    gradients: F32,
    scales: F64,
    sample: RowSample,
    states: I64,
    root: I64,
) -> None:
    """Quantise each row's gradients, put it in the root, and sum the sampled rows into `root`."""
    start, stop = span(task, tasks, len(states))
    grad = hess = 0
    for row in range(start, stop):
        state = states[row]
        state[GRAD] = to_fixed(gradients[0, 0, row], scales[0, 0])
        state[HESS] = to_fixed(gradients[0, 1, row], scales[0, 1])
        counts = not sample.is_partial or is_sampled(sample, row, 0)
        state[NODE] = 0 if counts else ~0
        grad, hess = grad + counts * state[GRAD], hess + counts * state[HESS]
    atomic_add(root, GRAD, grad)
    atomic_add(root, HESS, hess)


@inline
def _set_best(scan: Any, gain: float, rules: SplitRules) -> None:
    """Set a scan's best gain, and the bar that a split must reach to match it."""
    bar = bar_for(gain + scan["score"], scan["total_grad"], scan["total_hess"], rules)
    scan["best"], scan["slope"], scan["excess"], scan["limit"] = gain, bar[0], bar[1], bar[2]


@inline
def _may_be_best(scan: Any, penalty: float) -> bool:
    bar = Bar(scan["slope"], scan["excess"], scan["limit"])
    return not falls_short(scan["grad"], scan["hess"] + penalty, bar)


@inline
def _record_if_best(
    scan: Any, best: Any, gain: float, feature: int, threshold: float, descending: bool
) -> None:
    if gain > best["gain"] or feature < best["feature"]:
        best["gain"] = gain
        best["feature"], best["threshold"], best["default_left"] = feature, threshold, descending
        best["left_grad"] = scan["total_grad"] - scan["grad"] if descending else scan["grad"]
        best["left_hess"] = scan["total_hess"] - scan["hess"] if descending else scan["hess"]


@inline
def _gain(
    scan: Any, node: int, constraint: int, level: LevelScan, part: I64, rules: SplitRules
) -> float:
    if rules.has_monotone:
        part[0, 0], part[0, 1] = scan["grad"], scan["hess"]
        score = bounded_split_score(part, level.sums[node], level.bounds[node], constraint, rules)
        return float(score - scan["score"])
    grad_unit, hess_unit = rules.units[0, 0], rules.units[0, 1]
    score = split_score(
        scan["grad"] * grad_unit,
        scan["hess"] * hess_unit,
        (scan["total_grad"] - scan["grad"]) * grad_unit,
        (scan["total_hess"] - scan["hess"]) * hess_unit,
        rules.penalty,
    )
    return float(score - scan["score"]) if score > 0 else 0.0


@subroutine
def _start(node: int, feature: int, level: LevelScan, worker: int, rules: SplitRules) -> None:
    scan, known = level.scans[worker, node], level.candidates[worker, node]["gain"]
    scan["is_started"], scan["grad"], scan["hess"] = 1, 0, 0
    scan["total_grad"], scan["total_hess"] = level.sums[node, 0, 0], level.sums[node, 0, 1]
    scan["score"] = node_score(level.sums[node], level.bounds[node], rules)
    is_allowed = level.allowed[min(node, len(level.allowed) - 1), feature]
    _set_best(scan, max(known, 5e-324) if is_allowed else np.inf, rules)


@inline
def _add_row(scan: Any, entry: int, state: I64) -> None:
    scan["grad"] += state[GRAD]
    scan["hess"] += state[HESS]
    scan["previous"] = entry


@subroutine
def _skip_rows(
    entries: I64,
    step: int,
    descending: bool,
    states: I64,
    first: int,
    scans: Array,
    rules: SplitRules,
) -> int:
    """Add rows from `step` on, and return the step of the first that may give a better split."""
    penalty = penalty_in_units(rules)
    stride, origin = (-1, len(entries) - 1) if descending else (1, 0)
    while step < len(entries):
        coming = entries[unsigned(origin + stride * min(step + _LOOKAHEAD, len(entries) - 1))]
        prefetch(states, STATE_WIDTH * entry_row(coming))
        prefetch(states, STATE_WIDTH * entry_row(coming) + NODE)
        entry = entries[unsigned(origin + stride * step)]
        state = states[unsigned(entry_row(entry))]
        node = unsigned(state[NODE] - first)
        if node < unsigned(len(scans)):
            scan = scans[node]
            is_new = (entry ^ scan["previous"]) >> 32 != 0
            if not scan["is_started"] or is_new & _may_be_best(scan, penalty):
                break
            _add_row(scan, entry, state)
        step += 1
    return step


@subroutine
def _scan_column(
    entries: I64,
    feature: int,
    descending: bool,
    states: I64,
    level: LevelScan,
    worker: int,
    rules: SplitRules,
) -> None:
    """Try every threshold of one feature, in one direction, for all nodes of the level.

    The rows passed so far form one child. Missing rows are never met, so they join the other.
    """
    scans, candidates = level.scans[worker, : len(level.sums)], level.candidates[worker]
    last, started, part = len(entries) - 1, 0, level.parts[worker]
    constraint = rules.monotone[feature] * (-1 if descending else 1)
    step = signed(-1)
    while True:
        step = _skip_rows(entries, step + 1, descending, states, level.first, scans, rules)
        if step > last:
            break
        entry = entries[last - step if descending else step]
        state = states[entry_row(entry)]
        node = state[NODE] - level.first
        scan = scans[node]
        if not scan["is_started"]:
            scans[started]["started_node"] = node
            started += 1
            _start(node, feature, level, worker, rules)
        else:
            gain = _gain(scan, node, constraint, level, part, rules)
            if gain >= scan["best"]:
                one, two = entry_value(entry), entry_value(scan["previous"])
                threshold = threshold_between(min(one, two), max(one, two))
                _record_if_best(scan, candidates[node], gain, feature, threshold, descending)
                _set_best(scan, gain, rules)
        _add_row(scan, entry, state)

    for index in range(started):  # What is left is to part the present from the missing.
        ended = signed(scans[index]["started_node"])
        scan = scans[ended]
        scan["is_started"] = 0
        gain = _gain(scan, ended, constraint, level, part, rules)
        value = entry_value(scan["previous"])
        above, below = threshold_above(value, EXACT_MARGIN), threshold_below(value, EXACT_MARGIN)
        threshold = below if descending else above
        if gain >= scan["best"] and threshold < np.inf:
            _record_if_best(scan, candidates[ended], gain, feature, threshold, descending)


@parallel
def scan_features(
    task: int,
    worker: int,
    columns: SortedColumns,
    features: U32,
    states: I64,
    level: LevelScan,
    rules: SplitRules,
) -> None:
    feature = signed(features[task])
    entries = columns.entries[columns.starts[feature] : columns.starts[feature + 1]]
    # Ascending finds nothing more where no value is missing, or where all are equal.
    both_ways = 0 < len(entries) < len(states) and entries[0] >> 32 != entries[-1] >> 32
    for direction in range(0 if both_ways else 1, 2):
        _scan_column(entries, feature, direction == 1, states, level, worker, rules)


@inline
def _node_of(state: I64) -> int:
    return int(max(state[NODE], ~state[NODE]))


@inline
def _move(state: I64, node: int) -> None:
    state[NODE] = node if state[NODE] >= 0 else ~node


@kernel
def keep_best(nodes: Nodes, first: int, candidates: Array, rules: SplitRules) -> None:
    """Give each node the best of its `candidates`, which has a row for each worker."""
    for place in range(candidates.shape[1]):
        keep_best_candidate(nodes, first + place, candidates[:, place], rules)


@parallel
def follow_defaults(task: int, worker: int, tasks: int, states: I64, info: Array) -> None:
    """Send every row of a node that has just split the way of its missing values."""
    start, stop = span(task, tasks, len(states))
    for row in range(start, stop):
        split = info[unsigned(_node_of(states[row]))]
        if split["left"] != NONE:
            _move(states[row], split["left"] + 1 - split["default_left"])


@parallel
def follow_values(
    task: int,
    worker: int,
    columns: SortedColumns,
    features: I32,
    states: I64,
    info: Array,
    first: int,
) -> None:
    """Correct `follow_defaults` for rows with a value. Tasks differ in feature, so share no row."""
    feature = features[task]
    entries = columns.entries[columns.starts[feature] : columns.starts[feature + 1]]
    for index in range(len(entries)):
        coming_row = entry_row(entries[unsigned(min(index + _LOOKAHEAD, len(entries) - 1))])
        prefetch(states, STATE_WIDTH * coming_row + NODE)
        state = states[unsigned(entry_row(entries[index]))]
        node = _node_of(state)
        if node >= first:
            split = info[unsigned(info[unsigned(node)]["parent"])]
            if split["feature"] == feature:
                _move(state, split["left"] + (entry_value(entries[index]) >= split["threshold"]))


@parallel
def add_to_margins(
    task: int, worker: int, tasks: int, states: I64, values: F32, margins: F32, output: int
) -> None:
    start, stop = span(task, tasks, len(states))
    for row in range(start, stop):
        margins[row, output] += values[unsigned(_node_of(states[row]))]
