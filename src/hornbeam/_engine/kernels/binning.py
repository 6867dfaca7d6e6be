"""The layout of a dense page: the integer type of its bin codes, and the padding of its rows."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array, Mask
from hornbeam._engine.data.layouts import (
    Cuts,
)

WORD_BYTES = 8


def padded_width(width: int, dtype: np.dtype[Any]) -> int:
    """Rows of whole words. Scattered ones cost two cache lines where they straddle: so pad more."""
    words = -(-width * dtype.itemsize // WORD_BYTES)
    return {3: 4, 6: 8, 7: 8}.get(words, words) * WORD_BYTES // dtype.itemsize


def code_type(highest_codes: Array) -> np.dtype[Any]:
    return np.min_scalar_type(int(highest_codes.max(initial=0)))


def dense_code_type(cuts: Cuts, is_complete: Mask) -> np.dtype[Any]:
    """For a dense page. A feature that is complete needs no code for a missing value."""
    return code_type(np.diff(cuts.starts) - 1 - is_complete)
