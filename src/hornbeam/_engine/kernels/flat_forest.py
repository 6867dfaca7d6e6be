"""Trees joined into the flat arrays that prediction reads."""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U8, U32, Array, Mask
from hornbeam._engine.data.categories import MOST_CATEGORIES
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.kernels.row_blocks import BLOCK, BlockColumns
from hornbeam._engine.model.forest import LEAF, Tree, joined_nodes
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline

# A bit for each code up to a split's highest would take 2 MB for a code in the millions.
_MOST_BITS_IN_SPLIT, _MOST_BITS = 2**16, 2**29


class CategorySets(NamedTuple):
    """For each categorical split, the codes that go right: as a bitset, or else a sorted list."""

    starts: I64  # By node, and then the end. Only categorical splits have bits: a list's is one 0.
    bits: U8
    list_starts: I64  # Likewise, or empty if no split has a list.
    lists: I32
    in_tree: Mask


class FlatForest(NamedTuple):
    """All trees' nodes in flat arrays. A leaf is its own child, so a descent may overshoot."""

    inputs: BlockColumns
    roots: I64
    depths: I32
    outputs: I32
    children: U32  # Left, then right, for each node.
    offsets: U32  # Where in a row block the node's column starts.
    thresholds: F32  # Infinite in a categorical split, so that missing values still find their way.
    sets: CategorySets
    leaves: F32  # For each node, one value for the tree's output, or one for every output.


@inline
def _is_in_list(sets: CategorySets, node: int, value: float) -> bool:
    low, stop = sets.list_starts[unsigned(node)], sets.list_starts[unsigned(node + 1)]
    code = signed(value) if 0 <= value < MOST_CATEGORIES else -1
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if sets.lists[unsigned(middle)] < code:
            low = middle + 1
        else:
            high = middle
    return bool(low < stop and sets.lists[unsigned(low)] == code)


@inline
def is_in_set(sets: CategorySets, node: int, value: float) -> bool:
    """Whether a value is one of a split's categories.

    As in XGBoost, it is cut to a whole number, and one out of range is in no set.
    """
    if len(sets.lists) and _is_in_list(sets, node, value):
        return True
    start, stop = sets.starts[unsigned(node)], sets.starts[unsigned(node + 1)]
    is_in_range = (value >= 0) & (value < stop - start)
    bit = start + signed(value if is_in_range else np.float32(0))
    return bool(is_in_range & ((sets.bits[unsigned(bit >> 3)] >> (bit & 7)) & 1 != 0))


def _sets(trees: list[Tree], nodes: Array) -> CategorySets:
    counts, spans = nodes["category_count"], np.zeros(len(nodes), np.int64)
    codes = np.concatenate([np.empty(0, np.int32), *(tree.categories for tree in trees)])
    list_starts, lists = np.empty(0, np.int64), np.empty(0, np.int32)
    if len(codes):
        spans[counts > 0] = np.maximum.reduceat(codes, starts_from(counts)[:-1][counts > 0]) + 1
        has_list = spans > _MOST_BITS_IN_SPLIT
        has_list |= (np.cumsum(spans * ~has_list) > _MOST_BITS) & (spans > 32 * counts)
        if has_list.any():
            owners = np.repeat(np.arange(len(nodes)), counts)
            is_listed = has_list[owners]
            lists = codes[is_listed][np.lexsort((codes[is_listed], owners[is_listed]))]
            list_starts = starts_from(counts * has_list)
            codes, counts, spans[has_list] = codes[~is_listed], counts * ~has_list, 1
    starts = starts_from(spans)
    places = np.repeat(starts[:-1], counts) + codes
    bits = np.zeros(starts[-1] // 8 + 1, np.uint8)
    np.bitwise_or.at(bits, places >> 3, (1 << (places & 7)).astype(np.uint8))
    in_tree = np.array([len(tree.categories) > 0 for tree in trees], np.bool_)
    return CategorySets(starts, bits, list_starts, lists, in_tree)


def _leaves(trees: list[Tree], nodes: Array, sizes: I64) -> tuple[F32, I32]:
    """Every node's values, and the first output that each tree adds them to."""
    outputs = np.array([tree.output for tree in trees], np.int32)
    width = max((tree.vectors.shape[1] for tree in trees if tree.vectors is not None), default=1)
    leaves = np.zeros((len(nodes), width), np.float32)
    if width == 1:
        leaves[:, 0] = nodes["value"]
    else:
        for tree, own in zip(trees, np.split(leaves, np.cumsum(sizes)), strict=False):
            if tree.vectors is None:
                own[:, tree.output] = tree.nodes["value"]
            else:
                own[:] = tree.vectors
    leaves[nodes["left"] != LEAF] = 0
    leaves *= np.repeat(np.array([tree.scale for tree in trees], np.float32), sizes)[:, None]
    return leaves, outputs * (width == 1)


def flatten_forest(trees: list[Tree]) -> FlatForest:
    nodes = joined_nodes(trees)
    sizes = np.array([len(tree.nodes) for tree in trees], np.int64)
    roots = starts_from(sizes)[:-1]
    is_split = nodes["left"] != LEAF
    children = np.stack([nodes["left"], nodes["right"]], axis=1) + np.repeat(roots, sizes)[:, None]
    children = np.where(is_split[:, None], children, np.arange(len(nodes))[:, None])
    keys = 2 * nodes["feature"].astype(np.int64) + nodes["default_left"]
    columns = np.unique(keys[is_split])
    leaves, outputs = _leaves(trees, nodes, sizes)
    return FlatForest(
        BlockColumns(columns // 2, np.where(columns % 2, -np.inf, np.inf).astype(np.float32)),
        roots,
        depths=np.array([tree.depth for tree in trees], np.int32),
        outputs=outputs,
        children=children.astype(np.uint32).ravel(),
        offsets=(np.searchsorted(columns, keys) * is_split * BLOCK).astype(np.uint32),
        thresholds=np.where(nodes["category_count"], np.float32("inf"), nodes["value"]),
        sets=_sets(trees, nodes),
        leaves=leaves,
    )


class PreparedForest:
    """Trees ready for prediction. A device keeps what it derives from them while this lives."""

    def __init__(self, trees: list[Tree]) -> None:
        self.flat = flatten_forest(trees)
