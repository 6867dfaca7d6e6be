"""Small-batch prediction: a few rows in one compiled call.

With no block of rows to overlap, it overlaps trees: a group of them descends a level at a time.
"""

from collections.abc import Callable

import numpy as np

from hornbeam._engine.arrays import F32, U32, Array
from hornbeam._engine.cpu.gradients import link_in_place
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.maths.links import Link
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.threads import SINGLE_THREAD

SMALL_BATCH_ROWS = 24  # SIMD traversal costs as much for so few rows as for a whole block.
_GROUP = 32
_PLACE, _MARGIN = np.dtype(np.uint32), np.dtype(np.float32)


@inline
def _descend_group(forest: FlatForest, first: int, values: F32, places: U32) -> None:
    levels, has_sets = 0, False
    for index in range(len(places)):
        tree = unsigned(first + index)
        places[index] = forest.roots[tree]
        levels = forest.depths[tree] if forest.depths[tree] > levels else levels
        has_sets |= forest.sets.in_tree[tree]
    for _ in range(levels):
        for index in range(len(places)):
            node = places[index]
            value = values[unsigned(forest.offsets[node]) // unsigned(BLOCK)]
            goes_right = value >= forest.thresholds[node]
            if has_sets:
                goes_right |= is_in_set(forest.sets, signed(node), value)
            places[index] = forest.children[unsigned(2 * signed(node) + goes_right)]


@inline
def _add_group(forest: FlatForest, first: int, places: U32, margins: F32) -> None:
    if len(margins) == 1:  # The sum stays in a register.
        total = margins[0]
        for index in range(len(places)):
            total += forest.leaves[places[index], 0]
        margins[0] = total
        return
    for index in range(len(places)):
        for lane in range(forest.leaves.shape[1]):
            output = unsigned(forest.outputs[unsigned(first + index)] + lane)
            margins[output] += forest.leaves[places[index], lane]


@kernel
def _score(
    forest: FlatForest,
    intercept: F32,
    rows: Array,
    marker: float,
    work: U32,
    out: F32,
) -> None:
    values, inputs, trees = work[_GROUP:].view(np.float32), forest.inputs, len(forest.roots)
    for row in range(len(rows)):
        for column in range(len(inputs.features)):
            value = np.float32(rows[row, unsigned(inputs.features[column])])
            is_present = (value == value) & (value != np.float32(marker))
            values[column] = value if is_present else inputs.when_missing[column]
        margins = out[row * len(intercept) : (row + 1) * len(intercept)]
        for output in range(len(margins)):
            margins[output] = intercept[output]
        for first in range(0, trees, _GROUP):
            places = work[: trees - first if trees - first < _GROUP else _GROUP]
            _descend_group(forest, first, values, places)
            _add_group(forest, first, places, margins)


def scorer(forest: FlatForest, intercept: F32, link: Link | None) -> Callable[[Array, float], F32]:
    """Make a function that predicts for rows in any layout, given the value that marks missing.

    It trusts that they are float32 or float64, with two dimensions and all of the forest's
    features. The result is flat, since NumPy takes three times as long to make it from a shape.
    """
    outputs, size = len(intercept), _GROUP + len(forest.inputs.features)

    def score(rows: Array, marker: float) -> F32:
        out = np.empty(len(rows) * outputs, _MARGIN)
        _score(forest, intercept, rows, marker, np.empty(size, _PLACE), out)
        if link is not None:
            link_in_place(SINGLE_THREAD, 1, 1, link, out)
        return out

    return score
