"""Gradients in fixed point, wide or packed. Both are (outputs, rows, 2): gradient, Hessian."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.maths.fixed_point import PACKED_ROWS, to_fixed
from hornbeam._engine.runtime.intrinsics import unsigned
from hornbeam._engine.runtime.jit import case, generic
from hornbeam._engine.runtime.team import parallel, span


class Wide(NamedTuple):
    """Two int64 a row. A table's cell is two lanes, added with one vector instruction."""

    pairs: I64


class Packed(NamedTuple):
    """Two int16 a row. A table's cell is one int64, with the gradient in its high half."""

    pairs: Array


Fixed = Wide | Packed


@generic
def lanes_of(fixed: Fixed, output: int, row: int) -> Any:
    """What a row adds to a cell."""
    raise NotImplementedError


@generic
def take_cell(fixed: Fixed, table: I64, cell: int) -> tuple[int, int]:
    """A cell's gradient and Hessian. The cell is left at zero."""
    raise NotImplementedError


@generic
def rows_per_table(fixed: Fixed) -> int:
    """How many rows a table can take before it must be emptied."""
    raise NotImplementedError


@case(lanes_of, Wide)
def _wide_lanes(fixed: Wide, output: int, row: int) -> Any:
    pair = fixed.pairs[unsigned(output), unsigned(row)]
    return pair[0], pair[1]


@case(take_cell, Wide)
def _take_wide(fixed: Wide, table: I64, cell: int) -> tuple[int, int]:
    grad, hess = table[unsigned(2 * cell)], table[unsigned(2 * cell + 1)]
    table[unsigned(2 * cell)] = table[unsigned(2 * cell + 1)] = 0
    return grad, hess


@case(rows_per_table, Wide)
def _wide_rows(fixed: Wide) -> int:
    return 2**62


@case(lanes_of, Packed)
def _packed_lanes(fixed: Packed, output: int, row: int) -> Any:
    pair = fixed.pairs[unsigned(output), unsigned(row)]
    return ((np.int64(pair[0]) << 32) + pair[1],)


@case(take_cell, Packed)
def _take_packed(fixed: Packed, table: I64, cell: int) -> tuple[int, int]:
    both = table[unsigned(cell)]
    table[unsigned(cell)] = 0
    hess = (both << 32) >> 32  # With its sign: a user's objective may give negative Hessians.
    return (both - hess) >> 32, hess


@case(rows_per_table, Packed)
def _packed_rows(fixed: Packed) -> int:
    return PACKED_ROWS


@parallel
def round_gradients(
    task: int, worker: int, tasks: int, gradients: F32, scales: F64, flat_pairs: Array
) -> None:
    """`flat_pairs` is (outputs, 2 * rows): with a known stride, the loop vectorises."""
    start, stop = span(task, tasks, gradients.shape[2])
    for output in range(len(gradients)):
        grads, hessians = gradients[output, 0, start:stop], gradients[output, 1, start:stop]
        grad_scale, hess_scale = scales[output, 0], scales[output, 1]
        out = flat_pairs[output, 2 * start : 2 * stop]
        for row in range(len(grads)):
            out[unsigned(2 * row)] = to_fixed(grads[row], grad_scale)
            out[unsigned(2 * row + 1)] = to_fixed(hessians[row], hess_scale)
