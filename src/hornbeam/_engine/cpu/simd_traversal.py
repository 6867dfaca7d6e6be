"""SIMD traversal: taking a block of rows through the top of a tree, with a byte for each row.

Following child links costs several loads for each row and level. This instead tests every split on
every row, which is far more comparisons, but a vector makes 32 or 64 at once and nothing is looked
up by row.

For that the block becomes strips of bytes. A numeric strip holds each value's rank among up to 255
of the model's thresholds, and a categorical strip has a bit for each of up to 7 splits. Each row
also has a tag, which starts at 0. A split acts on the rows with its tag: those that go left keep
it, and those that go right take the split's own number. So a byte serves for 255 splits, and
whatever lies below them is reached by its links.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I8, I32, I64, U8, U32, Array, Mask
from hornbeam._engine.cpu.searching import count_reached
from hornbeam._engine.data.layouts import starts_from
from hornbeam._engine.kernels.flat_forest import CategorySets, FlatForest
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import inline, kernel
from hornbeam._engine.runtime.signatures import record
from hornbeam._engine.runtime.vectors import fill, load, select, store

_MAX_SPLITS = _RANKS = 255
_MIN_RANK = -128  # Bytes are signed, because AVX2 compares no others.
_SETS = 7  # The sign bit stays clear.
_MAX_CODES = 2**15  # Every table of a column is as long as its longest, so they need a bound.
_UNLISTED, _MISSING_RIGHT, _FIRST_CODE = range(3)

_SPLIT = record(
    "Split",
    [
        ("strip", np.uint32),
        ("tag", np.uint8),
        ("mask", np.int8),
        ("bar", np.int8),
        ("level_size", np.uint8),  # The tree's splits at its depth.
    ],
)
_STRIP = record("Strip", [("column", np.uint32), ("size", np.uint32), ("start", np.int64)])


class SimdTraversal(NamedTuple):
    """The top splits of every tree, as tests on strips of bytes.

    A row goes right where its byte in the split's strip, masked, is above the split's bar.
    """

    numeric: Array  # Strips, with their ranges of `thresholds`.
    categorical: Array  # The strips after those, with their ranges of `tables`.
    thresholds: F32
    tables: I8  # A byte for each code.
    starts: I64  # Each tree's first split, and then the end.
    splits: Array
    exits: U32  # The node at which each tag ends. A tree has one more tag than splits.
    values: F32  # What each exit adds, if it is a leaf with one value.
    levels_left: I32


NO_SIMD = SimdTraversal(
    *(np.empty(0, kind) for kind in (_STRIP, _STRIP, "f4", "i1", "i8", _SPLIT, "u4", "f4", "i4"))
)


@inline
def _find_codes(size: int, values: F32, codes: U32) -> None:
    for row in range(BLOCK):
        value = values[row]
        is_listed = (value >= 0) & (value < np.float32(size - _FIRST_CODE))
        code = np.int32(value if is_listed else np.float32(0)) + _FIRST_CODE
        codes[row] = code if is_listed else _MISSING_RIGHT if value == np.inf else _UNLISTED


@inline
def make_strips(simd: SimdTraversal, block: F32, scratch: U32, strips: I8) -> None:
    """Turn a block of rows into the strips of bytes that the splits test."""
    for index in range(len(simd.numeric)):
        strip, out = simd.numeric[index], strips[index]
        thresholds = simd.thresholds[strip["start"] : strip["start"] + strip["size"]]
        count_reached(thresholds, block[strip["column"] :][:BLOCK], scratch)
        for row in range(BLOCK):
            out[row] = scratch[row] + _MIN_RANK
    column = -1
    for index in range(len(simd.categorical)):
        strip, out = simd.categorical[index], strips[len(simd.numeric) + index]
        if strip["column"] != column:
            column = signed(strip["column"])
            _find_codes(signed(strip["size"]), block[column:], scratch)
        table = simd.tables[strip["start"] :]
        for row in range(BLOCK):
            out[row] = table[scratch[row]]


@inline
def find_tags(simd: SimdTraversal, tree: int, strips: I8, out: U8) -> int:
    """Write each row's tag after one tree's top splits, and return the tree's first exit."""
    start, has_masks = simd.starts[tree], len(simd.categorical) > 0
    tags, first = fill(np.uint8(0), BLOCK), start
    while first < simd.starts[tree + 1]:
        # A level's splits all test the tags that it began with, so none waits for the one before.
        before, stop = tags, first + simd.splits[unsigned(first)]["level_size"]
        for index in range(first, stop):
            split = simd.splits[unsigned(index)]
            ranks = load(strips, split["strip"], BLOCK)
            if has_masks:
                ranks = ranks & split["mask"]
            number = np.uint8(index - start + 1)
            tags = select((before == split["tag"]) & (ranks > split["bar"]), number, tags)
        first = stop
    store(out, 0, tags)
    return int(start + tree)


