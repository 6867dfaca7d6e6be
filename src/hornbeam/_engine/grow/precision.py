"""The choice between wide and packed sums, from statistics that all workers share.

Packed sums round each row to 16 bits, on the scale of the largest. They only choose splits, since
leaves are fitted from wide sums. But rows that round to 0 are invisible to the search, so a tree is
packed only if the rows that underflow could not have changed it much.
"""

import numpy as np

from hornbeam._engine.arrays import Tensor
from hornbeam._engine.backend import Device, Precision
from hornbeam._engine.maths.fixed_point import PACKED_BITS, UNDERFLOW, Magnitudes, scale_for

LEAST_PACKED_ROWS = 100_000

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


def choose_precision(
    device: Device, gradients: Tensor, may_pack: bool, min_child_weight: float = 0.0
) -> Precision:
    """The fixed-point scales for one tree. Raises `NotFiniteError` if a gradient is not finite."""
    planes = device.measure(gradients.reshape(2 * len(gradients), -1))
    wide = np.array([plane.scale for plane in planes]).reshape(-1, 2)
    if len(gradients) > 1:
        min_child_weight = 0.0  # In a vector leaf, the other outputs can supply the weight.
    outputs = zip(planes[::2], planes[1::2], strict=True)
    if not (may_pack and all(_can_pack(*output, min_child_weight) for output in outputs)):
        return Precision(False, wide, wide)
    # With a little headroom, since rounding could carry the largest value up to 2**15.
    packed = [scale_for(plane.largest * (1 + 2.0**-PACKED_BITS), PACKED_BITS) for plane in planes]
    return Precision(True, np.array(packed).reshape(-1, 2), wide)
