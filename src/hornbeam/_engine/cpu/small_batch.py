"""Small-batch prediction: a few rows in one compiled call.

With no block of rows to overlap, it overlaps trees: a group of them descends a level at a time.
"""

from typing import cast

import numpy as np

from hornbeam._engine.arrays import F32, I64, U32, Array
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK, BlockColumns
from hornbeam._engine.maths.links import Link, apply_link
from hornbeam._engine.runtime.binding import BoundKernel, call, empty_records
from hornbeam._engine.runtime.dispatch import Kernel
from hornbeam._engine.runtime.intrinsics import bits_of_float32, float32_from_bits, signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel

SMALL_BATCH_ROWS = 24  # SIMD traversal costs as much for so few rows as for a whole block.
_GROUP = 32
_MARGIN = np.dtype(np.float32)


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
def _score_row(
    _: int,
    __: int,
    forest: FlatForest,
    intercept: F32,
    link: I64,
    places: U32,
    values: F32,
    out: F32,
) -> None:
    """The step from a row's `values`, in the forest's columns, to its predictions."""
    for output in range(len(out)):
        out[output] = intercept[output]
    for first in range(0, len(forest.roots), _GROUP):
        own = places[: len(forest.roots) - first]
        _descend_group(forest, first, values, own)
        _add_group(forest, first, own, out)
    for index in range(len(out) if len(link) else 0):
        out[index] = float32_from_bits(call(link, signed(bits_of_float32(out[index])), 0))


@kernel
def _score(
    step: I64, inputs: BlockColumns, buffer: F32, rows: Array, marker: float, out: F32
) -> None:
    """`buffer` holds the step's `values`, and then its `out`."""
    predictions = buffer[len(inputs.features) + 1 :]
    for row in range(len(rows)):
        for column in range(len(inputs.features)):
            value = np.float32(rows[row, unsigned(inputs.features[column])])
            is_present = (value == value) & (value != np.float32(marker))
            buffer[column] = value if is_present else inputs.when_missing[column]
        call(step, 0, 0)
        for output in range(len(predictions)):
            out[row * len(predictions) + output] = predictions[output]


class Scorer:
    """Predicts for a few rows in any layout.

    The forest is bound to a step, since passing its arrays would take a tenth of each call.
    """

    def __init__(self, forest: FlatForest, intercept: F32, link: Link | None) -> None:
        self._forest, self._intercept, self._outputs = forest, intercept, len(intercept)
        self._inputs, self._link = forest.inputs, empty_records()
        if link is None:
            self._link = self._link[:0]
        else:
            self._bound_link = BoundKernel(_link_bits, link)
            self._bound_link.write(self._link)
        self._call = cast(Kernel, _score).direct_call()
        self._idle: list[tuple[BoundKernel, I64, F32]] = []  # Threads may share a scorer.

    def _new_step(self) -> tuple[BoundKernel, I64, F32]:
        """A step with buffers of its own, its record, and the buffer that `_score` uses."""
        columns = len(self._inputs.features) + 1  # A leaf reads one even if the model has none.
        buffer, record = np.zeros(columns + self._outputs, np.float32), empty_records()
        arrays = np.empty(_GROUP, np.uint32), buffer[:columns], buffer[columns:]
        step = BoundKernel(_score_row, self._forest, self._intercept, self._link, *arrays)
        step.write(record)
        return step, record, buffer

    def score(self, rows: Array, marker: float) -> F32:
        """`marker` is the value that stands for a missing one.

        It trusts that the rows are float32 or float64, with two dimensions and all of the forest's
        features. The result is flat, since NumPy takes three times as long to make it from a shape.
        """
        out = np.empty(len(rows) * self._outputs, _MARGIN)
        try:
            own = self._idle.pop()
        except IndexError:
            own = self._new_step()
        arguments = own[1], self._inputs, own[2], rows, marker, out
        if self._call(arguments) is not None:
            _score(*arguments)
        self._idle.append(own)
        return out
