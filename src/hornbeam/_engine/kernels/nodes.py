"""A tree while it grows: the arrays that the grower and a device's kernels share."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F64, I64, U8, Array
from hornbeam._engine.runtime.signatures import record

NONE = -1
BITSET_BITS = 256

NODE = record(
    "Node",
    [
        ("gain", np.float64),  # Of the best split found; 0 where there is none.
        ("path", np.int64),  # Names its place in the tree, in whatever order that was grown.
        ("parent", np.int32),
        ("left", np.int32),  # NONE in a leaf. The right child is the next node.
        ("depth", np.int32),
        ("feature", np.int32),
        ("threshold", np.float32),
        ("last_left_bin", np.int32),
        ("histogram", np.int32),  # Its place in the pool, or NONE.
        ("default_left", np.bool_),
        ("is_categorical", np.bool_),
        ("is_open", np.bool_),  # Whether a split is to be sought.
        ("from_rows", np.bool_),  # Whether its histogram is built, not subtracted.
    ],
    align=True,
)


class Nodes(NamedTuple):
    """A growing tree's nodes. Sums are (nodes, outputs, 2): fixed-point gradient and Hessian."""

    info: Array
    sums: I64
    left_sums: I64  # What the best split would send left.
    bounds: F64  # (nodes, outputs, 2): the least and greatest weight that constraints allow.
    right_bins: U8  # For each node, a bit for each category that its split would send right.


def bitset_bytes(categories: int) -> int:
    """The size of a row of `right_bins`: whole vectors of `BITSET_BITS`."""
    return -(-categories // BITSET_BITS) * BITSET_BITS // 8


def empty_nodes(count: int, outputs: int, bitset_size: int) -> Nodes:
    sums, left_sums = np.empty((2, count, outputs, 2), np.int64)
    bits = np.empty((count, bitset_size), np.uint8)
    return Nodes(np.empty(count, NODE), sums, left_sums, np.empty(sums.shape), bits)


class NodeBatch(NamedTuple):
    """The newest nodes: the root alone, or pairs of siblings."""

    first: int
    stop: int
