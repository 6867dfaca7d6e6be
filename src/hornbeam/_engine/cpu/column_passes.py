"""The innermost loops of dense histograms: a pass over a block of rows, for a group of columns.

The loop is unrolled for each size of group. Long rows are first copied word by word into a buffer,
so that each pass reads only what it needs.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam._engine.arrays import I64, U32, Array
from hornbeam._engine.cpu.quantised_gradients import Quantised, cell_at, lanes_of, put_cell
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
from hornbeam._engine.runtime.jit import inline, subroutine

BLOCK_ROWS = 1024
BUFFER_ROWS = BLOCK_ROWS + 8  # An odd number of cache lines.
STRIDE = 264  # An odd number of cache lines, or features with one common bin would share a set.
TILE_WORDS = CACHE_LINE // WORD_BYTES
_BURST = 32  # Rows added between two spells of prefetching.


@inline
def codes_per_word(codes: Array) -> int:
    """A constant to the compiler."""
    return 64 // int(np.iinfo(codes.dtype).bits)


@inline
def _first_eight(values: I64, count: int) -> Any:
    """As a tuple, which stays in registers. Past `count`, the last one is repeated."""
    last = count - 1
    low = values[0], values[min(1, last)], values[min(2, last)], values[min(3, last)]
    high = values[min(4, last)], values[min(5, last)], values[min(6, last)], values[last]
    return low + high


class Pass(NamedTuple):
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
def _prefetch_rows(own: Pass, quantised: Quantised, start: int, stop: int) -> None:
    width, (first, last) = own.words.shape[1], own.tile_words
    may_straddle = width > TILE_WORDS or width & (width - 1)
    for index in range(start, min(stop, len(own.coming))):
        row = signed(own.coming[unsigned(index)])
        prefetch_far(own.words, row * width + first)
        prefetch_far(quantised.pairs, 2 * row)
        if may_straddle:
            prefetch_far(own.words, row * width + last)


@inline
def _add_rows(count: int, is_buffered: bool, own: Pass, quantised: Quantised, local: I64) -> None:
    """Make a pass with `count` columns. The first two arguments are constants to the compiler."""
    offsets, cells = _first_eight(own.offsets, count), _first_eight(own.first_cells, count)
    has_bytes = codes_per_word(own.source) == 8  # Then the compiler knows where all cells are.
    rows, width, per_word = own.rows, own.source.shape[1], codes_per_word(own.source)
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
                cell = cells[0] + turn * STRIDE if has_bytes else cells[turn]
                add_to_cell(local, cell + code, addend)


@inline
def _add_group(is_buffered: bool, own: Pass, quantised: Quantised, local: I64) -> None:
    count = min(len(own.offsets), codes_per_word(own.source))  # So that no others are compiled.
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
def add_buffered(own: Pass, quantised: Quantised, local: I64) -> None:
    _add_group(True, own, quantised, local)


@subroutine
def add_short_rows(own: Pass, quantised: Quantised, local: I64) -> None:
    _add_group(False, own, quantised, local)


@subroutine
def fill_buffer(
    words: I64, first: int, last: int, skipped: int, quantised: Quantised, rows: U32, buffer: I64
) -> None:
    """Copy the rows' lanes, and their words from `first` to `last`, which follow `skipped`."""
    copies = buffer[(2 + skipped) * BUFFER_ROWS :]
    for index in range(len(rows) - LOOKAHEAD):
        prefetch(words, signed(rows[unsigned(index + LOOKAHEAD)]) * words.shape[1] + first)
        put_cell(buffer, index, lanes_of(quantised, rows[index]))
        row = words[rows[index], first:]
        for word in range(TILE_WORDS):
            copies[unsigned(word * BUFFER_ROWS + index)] = row[word]
            if first + word == last:
                break
