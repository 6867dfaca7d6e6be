"""Small-batch prediction: a few rows in one compiled call.

With no block of rows to overlap, it overlaps trees: a group of them descends a level at a time.
"""

from typing import cast

import numpy as np

from hornbeam._engine.arrays import F32, I64, U32, Array
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.maths.links import Link, apply_link
from hornbeam._engine.runtime.binding import BoundKernel, call, empty_records
from hornbeam._engine.runtime.dispatch import Kernel
from hornbeam._engine.runtime.intrinsics import bits_of_float32, float32_from_bits, signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel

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
def _link_bits(bits: int, _: int, link: Link) -> int:
    """The link as a step, from one float32's bits to another's."""
    prediction = np.float32(apply_link(link, np.float64(float32_from_bits(bits))))
    return int(signed(bits_of_float32(prediction)))


@kernel
def _score(
    forest: FlatForest,
    intercept: F32,
    link: I64,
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
    for index in range(len(out) if len(link) else 0):
        out[index] = float32_from_bits(call(link, signed(bits_of_float32(out[index])), 0))


class Scorer:
    """Predicts for a few rows in any layout."""

    def __init__(self, forest: FlatForest, intercept: F32, link: Link | None) -> None:
        self._work_size, self._outputs = _GROUP + len(forest.inputs.features), len(intercept)
        self._forest, self._intercept, self._link = forest, intercept, empty_records()
        if link is None:
            self._link = self._link[:0]
        else:
            self._bound_link = BoundKernel(_link_bits, link)
            self._bound_link.write(self._link)
        self._call = cast(Kernel, _score).direct_call()
        self._idle_work: list[U32] = []  # Each call takes one for itself, since threads may share.

    def score(self, rows: Array, marker: float) -> F32:
        """`marker` is the value that stands for a missing one.

        It trusts that the rows are float32 or float64, with two dimensions and all of the forest's
        features. The result is flat, since NumPy takes three times as long to make it from a shape.
        """
        out = np.empty(len(rows) * self._outputs, _MARGIN)
        try:
            work = self._idle_work.pop()
        except IndexError:
            work = np.empty(self._work_size, _PLACE)
        arguments = self._forest, self._intercept, self._link, rows, marker, work, out
        if self._call(arguments) is not None:
            _score(*arguments)
        self._idle_work.append(work)
        return out
