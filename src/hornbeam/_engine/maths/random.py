"""Random numbers as a function of a key and a counter, so that no thread holds any state."""

from typing import Any, cast

import numpy as np

from hornbeam._engine.arrays import F64, Array
from hornbeam._engine.runtime.jit import inline

# The purposes that a key may serve. Changing a number would change every model that samples.
ROWS, TREE_FEATURES, LEVEL_FEATURES, NODE_FEATURES, PAIRS, DROPOUT, COORDINATES, SPLITS = range(8)
HELD_OUT = 8

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inline
def random_bits(key: Any, counter: Any) -> Any:
    """64 bits from two uint64, or from arrays of them. The result can key a further stream."""
    bits = key + (counter + np.uint64(1)) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(key: int, counter: int) -> float:
    """A number from 0 up to, but not including, 1."""
    bits = random_bits(np.uint64(key), np.uint64(counter))
    return float(np.int64(bits >> np.uint64(11)) * 2.0**-53)


@inline
def is_sampled(sample: Any, row: int, first_row: int) -> bool:
    """Whether a `RowSample` holds a row of the worker whose rows begin at `first_row`."""
    probability = sample.probabilities[min(row, len(sample.probabilities) - 1)]
    return bool(uniform(sample.key, first_row + row) < probability)


def skipped(key: int, count: int) -> int:
    """The key whose counter 0 draws what counter `count` does under this one."""
    moved: Any = np.uint64((int(key) + count * int(_STEP)) % 2**64).astype(np.int64)
    return cast(int, moved)


def uniforms(key: Any, counters: Array) -> F64:
    """Like `uniform`, for NumPy arrays, but never 0."""
    bits = random_bits(np.asarray(key, np.uint64), counters.astype(np.uint64))
    return np.asarray(((bits >> np.uint64(12)) + 0.5) * 2.0**-52)


def stream_key(*path: int) -> int:
    """A key for one use of randomness, such as (seed, tree, purpose). It fits an int64."""
    key = 0
    for part in path:  # `random_bits` in Python's integers, which are ten times as quick here.
        key = (key + (int(part) + 1) * int(_STEP)) % 2**64
        key = (key ^ key >> 30) * int(_FIRST) % 2**64
        key = (key ^ key >> 27) * int(_SECOND) % 2**64
        key ^= key >> 31
    return key >> 1
