"""Decision patterns: for which of the features on a node's path a row fails a split.

The features on a path are numbered from 0, and a pattern has a bit for each, in as many words as
that takes. Only the patterns that occur are listed, so a path may have any number of features.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import F32, I32, I64, U32, Array
from hornbeam._engine.kernels.flat_forest import FlatForest, is_in_set
from hornbeam._engine.kernels.row_blocks import BLOCK
from hornbeam._engine.runtime.intrinsics import count_bits, signed, unsigned
from hornbeam._engine.runtime.jit import inline, subroutine
from hornbeam._engine.runtime.signatures import record
from hornbeam._engine.runtime.vectors import fill, load, select, store

_WORD_BITS = 32
_EMPTY = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Of 2**64, for Fibonacci hashing.
_GROUP = record("PatternGroup", [(name, np.int64) for name in ("key", "slot", "row")])


class Patterns(NamedTuple):
    """Some rows' patterns for one path, and the groups of rows that share a pattern."""

    features: I64  # Those on the path.
    words: U32  # (words, rows)
    group_of: U32  # For each row.
    groups: Array  # Each has one of its rows.
    table: I32  # A hash table of groups, which is empty between calls.


def patterns_for(workers: int, rows: int, most_features: int) -> Patterns:
    """Allocate the arrays, with a first axis for the workers. `rows` is a multiple of `BLOCK`."""
    return Patterns(
        np.empty((workers, most_features), np.int64),
        np.empty((workers, most_features // _WORD_BITS + 1, rows), np.uint32),
        np.empty((workers, rows), np.uint32),
        np.empty((workers, rows), _GROUP),
        np.full((workers, 4 << rows.bit_length()), _EMPTY, np.int32),
    )


@inline
def fails(patterns: Patterns, place: int, row: int) -> int:
    """1 if the row fails a split on the feature at this place of the path, and otherwise 0."""
    word = signed(patterns.words[unsigned(place // _WORD_BITS), unsigned(row)])
    return int(word >> (place % _WORD_BITS) & 1)


@inline
def _mark_failures(
    forest: FlatForest, split: int, goes_right: bool, blocks: F32, bit: int, words: U32
) -> None:
    """Set a bit for each row that goes the other way at a split."""
    start, threshold = signed(forest.offsets[split]), forest.thresholds[split]
    if_left, if_right = (bit, 0) if goes_right else (0, bit)
    for block in range(len(blocks)):
        values, own = blocks[block, start:], words[block * BLOCK :]
        if forest.sets.starts[split] < forest.sets.starts[split + 1]:
            for row in range(BLOCK):
                is_right = (values[row] >= threshold) | is_in_set(forest.sets, split, values[row])
                own[row] |= if_right if is_right else if_left
        else:
            goes_left = load(values, 0, BLOCK) < threshold
            bits = select(goes_left, fill(np.uint32(if_left), BLOCK), if_right)
            store(own, 0, load(own, 0, BLOCK) | bits)


@subroutine
def find_patterns(
    forest: FlatForest, parents: I64, features: I64, node: int, blocks: F32, patterns: Patterns
) -> int:
    """Write each row's pattern for the path to a node, and return the number of its features.

    `features` has the feature of each column of the blocks. A root's parent is negative.
    """
    child, count = node, 0
    while parents[child] >= 0:
        split = parents[child]
        feature, place = features[forest.offsets[split] // BLOCK], 0
        while place < count and patterns.features[place] != feature:
            place += 1
        words, bit = patterns.words[place // _WORD_BITS], 1 << (place % _WORD_BITS)
        if place == count:
            patterns.features[count] = feature
            count += 1
            if bit == 1:
                for row in range(len(words)):
                    words[row] = 0
        _mark_failures(forest, split, forest.children[2 * split + 1] == child, blocks, bit, words)
        child = split
    return count


@subroutine
def group_rows(patterns: Patterns, length: int, start: int, stop: int) -> int:
    """Number the distinct patterns in a range of rows as they first occur, and count them.

    `length` counts the path's features. Each word divides the groups that earlier ones have left.
    """
    table, groups, group_of = patterns.table, patterns.groups, patterns.group_of[start:stop]
    last_slot, count = unsigned(len(table) - 1), 0
    shift = unsigned(64 - count_bits(len(table) - 1))
    for row in range(len(group_of)):
        group_of[row] = 0
    for word in range((length + _WORD_BITS - 1) // _WORD_BITS):
        words, count = patterns.words[word, start:stop], 0
        for row in range(len(group_of)):
            key = signed(group_of[row]) << _WORD_BITS | signed(words[row])
            slot = unsigned(key) * _GOLDEN_RATIO >> shift
            while table[slot] != _EMPTY and groups[unsigned(table[slot])]["key"] != key:
                slot = (slot + unsigned(1)) & last_slot
            if table[slot] == _EMPTY:
                table[slot], group = count, groups[count]
                group["key"], group["slot"], group["row"] = key, slot, start + row
                count += 1
            group_of[row] = table[slot]
        for index in range(count):
            table[groups[index]["slot"]] = _EMPTY
    return count
