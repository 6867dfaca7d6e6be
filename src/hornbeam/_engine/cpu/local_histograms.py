"""Thread-local histograms, each of which covers one tile of features.

Dense rows are read as 64-bit words of codes, so that one load serves up to eight updates. One
word's cells fit the first-level cache, and a whole tile's do not. So the pass that fetches a block
of rows adds one word and buffers the others, and each of those then gets a pass of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U8, U32
from hornbeam._engine.cpu.partition import LOOKAHEAD
from hornbeam._engine.cpu.quantised_gradients import (
    Quantised,
    cell_at,
    lanes_of,
    put_cell,
    take_cell,
)
from hornbeam._engine.data.layouts import DensePage, Page, SparsePage, shape_of
from hornbeam._engine.kernels.binning import WORD_BYTES
from hornbeam._engine.runtime.intrinsics import (
    add_to_cell,
    prefetch,
    prefetch_far,
    signed,
    unsigned,
)
from hornbeam._engine.runtime.jit import case, generic, inline, subroutine
from hornbeam._engine.runtime.parallel import span

BLOCK_ROWS = 1024
_BURST = 32  # Rows added between two spells of prefetching.
_SCATTERED = 3  # Rows nearer than this to each other are fetched early by the processor itself.
_TILE_WORDS = 8  # A cache line of each row.
_STRIDE = 264  # An odd number of cache lines, or features with one common bin would share a set.
_BUFFER_ROWS = BLOCK_ROWS + 8  # Likewise.


class DenseTiles(NamedTuple):
    """A dense page, with its features divided into tiles of up to one cache line a row."""

    page: DensePage
    words: I64  # The page's rows.
    first_words: I64  # Of each tile, then the end.
    first_cells: I64  # Of each feature, in its tile's local histogram.
    masks: U8  # For each word, a bit for each feature that this tree uses.
    buffers: I64  # For each worker: a block's lanes, then its words.


class SparseTiles(NamedTuple):
    """A sparse page as one tile, whose local histogram has the layout of a node's."""

    row_starts: I64
    slots: U32


Tiles = DenseTiles | SparseTiles


