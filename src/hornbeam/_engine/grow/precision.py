"""The choice between wide and packed sums, from statistics that all workers share.

Packed sums round each row to 16 bits, on the scale of the largest. They only choose splits, since
leaves are fitted from wide sums. But rows that round to 0 are invisible to the search, so a tree is
packed only if the rows that underflow could not have changed it much.
"""

from functools import lru_cache

import numpy as np

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device, Precision
from hornbeam._engine.maths.fixed_point import PACKED_BITS, UNDERFLOW, Magnitudes, scale_for

LEAST_PACKED_ROWS = 100_000
_KEPT_PRECISIONS = 256

# The shares of rows that may underflow. A small gradient is only a row that is already well fitted,
# but a small Hessian is a light row, which may not be.
_MAX_GRADIENT_UNDERFLOW, _MAX_HESSIAN_UNDERFLOW = 1 / 32, 1 / 1024


def _can_pack(grads: Magnitudes, hessians: Magnitudes, min_child_weight: float) -> bool:
    """Whether few rows underflow, and the light ones are too light together to make a child.

    Rounding then moves an allowed child's weight by less than an eighth on their account.
    """
    max_light_weight = hessians.underflows * UNDERFLOW * hessians.largest
    return (
        grads.underflows <= _MAX_GRADIENT_UNDERFLOW * grads.nonzero
        and hessians.underflows <= _MAX_HESSIAN_UNDERFLOW * hessians.nonzero
        and (not hessians.underflows or max_light_weight < min_child_weight)
    )


def measure(device: Device, gradients: Tensor) -> list[Magnitudes]:
    """Each output's gradients, then its Hessians. Raises `NotFiniteError` if one is not finite."""
    return device.measure(gradients.reshape(2 * len(gradients), -1))


@lru_cache(_KEPT_PRECISIONS)
def _precision(search: tuple[float, ...] | None, wide: tuple[float, ...]) -> Precision:
    """Scales seldom change, and a tree that gets the same object again can reuse its steps."""
    return Precision(bool(search), np.reshape(search or wide, (-1, 2)), np.reshape(wide, (-1, 2)))


def precision_for(planes: list[Magnitudes], may_pack: bool, min_child_weight: float) -> Precision:
    """The fixed-point scales for one tree, from what `measure` gives for its outputs."""
    wide = tuple([plane.scale for plane in planes])
    if len(planes) > 2:
        min_child_weight = 0.0  # In a vector leaf, the other outputs can supply the weight.
    outputs = zip(planes[::2], planes[1::2], strict=True)
    if not (may_pack and all(_can_pack(*output, min_child_weight) for output in outputs)):
        return _precision(None, wide)
    # With a little headroom, since rounding could carry the largest value up to 2**15.
    packed = [scale_for(plane.largest * (1 + 2.0**-PACKED_BITS), PACKED_BITS) for plane in planes]
    return _precision(tuple(packed), wide)


def wide_precision(device: Device, gradients: Tensor) -> Precision:
    """The scales for sums that are never packed."""
    return precision_for(measure(device, gradients), may_pack=False, min_child_weight=0.0)
