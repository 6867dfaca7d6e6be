"""Thread-local histograms, each of which covers one tile of columns.

The cells of a few columns fit the first-level cache, and a whole tile's do not. So a block of rows
gets a pass for each group of columns, in a loop that is unrolled for the group's size. Long rows
are first copied word by word into a buffer, so that each pass reads only what it needs.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array, Mask
from hornbeam._engine.cpu.bundles import Bundles, count_joint_bins, split_off_digit
from hornbeam._engine.cpu.quantised_gradients import (
    Quantised,
    cell_at,
    lanes_of,
    put_cell,
    take_cell,
)
from hornbeam._engine.cpu.row_lists import LOOKAHEAD
from hornbeam._engine.kernels.binning import CACHE_LINE, WORD_BYTES
from hornbeam._engine.runtime.intrinsics import (
    add_to_cell,
    element_at,
    prefetch,
    prefetch_far,
    signed,
    unsigned,
)
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine
from hornbeam._engine.runtime.parallel import span

BLOCK_ROWS = 1024
_BURST = 32  # Rows added between two spells of prefetching.
_SCATTERED = 3  # Short rows nearer than this to each other are fetched early by the processor.
_CACHED_BYTES = 2**19  # Codes that take no more stay in the second-level cache.
_GROUP, _WIDE_GROUP = 8, 6  # Columns whose places fit the registers, and wide cells the cache.
_SHORT_WORDS, _TILE_WORDS = 2, CACHE_LINE // WORD_BYTES
_BUFFER_ROWS = BLOCK_ROWS + 8  # An odd number of cache lines.
_STRIDE = 264  # An odd number of cache lines, or features with one common bin would share a set.


class DenseTiles(NamedTuple):
    """Rows of codes, with their columns divided into tiles of up to one cache line a row."""

    codes: Array
    words: I64  # The same rows.
    bundles: Bundles
    feature_starts: I64  # Of each feature's slots in a node's histogram.
    first_columns: I64  # Of each tile, then the end.
    is_used: Mask  # By feature, for this tree.
    used: I64  # The columns with such features. Each tile's are listed from its first column on.
    used_counts: I64  # By tile.
    offsets: I64  # For each entry in `used`: where its code is, from the start of a row.
    first_cells: I64  # Likewise: where its cells are in the tile's local histogram.
    buffers: I64  # For each worker: a block's lanes, then its words.
    buffered_codes: Array  # The same buffers.


class SparseTiles(NamedTuple):
    """A sparse page as one tile, whose local histogram has the layout of a node's."""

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
    count = -(-words // _TILE_WORDS)
    first_columns = np.minimum(np.arange(count + 1) * words // count * per_word, width)
    buffers = np.empty((workers, (2 + _TILE_WORDS) * _BUFFER_ROWS), np.int64)
    sizes = np.maximum(np.diff(starts)[bundles.features[bundles.starts[1:] - 1]], _STRIDE)
    used, offsets, first_cells = np.empty((3, width), np.int64)
    tiles = DenseTiles(
        codes,
        codes.view(np.int64),
        bundles,
        starts,
        first_columns,
        np.empty(len(starts) - 1, np.bool_),
        used,
        np.empty(count, np.int64),
        offsets,
        first_cells,
        buffers,
        buffers.view(codes.dtype),
    )
    return tiles, _STRIDE + int(np.add.reduceat(sizes, first_columns[:-1]).max())


@generic
def count_tiles(tiles: Tiles) -> int:
    raise NotImplementedError


@generic
def use_features(tiles: Tiles, features: U32) -> None:
    """Name the features that this tree uses. The others may be left out of the sums."""
    raise NotImplementedError


@generic
def add_block(
    tiles: Tiles, tile: int, worker: int, quantised: Quantised, rows: U32, coming: U32, local: I64
) -> None:
    """Add a block of rows to a local histogram.

    For prefetching, `rows` runs `LOOKAHEAD` entries too far, and `coming` is the next block.
    """
    raise NotImplementedError


@generic
def flush_local(
    tiles: Tiles, tile: int, quantised: Quantised, local: I64, histogram: I64, replace: bool
) -> None:
    """Add a local histogram to its part of a node's, or replace that part, and clear it."""
    raise NotImplementedError


@subroutine
def _flush_cells(
    quantised: Quantised, local: I64, first_cell: int, sums: I64, replace: bool
) -> None:
    if len(cell_at(quantised, local, 0)) == 2:  # The same, in a form that vectorises.
        cells = local[2 * first_cell :]
        for index in range(len(sums)):
            sums[index] = cells[index] if replace else sums[index] + cells[index]
            cells[index] = 0
        return
    for slot in range(len(sums) // 2):
        grad, hess = take_cell(quantised, local, first_cell + slot)
        at_grad, at_hess = unsigned(2 * slot), unsigned(2 * slot + 1)
        sums[at_grad] = grad if replace else sums[at_grad] + grad
        sums[at_hess] = hess if replace else sums[at_hess] + hess


# Dense pages. A local histogram begins with `_STRIDE` spare cells, for taking bundles apart.

case(count_tiles, DenseTiles)(lambda tiles: len(tiles.used_counts))


@inline
def _codes_per_word(codes: Array) -> int:
    """A constant to the compiler."""
    return 64 // int(np.iinfo(codes.dtype).bits)


@inline
def _has_short_rows(tiles: DenseTiles) -> bool:
    return bool(tiles.words.shape[1] <= _SHORT_WORDS)


@inline
def _offset_of(tiles: DenseTiles, column: int) -> int:
    """Where a tile's column is: in a short row itself, or else in the buffer."""
    per_word = _codes_per_word(tiles.codes)
    buffered = (2 + column // per_word) * _BUFFER_ROWS * per_word + column % per_word
    return column if _has_short_rows(tiles) else buffered


@case(use_features, DenseTiles)
def _use_dense_features(tiles: DenseTiles, features: U32) -> None:
    bundles, starts = tiles.bundles, tiles.feature_starts
    for feature in range(len(tiles.is_used)):
        tiles.is_used[feature] = False
    for feature in features:
        tiles.is_used[feature] = True
    for tile in range(len(tiles.used_counts)):
        place, cell = tiles.first_columns[tile], _STRIDE
        for column in range(tiles.first_columns[tile], tiles.first_columns[tile + 1]):
            is_used, feature = False, 0
            for member in range(bundles.starts[column], bundles.starts[column + 1]):
                feature = bundles.features[member]
                is_used |= tiles.is_used[feature]
            if is_used:
                tiles.used[place], tiles.first_cells[place] = column, cell
                tiles.offsets[place] = _offset_of(tiles, column - tiles.first_columns[tile])
                place, cell = place + 1, cell + max(_STRIDE, starts[feature + 1] - starts[feature])
        tiles.used_counts[tile] = place - tiles.first_columns[tile]


@inline
def _first_eight(values: I64, count: int) -> Any:
    """As a tuple, which stays in registers. Past `count`, the last one is repeated."""
    last = count - 1
    low = values[0], values[min(1, last)], values[min(2, last)], values[min(3, last)]
    high = values[min(4, last)], values[min(5, last)], values[min(6, last)], values[last]
    return low + high


class _Pass(NamedTuple):
    """One pass over a block of rows, for a group of columns."""

    source: Array  # Of the codes.
    offsets: I64
    first_cells: I64
    buffer: I64
    rows: U32
    coming: U32  # The rows to prefetch meanwhile, from `words`.
    words: I64
    tile_words: tuple[int, int]  # The first and the last.


@inline
def _prefetch_rows(own: _Pass, quantised: Quantised, start: int, stop: int) -> None:
    width, (first, last) = own.words.shape[1], own.tile_words
    may_straddle = width > _TILE_WORDS or width & (width - 1)
    for index in range(start, min(stop, len(own.coming))):
        row = signed(own.coming[unsigned(index)])
        prefetch_far(own.words, row * width + first)
        prefetch_far(quantised.pairs, 2 * row)
        if may_straddle:
            prefetch_far(own.words, row * width + last)


@inline
def _add_rows(count: int, is_buffered: bool, own: _Pass, quantised: Quantised, local: I64) -> None:
    """Make a pass with `count` columns. The first two arguments are constants to the compiler."""
    offsets, cells = _first_eight(own.offsets, count), _first_eight(own.first_cells, count)
    has_bytes = _codes_per_word(own.source) == 8  # Then the compiler knows where all cells are.
    rows, width, per_word = own.rows, own.source.shape[1], _codes_per_word(own.source)
    burst = _BURST if len(own.coming) else BLOCK_ROWS
    fetched, share = 0, len(own.coming) * burst // max(1, len(rows)) + 1
    for first in range(0, len(rows), burst):
        _prefetch_rows(own, quantised, fetched, fetched + share)
        fetched += share
        for index in range(first, min(first + burst, len(rows))):
            if is_buffered:
                start, addend = index * per_word, cell_at(quantised, own.buffer, index)
            else:
                row = rows[unsigned(index)]
                start, addend = signed(row) * width, lanes_of(quantised, row)
            for turn in range(count):
                code = signed(element_at(own.source, start + offsets[turn]))
                cell = cells[0] + turn * _STRIDE if has_bytes else cells[turn]
                add_to_cell(local, cell + code, addend)


@inline
def _add_group(is_buffered: bool, own: _Pass, quantised: Quantised, local: I64) -> None:
    count = min(len(own.offsets), _codes_per_word(own.source))  # So that no others are compiled.
    if count == 8:
        _add_rows(8, is_buffered, own, quantised, local)
    elif count == 7:
        _add_rows(7, is_buffered, own, quantised, local)
    elif count == 6:
        _add_rows(6, is_buffered, own, quantised, local)
    elif count == 5:
        _add_rows(5, is_buffered, own, quantised, local)
    elif count == 4:
        _add_rows(4, is_buffered, own, quantised, local)
    elif count == 3:
        _add_rows(3, is_buffered, own, quantised, local)
    elif count == 2:
        _add_rows(2, is_buffered, own, quantised, local)
    else:
        _add_rows(1, is_buffered, own, quantised, local)


@subroutine
def _add_buffered(own: _Pass, quantised: Quantised, local: I64) -> None:
    _add_group(True, own, quantised, local)


@subroutine
def _add_short_rows(own: _Pass, quantised: Quantised, local: I64) -> None:
    _add_group(False, own, quantised, local)


@subroutine
def _fill_buffer(
    words: I64, first: int, last: int, quantised: Quantised, rows: U32, buffer: I64
) -> None:
    for index in range(len(rows) - LOOKAHEAD):
        prefetch(words, signed(rows[unsigned(index + LOOKAHEAD)]) * words.shape[1] + first)
        put_cell(buffer, index, lanes_of(quantised, rows[index]))
        row = words[rows[index], first:]
        for word in range(_TILE_WORDS):
            buffer[unsigned((2 + word) * _BUFFER_ROWS + index)] = row[word]
            if first + word == last:
                break


@case(add_block, DenseTiles)
def _add_dense_block(
    tiles: DenseTiles,
    tile: int,
    worker: int,
    quantised: Quantised,
    rows: U32,
    coming: U32,
    local: I64,
) -> None:
    buffer, per_word = tiles.buffers[worker], _codes_per_word(tiles.codes)
    column, source = tiles.first_columns[tile], tiles.codes
    tile_words = column // per_word, (tiles.first_columns[tile + 1] - 1) // per_word
    if not _has_short_rows(tiles):
        source = tiles.buffered_codes[worker:]
        _fill_buffer(tiles.words, tile_words[0], tile_words[1], quantised, rows, buffer)
    is_near = len(coming) and signed(coming[-1]) - signed(coming[0]) < _SCATTERED * len(coming)
    if tiles.words.size * WORD_BYTES <= _CACHED_BYTES or (is_near and _has_short_rows(tiles)):
        coming = coming[:0]
    columns = tiles.used_counts[tile]
    is_wide = len(cell_at(quantised, local, 0)) > 1 and columns > 2 * _GROUP
    most = min(_WIDE_GROUP if is_wide else _GROUP, per_word)
    groups = (columns + most - 1) // most
    for group in range(groups):
        first, stop = span(group, groups, columns)
        used, (start, end) = slice(column + first, column + stop), span(group, groups, len(coming))
        own = _Pass(
            source,
            tiles.offsets[used],
            tiles.first_cells[used],
            buffer,
            rows[: len(rows) - LOOKAHEAD],
            coming[start:end],
            tiles.words,
            tile_words,
        )
        if _has_short_rows(tiles):
            _add_short_rows(own, quantised, local)
        else:
            _add_buffered(own, quantised, local)


@case(flush_local, DenseTiles)
def _flush_dense(
    tiles: DenseTiles, tile: int, quantised: Quantised, local: I64, histogram: I64, replace: bool
) -> None:
    bundles, starts, lanes = tiles.bundles, tiles.feature_starts, len(cell_at(quantised, local, 0))
    first = tiles.first_columns[tile]
    for place in range(first, first + tiles.used_counts[tile]):
        column, cell = tiles.used[place], tiles.first_cells[place]
        bins, last = count_joint_bins(bundles, column), bundles.starts[column + 1] - 1
        for member in range(bundles.starts[column], last + 1):
            feature, radix = bundles.features[member], bundles.radices[member]
            if member < last:
                split_off_digit(local[lanes * cell : lanes * (cell + bins)], radix, lanes, local)
                bins //= radix
            sums = histogram[2 * starts[feature] : 2 * starts[feature + 1]]
            _flush_cells(quantised, local, 0 if member < last else cell, sums, replace)


# Sparse pages

case(count_tiles, SparseTiles)(lambda tiles: 1)


@case(use_features, SparseTiles)
def _use_sparse_features(tiles: SparseTiles, features: U32) -> None:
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
    tiles: SparseTiles,
    tile: int,
    worker: int,
    quantised: Quantised,
    rows: U32,
    coming: U32,
    local: I64,
) -> None:
    _add_sparse_rows(tiles, quantised, rows, local)


@case(flush_local, SparseTiles)
def _flush_sparse(
    tiles: SparseTiles, tile: int, quantised: Quantised, local: I64, histogram: I64, replace: bool
) -> None:
    _flush_cells(quantised, local, 0, histogram, replace)