def make_tiles(page: Page, workers: int) -> tuple[Tiles, int, int]:
    """The tiles of a page, their number, and the number of cells in a local histogram."""
    if isinstance(page, SparsePage):
        return SparseTiles(page.row_starts, page.slots), 1, int(page.cuts.starts[-1])
    width, per_word = shape_of(page)[1], WORD_BYTES // page.by_row.itemsize
    words = -(-width // per_word)
    count = -(-words // _TILE_WORDS)
    first_words = np.arange(count + 1) * words // count
    features = np.arange(words * per_word + 1)
    cells = features * _STRIDE if per_word == 8 else page.cuts.starts[np.minimum(features, width)]
    edges = cells[first_words * per_word]
    first_cells = cells[:-1] - np.repeat(edges[:-1], np.diff(first_words) * per_word)
    buffers = np.empty((workers, (2 + _TILE_WORDS) * _BUFFER_ROWS), np.int64)
    masks = np.empty(words, np.uint8)
    tiles = DenseTiles(page, page.by_row.view(np.int64), first_words, first_cells, masks, buffers)
    return tiles, count, int(np.diff(edges).max())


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
    for slot in range(len(sums) // 2):
        grad, hess = take_cell(quantised, local, first_cell + slot)
        at_grad, at_hess = unsigned(2 * slot), unsigned(2 * slot + 1)
        sums[at_grad] = grad if replace else sums[at_grad] + grad
        sums[at_hess] = hess if replace else sums[at_hess] + hess


# Dense pages


@inline
def _code_bits(tiles: DenseTiles) -> int:
    """The bits in a bin code: a constant to the compiler, which unrolls the loops over a word."""
    return int(np.iinfo(tiles.page.by_row.dtype).bits)


@case(use_features, DenseTiles)
def _use_dense_features(tiles: DenseTiles, features: U32) -> None:
    per_word = 64 // _code_bits(tiles)
    for word in range(len(tiles.masks)):
        tiles.masks[word] = 0
    for index in range(len(features)):
        tiles.masks[features[index] // per_word] |= 1 << features[index] % per_word


@inline
def _cells_of(tiles: DenseTiles, word: int, lanes: int) -> tuple[int, Any]:
    """Where a word's cells begin, and the offset among them of each two-byte feature."""
    per_word = 64 // _code_bits(tiles)
    cells = tiles.first_cells[word * per_word :]
    first, last = cells[0], per_word - 1
    offsets = (0, cells[1] - first, cells[min(2, last)] - first, cells[min(3, last)] - first)
    return first * lanes, offsets


@inline
def _add_word(bits: int, codes: int, mask: int, offsets: Any, lanes: Any, local: I64) -> None:
    for place in range(64 // bits):
        if (mask >> place) & 1:
            offset = place * _STRIDE if bits == 8 else offsets[place & 3]
            add_to_cell(local, offset + ((codes >> (bits * place)) & ((1 << bits) - 1)), lanes)


@subroutine
def _fetch_and_add(
    tiles: DenseTiles,
    first: int,
    last: int,
    quantised: Quantised,
    rows: U32,
    buffer: I64,
    local: I64,
) -> None:
    """Add the word `last` of each row, and buffer its gradients and its earlier words."""
    bits, mask, width = _code_bits(tiles), signed(tiles.masks[last]), tiles.words.shape[1]
    start, offsets = _cells_of(tiles, last, len(cell_at(quantised, local, 0)))
    cells = local[start:]
    for index in range(len(rows) - LOOKAHEAD):
        coming = signed(rows[unsigned(index + LOOKAHEAD)])
        prefetch(tiles.words, coming * width + first)
        prefetch(tiles.words, coming * width + last)
        prefetch(quantised.pairs, 2 * coming)
        words, lanes = tiles.words[rows[index]], lanes_of(quantised, rows[index])
        put_cell(buffer, index, lanes)
        for word in range(_TILE_WORDS - 1):
            if first + word == last:
                break
            buffer[unsigned((2 + word) * _BUFFER_ROWS + index)] = words[unsigned(first + word)]
        _add_word(bits, words[unsigned(last)], mask, offsets, lanes, cells)


@subroutine
def _add_buffered(
    tiles: DenseTiles,
    tile: int,
    word: int,
    quantised: Quantised,
    codes: I64,
    buffer: I64,
    coming: U32,
    local: I64,
) -> None:
    """Add one buffered word. This waits for no memory, so it prefetches for the next block."""
    bits, mask = _code_bits(tiles), signed(tiles.masks[word])
    start, offsets = _cells_of(tiles, word, len(cell_at(quantised, local, 0)))
    cells = local[start:]
    width, origin = tiles.words.shape[1], tiles.first_words[tile]
    share = len(coming) * _BURST // max(1, len(codes)) + 1
    for burst in range((len(codes) + _BURST - 1) // _BURST):
        for index in range(burst * share, min((burst + 1) * share, len(coming))):
            row = signed(coming[unsigned(index)])
            prefetch_far(tiles.words, row * width + origin)
            prefetch_far(quantised.pairs, 2 * row)
        own = range(burst * _BURST, min((burst + 1) * _BURST, len(codes)))
        if mask == (1 << 64 // bits) - 1:  # The same loop, without its tests.
            for index in own:
                lanes = cell_at(quantised, buffer, index)
                _add_word(bits, codes[unsigned(index)], 255, offsets, lanes, cells)
        elif mask:
            for index in own:
                lanes = cell_at(quantised, buffer, index)
                _add_word(bits, codes[unsigned(index)], mask, offsets, lanes, cells)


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
    first, last = tiles.first_words[tile], tiles.first_words[tile + 1] - 1
    buffer = tiles.buffers[worker]
    _fetch_and_add(tiles, first, last, quantised, rows, buffer, local)
    if len(coming) and signed(coming[-1]) - signed(coming[0]) < _SCATTERED * len(coming):
        coming = coming[:0]
    for word in range(first, last):
        start = (2 + word - first) * _BUFFER_ROWS
        codes = buffer[start : start + len(rows) - LOOKAHEAD]
        start, stop = span(word - first, last - first, len(coming))
        _add_buffered(tiles, tile, word, quantised, codes, buffer, coming[start:stop], local)


@case(flush_local, DenseTiles)
def _flush_dense(
    tiles: DenseTiles, tile: int, quantised: Quantised, local: I64, histogram: I64, replace: bool
) -> None:
    per_word, starts = 64 // _code_bits(tiles), tiles.page.cuts.starts
    for feature in range(
        per_word * tiles.first_words[tile], per_word * tiles.first_words[tile + 1]
    ):
        if (tiles.masks[feature // per_word] >> feature % per_word) & 1:
            sums = histogram[2 * starts[feature] : 2 * starts[feature + 1]]
            _flush_cells(quantised, local, tiles.first_cells[feature], sums, replace)


# Sparse pages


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
