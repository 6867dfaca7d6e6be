"""Thread-local histograms, each of which covers one tile of columns.

The cells of a few columns fit the first-level cache, and a whole tile's do not. So a block of rows
gets a pass for each group of columns, and a group is flushed right after its last pass, while its
cells are still in that cache.
"""

from typing import NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array, Mask
from hornbeam._engine.cpu.bundles import Bundles, count_joint_bins, split_off_digit
from hornbeam._engine.cpu.column_passes import (
    BUFFER_ROWS,
    STRIDE,
    TILE_WORDS,
    Pass,
    add_buffered,
    add_short_rows,
    codes_per_word,
    fill_buffer,
)
from hornbeam._engine.cpu.quantised_gradients import Quantised, count_lanes, lanes_of, take_cell
from hornbeam._engine.cpu.row_lists import LOOKAHEAD
from hornbeam._engine.kernels.binning import WORD_BYTES
from hornbeam._engine.runtime.intrinsics import add_to_cell, prefetch, signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine
from hornbeam._engine.runtime.parallel import span

_SCATTERED = 3  # Short rows nearer than this to each other are fetched early by the processor.
_CACHED_BYTES = 2**19  # Codes that take no more stay in the second-level cache.
_GROUP, _WIDE_GROUP = 8, 6  # Columns whose places fit the registers, and wide cells the cache.
_SHORT_WORDS = 2
SPARE_WORDS = 2 * STRIDE  # For taking a bundle apart.


class DenseTiles(NamedTuple):
    """Rows of codes, with their columns divided into tiles of up to one cache line a row."""

    codes: Array
    words: I64  # The same rows.
    bundles: Bundles
    feature_starts: I64  # Of each feature's slots in a node's histogram.
    first_columns: I64  # Of each tile, then the end.
    is_used: Mask  # By feature, for this tree.
    first_groups: I64  # Of each tile, then the end.
    group_starts: I64  # Each group's first entry in `used`, then the end.
    group_cells: I64  # Where each group's cells begin in its tile's local histogram.
    used: I64  # The columns that have a used feature.
    offsets: I64  # For each entry in `used`: where its code is, from the start of a row.
    first_cells: I64  # Likewise: where its cells begin among its group's.
    buffers: I64  # For each worker: a block's lanes, then its words.
    buffered_codes: Array  # The same buffers.


class SparseTiles(NamedTuple):
    """A sparse page as one tile of one group, whose local histogram has the layout of a node's."""

    row_starts: I64
    slots: U32


Tiles = DenseTiles | SparseTiles