def _top_splits(forest: FlatForest, is_allowed: Mask) -> tuple[I64, I64, I64, I32]:
    """The whole levels that fit, by tree and parents first.

    Returns their splits, the size of each one's level, and each tree's splits and levels.
    """
    children, count = forest.children.reshape(-1, 2), len(forest.roots)
    sizes, levels = np.zeros(count, np.int64), np.zeros(count, np.int32)
    nodes, trees, found = forest.roots, np.arange(count), []
    while len(nodes):
        is_split = children[nodes, 0] != nodes
        nodes, trees = nodes[is_split], trees[is_split]
        more = np.bincount(trees, minlength=count)
        fits = (more > 0) & (sizes + more <= _MAX_SPLITS)
        fits[trees[~is_allowed[nodes]]] = False
        sizes += more * fits
        levels += fits
        nodes, trees = nodes[fits[trees]], trees[fits[trees]]
        found.append((nodes, trees, more[trees]))
        nodes, trees = children[nodes].ravel().astype(np.int64), np.repeat(trees, 2)
    nodes, trees, level_sizes = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(trees, kind="stable")
    return nodes[order], level_sizes[order], sizes, levels


def _assign_strips(columns: Array, most: int) -> tuple[Array, I64, I64]:
    """Put items, sorted by column, in strips. Returns those, and each item's strip and place."""
    places = (np.arange(len(columns)) - np.searchsorted(columns, columns)) % most
    firsts = np.flatnonzero(places == 0)
    strips = np.empty(len(firsts), _STRIP)
    strips["column"], strips["start"] = columns[firsts], firsts
    strips["size"] = np.diff(firsts, append=len(columns))
    return strips, np.cumsum(places == 0) - 1, places


def _numeric_strips(forest: FlatForest, nodes: I64) -> tuple[Array, F32, I64, I64]:
    """The strips and their thresholds, then each split's strip and rank."""
    bits = forest.thresholds[nodes].view(np.uint32)
    keys, owners = np.unique(
        forest.offsets[nodes].astype(np.int64) << 32 | bits, return_inverse=True
    )
    columns, thresholds = keys >> 32, keys.astype(np.uint32).view(np.float32)
    order = np.lexsort((thresholds, columns))
    strips, numbers, ranks = _assign_strips(columns[order], _RANKS)
    places = np.argsort(order)[owners]
    return strips, thresholds[order], numbers[places], ranks[places]


def _categorical_strips(forest: FlatForest, nodes: I64) -> tuple[Array, I8, I64, I64]:
    """The strips and their tables, then each split's strip and bit."""
    order = np.argsort(forest.offsets[nodes], kind="stable")
    nodes = nodes[order]
    strips, numbers, places = _assign_strips(forest.offsets[nodes], _SETS)
    longest = np.zeros(len(forest.inputs.features), np.int64)
    np.maximum.at(longest, forest.offsets[nodes] // BLOCK, np.diff(forest.sets.starts)[nodes])
    strips["size"] = longest[strips["column"] // BLOCK] + _FIRST_CODE
    starts = starts_from(strips["size"])
    strips["start"], tables = starts[:-1], np.zeros(starts[-1], np.int8)
    tables[starts[:-1] + _MISSING_RIGHT] = 2**_SETS - 1
    if len(nodes):
        _fill_tables(forest.sets, nodes, starts[numbers] + _FIRST_CODE, places, tables)
    back = np.argsort(order)
    return strips, tables, numbers[back], places[back]


@kernel
def _fill_tables(sets: CategorySets, nodes: I64, starts: I64, places: I64, tables: I8) -> None:
    for index in range(len(nodes)):
        first, table = sets.starts[nodes[index]], tables[starts[index] :]
        for code in range(sets.starts[nodes[index] + 1] - first):
            bit = sets.bits[unsigned((first + code) >> 3)] >> ((first + code) & 7) & 1
            table[code] |= bit << places[index]


def make_simd_traversal(forest: FlatForest) -> SimdTraversal:
    codes = np.diff(forest.sets.starts)
    has_table = codes <= _MAX_CODES
    if len(forest.sets.lists):
        has_table &= np.diff(forest.sets.list_starts) == 0
    nodes, level_sizes, sizes, levels = _top_splits(forest, has_table)
    starts, is_set = starts_from(sizes), codes[nodes] > 0
    splits = np.zeros(len(nodes), _SPLIT)
    splits["level_size"] = level_sizes
    numeric, thresholds, strips, ranks = _numeric_strips(forest, nodes[~is_set])
    splits["strip"][~is_set], splits["bar"][~is_set] = strips * BLOCK, ranks + _MIN_RANK
    categorical, tables, strips, places = _categorical_strips(forest, nodes[is_set])
    splits["strip"][is_set] = (len(numeric) + strips) * BLOCK
    splits["mask"] = -1
    splits["mask"][is_set] = 1 << places

    # A tag's node starts as a root or a right child, and moves left at every split that it meets.
    firsts = starts[:-1] + np.arange(len(sizes))
    exits = np.insert(forest.children[2 * nodes + 1], starts[:-1], forest.roots)
    tags = np.arange(len(exits)) - np.repeat(firsts, sizes + 1)
    split_at = np.full(len(codes), -1)
    split_at[nodes] = np.arange(len(nodes))
    moving = np.arange(len(exits))
    while len(moving := moving[split_at[exits[moving]] >= 0]):
        splits["tag"][split_at[exits[moving]]] = tags[moving]
        exits[moving] = forest.children[2 * exits[moving]]
    values, levels_left = forest.leaves[exits, 0], forest.depths - levels
    return SimdTraversal(
        numeric, categorical, thresholds, tables, starts, splits, exits, values, levels_left
    )
