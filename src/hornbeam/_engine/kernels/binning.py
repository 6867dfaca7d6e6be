"""The layout of a dense page: the integer type of its bin codes, and the padding of its rows."""

from typing import Any

import numpy as np

from hornbeam._engine.arrays import Array, Mask
from hornbeam._engine.data.layouts import Cuts

WORD_BYTES, CACHE_LINE = 8, 64


def padded_width(width: int, dtype: np.dtype[Any]) -> int:
    """The codes in a row of whole words, padded so that fewer rows straddle two cache lines."""
    words = -(-width * dtype.itemsize // WORD_BYTES)
    return {3: 4, 6: 8, 7: 8}.get(words, words) * WORD_BYTES // dtype.itemsize


def empty_rows(rows: int, width: int, dtype: np.dtype[Any]) -> Array:
    """Padded rows of zeros in host memory, of which the first starts a cache line."""
    padded = padded_width(width, dtype)
    memory = np.zeros(rows * padded + CACHE_LINE, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // dtype.itemsize
    return memory[skip : skip + rows * padded].reshape(rows, padded)


def code_type(highest_codes: Array) -> np.dtype[Any]:
    """The smallest unsigned type that holds all of these codes."""
    return np.min_scalar_type(int(highest_codes.max(initial=0)))


def dense_code_type(cuts: Cuts, is_complete: Mask) -> np.dtype[Any]:
    """The type of a dense page's codes. A complete feature needs no code for missing values."""
    return code_type(np.diff(cuts.starts) - 1 - is_complete)