def dense_tiles(
    codes: Array, bundles: Bundles, starts: I64, workers: int
) -> tuple[DenseTiles, int]:
    """The tiles of some rows, and the number of cells in a local histogram."""
    width = len(bundles.starts) - 1
    per_word = WORD_BYTES // codes.itemsize
    words = -(-width // per_word)
    count = -(-words // TILE_WORDS)
    first_columns = np.minimum(np.arange(count + 1) * words // count * per_word, width)
    buffers = np.empty((workers, (2 + TILE_WORDS) * BUFFER_ROWS), np.int64)
    sizes = np.maximum(np.diff(starts)[bundles.features[bundles.starts[1:] - 1]], STRIDE)
    group_starts, group_cells, used, offsets, first_cells = np.zeros((5, width + 1), np.int64)
    tiles = DenseTiles(
        codes,
        codes.view(np.int64),
        bundles,
        starts,
        first_columns,
        is_used=np.empty(len(starts) - 1, np.bool_),
        first_groups=np.zeros(count + 1, np.int64),
        group_starts=group_starts,
        group_cells=group_cells,
        used=used,
        offsets=offsets,
        first_cells=first_cells,
        buffers=buffers,
        buffered_codes=buffers.view(codes.dtype),
    )
    return tiles, int(np.add.reduceat(sizes, first_columns[:-1]).max())


def max_groups(tiles: Tiles) -> int:
    """A bound on the groups of all tiles, whichever features are used."""
    if isinstance(tiles, SparseTiles):
        return 1
    least = min(_WIDE_GROUP, codes_per_word(tiles.codes))
    return int((-(-np.diff(tiles.first_columns) // least)).sum())


@generic
def count_tiles(tiles: Tiles) -> int:
    raise NotImplementedError


@generic
def use_features(tiles: Tiles, features: U32, lanes: int) -> None:
    """Group the columns of this tree's features, for cells of so many lanes."""
    raise NotImplementedError


@generic
def groups_of(tiles: Tiles, tile: int) -> tuple[int, int]:
    """The range of a tile's groups."""
    raise NotImplementedError


@generic
def first_cell_of(tiles: Tiles, group: int) -> int:
    """Where a group's cells begin, in a local histogram of its whole tile."""
    raise NotImplementedError


class Block(NamedTuple):
    """Some of a node's rows, which one worker adds for a range of one tile's groups."""

    worker: int
    tile: int
    groups: tuple[int, int]
    rows: U32  # For prefetching, it runs `LOOKAHEAD` entries too far.
    coming: U32  # The next block's rows.


@generic
def add_block(tiles: Tiles, group: int, block: Block, quantised: Quantised, cells: I64) -> None:
    """Add a block to one group's cells. A block's groups must come in order."""
    raise NotImplementedError


@generic
def flush_group(
    tiles: Tiles,
    group: int,
    quantised: Quantised,
    cells: I64,
    spare: I64,
    histogram: I64,
    replace: bool,
) -> None:
    """Add a group's cells to their part of a node's histogram, or replace that, and clear them.

    `spare` is room for `SPARE_WORDS`.
    """
    raise NotImplementedError


@subroutine
def _flush_cells(quantised: Quantised, cells: I64, sums: I64, replace: bool) -> None:
    if count_lanes(quantised) == 2:  # The same, in a form that vectorises.
        for index in range(len(sums)):
            sums[index] = cells[index] if replace else sums[index] + cells[index]
            cells[index] = 0
        return
    for slot in range(len(sums) // 2):
        grad, hess = take_cell(quantised, cells, slot)
        at_grad, at_hess = unsigned(2 * slot), unsigned(2 * slot + 1)
        sums[at_grad] = grad if replace else sums[at_grad] + grad
        sums[at_hess] = hess if replace else sums[at_hess] + hess


# Dense pages

case(count_tiles, DenseTiles)(lambda tiles: len(tiles.first_columns) - 1)
case(first_cell_of, DenseTiles)(lambda tiles, group: tiles.group_cells[group])


@case(groups_of, DenseTiles)
def _dense_groups(tiles: DenseTiles, tile: int) -> tuple[int, int]:
    return tiles.first_groups[tile], tiles.first_groups[tile + 1]


@inline
def _has_short_rows(tiles: DenseTiles) -> bool:
    return bool(tiles.words.shape[1] <= _SHORT_WORDS)


@inline
def _offset_of(tiles: DenseTiles, column: int) -> int:
    """Where a tile's column is: in a short row itself, or else in the buffer."""
    per_word = codes_per_word(tiles.codes)
    buffered = (2 + column // per_word) * BUFFER_ROWS * per_word + column % per_word
    return column if _has_short_rows(tiles) else buffered


@inline
def _list_used_columns(tiles: DenseTiles, tile: int, place: int) -> int:
    """List a tile's columns in `used`, from `place` on, and return where they end."""
    bundles = tiles.bundles
    for column in range(tiles.first_columns[tile], tiles.first_columns[tile + 1]):
        is_used = False
        for member in range(bundles.starts[column], bundles.starts[column + 1]):
            is_used |= tiles.is_used[bundles.features[member]]
        tiles.used[place] = column
        tiles.offsets[place] = _offset_of(tiles, column - tiles.first_columns[tile])
        place += is_used
    return place


@case(use_features, DenseTiles)
def _use_dense_features(tiles: DenseTiles, features: U32, lanes: int) -> None:
    bundles, starts, group = tiles.bundles, tiles.feature_starts, 0
    for feature in range(len(tiles.is_used)):
        tiles.is_used[feature] = False
    for feature in features:
        tiles.is_used[feature] = True
    for tile in range(count_tiles(tiles)):
        first = tiles.group_starts[group]
        columns = _list_used_columns(tiles, tile, first) - first
        is_wide = lanes > 1 and columns > 2 * _GROUP
        most = min(_WIDE_GROUP if is_wide else _GROUP, codes_per_word(tiles.codes))
        groups, cell = (columns + most - 1) // most, 0
        for index in range(groups):
            start, stop = span(index, groups, columns)
            tiles.group_starts[group + 1], tiles.group_cells[group] = first + stop, cell
            for place in range(first + start, first + stop):
                widest = bundles.features[bundles.starts[tiles.used[place] + 1] - 1]
                tiles.first_cells[place] = cell - tiles.group_cells[group]
                cell += max(STRIDE, starts[widest + 1] - starts[widest])
            group += 1
        tiles.first_groups[tile + 1] = group


@case(add_block, DenseTiles)
def _add_dense_block(
    tiles: DenseTiles, group: int, block: Block, quantised: Quantised, cells: I64
) -> None:
    (first, stop), rows, coming = block.groups, block.rows, block.coming
    per_word, starts = codes_per_word(tiles.codes), tiles.group_starts
    words = tiles.used[starts[first]] // per_word, tiles.used[starts[stop] - 1] // per_word
    buffer = tiles.buffers[block.worker]
    if group == first and not _has_short_rows(tiles):
        skipped = words[0] - tiles.first_columns[block.tile] // per_word
        fill_buffer(tiles.words, words[0], words[1], skipped, quantised, rows, buffer)
    is_near = len(coming) and signed(coming[-1]) - signed(coming[0]) < _SCATTERED * len(coming)
    if tiles.words.size * WORD_BYTES <= _CACHED_BYTES or (is_near and _has_short_rows(tiles)):
        coming = coming[:0]
    start, end = span(group - first, stop - first, len(coming))
    own = Pass(
        tiles.codes if _has_short_rows(tiles) else tiles.buffered_codes[block.worker :],
        tiles.offsets[starts[group] : starts[group + 1]],
        tiles.first_cells[starts[group] :],
        buffer,
        rows[: len(rows) - LOOKAHEAD],
        coming[start:end],
        tiles.words,
        words,
    )
    if _has_short_rows(tiles):
        add_short_rows(own, quantised, cells)
    else:
        add_buffered(own, quantised, cells)


@case(flush_group, DenseTiles)
def _flush_dense(
    tiles: DenseTiles,
    group: int,
    quantised: Quantised,
    cells: I64,
    spare: I64,
    histogram: I64,
    replace: bool,
) -> None:
    bundles, starts, lanes = tiles.bundles, tiles.feature_starts, count_lanes(quantised)
    for place in range(tiles.group_starts[group], tiles.group_starts[group + 1]):
        column, joint = tiles.used[place], cells[lanes * tiles.first_cells[place] :]
        bins, last = count_joint_bins(bundles, column), bundles.starts[column + 1] - 1
        for member in range(bundles.starts[column], last + 1):
            feature, radix = bundles.features[member], bundles.radices[member]
            if member < last:
                split_off_digit(joint[: lanes * bins], radix, lanes, spare)
                bins //= radix
            sums = histogram[2 * starts[feature] : 2 * starts[feature + 1]]
            _flush_cells(quantised, spare if member < last else joint, sums, replace)


# Sparse pages

case(count_tiles, SparseTiles)(lambda tiles: 1)
case(groups_of, SparseTiles)(lambda tiles, tile: (0, 1))
case(first_cell_of, SparseTiles)(lambda tiles, group: 0)


@case(use_features, SparseTiles)
def _use_sparse_features(tiles: SparseTiles, features: U32, lanes: int) -> None:
    """Do nothing: adding a value costs less than asking whether it is wanted."""


@subroutine
def _add_sparse_rows(tiles: SparseTiles, quantised: Quantised, rows: U32, local: I64) -> None:
    for index in range(len(rows) - LOOKAHEAD):
        coming = signed(rows[unsigned(index + LOOKAHEAD)])
        prefetch(tiles.row_starts, coming)
        prefetch(quantised.pairs, 2 * coming)
        prefetch(tiles.slots, tiles.row_starts[rows[unsigned(index + LOOKAHEAD // 2)]])
        row = signed(rows[index])
        lanes = lanes_of(quantised, row)
        for place in range(tiles.row_starts[unsigned(row)], tiles.row_starts[unsigned(row + 1)]):
            add_to_cell(local, tiles.slots[unsigned(place)], lanes)


@case(add_block, SparseTiles)
def _add_sparse_block(
    tiles: SparseTiles, group: int, block: Block, quantised: Quantised, cells: I64
) -> None:
    _add_sparse_rows(tiles, quantised, block.rows, cells)


@case(flush_group, SparseTiles)
def _flush_sparse(
    tiles: SparseTiles,
    group: int,
    quantised: Quantised,
    cells: I64,
    spare: I64,
    histogram: I64,
    replace: bool,
) -> None:
    _flush_cells(quantised, cells, histogram, replace)
