"""Gradients in fixed point, wide or packed. Both are (outputs, 2 * rows): gradient, Hessian."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.maths.fixed_point import PACKED_ROWS, to_fixed
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine


class Wide(NamedTuple):
    """Two int64 a row. A table's cell is two lanes, added with one vector instruction."""

    pairs: I64


class Packed(NamedTuple):
    """Two int16 a row. A table's cell is one int64, with the gradient in its high half."""

    pairs: Array


Fixed = Wide | Packed


@generic
def of_output(fixed: Fixed, output: int) -> Fixed:
    """One output's, which the other functions take."""
    raise NotImplementedError


@generic
def lanes_of(fixed: Fixed, row: int) -> Any:
    """What a row adds to a cell."""
    raise NotImplementedError


@generic
def cell_at(fixed: Fixed, table: I64, cell: int) -> Any:
    """A cell's lanes."""
    raise NotImplementedError


@inline
def put_cell(table: I64, cell: int, lanes: Any) -> None:
    for lane in range(len(lanes)):
        table[unsigned(len(lanes) * cell + lane)] = lanes[lane]


@generic
def take_cell(fixed: Fixed, table: I64, cell: int) -> tuple[int, int]:
    """A cell's gradient and Hessian. The cell is left at zero."""
    raise NotImplementedError


@generic
def rows_per_table(fixed: Fixed) -> int:
    """How many rows a table can take before it must be emptied."""
    raise NotImplementedError


@case(of_output, Wide)
def _wide_output(fixed: Wide, output: int) -> Wide:
    return Wide(fixed.pairs[output])


@case(lanes_of, Wide)
def _wide_lanes(fixed: Wide, row: int) -> Any:
    return cell_at(fixed, fixed.pairs, signed(row))


@case(cell_at, Wide)
def _wide_cell(fixed: Wide, table: I64, cell: int) -> Any:
    return table[unsigned(2 * cell)], table[unsigned(2 * cell + 1)]


@case(take_cell, Wide)
def _take_wide(fixed: Wide, table: I64, cell: int) -> tuple[int, int]:
    grad, hess = cell_at(fixed, table, cell)
    put_cell(table, cell, (0, 0))
    return grad, hess


@case(rows_per_table, Wide)
def _wide_rows(fixed: Wide) -> int:
    return 2**62


@case(of_output, Packed)
def _packed_output(fixed: Packed, output: int) -> Packed:
    return Packed(fixed.pairs[output])


@case(lanes_of, Packed)
def _packed_lanes(fixed: Packed, row: int) -> Any:
    grad, hess = fixed.pairs[unsigned(2 * signed(row))], fixed.pairs[unsigned(2 * signed(row) + 1)]
    return ((np.int64(grad) << 32) + hess,)


@case(cell_at, Packed)
def _packed_cell(fixed: Packed, table: I64, cell: int) -> Any:
    return (table[unsigned(cell)],)


@case(take_cell, Packed)
def _take_packed(fixed: Packed, table: I64, cell: int) -> tuple[int, int]:
    both = table[unsigned(cell)]
    table[unsigned(cell)] = 0
    hess = (both << 32) >> 32  # With its sign: a user's objective may give negative Hessians.
    return (both - hess) >> 32, hess


@case(rows_per_table, Packed)
def _packed_rows(fixed: Packed) -> int:
    return PACKED_ROWS


@subroutine
def round_gradients(grads: F32, hessians: F32, scales: F64, pairs: Array) -> tuple[int, int]:
    """Returns the two sums."""
    grad_scale, hess_scale = scales[0], scales[1]
    grad_sum = hess_sum = 0
    for row in range(len(grads)):
        grad, hess = to_fixed(grads[row], grad_scale), to_fixed(hessians[row], hess_scale)
        pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)] = grad, hess
        grad_sum, hess_sum = grad_sum + grad, hess_sum + hess
    return grad_sum, hess_sum
