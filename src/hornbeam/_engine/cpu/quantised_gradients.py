"""Gradients in fixed point, wide or packed. Both are (outputs, 2 * rows): gradient, Hessian."""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, F64, I64, Array
from hornbeam._engine.maths.fixed_point import PACKED_ROWS, to_fixed
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine


class WideGradients(NamedTuple):
    """Gradients as two int64 a row. A cell is two lanes, added with one vector instruction."""

    pairs: I64


class PackedGradients(NamedTuple):
    """Gradients as two int16 a row. A cell is one int64, with the gradient in its high half."""

    pairs: Array


Quantised = WideGradients | PackedGradients


@generic
def of_output(quantised: Quantised, output: int) -> Quantised:
    """One output's gradients, which is what the other functions here take."""
    raise NotImplementedError


@generic
def count_lanes(quantised: Quantised) -> int:
    """How many integers a cell of a local histogram has."""
    raise NotImplementedError


case(count_lanes, WideGradients)(lambda quantised: 2)
case(count_lanes, PackedGradients)(lambda quantised: 1)


@generic
def lanes_of(quantised: Quantised, row: int) -> Any:
    """The integers that a row adds to a cell of a local histogram."""
    raise NotImplementedError


@generic
def cell_at(quantised: Quantised, local: I64, cell: int) -> Any:
    """The integers in a cell of a local histogram."""
    raise NotImplementedError


@inline
def put_cell(local: I64, cell: int, lanes: Any) -> None:
    for lane in range(len(lanes)):
        local[unsigned(len(lanes) * cell + lane)] = lanes[lane]


@generic
def take_cell(quantised: Quantised, local: I64, cell: int) -> tuple[int, int]:
    """A cell's gradient and Hessian. The cell is left at zero."""
    raise NotImplementedError


@generic
def max_local_rows(quantised: Quantised) -> int:
    """How many rows a local histogram can take before it must be flushed."""
    raise NotImplementedError


@case(of_output, WideGradients)
def _wide_output(quantised: WideGradients, output: int) -> WideGradients:
    return WideGradients(quantised.pairs[output])


@case(lanes_of, WideGradients)
def _wide_lanes(quantised: WideGradients, row: int) -> Any:
    return cell_at(quantised, quantised.pairs, signed(row))


@case(cell_at, WideGradients)
def _wide_cell(quantised: WideGradients, local: I64, cell: int) -> Any:
    return local[unsigned(2 * cell)], local[unsigned(2 * cell + 1)]


@case(take_cell, WideGradients)
def _take_wide(quantised: WideGradients, local: I64, cell: int) -> tuple[int, int]:
    grad, hess = cell_at(quantised, local, cell)
    put_cell(local, cell, (0, 0))
    return grad, hess


@case(max_local_rows, WideGradients)
def _wide_rows(quantised: WideGradients) -> int:
    return 2**62


@case(of_output, PackedGradients)
def _packed_output(quantised: PackedGradients, output: int) -> PackedGradients:
    return PackedGradients(quantised.pairs[output])


@case(lanes_of, PackedGradients)
def _packed_lanes(quantised: PackedGradients, row: int) -> Any:
    grad = quantised.pairs[unsigned(2 * signed(row))]
    hess = quantised.pairs[unsigned(2 * signed(row) + 1)]
    return ((np.int64(grad) << 32) + hess,)


@case(cell_at, PackedGradients)
def _packed_cell(quantised: PackedGradients, local: I64, cell: int) -> Any:
    return (local[unsigned(cell)],)


@case(take_cell, PackedGradients)
def _take_packed(quantised: PackedGradients, local: I64, cell: int) -> tuple[int, int]:
    both = local[unsigned(cell)]
    local[unsigned(cell)] = 0
    hess = (both << 32) >> 32  # With its sign: a user's objective may give negative Hessians.
    return (both - hess) >> 32, hess


@case(max_local_rows, PackedGradients)
def _packed_rows(quantised: PackedGradients) -> int:
    return PACKED_ROWS


@subroutine
def quantise(grads: F32, hessians: F32, scales: F64, pairs: Array) -> tuple[int, int]:
    """Round gradients and Hessians into `pairs`, and return the two sums."""
    grad_scale, hess_scale = scales[0], scales[1]
    grad_sum = hess_sum = 0
    for row in range(len(grads)):
        grad, hess = to_fixed(grads[row], grad_scale), to_fixed(hessians[row], hess_scale)
        pairs[unsigned(2 * row)], pairs[unsigned(2 * row + 1)] = grad, hess
        grad_sum, hess_sum = grad_sum + grad, hess_sum + hess
    return grad_sum, hess_sum
