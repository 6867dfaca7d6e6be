"""Row blocks: some rows, whatever their layout, copied into the columns that a forest reads.

A column is a feature with one default direction. Its missing values become the infinity that goes
that way, so that nothing later has to test for them.
"""

from typing import NamedTuple

from hornbeam._engine.arrays import F32, I64
from hornbeam._engine.data.layouts import Dense, DensePage, Matrix, Page, Sparse, SparsePage
from hornbeam._engine.maths.ordering import lower_bound
from hornbeam._engine.runtime.intrinsics import signed, unsigned
from hornbeam._engine.runtime.jit import case, generic, inline

BLOCK = 128


class BlockColumns(NamedTuple):
    """The columns of a row block, in ascending order of feature."""

    features: I64
    when_missing: F32


@generic
def load_block(
    source: Matrix | Page, first: int, count: int, inputs: BlockColumns, block: F32
) -> None:
    """Copy `count` rows into a block. A page gives each bin's least value for the whole bin."""
    raise NotImplementedError


@case(load_block, Dense)
def _load_dense(source: Dense, first: int, count: int, inputs: BlockColumns, block: F32) -> None:
    rows = source.values[first : first + count]
    for column in range(len(inputs.features)):
        feature, when_missing = unsigned(inputs.features[column]), inputs.when_missing[column]
        target = block[column * BLOCK :]
        for row in range(count):
            value = rows[row, feature]
            target[row] = value if value == value else when_missing


@case(load_block, DensePage)
def _load_dense_page(
    source: DensePage, first: int, count: int, inputs: BlockColumns, block: F32
) -> None:
    for column in range(len(inputs.features)):
        feature, when_missing = inputs.features[column], inputs.when_missing[column]
        edges = source.cuts.edges[source.cuts.starts[feature] : source.cuts.starts[feature + 1]]
        codes, target = source.by_column[feature, first : first + count], block[column * BLOCK :]
        for row in range(count):
            target[row] = edges[codes[row]] if codes[row] < len(edges) - 1 else when_missing


@inline
def _fill_missing(count: int, inputs: BlockColumns, block: F32) -> None:
    for column in range(len(inputs.features)):
        target, when_missing = block[column * BLOCK :], inputs.when_missing[column]
        for row in range(count):
            target[row] = when_missing


@inline
def _set_value(row: int, feature: int, value: float, inputs: BlockColumns, block: F32) -> None:
    column = lower_bound(inputs.features, 0, len(inputs.features), feature)
    while column < len(inputs.features) and inputs.features[column] == feature:
        block[column * BLOCK + row] = value
        column += 1


@case(load_block, Sparse)
def _load_sparse(source: Sparse, first: int, count: int, inputs: BlockColumns, block: F32) -> None:
    _fill_missing(count, inputs, block)
    for row in range(count):
        for place in range(source.starts[first + row], source.starts[first + row + 1]):
            _set_value(row, source.features[place], source.values[place], inputs, block)


@case(load_block, SparsePage)
def _load_sparse_page(
    source: SparsePage, first: int, count: int, inputs: BlockColumns, block: F32
) -> None:
    _fill_missing(count, inputs, block)
    starts = source.cuts.starts
    for row in range(count):
        for place in range(source.row_starts[first + row], source.row_starts[first + row + 1]):
            slot = signed(source.slots[place])
            feature = lower_bound(starts, 0, len(starts), slot + 1) - 1
            _set_value(row, feature, source.cuts.edges[slot], inputs, block)
