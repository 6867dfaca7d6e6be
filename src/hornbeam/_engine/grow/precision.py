"""The choice between wide and packed sums, from statistics that all workers share."""

import numpy as np

from hornbeam._engine.arrays import F32
from hornbeam._engine.cpu.device import Device
from hornbeam._engine.data.nodes import Precision
from hornbeam._engine.maths.fixed_point import PACKED_BITS, scale_for

LEAST_PACKED_ROWS = 100_000

# The share of rows that may keep fewer than three bits when packed. A small gradient is only a row
# that is already fitted. A small Hessian is a light row, which rounding would erase.
_MOST_FAINT_GRADIENTS, _MOST_FAINT_HESSIANS = 1 / 32, 1 / 1024


def choose_precision(device: Device, gradients: F32, may_pack: bool) -> Precision:
    spreads = device.measure(gradients.reshape(2 * len(gradients), -1))
    wide = np.array([spread.scale for spread in spreads]).reshape(-1, 2)
    limits = (_MOST_FAINT_GRADIENTS, _MOST_FAINT_HESSIANS) * len(gradients)
    if not may_pack or any(s.faint_share > most for s, most in zip(spreads, limits, strict=True)):
        return Precision(False, wide, wide)
    # With a little headroom, since rounding could carry the largest value up to 2**15.
    packed = [scale_for(each.largest * (1 + 2.0**-PACKED_BITS), PACKED_BITS) for each in spreads]
    return Precision(True, np.array(packed).reshape(-1, 2), wide)
